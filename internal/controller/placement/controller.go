// Package placement manages a Placement's children on the hub: it makes the runs that package automation
// asks for, bounds the snapshot history, and carries out the deletionPolicy. Rolling out is package updaterun's job.
package placement

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/runs"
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
	// Runs reads from the API server.
	Runs     runs.Client
	Recorder events.EventRecorder

	snapshots *lru.Cache
}

// Reconcile makes the run that is due and deletes what a Placement no longer needs, or takes its deletion a step further.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	placement := &fleetv1.Placement{}
	if err := r.Client.Get(ctx, req.NamespacedName, placement); err != nil {
		// Deliveries without a Placement stay: a restore may have yet to bring it back.
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if placement.DeletionTimestamp.IsZero() {
		deadline, err := r.maintain(ctx, placement)
		if err != nil || deadline.IsZero() {
			return ctrl.Result{}, kubeapi.IgnoreStale(err)
		}
		return ctrl.Result{RequeueAfter: max(deadline.Sub(r.Clock.Now()), time.Millisecond)}, nil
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
	status := placement.Status.DeepCopy()
	status.ObservedGeneration = placement.Generation
	w := conditions.For(&status.Conditions, placement.Generation, r.Clock.Now())
	w.Set(fleetv1.PlacementConditionReady, waiting)
	w.Set(fleetv1.PlacementConditionUpToDate, conditions.False(fleetv1.ReasonDeleting, "the Placement is being deleted"))
	w.Set(fleetv1.PlacementConditionStalled, conditions.State{})
	return ctrl.Result{}, errors.Join(err, kubeapi.IgnoreStale(r.writeStatus(ctx, placement, *status)))
}

func (r *Reconciler) maintain(ctx context.Context, placement *fleetv1.Placement) (deadline time.Time, err error) {
	if err := kubeapi.EditFinalizer(ctx, r.Client, placement, controllerutil.AddFinalizer, fleetv1.PlacementFinalizer); err != nil {
		return deadline, err
	}
	if deadline, err = r.automate(ctx, placement); err != nil {
		return deadline, err
	}
	if err := errors.Join(r.collectUninstalled(ctx, placement), r.trimHistory(ctx, placement)); err != nil {
		return deadline, errors.New(err.Error()) // No event need follow a conflict here, so it must be retried.
	}
	return deadline, nil
}

// writeStatus is a locked write, because the same status records the runs' lock.
func (r *Reconciler) writeStatus(ctx context.Context, placement *fleetv1.Placement, status fleetv1.PlacementStatus) error {
	if equality.Semantic.DeepEqual(&placement.Status, &status) {
		return nil
	}
	placement.Status = *status.DeepCopy()
	if err := r.Client.Status().Update(ctx, placement); err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	return nil
}
