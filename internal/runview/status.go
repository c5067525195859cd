// Package runview is a run and the fleet as people see them: what matters, grouped and in order,
// and what to do next. It has no client, no clock and no layout, so that the terminal and a web
// page cannot disagree.
package runview

import (
	"cmp"
	"maps"
	"slices"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// Status is a run, and what explains it.
type Status struct {
	Run *fleetv1.UpdateRun
	// Deliveries are the Placement's, by their own names.
	Deliveries map[string]*fleetv1.Delivery
	Targets    map[string]*fleetv1.SyncTarget
	// Checks are the Placement's, by their own names.
	Checks map[string]*fleetv1.Check
}

// PhaseOf is Pending for a run that the manager has not seen.
func PhaseOf(run *fleetv1.UpdateRun) fleetv1.RunPhase {
	return cmp.Or(run.Status.Phase, fleetv1.RunPending)
}

// Message is the run's own, or "" where its stages and clusters say the same.
func (s Status) Message() string {
	switch s.progressing().Reason {
	case fleetv1.ReasonUpdating, fleetv1.ReasonWaitingForApproval, fleetv1.ReasonWaitingForTimer:
		return ""
	case fleetv1.ReasonStopped:
		if s.firstFailed() == "" {
			return ""
		}
	}
	if s.outcome().Reason == fleetv1.ReasonClustersFailed && s.firstFailed() != "" {
		return ""
	}
	if s.Run.Status.Phase == fleetv1.RunInitialized {
		return "not started; no cluster has changed"
	}
	return cmp.Or(s.Run.Status.Message, "the manager has not seen this run yet")
}

// Situation is what decides what a person can do next about a run.
type Situation int

// The situations.
const (
	// NothingToDo is a run that waits for its inputs, or whose Placement is gone.
	NothingToDo Situation = iota
	NotStarted
	InProgress
	NeedsApproval
	// WaitsForLock is a run that could take over from the one that has its Placement.
	WaitsForLock
	// WaitsForCluster is a run that could go on if a cluster were skipped.
	WaitsForCluster
	// WaitsForWindow is a run that could go on if it ignored windows.
	WaitsForWindow
	// Suspended is a run whose Placement, or whose cluster, is suspended.
	Suspended
	Stopping
	Stopped
	// StoppedWithFailure is a run that may fail when it resumes, unless a cluster is skipped.
	StoppedWithFailure
	Succeeded
	// Aborted is a run that ended for a reason other than its content, such as being superseded.
	Aborted
	// Failed is a run that can be rolled back, and FailedNoRollback one that was, or that was the first.
	Failed
	FailedNoRollback
)

// Situation also names the cluster, for WaitsForCluster, StoppedWithFailure and a Suspended cluster.
func (s Status) Situation() (_ Situation, cluster string) {
	switch PhaseOf(s.Run) {
	case fleetv1.RunPending:
		return NothingToDo, ""
	case fleetv1.RunInitialized:
		return NotStarted, ""
	case fleetv1.RunSucceeded:
		return Succeeded, ""
	case fleetv1.RunFailed:
		return s.afterFailure(), ""
	case fleetv1.RunStopped:
		if cluster := s.firstFailed(); cluster != "" && s.Run.Status.Rollback == nil {
			return StoppedWithFailure, cluster
		}
		return Stopped, ""
	case fleetv1.RunStopping:
		return Stopping, ""
	default:
		return s.whileStarted()
	}
}

func (s Status) whileStarted() (_ Situation, cluster string) {
	if _, _, open := rollout.OpenApproval(s.Run); open {
		return NeedsApproval, ""
	}
	reason := s.progressing().Reason
	if reason == fleetv1.ReasonWaitingForPlacement && !s.Run.Spec.CatchUp {
		return WaitsForLock, ""
	}
	if reason == fleetv1.ReasonWaitingForWindow {
		return WaitsForWindow, ""
	}
	if reason == fleetv1.ReasonSuspended {
		for _, name := range slices.Sorted(maps.Keys(rollout.Phases(&s.Run.Status))) {
			if target := s.Targets[name]; target != nil && target.Spec.Suspend {
				return Suspended, name
			}
		}
		return Suspended, ""
	}
	if cluster := s.clusterOfUnschedulableStage(); cluster != "" && reason == fleetv1.ReasonWaitingForTargets {
		return WaitsForCluster, cluster
	}
	for _, group := range s.ClusterGroups() {
		if group.State == ClusterNotReady && reason == fleetv1.ReasonWaitingForTargets || group.State == ClusterUnhealthy && reason == fleetv1.ReasonWaitingForHealth {
			return WaitsForCluster, group.Names[0]
		}
	}
	return InProgress, ""
}

// clusterOfUnschedulableStage is for a run that waits for targets. Unless its stage waits for one to be
// Ready, all are unschedulable or deleted, and this names one that is not in skipTargets.
func (s Status) clusterOfUnschedulableStage() string {
	stages := s.Run.Status.StagesStatus
	current := slices.IndexFunc(stages, func(stage fleetv1.StageStatus) bool { return stage.EndTime == nil })
	if current < 0 || stages[current].ReadinessWait != nil {
		return ""
	}
	for _, cluster := range stages[current].Clusters {
		if !slices.Contains(s.Run.Spec.SkipTargets, cluster.ClusterName) {
			return cluster.ClusterName
		}
	}
	return ""
}

func (s Status) afterFailure() Situation {
	switch reason := s.outcome().Reason; {
	case reason == fleetv1.ReasonPlacementNotFound:
		return NothingToDo
	case reason != fleetv1.ReasonClustersFailed && reason != fleetv1.ReasonRejected && !rollout.FailedOnCheck(s.Run) && s.Run.Status.Rollback == nil:
		return Aborted
	case reason == fleetv1.ReasonRolledBack || s.Run.Status.ResourceSnapshotIndexUsed == 1:
		return FailedNoRollback
	}
	return Failed
}

func (s Status) firstFailed() string {
	if failed := rollout.Clusters(&s.Run.Status, fleetv1.ClusterFailed); len(failed) > 0 {
		return failed[0]
	}
	return ""
}

func (s Status) progressing() conditions.State {
	return conditions.Get(s.Run.Status.Conditions, fleetv1.StagedUpdateRunConditionProgressing)
}

func (s Status) outcome() conditions.State {
	return conditions.Get(s.Run.Status.Conditions, fleetv1.StagedUpdateRunConditionSucceeded)
}
