// Package notifier reconciles Notifiers. One controller stores the messages that are due, and another sends them,
// so that a slow receiver makes it miss no change. Neither is in a run's way.
package notifier

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/address"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/notification"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// Name is this controller's name in --controllers, logs and metrics.
const Name = "notifier"

// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=notifiers,verbs=get;list;watch
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=notifiers/status,verbs=update
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=placements;synctargets;updateruns,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch

// Reconciler stores the messages that are due.
type Reconciler struct {
	// Client reads from the cache, and Live from the API server.
	Client    client.Client
	Live      client.Reader
	Clock     clock.PassiveClock
	Addresses address.Policy
}

// SetupWithManager registers the reconciler, and the sender.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager, options controller.Options) error {
	runChanged := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return notification.Observe(e.ObjectOld.(*fleetv1.UpdateRun)) != notification.Observe(e.ObjectNew.(*fleetv1.UpdateRun))
	}}
	targetChanged := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return rollout.TargetChanged(e.ObjectOld.(*fleetv1.SyncTarget), e.ObjectNew.(*fleetv1.SyncTarget))
	}}
	all := r.enqueueNotifiers(func(*fleetv1.Notifier, client.Object) bool { return true })
	err := ctrl.NewControllerManagedBy(mgr).
		Named(Name).
		WithOptions(options).
		For(&fleetv1.Notifier{}).
		Watches(&fleetv1.UpdateRun{}, all, builder.WithPredicates(runChanged)).
		Watches(&fleetv1.SyncTarget{}, all, builder.WithPredicates(targetChanged)).
		Watches(&fleetv1.Placement{}, all, builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, predicate.LabelChangedPredicate{}))).
		Complete(r)
	return errors.Join(err, newSender(r).setupWithManager(mgr, options))
}

// Reconcile adds the new messages to a Notifier's status.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	notifier := &fleetv1.Notifier{}
	if err := r.Client.Get(ctx, req.NamespacedName, notifier); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	placements, runs, targets := &fleetv1.PlacementList{}, &fleetv1.UpdateRunList{}, &fleetv1.SyncTargetList{}
	for _, list := range []client.ObjectList{placements, runs, targets} {
		if err := r.Client.List(ctx, list, client.InNamespace(req.Namespace), client.UnsafeDisableDeepCopy); err != nil {
			return ctrl.Result{}, err
		}
	}
	step := notification.Next(notification.Facts{Notifier: notifier, Placements: placements.Items, Runs: runs.Items, Targets: targets.Items, Now: r.Clock.Now()})
	if !equality.Semantic.DeepEqual(notifier.Status, step.Status) {
		notifier.Status = step.Status
		return ctrl.Result{}, kubeapi.IgnoreStale(r.Client.Status().Update(ctx, notifier)) // Its event reconciles again.
	}
	if step.Deadline.IsZero() {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{RequeueAfter: max(step.Deadline.Sub(r.Clock.Now()), time.Millisecond)}, nil
}

// enqueueNotifiers returns a handler for those in an object's namespace that it concerns.
func (r *Reconciler) enqueueNotifiers(concerns func(*fleetv1.Notifier, client.Object) bool) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) (requests []ctrl.Request) {
		list := &fleetv1.NotifierList{}
		if err := r.Client.List(ctx, list, client.InNamespace(object.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Cannot list the Notifiers that an event concerns")
		}
		for i := range list.Items {
			if concerns(&list.Items[i], object) {
				requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&list.Items[i])})
			}
		}
		return requests
	})
}
