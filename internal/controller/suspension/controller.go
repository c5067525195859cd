// Package suspension tells the syncers, through their Deliveries, which Placements and SyncTargets are
// suspended. A syncer may read neither kind.
package suspension

import (
	"context"
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// Name is this controller's name in logs and metrics. It runs with the placement controller.
const Name = "placement-suspension"

const workers = 32

// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=placements;synctargets,verbs=list;watch
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=deliveries,verbs=list;watch;patch

// Reconciler reconciles one annotation of Deliveries. That makes no new generation, so no report is outdated by it.
type Reconciler struct{ Client client.Client }

// SetupWithManager registers the reconciler.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager, options controller.Options) error {
	options.MaxConcurrentReconciles = workers
	suspendChanged := builder.WithPredicates(predicate.Funcs{
		CreateFunc: func(e event.CreateEvent) bool { return isSuspended(e.Object) },
		UpdateFunc: func(e event.UpdateEvent) bool { return isSuspended(e.ObjectOld) != isSuspended(e.ObjectNew) },
		DeleteFunc: func(e event.DeleteEvent) bool { return isSuspended(e.Object) },
	})
	return ctrl.NewControllerManagedBy(mgr).
		Named(Name).
		WithOptions(options).
		For(&fleetv1.Delivery{}, builder.WithPredicates(predicate.AnnotationChangedPredicate{})).
		Watches(&fleetv1.Placement{}, r.deliveriesBy(fleetv1.PlacementLabel), suspendChanged).
		Watches(&fleetv1.SyncTarget{}, r.deliveriesBy(fleetv1.TargetLabel), suspendChanged).
		Complete(r)
}

func isSuspended(object client.Object) bool {
	switch object := object.(type) {
	case *fleetv1.Placement:
		return object.Spec.Suspend
	case *fleetv1.SyncTarget:
		return object.Spec.Suspend
	}
	return object.GetAnnotations()[fleetv1.SuspendedAnnotation] == "true"
}

func (r *Reconciler) deliveriesBy(label string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) (requests []ctrl.Request) {
		list := &fleetv1.DeliveryList{}
		if err := r.Client.List(ctx, list, client.InNamespace(object.GetNamespace()), client.MatchingLabels{label: object.GetName()}, client.UnsafeDisableDeepCopy); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Cannot list the Deliveries that an event concerns")
		}
		for i := range list.Items {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&list.Items[i])})
		}
		return requests
	})
}

// Reconcile sets or removes a Delivery's annotation.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	delivery, placement, target := &fleetv1.Delivery{}, &fleetv1.Placement{}, &fleetv1.SyncTarget{}
	get := func(name string, object client.Object) error {
		return client.IgnoreNotFound(r.Client.Get(ctx, client.ObjectKey{Namespace: req.Namespace, Name: name}, object, client.UnsafeDisableDeepCopy))
	}
	if err := errors.Join(get(req.Name, delivery), get(delivery.Spec.PlacementName, placement), get(delivery.Spec.TargetName, target)); err != nil {
		return ctrl.Result{}, err
	}
	wanted := isSuspended(placement) || isSuspended(target)
	if wanted == isSuspended(delivery) {
		return ctrl.Result{}, nil
	}
	edited := delivery.DeepCopy()
	if delete(edited.Annotations, fleetv1.SuspendedAnnotation); wanted {
		metav1.SetMetaDataAnnotation(&edited.ObjectMeta, fleetv1.SuspendedAnnotation, "true")
	}
	return ctrl.Result{}, client.IgnoreNotFound(r.Client.Patch(ctx, edited, client.MergeFrom(delivery)))
}
