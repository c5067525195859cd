// Package check is the manager's part of a Check that a run has created. It passes on credentials, which a
// syncer may not read, cancels a Check that nobody waits for, and deletes one that is out of date.
package check

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/check"
	"github.com/sluice-fleet/sluice/internal/credentials"
	"github.com/sluice-fleet/sluice/internal/keys"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/tracker"
)

// Name is this controller's name in logs and metrics. It runs with the updaterun controller.
const Name = "check"

// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=checks,verbs=list;watch;patch;delete
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=updateruns;placements,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create

// Reconciler reconciles the specs of Checks.
type Reconciler struct {
	// Client reads from the cache, and Live from the API server.
	Client client.Client
	Live   client.Reader

	reads tracker.Tracker
}

// SetupWithManager registers the reconciler.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager, options controller.Options) error {
	resultChanged := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		was, is := e.ObjectOld.(*fleetv1.Check), e.ObjectNew.(*fleetv1.Check)
		return was.Generation != is.Generation || check.ResultOf(was) != check.ResultOf(is)
	}}
	runEnded := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return rollout.WaitsAtGates(e.ObjectOld.(*fleetv1.UpdateRun)) != rollout.WaitsAtGates(e.ObjectNew.(*fleetv1.UpdateRun))
	}}
	lastRunChanged := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return !equality.Semantic.DeepEqual(e.ObjectOld.(*fleetv1.Placement).Status.LastRun, e.ObjectNew.(*fleetv1.Placement).Status.LastRun)
	}}
	return ctrl.NewControllerManagedBy(mgr).
		Named(Name).
		WithOptions(options).
		For(&fleetv1.Check{}, builder.WithPredicates(resultChanged)).
		Watches(&fleetv1.UpdateRun{}, r.reads.EnqueueReaders(&fleetv1.UpdateRun{}), builder.WithPredicates(runEnded)).
		Watches(&fleetv1.Placement{}, r.reads.EnqueueReaders(&fleetv1.Placement{}), builder.WithPredicates(lastRunChanged)).
		WatchesMetadata(&corev1.Secret{}, r.reads.EnqueueReaders(&corev1.Secret{})).
		Complete(r)
}

// Reconcile brings a Check in line with its run and its Secret.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	r.reads.Forget(req)
	object := &fleetv1.Check{}
	if err := r.Client.Get(ctx, req.NamespacedName, object); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	isAwaited, isReplaced, err := r.readRun(ctx, r.reads.Reader(req, r.Client), object)
	if err != nil {
		return ctrl.Result{}, err
	}
	result, before := check.ResultOf(object), object.DeepCopy()
	if result == check.Passed && isReplaced {
		return ctrl.Result{}, kubeapi.IgnoreStale(r.Client.Delete(ctx, object, client.Preconditions{UID: &object.UID}))
	}
	if result != check.Undecided || !isAwaited {
		object.Spec.Credentials, object.Spec.Cancelled = nil, result == check.Undecided
	} else if object.Spec.Credentials, err = r.credentials(ctx, r.reads.Reader(req, r.Live), object); err != nil {
		return ctrl.Result{}, err
	}
	if equality.Semantic.DeepEqual(before.Spec, object.Spec) {
		return ctrl.Result{}, nil
	}
	// Without a lock, since only the syncer's reports would conflict.
	return ctrl.Result{}, client.IgnoreNotFound(r.Client.Patch(ctx, object, client.MergeFrom(before)))
}

// readRun reports whether the Check's run still waits at its gates, and whether a later run has had its Placement.
// The cache has had every run that has a Check, since it is the one that the run was reconciled from.
func (r *Reconciler) readRun(ctx context.Context, cache client.Reader, object *fleetv1.Check) (isAwaited, isReplaced bool, _ error) {
	run, placement := &fleetv1.UpdateRun{}, &fleetv1.Placement{}
	err := cache.Get(ctx, client.ObjectKey{Namespace: object.Namespace, Name: object.Spec.RunName}, run, client.UnsafeDisableDeepCopy)
	if err != nil || run.UID != object.Spec.RunUID {
		return false, false, client.IgnoreNotFound(err)
	}
	if rollout.WaitsAtGates(run) {
		return true, false, nil
	}
	err = cache.Get(ctx, client.ObjectKey{Namespace: run.Namespace, Name: run.Spec.PlacementName}, placement, client.UnsafeDisableDeepCopy)
	return false, placement.Status.LastRun != nil && placement.Status.LastRun.UID != run.UID, client.IgnoreNotFound(err)
}

// credentials returns nil if the Check needs none, or while its Secret is missing.
func (r *Reconciler) credentials(ctx context.Context, live client.Reader, object *fleetv1.Check) (*fleetv1.CheckCredentials, error) {
	if object.Spec.Metric == nil || object.Spec.Metric.SecretRef == nil {
		return nil, nil
	}
	secret := &corev1.Secret{}
	if err := live.Get(ctx, client.ObjectKey{Namespace: object.Namespace, Name: object.Spec.Metric.SecretRef.Name}, secret); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	if current := object.Spec.Credentials; current != nil && current.SecretVersion == secret.ResourceVersion {
		return current, nil
	}
	key, err := keys.Ensure(ctx, r.Live, r.Client, keys.OfTarget(object.Namespace, object.Spec.TargetName))
	if err != nil {
		return nil, fmt.Errorf("the key of SyncTarget %s: %w", object.Spec.TargetName, err)
	}
	return check.EncryptCredentials(credentials.In(secret), secret.ResourceVersion, key), nil
}
