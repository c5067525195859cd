package rollout

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// A catch-up run has a lock of its own, so that it can go ahead while another run has the Placement.
// No two runs write one Delivery, because its plan leaves out the clusters of that run, and no other
// run takes the Placement between that plan and the catch-up run's end.

// PlanCatchUp returns the strategy and the stages of a catch-up run. selected are all the Placement's
// targets, and it takes those that wanted picks. Every error is a [conditions.Problem].
func PlanCatchUp(strategy fleetv1.UpdateStrategySpec, selected []Target, wanted func(cluster string) bool) (*fleetv1.UpdateStrategySpec, []fleetv1.StageStatus, error) {
	used, room := &fleetv1.UpdateStrategySpec{OnFailure: fleetv1.FailurePolicyHalt}, MaxClusters
	var stages []fleetv1.StageStatus
	for _, stage := range strategy.Stages {
		taken, left, err := partition(selected, stage.LabelSelector)
		if selected = left; err != nil {
			return nil, nil, conditions.Problemf(fleetv1.ReasonInvalidSelector, "the labelSelector of stage %s is invalid: %v", stage.Name, err)
		}
		// A percentage is of the whole stage, and no cluster's failure holds up another.
		stage.MaxConcurrency = new(intstr.FromInt32(min(max(resolveIntOrPercent(stage.MaxConcurrency, len(taken)), 1), MaxClusters)))
		stage.MaxFailures, stage.AllowEmpty, stage.BeforeStageTasks, stage.AfterStageTasks = new(intstr.FromString("100%")), true, nil, nil
		taken = slices.DeleteFunc(taken, func(target Target) bool { return !wanted(target.Name) })
		ordered, err := order(taken, stage)
		if err != nil {
			ordered, _ = order(taken, fleetv1.Stage{}) // Without a sorting label it cannot fail.
		}
		if ordered = ordered[:min(len(ordered), room)]; len(ordered) > 0 {
			room -= len(ordered)
			used.Stages, stages = append(used.Stages, stage), append(stages, fleetv1.StageStatus{StageName: stage.Name, Clusters: ordered})
		}
	}
	if len(stages) == 0 {
		return nil, nil, nil
	}
	return used, stages, nil
}

func catchUpLockFor(placement *fleetv1.Placement, run *fleetv1.UpdateRun, peers []fleetv1.UpdateRun) Lock {
	next := slices.IndexFunc(peers, func(peer fleetv1.UpdateRun) bool {
		return placement.Status.ActiveRun == "" && !peer.Spec.CatchUp && WantsLock(&peer) && !IsStale(&peer, placement)
	})
	switch last, other := placement.Status.LastRun, placement.Status.CatchUpRun; {
	case HoldsLock(run, placement) && next < 0:
		return Lock{State: LockHeld}
	case HoldsLock(run, placement):
		why := conditions.False(fleetv1.ReasonSuperseded, "run %s goes first", peers[next].Name)
		// A rollback or a hotfix does not wait for the clusters in flight.
		if spec := peers[next].Spec; spec.ResourceSnapshotIndex != nil || spec.StrategyOverride != "" || spec.Supersedes != "" {
			return Lock{MustAbort, why}
		}
		return Lock{LockHeld, why}
	case !Started(run):
		return Lock{State: LockNotWanted}
	case last != nil && last.UID != run.Status.CatchUp.LastRunUID:
		return Lock{MustAbort, conditions.False(fleetv1.ReasonStale, "run %s has since taken Placement %s, so this one could downgrade it", last.Name, placement.Name)}
	case other != nil:
		return Lock{LockQueued, conditions.False(fleetv1.ReasonWaitingForPlacement, "run %s is catching up", other.Name)}
	case next >= 0:
		return Lock{LockQueued, conditions.False(fleetv1.ReasonWaitingForPlacement, "run %s is ahead in line", peers[next].Name)}
	}
	return Lock{State: LockAvailable}
}

// catchUpSkipReason says whether, and why, a catch-up run leaves a Pending cluster to a later run.
func (s *stepper) catchUpSkipReason(stage *Stage, cluster string) (why string, skip bool) {
	if !s.Selector.Matches(s.Targets[cluster].Labels) {
		return "the Placement no longer selects it", true
	}
	if blocker := s.blockerOf(stage, cluster); blocker.DelaysCatchUp() {
		return blocker.Message, true
	}
	return "", false
}
