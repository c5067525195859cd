package runs

import (
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/snapshot"
)

// Rerun is a new run of a snapshot that is already stored.
type Rerun struct {
	Spec     fleetv1.UpdateRunSpec
	Snapshot snapshot.Ref

	// NewTargets are those of the skipTargets that never had the Placement.
	NewTargets []string

	// retried are the clusters of the run that this one retries, if it does.
	retried []string
}

// Run returns the object to create.
func (r Rerun) Run() *fleetv1.UpdateRun {
	run := &fleetv1.UpdateRun{Spec: r.Spec}
	if len(r.NewTargets) > 0 {
		run.Annotations = map[string]string{fleetv1.NewTargetsAnnotation: strings.Join(r.NewTargets, ",")}
	}
	return run
}

// Retry returns a run of the same snapshot, with the same skips. It refuses a downgrade.
func (h History) Retry(run *fleetv1.UpdateRun) (Rerun, error) {
	if err := CheckRetryable(run); err != nil {
		return Rerun{}, err
	}
	used := snapshot.UsedBy(run)
	if last := h.lastRun(); last != nil && last.UID != run.UID && last.Status.ResourceSnapshotIndexUsed > used.Index {
		refusal := refuseRun(Downgrade, run, "run %s has since shipped snapshot %d, so this would be a downgrade", last.Name, last.Status.ResourceSnapshotIndexUsed)
		refusal.Snapshot = used.Index
		return Rerun{}, refusal
	}
	rerun := h.rerun(used, run.Spec.StrategyName)
	rerun.Spec.SkipTargets = run.Spec.SkipTargets
	rerun.NewTargets = strings.FieldsFunc(run.Annotations[fleetv1.NewTargetsAnnotation], func(r rune) bool { return r == ',' })
	rerun.retried = rollout.Clusters(&run.Status, fleetv1.ClusterPending, fleetv1.ClusterUpdating, fleetv1.ClusterFailed, fleetv1.ClusterSkipped)
	return rerun, nil
}

// CheckRetryable refuses a run that never took a snapshot.
func CheckRetryable(run *fleetv1.UpdateRun) error {
	if !rollout.Initialized(run) {
		return refuseRun(WrongPhase, run, "run %s has no snapshot to retry", run.Name)
	}
	return nil
}

// Rollback returns a run of the snapshot that last succeeded, of those older than the one last shipped.
func (h History) Rollback() (Rerun, error) {
	if last := h.lastRun(); last != nil {
		// Two people who both roll back must not go two releases back.
		if index := last.Status.ResourceSnapshotIndexUsed; last.Status.Phase != fleetv1.RunSucceeded && h.isRollback(last) {
			if rollout.Finished(last) {
				return Rerun{}, refuseRun(RollbackFailed, last, "run %s failed to go back to snapshot %d", last.Name, index)
			}
			return Rerun{}, refuseRun(RollbackRunning, last, "run %s is already going back to snapshot %d", last.Name, index)
		} else if good := h.lastGoodBefore(index); good != nil {
			return h.rerun(snapshot.UsedBy(good), last.Spec.StrategyName), nil
		}
	}
	return Rerun{}, &Refusal{Cause: NoEarlierSnapshot, Placement: h.Placement.Name,
		Message: fmt.Sprintf("no run shows an earlier snapshot of %s that succeeded", h.Placement.Name)}
}

// RollbackTo returns a run of a snapshot that a person has chosen.
func (h History) RollbackTo(index int32) Rerun {
	var strategy string
	if last := h.lastRun(); last != nil {
		strategy = last.Spec.StrategyName
	}
	return h.rerun(snapshot.Ref{Placement: client.ObjectKeyFromObject(h.Placement), Index: index}, strategy)
}

// rerun supersedes the run that has the Placement's lock, and leaves the strategy to a Placement that has one.
func (h History) rerun(ref snapshot.Ref, strategy string) Rerun {
	if h.Placement.Spec.StrategyName != "" {
		strategy = ""
	}
	return Rerun{Spec: fleetv1.UpdateRunSpec{ResourceSnapshotIndex: &ref.Index, StrategyName: strategy, Supersedes: h.Placement.Status.ActiveRun}, Snapshot: ref}
}

// isRollback reports whether a run was made to ship an older snapshot than one that had gone out.
func (h History) isRollback(run *fleetv1.UpdateRun) bool {
	return run.Spec.ResourceSnapshotIndex != nil && slices.ContainsFunc(h.Runs, func(other fleetv1.UpdateRun) bool {
		// An earlier Placement of this name numbered its own snapshots.
		return !other.CreationTimestamp.Before(&h.Placement.CreationTimestamp) &&
			other.Status.ResourceSnapshotIndexUsed > run.Status.ResourceSnapshotIndexUsed &&
			slices.ContainsFunc(other.Status.StagesStatus, func(stage fleetv1.StageStatus) bool { return stage.StartTime != nil })
	})
}
