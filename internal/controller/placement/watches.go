package placement

import (
	"context"
	"maps"
	"slices"

	"k8s.io/utils/lru"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/automation"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/dependency/cached"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// Name is this controller's name in --controllers, logs and metrics.
const Name = "placement"

// keptSnapshots bounds the summaries of releases that are kept in memory.
const keptSnapshots = 1000

// SetupWithManager registers the reconciler.
func (r *Reconciler) SetupWithManager(ctx context.Context, mgr ctrl.Manager, options controller.Options) error {
	r.snapshots = lru.New(keptSnapshots)
	enqueue := handler.EnqueueRequestsFromMapFunc
	return ctrl.NewControllerManagedBy(mgr).
		Named(Name).
		WithOptions(options).
		For(&fleetv1.Placement{}).
		Watches(&fleetv1.Placement{}, enqueue(r.neighbours)).
		Watches(&fleetv1.Placement{}, enqueue(r.placementsWith(hasDependencies)), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&fleetv1.UpdateRun{}, enqueue(r.placementsOfRun), builder.WithPredicates(runChanged, r.lockIsNotAboutToChange(ctx))).
		Watches(&fleetv1.Delivery{}, enqueue(r.placementsOfDelivery), builder.WithPredicates(deliveryChanged)).
		Watches(&fleetv1.SyncTarget{}, enqueue(r.placementsWith(func(*fleetv1.Placement) bool { return true })), builder.WithPredicates(targetChanged)).
		Watches(&fleetv1.UpdateStrategy{}, enqueue(r.placementsWith(catchesUp))).
		Watches(&fleetv1.UpdateWindow{}, enqueue(r.placementsWith(catchesUp))).
		WatchesMetadata(&fleetv1.ResourceSnapshot{}, enqueue(r.placementOfSnapshot)).
		Complete(r)
}

// runChanged passes a run that has changed in more than its clusters' progress.
var runChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	was, is := e.ObjectOld.(*fleetv1.UpdateRun), e.ObjectNew.(*fleetv1.UpdateRun)
	return was.Generation != is.Generation || was.Status.Phase != is.Status.Phase || is.Status.Phase != fleetv1.RunRunning && was.Status.Message != is.Status.Message
}}

// lockIsNotAboutToChange leaves out a run that is about to take or release its Placement's lock. That write is to the
// same status, and enqueues the Placement anyway. A run that cannot have the lock changes its phase instead.
func (r *Reconciler) lockIsNotAboutToChange(ctx context.Context) predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		run, placement := e.ObjectNew.(*fleetv1.UpdateRun), &fleetv1.Placement{}
		if r.Client.Get(ctx, client.ObjectKey{Namespace: run.Namespace, Name: run.Spec.PlacementName}, placement, client.UnsafeDisableDeepCopy) != nil {
			return true
		}
		if rollout.HoldsLock(run, placement) {
			return !rollout.Finished(run)
		}
		return !rollout.WantsLock(run) || run.Status.Phase != fleetv1.RunInitialized
	}}
}

var deliveryChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	was, is := e.ObjectOld.(*fleetv1.Delivery), e.ObjectNew.(*fleetv1.Delivery)
	differ := func(t conditions.Type) bool {
		return conditions.GetAt(was.Status.Conditions, t, was.Generation).Reason != conditions.GetAt(is.Status.Conditions, t, is.Generation).Reason
	}
	return was.Generation != is.Generation || differ(fleetv1.DeliveryConditionReady) || differ(fleetv1.DeliveryConditionRebuilt)
}}

var targetChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return rollout.TargetChanged(e.ObjectOld.(*fleetv1.SyncTarget), e.ObjectNew.(*fleetv1.SyncTarget))
}}

func hasDependencies(placement *fleetv1.Placement) bool { return len(placement.Spec.DependsOn) > 0 }

func catchesUp(placement *fleetv1.Placement) bool { return automation.CatchesUp(&placement.Spec) }

func (r *Reconciler) placementsWith(wanted func(*fleetv1.Placement) bool) handler.MapFunc {
	return func(ctx context.Context, object client.Object) (requests []ctrl.Request) {
		graph, err := cached.Graph(ctx, r.Client, object.GetNamespace())
		if err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Cannot list the Placements that an event concerns")
		}
		for placement := range maps.Values(graph) {
			if wanted(placement) {
				requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(placement)})
			}
		}
		return requests
	}
}

func (r *Reconciler) around(ctx context.Context, namespace, placement string) (requests []ctrl.Request) {
	for _, name := range cached.WithNeighbours(ctx, r.Client, namespace, placement) {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}})
	}
	return requests
}

func (r *Reconciler) neighbours(ctx context.Context, object client.Object) []ctrl.Request {
	return r.around(ctx, object.GetNamespace(), object.GetName())
}

func (r *Reconciler) placementsOfRun(ctx context.Context, object client.Object) []ctrl.Request {
	return r.around(ctx, object.GetNamespace(), object.(*fleetv1.UpdateRun).Spec.PlacementName)
}

// placementsOfDelivery leaves out the Delivery's own Placement for the many writes of a rollout. The
// release of the lock enqueues it afterwards.
func (r *Reconciler) placementsOfDelivery(ctx context.Context, object client.Object) []ctrl.Request {
	spec, placement := &object.(*fleetv1.Delivery).Spec, &fleetv1.Placement{}
	key := client.ObjectKey{Namespace: object.GetNamespace(), Name: spec.PlacementName}
	requests := r.around(ctx, key.Namespace, key.Name)
	if r.Client.Get(ctx, key, placement, client.UnsafeDisableDeepCopy) != nil {
		return requests
	}
	holders := rollout.LockHolders(placement)
	if slices.Contains(holders, spec.RunName) || len(holders) > 0 && !catchesUp(placement) {
		return slices.DeleteFunc(requests, func(request ctrl.Request) bool { return request.NamespacedName == key })
	}
	return requests
}

func (r *Reconciler) placementOfSnapshot(ctx context.Context, object client.Object) []ctrl.Request {
	key, placement := client.ObjectKey{Namespace: object.GetNamespace(), Name: object.GetLabels()[fleetv1.PlacementLabel]}, &fleetv1.Placement{}
	if r.Client.Get(ctx, key, placement, client.UnsafeDisableDeepCopy) != nil || placement.Status.ActiveRun != "" {
		return nil
	}
	return []ctrl.Request{{NamespacedName: key}}
}
