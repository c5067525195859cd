package updaterun

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/semaphore"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/check"
	"github.com/sluice-fleet/sluice/internal/dependency/cached"
	"github.com/sluice-fleet/sluice/internal/index"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/source"
)

// Name is this controller's name in --controllers, logs and metrics.
const Name = "updaterun"

// InitializerName is, in logs and metrics, the part of it that initializes runs.
const InitializerName = "updaterun-initializer"

// Cache indexes.
const (
	// byPlacement indexes Checks.
	byPlacement = "updaterun.placementName"
	byActiveRun = "status.activeRun"
)

// SetupWithManager registers the reconciler, with a watch for everything that a run waits for.
func (r *Reconciler) SetupWithManager(ctx context.Context, mgr ctrl.Manager, options controller.Options) error {
	r.managerStart = sync.OnceValue(r.Clock.Now)
	r.delivering = semaphore.NewWeighted(parallelDeliveries)

	err := errors.Join(
		mgr.GetFieldIndexer().IndexField(ctx, &fleetv1.Placement{}, byActiveRun, func(object client.Object) []string {
			return rollout.LockHolders(object.(*fleetv1.Placement))
		}),
		mgr.GetFieldIndexer().IndexField(ctx, &fleetv1.Check{}, byPlacement, func(object client.Object) []string {
			return []string{object.GetLabels()[fleetv1.PlacementLabel]}
		}),
		newInitializer(r).setupWithManager(mgr, options),
	)
	if err != nil {
		return err
	}
	enqueue := handler.EnqueueRequestsFromMapFunc
	return ctrl.NewControllerManagedBy(mgr).
		Named(Name).
		WithOptions(options).
		For(&fleetv1.UpdateRun{}).
		Watches(&fleetv1.UpdateRun{}, handler.Funcs{UpdateFunc: prioritizeStops}).
		Watches(&fleetv1.UpdateRun{}, enqueue(r.peersOfRun), builder.WithPredicates(lockInterestChanged)).
		Watches(&fleetv1.UpdateRun{}, enqueue(r.runsOfNeighbours)).
		Watches(&fleetv1.Placement{}, enqueue(r.runsOfPlacement)).
		Watches(&fleetv1.Placement{}, enqueue(r.activeRuns), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&fleetv1.Delivery{}, enqueue(r.runsOfDelivery)).
		Watches(&fleetv1.ApprovalRequest{}, enqueue(runOfRequest)).
		Watches(&fleetv1.Check{}, enqueue(runOfCheck), builder.WithPredicates(checkChanged)).
		Watches(&fleetv1.UpdateWindow{}, enqueue(r.activeRuns), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&fleetv1.SyncTarget{}, enqueue(r.activeRuns), builder.WithPredicates(targetChanged)).
		Watches(&coordinationv1.Lease{}, enqueue(r.activeRuns), builder.WithPredicates(r.staleHeartbeatRenewed())).
		Complete(r)
}

func (r *initializer) setupWithManager(mgr ctrl.Manager, options controller.Options) error {
	options.MaxConcurrentReconciles = initializerWorkers
	enqueue := handler.EnqueueRequestsFromMapFunc
	return ctrl.NewControllerManagedBy(mgr).
		Named(InitializerName).
		WithOptions(options).
		For(&fleetv1.UpdateRun{}, builder.WithPredicates(r.pendingRunChanged())).
		Watches(&fleetv1.Placement{}, enqueue(r.pendingRunsOfPlacement), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&fleetv1.Placement{}, enqueue(r.pendingRunsOfPlacement), builder.WithPredicates(releaseChanged)).
		Watches(&fleetv1.SyncTarget{}, enqueue(r.pendingRuns), builder.WithPredicates(targetChanged)).
		WatchesMetadata(&fleetv1.UpdateStrategy{}, enqueue(r.pendingRuns)).
		WatchesMetadata(&fleetv1.ResourceSnapshot{}, enqueue(r.pendingRuns)).
		WatchesMetadata(&corev1.ConfigMap{}, enqueue(r.runsThatRead(configMapsOf))).
		WatchesMetadata(&corev1.Secret{}, enqueue(r.runsThatRead(secretsOf))).
		Complete(r)
}

// pendingRunChanged passes the runs that have not initialized, and cancels the work on one that is deleted.
func (r *initializer) pendingRunChanged() predicate.Predicate {
	return predicate.Funcs{
		UpdateFunc: func(e event.UpdateEvent) bool {
			is := e.ObjectNew.(*fleetv1.UpdateRun)
			if !is.DeletionTimestamp.IsZero() {
				r.cancel(client.ObjectKeyFromObject(is))
			}
			return pending(is)
		},
		DeleteFunc: func(e event.DeleteEvent) bool {
			r.cancel(client.ObjectKeyFromObject(e.Object))
			return false
		},
	}
}

// Priorities in the queue.
const (
	normalPriority = 0
	stopPriority   = 1
)

// prioritizeStops puts a run that was just stopped at the head of the queue, so that the stop shows at
// once however many runs are busy.
func prioritizeStops(_ context.Context, e event.UpdateEvent, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) {
	was, is := e.ObjectOld.(*fleetv1.UpdateRun), e.ObjectNew.(*fleetv1.UpdateRun)
	if ordered, ok := queue.(priorityqueue.PriorityQueue[ctrl.Request]); ok && rollout.Started(was) && !rollout.Started(is) {
		ordered.AddWithOpts(priorityqueue.AddOpts{Priority: new(stopPriority)}, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(is)})
	}
}

// lockInterestChanged passes a run that starts or stops waiting for its Placement's lock, or changes whom it supersedes.
var lockInterestChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	was, is := e.ObjectOld.(*fleetv1.UpdateRun), e.ObjectNew.(*fleetv1.UpdateRun)
	return rollout.WantsLock(was) != rollout.WantsLock(is) || was.Spec.Supersedes != is.Spec.Supersedes
}}

// releaseChanged passes a Placement that has another release to catch up to, or another version in its sources.
var releaseChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	was, is := &e.ObjectOld.(*fleetv1.Placement).Status, &e.ObjectNew.(*fleetv1.Placement).Status
	return (was.LastRelease == nil) != (is.LastRelease == nil) || was.Version != is.Version
}}

var targetChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	return rollout.TargetChanged(e.ObjectOld.(*fleetv1.SyncTarget), e.ObjectNew.(*fleetv1.SyncTarget))
}}

// checkChanged leaves out a sample that only goes on as before. The run reads the time sampled at its deadline.
var checkChanged = predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
	was, is := e.ObjectOld.(*fleetv1.Check), e.ObjectNew.(*fleetv1.Check)
	return check.State(was).Reason != check.State(is).Reason || check.Obstacle(was) != check.Obstacle(is)
}}

func runOfCheck(_ context.Context, object client.Object) []ctrl.Request {
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: object.(*fleetv1.Check).Spec.RunName}}}
}

func (r *Reconciler) peersOfRun(ctx context.Context, object client.Object) []ctrl.Request {
	return r.activeRunsOf(ctx, object.GetNamespace(), object.(*fleetv1.UpdateRun).Spec.PlacementName)
}

func runOfRequest(_ context.Context, object client.Object) []ctrl.Request {
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: object.(*fleetv1.ApprovalRequest).Spec.RunName}}}
}

// runsOfPlacement includes the holder even if it has ended or is gone, so that it releases the lock.
func (r *Reconciler) runsOfPlacement(ctx context.Context, object client.Object) []ctrl.Request {
	requests := r.activeRunsAround(ctx, object.GetNamespace(), object.GetName())
	for _, holder := range rollout.LockHolders(object.(*fleetv1.Placement)) {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: holder}})
	}
	return requests
}

// runsOfDelivery goes by Placement, since the Delivery may still name the run before.
func (r *Reconciler) runsOfDelivery(ctx context.Context, object client.Object) []ctrl.Request {
	return r.activeRunsAround(ctx, object.GetNamespace(), object.(*fleetv1.Delivery).Spec.PlacementName)
}

func (r *Reconciler) runsOfNeighbours(ctx context.Context, object client.Object) []ctrl.Request {
	return r.activeRunsAround(ctx, object.GetNamespace(), object.(*fleetv1.UpdateRun).Spec.PlacementName)
}

// activeRunsAround returns those of a Placement, of its dependencies and of its dependents.
func (r *Reconciler) activeRunsAround(ctx context.Context, namespace, placement string) (requests []ctrl.Request) {
	for _, name := range cached.WithNeighbours(ctx, r.Client, namespace, placement) {
		requests = append(requests, r.activeRunsOf(ctx, namespace, name)...)
	}
	return requests
}

func (r *Reconciler) activeRuns(ctx context.Context, object client.Object) []ctrl.Request {
	return r.requests(ctx, object.GetNamespace(), index.Unfinished(), rollout.Active)
}

func (r *Reconciler) pendingRunsOfPlacement(ctx context.Context, object client.Object) []ctrl.Request {
	return r.requests(ctx, object.GetNamespace(), index.Unfinished(), func(run *fleetv1.UpdateRun) bool {
		reason := rollout.Cause(run).Reason
		// A run with no reason yet may be about to get one of these.
		return pending(run) && (run.Spec.PlacementName == object.GetName() || reason == "" || reason == fleetv1.ReasonDependencyNotFound || reason == fleetv1.ReasonDependencyCycle)
	})
}

func (r *Reconciler) pendingRuns(ctx context.Context, object client.Object) []ctrl.Request {
	return r.requests(ctx, object.GetNamespace(), index.Unfinished(), pending)
}

// runsThatRead returns the Pending runs that need an object, which is of the kind that namesIn is about.
func (r *Reconciler) runsThatRead(namesIn func(*fleetv1.Placement) sets.Set[string]) handler.MapFunc {
	return func(ctx context.Context, object client.Object) []ctrl.Request {
		return r.requests(ctx, object.GetNamespace(), index.Unfinished(), func(run *fleetv1.UpdateRun) bool {
			placement := &fleetv1.Placement{}
			// A Placement that is not cached yet enqueues its runs when it arrives.
			return pending(run) && r.Client.Get(ctx, placementKey(run), placement) == nil && namesIn(placement).Has(object.GetName())
		})
	}
}

func configMapsOf(placement *fleetv1.Placement) sets.Set[string] {
	return source.ConfigMapNames(placement.Spec.Sources)
}

func secretsOf(placement *fleetv1.Placement) sets.Set[string] {
	return source.SecretNames(placement.Spec.Sources).Insert(names.PlacementKey(placement.Name))
}

func (r *Reconciler) activeRunsOf(ctx context.Context, namespace, placement string) []ctrl.Request {
	return r.requests(ctx, namespace, index.UnfinishedOf(placement), rollout.Active)
}

func (r *Reconciler) requests(ctx context.Context, namespace string, which client.ListOption, wanted func(*fleetv1.UpdateRun) bool) []ctrl.Request {
	runs, err := r.runs(ctx, namespace, which)
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the runs that an event concerns")
	}
	var requests []ctrl.Request
	for i := range runs {
		if wanted(&runs[i]) {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&runs[i])})
		}
	}
	return requests
}

func pending(run *fleetv1.UpdateRun) bool {
	return !rollout.Finished(run) && !rollout.Initialized(run) && !rollout.StatusLost(run)
}
