// Package synctarget reconciles SyncTargets: it runs each one's syncer, reports on it, and
// cleans up behind a finalizer.
package synctarget

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/heartbeat"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/provisioning"
)

// Name is this controller's name in --controllers, logs and metrics.
const Name = "synctarget"

// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=synctargets,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=synctargets/status;synctargets/finalizers,verbs=update
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=deliveries,verbs=get;list;watch;update;delete
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;update;patch;delete
// +kubebuilder:rbac:groups="",resources=serviceaccounts,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=roles;rolebindings,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// Reconciler reconciles SyncTargets.
type Reconciler struct {
	// Client reads from the cache, and Live from the API server.
	Client   client.Client
	Live     client.Reader
	Recorder events.EventRecorder
	Clock    clock.PassiveClock
	Syncer   SyncerOptions

	heartbeats heartbeat.Observer
	moved      movedTargets
}

// Reconcile keeps a SyncTarget's syncer running, or deletes it.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	target := &fleetv1.SyncTarget{}
	if err := r.Client.Get(ctx, req.NamespacedName, target); err != nil {
		r.heartbeats.Forget(req.NamespacedName)
		if !apierrors.IsNotFound(err) {
			return ctrl.Result{}, err
		}
		return ctrl.Result{}, r.cleanUpMoved(ctx, req.NamespacedName)
	}
	if provisioning.IsBeingMoved(target) {
		return ctrl.Result{}, nil // The other hub has it now, and clusterctl removes the finalizer.
	}

	var deletion conditions.State
	var workErr error
	if target.DeletionTimestamp.IsZero() {
		if err := kubeapi.EditFinalizer(ctx, r.Client, target, controllerutil.AddFinalizer, fleetv1.SyncTargetFinalizer); err != nil {
			return ctrl.Result{}, kubeapi.IgnoreStale(err)
		}
		workErr = r.ensureChildren(ctx, target)
	} else if deletion, workErr = r.finalize(ctx, target); workErr == nil && !deletion.IsPresent() {
		return ctrl.Result{}, kubeapi.IgnoreStale(kubeapi.EditFinalizer(ctx, r.Client, target, controllerutil.RemoveFinalizer, fleetv1.SyncTargetFinalizer))
	}

	expiry, err := r.writeStatus(ctx, target, deletion, workErr)
	if err := errors.Join(workErr, kubeapi.IgnoreStale(err)); err != nil || expiry.IsZero() {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: max(expiry.Sub(r.Clock.Now()), time.Millisecond)}, nil
}

// SetupWithManager registers the reconciler.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager, options controller.Options) error {
	// By label, not by owner: an orphaning deletion strips owner references.
	b := ctrl.NewControllerManagedBy(mgr).Named(Name).WithOptions(options).For(&fleetv1.SyncTarget{})
	for _, kind := range ChildKinds() {
		b = b.Watches(kind, handler.EnqueueRequestsFromMapFunc(labelledTarget))
	}
	return b.Watches(&fleetv1.SyncTarget{}, handler.Funcs{DeleteFunc: r.moved.note}).
		Watches(&fleetv1.Delivery{}, handler.EnqueueRequestsFromMapFunc(r.deletingTarget)).Complete(r)
}

func labelledTarget(_ context.Context, object client.Object) []ctrl.Request {
	name := object.GetLabels()[fleetv1.TargetLabel]
	if name == "" {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: name}}}
}

// deletingTarget keeps the Deliveries of a rollout from enqueueing targets that are not being deleted.
func (r *Reconciler) deletingTarget(ctx context.Context, delivery client.Object) []ctrl.Request {
	requests := labelledTarget(ctx, delivery)
	target := &fleetv1.SyncTarget{}
	if len(requests) == 0 || r.Client.Get(ctx, requests[0].NamespacedName, target) != nil || target.DeletionTimestamp.IsZero() {
		return nil
	}
	return requests
}
