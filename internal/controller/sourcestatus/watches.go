package sourcestatus

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/source"
)

// Name is this controller's name in logs and metrics. It runs with the placement controller.
const Name = "placement-sources"

// Most workers only wait for a server, or for another worker that does, which costs nothing.
const workers = 1000

// SetupWithManager registers the reconciler.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager, options controller.Options) error {
	options.MaxConcurrentReconciles = workers
	labelsChanged := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool { return !maps.Equal(e.ObjectOld.GetLabels(), e.ObjectNew.GetLabels()) }}
	return ctrl.NewControllerManagedBy(mgr).
		Named(Name).
		WithOptions(options).
		For(&fleetv1.Placement{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&fleetv1.UpdateRun{}, handler.Funcs{UpdateFunc: r.compareWithRun}).
		Watches(&fleetv1.SyncTarget{}, r.enqueue(mayFailForTarget), builder.WithPredicates(labelsChanged)).
		WatchesMetadata(&corev1.ConfigMap{}, r.enqueue(reads(source.ConfigMapNames))).
		WatchesMetadata(&corev1.Secret{}, r.enqueue(reads(source.SecretNames))).
		Complete(r)
}

// concern reports whether a change to the object of some name concerns a Placement.
type concern func(placement *fleetv1.Placement, name string) bool

func reads(namesIn func([]fleetv1.Source) sets.Set[string]) concern {
	return func(placement *fleetv1.Placement, name string) bool { return namesIn(placement.Spec.Sources).Has(name) }
}

func mayFailForTarget(placement *fleetv1.Placement, _ string) bool {
	return len(placement.Spec.Overrides) > 0 && conditions.Get(placement.Status.Conditions, fleetv1.PlacementConditionSourcesReady).Reason == fleetv1.ReasonInvalidManifests
}

func (r *Reconciler) enqueue(concerns concern) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) (requests []ctrl.Request) {
		list := &fleetv1.PlacementList{}
		if err := r.Client.List(ctx, list, client.InNamespace(object.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Cannot list the Placements that an event concerns")
		}
		for i := range list.Items {
			if placement := &list.Items[i]; concerns(placement, object.GetName()) {
				requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(placement)})
			}
		}
		return requests
	})
}

// compareWithRun reads the sources again if a run, which always looks afresh, has found other content.
func (r *Reconciler) compareWithRun(ctx context.Context, e event.UpdateEvent, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) {
	was, is := e.ObjectOld.(*fleetv1.UpdateRun), e.ObjectNew.(*fleetv1.UpdateRun)
	if rollout.Initialized(was) || is.Spec.CatchUp || is.Spec.ResourceSnapshotIndex != nil || rollout.Cause(was) == rollout.Cause(is) && !rollout.Initialized(is) {
		return
	}
	request, placement := ctrl.Request{NamespacedName: client.ObjectKey{Namespace: is.Namespace, Name: is.Spec.PlacementName}}, &fleetv1.Placement{}
	if r.Client.Get(ctx, request.NamespacedName, placement, client.UnsafeDisableDeepCopy) != nil || placement.Status.Content == nil {
		return
	}
	if rollout.Cause(is).Reason == fleetv1.ReasonSourcesChanged || rollout.Initialized(is) && is.Status.ResourceSnapshotDigestUsed != placement.Status.Content.Digest {
		r.readings.Delete(request)
		queue.Add(request)
	}
}
