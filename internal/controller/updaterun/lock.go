package updaterun

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/index"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// acquireLock takes the Placement's lock if it is available to the run, and says whether the run has it.
func (r *Reconciler) acquireLock(ctx context.Context, run *fleetv1.UpdateRun, placement *fleetv1.Placement) (rollout.Lock, error) {
	peers, err := r.peers(ctx, run)
	if err != nil {
		return rollout.Lock{}, err
	}
	if lock := rollout.LockFor(placement, run, peers); lock.State != rollout.LockAvailable {
		return lock, nil
	}

	// A run that has waited must not point clusters at content that is gone.
	_, err = r.snapshotUsed(ctx, run)
	if why, isProblem := conditions.FromProblem(err); isProblem {
		return rollout.Lock{State: rollout.MustAbort, Why: why}, nil
	} else if err != nil {
		return rollout.Lock{}, err
	}
	if err := r.confirmCurrent(ctx, run); err != nil {
		return rollout.Lock{}, err
	}
	rollout.TakeLock(placement, run)
	if err := r.Client.Status().Update(ctx, placement); err != nil {
		return rollout.Lock{}, fmt.Errorf("taking Placement %s: %w", placement.Name, err)
	}
	return rollout.Lock{State: rollout.LockHeld}, nil
}

// peers returns the unfinished runs of the run's Placement. One that could end this run by
// taking over is confirmed with the API server.
func (r *Reconciler) peers(ctx context.Context, run *fleetv1.UpdateRun) ([]fleetv1.UpdateRun, error) {
	peers, err := r.runs(ctx, run.Namespace, index.UnfinishedOf(run.Spec.PlacementName))
	for i := range peers {
		if peer := &peers[i]; peer.Spec.Supersedes == run.Name && rollout.WantsLock(peer) && !rollout.Started(run) {
			if err := r.confirmCurrent(ctx, peer); err != nil {
				// That run's next event may not enqueue this one.
				return nil, fmt.Errorf("confirming that run %s takes over: %v", peer.Name, err) //nolint:errorlint // It must be retried even if stale.
			}
		}
	}
	return peers, err
}

// placement returns nil when the Placement is gone. It asks the API server when the cache shows
// it gone, or not held by a run that has clusters in flight: either may be only the cache's lag.
func (r *Reconciler) placement(ctx context.Context, run *fleetv1.UpdateRun) (*fleetv1.Placement, error) {
	placement := &fleetv1.Placement{}
	err := r.Client.Get(ctx, placementKey(run), placement)
	if apierrors.IsNotFound(err) || !placement.DeletionTimestamp.IsZero() ||
		!rollout.HoldsLock(run, placement) && len(rollout.Clusters(&run.Status, fleetv1.ClusterUpdating)) > 0 {
		placement = &fleetv1.Placement{}
		err = r.Live.Get(ctx, placementKey(run), placement)
	}
	if err != nil || !placement.DeletionTimestamp.IsZero() {
		return nil, client.IgnoreNotFound(err)
	}
	return placement, nil
}

// releaseLock frees any Placement that is held in the name of a run that has ended, or is gone (nil).
// Only the holder's own reconcile does this, so it cannot happen while the holder still writes.
func (r *Reconciler) releaseLock(ctx context.Context, key client.ObjectKey, run *fleetv1.UpdateRun) error {
	placements := &fleetv1.PlacementList{}
	if err := r.Client.List(ctx, placements, client.InNamespace(key.Namespace), client.MatchingFields{byActiveRun: key.Name}); err != nil {
		return err
	}
	for i := range placements.Items {
		placement := &placements.Items[i]
		if run != nil && stillHoldsLock(run, placement) {
			continue
		}
		live := &fleetv1.UpdateRun{}
		if err := r.Live.Get(ctx, key, live); client.IgnoreNotFound(err) != nil {
			return err
		} else if err == nil && stillHoldsLock(live, placement) {
			continue
		}
		rollout.ReleaseLock(placement, key.Name)
		if err := r.Client.Status().Update(ctx, placement); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("releasing Placement %s: %w", placement.Name, err)
		}
	}
	return nil
}

func stillHoldsLock(run *fleetv1.UpdateRun, placement *fleetv1.Placement) bool {
	return run.DeletionTimestamp.IsZero() && rollout.Active(run) && rollout.HoldsLock(run, placement)
}

func placementKey(run *fleetv1.UpdateRun) client.ObjectKey {
	return client.ObjectKey{Namespace: run.Namespace, Name: run.Spec.PlacementName}
}
