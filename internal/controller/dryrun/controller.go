// Package dryrun is the manager's part of a DryRun. It works out what the run would ask of the
// cluster, which a syncer may not read, and deletes the DryRun after its TTL.
package dryrun

import (
	"context"
	"fmt"
	"time"

	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
)

// Name is the controller's name in --controllers, logs and metrics.
const Name = "dryrun"

// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=dryruns,verbs=get;list;watch;delete
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=dryruns/status,verbs=update
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=updateruns,verbs=get;list;watch
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=deliveries;resourcesnapshots;synctargets,verbs=get

// Reconciler reconciles DryRuns.
type Reconciler struct {
	Client client.Client
	// Live reads past the cache.
	Live  client.Reader
	Clock clock.PassiveClock
}

// SetupWithManager registers the controller.
func (r *Reconciler) SetupWithManager(ctx context.Context, mgr ctrl.Manager, options controller.Options) error {
	if _, err := mgr.GetCache().GetInformer(ctx, &fleetv1.UpdateRun{}); err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).Named(Name).WithOptions(options).For(&fleetv1.DryRun{}).Complete(r)
}

// Reconcile fills in a new DryRun for its syncer, and deletes an old one.
func (r *Reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	dryRun := &fleetv1.DryRun{}
	if err := r.Client.Get(ctx, request.NamespacedName, dryRun); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	left := dryRun.CreationTimestamp.Add(time.Duration(dryRun.Spec.TTLSeconds) * time.Second).Sub(r.Clock.Now())
	if left <= 0 {
		return ctrl.Result{}, client.IgnoreNotFound(r.Client.Delete(ctx, dryRun, client.Preconditions{UID: &dryRun.UID}))
	}
	if dryRun.Status.Delivery == nil && len(dryRun.Status.Conditions) == 0 {
		if err := r.fillDelivery(ctx, dryRun); err != nil {
			return ctrl.Result{}, err
		}
	}
	return ctrl.Result{RequeueAfter: left}, nil
}

func (r *Reconciler) fillDelivery(ctx context.Context, dryRun *fleetv1.DryRun) (err error) {
	dryRun.Status.Delivery, err = r.delivery(ctx, dryRun)
	if refusal, isProblem := conditions.FromProblem(err); isProblem {
		dryRun.Status.ObservedGeneration = dryRun.Generation
		conditions.For(&dryRun.Status.Conditions, dryRun.Generation, r.Clock.Now()).Set(fleetv1.DryRunConditionSucceeded, refusal)
	} else if err != nil {
		return err
	}
	if err := r.Client.Status().Update(ctx, dryRun); kubeapi.IgnoreStale(err) != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	return nil
}
