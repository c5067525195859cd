// Package placement manages a Placement's children on the hub: it bounds the snapshot
// history, and carries out the deletionPolicy. Rolling out is package updaterun's job.
package placement

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
)

// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=placements,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=placements/status,verbs=update
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=updateruns;deliveries;synctargets,verbs=get;list;watch
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=resourcesnapshots,verbs=list;watch;delete
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;delete

// Reconciler reconciles Placements.
type Reconciler struct {
	// Client reads from the cache, and Live from the API server.
	Client client.Client
	Live   client.Reader
	Clock  clock.PassiveClock
}

// Reconcile deletes the snapshots and Deliveries that a Placement no longer needs, or takes its deletion a step further.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	placement := &fleetv1.Placement{}
	if err := r.Client.Get(ctx, req.NamespacedName, placement); err != nil {
		// Deliveries without a Placement stay: a restore may have yet to bring it back.
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if placement.DeletionTimestamp.IsZero() {
		return ctrl.Result{}, r.maintain(ctx, placement)
	}
	// Children are found by name, and the cache may not know that a new Placement has taken it.
	placement = &fleetv1.Placement{}
	if err := r.Live.Get(ctx, req.NamespacedName, placement); err != nil || placement.DeletionTimestamp.IsZero() ||
		!controllerutil.ContainsFinalizer(placement, fleetv1.PlacementFinalizer) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	waiting, err := r.finalize(ctx, placement)
	switch {
	case apierrors.IsConflict(err):
		return ctrl.Result{}, err
	case err != nil:
		waiting = conditions.False(fleetv1.ReasonDeleteFailed, "%v", err)
	case !waiting.IsPresent():
		return ctrl.Result{}, kubeapi.IgnoreStale(kubeapi.EditFinalizer(ctx, r.Client, placement, controllerutil.RemoveFinalizer, fleetv1.PlacementFinalizer))
	}
	return ctrl.Result{}, errors.Join(err, r.writeStatus(ctx, placement, waiting))
}

func (r *Reconciler) maintain(ctx context.Context, placement *fleetv1.Placement) error {
	if err := kubeapi.EditFinalizer(ctx, r.Client, placement, controllerutil.AddFinalizer, fleetv1.PlacementFinalizer); err != nil {
		return kubeapi.IgnoreStale(err)
	}
	if err := r.writeStatus(ctx, placement, conditions.True(fleetv1.ReasonReady, "")); err != nil {
		return err
	}
	return errors.Join(r.collectUninstalled(ctx, placement), r.trimHistory(ctx, placement))
}

// writeStatus is a locked write, because the same status records the runs' lock.
func (r *Reconciler) writeStatus(ctx context.Context, placement *fleetv1.Placement, ready conditions.State) error {
	before := placement.Status.DeepCopy()
	placement.Status.ObservedGeneration = placement.Generation
	conditions.For(&placement.Status.Conditions, placement.Generation, r.Clock.Now()).Set(fleetv1.PlacementConditionReady, ready)
	if equality.Semantic.DeepEqual(before, &placement.Status) {
		return nil
	}
	if err := kubeapi.IgnoreStale(r.Client.Status().Update(ctx, placement)); err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	return nil
}
