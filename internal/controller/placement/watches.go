package placement

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// Name is this controller's name in --controllers, logs and metrics.
const Name = "placement"

// byPlacement is both a cache index and a field that the API server selects by.
const byPlacement = "spec.placementName"

// SetupWithManager registers the reconciler.
func (r *Reconciler) SetupWithManager(ctx context.Context, mgr ctrl.Manager, options controller.Options) error {
	err := mgr.GetFieldIndexer().IndexField(ctx, &fleetv1.UpdateRun{}, byPlacement, func(object client.Object) []string {
		return []string{object.(*fleetv1.UpdateRun).Spec.PlacementName}
	})
	if err != nil {
		return err
	}
	enqueue := handler.EnqueueRequestsFromMapFunc
	return ctrl.NewControllerManagedBy(mgr).
		Named(Name).
		WithOptions(options).
		For(&fleetv1.Placement{}).
		Watches(&fleetv1.UpdateRun{}, enqueue(placementOfRun), builder.WithPredicates(snapshotsNeededChanged)).
		Watches(&fleetv1.Delivery{}, enqueue(r.idlePlacementOf), builder.WithPredicates(snapshotsInUseChanged)).
		Watches(&fleetv1.SyncTarget{}, enqueue(r.deletedPlacements), builder.WithPredicates(onlyDeletes)).
		WatchesMetadata(&fleetv1.ResourceSnapshot{}, enqueue(r.idlePlacementOf)).
		Complete(r)
}

// snapshotsNeededChanged passes a run that may now need other snapshots.
var snapshotsNeededChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	was, is := e.ObjectOld.(*fleetv1.UpdateRun), e.ObjectNew.(*fleetv1.UpdateRun)
	return was.Status.Phase == "" || rollout.Finished(was) != rollout.Finished(is)
}}

var snapshotsInUseChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return e.ObjectOld.GetGeneration() != e.ObjectNew.GetGeneration() || rollout.Uninstalled(e.ObjectNew.(*fleetv1.Delivery))
}}

var onlyDeletes = predicate.Funcs{
	CreateFunc: func(event.CreateEvent) bool { return false },
	UpdateFunc: func(event.UpdateEvent) bool { return false },
}

func (r *Reconciler) deletedPlacements(ctx context.Context, object client.Object) (requests []ctrl.Request) {
	list := &fleetv1.PlacementList{}
	if err := r.Client.List(ctx, list, client.InNamespace(object.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the Placements that an event concerns")
	}
	for i := range list.Items {
		if placement := &list.Items[i]; !placement.DeletionTimestamp.IsZero() {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(placement)})
		}
	}
	return requests
}

func placementOfRun(_ context.Context, object client.Object) []ctrl.Request {
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: object.(*fleetv1.UpdateRun).Spec.PlacementName}}}
}

// idlePlacementOf ignores the many writes of a rollout. The release of the Placement's lock enqueues it afterwards.
func (r *Reconciler) idlePlacementOf(ctx context.Context, object client.Object) []ctrl.Request {
	key, placement := client.ObjectKey{Namespace: object.GetNamespace(), Name: object.GetLabels()[fleetv1.PlacementLabel]}, &fleetv1.Placement{}
	if r.Client.Get(ctx, key, placement, client.UnsafeDisableDeepCopy) != nil || placement.Status.ActiveRun != "" {
		return nil
	}
	return []ctrl.Request{{NamespacedName: key}}
}
