package rollout

import (
	"slices"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// rollForward takes the stages, in order, as far as they can go.
func (s *stepper) rollForward() {
	s.skipImmediately()
	// updated is the last stage that changed a cluster. The run goes on only while it is healthy.
	var updated *Stage
	for i := range s.stages {
		stage := &s.stages[i]
		if stage.EndTime == nil && !s.advance(stage, updated) {
			s.handleFailures(stage)
			return
		}
		if stage.recount().Succeeded > 0 {
			updated = stage
		}
	}
	s.outcome = conditions.True(fleetv1.ReasonSucceeded, "%s", countsText(&s.step.Status))
	// A catch-up run has no failure budget, which would only hold up other clusters.
	if i := slices.IndexFunc(s.stages, func(stage Stage) bool { return stage.Counts.Failed > 0 }); i >= 0 && s.Run.Spec.CatchUp {
		s.outcome = conditions.False(fleetv1.ReasonClustersFailed, "%s", s.stages[i].failure())
	}
}

// skipImmediately drops deleted targets, and named ones that have failed, from every stage. Other skips
// wait for the cluster's turn, so that they can be taken back until then.
func (s *stepper) skipImmediately() {
	for cluster := range clusters(&s.step.Status) {
		_, exists := s.Targets[cluster.ClusterName]
		if cluster.Phase == fleetv1.ClusterPending && !exists || cluster.Phase == fleetv1.ClusterFailed && s.skips.named.Has(cluster.ClusterName) {
			why, _ := s.skips.Reason(cluster.ClusterName)
			cluster.Untouched, cluster.FailedCheck = false, false
			finish(cluster, fleetv1.ClusterSkipped, why)
		} else if cluster.Phase == fleetv1.ClusterPending && s.Lock.Why.IsPresent() {
			finish(cluster, fleetv1.ClusterSkipped, s.Lock.Why.Message)
		}
	}
}

// advance takes one stage as far as it can go, and reports whether the next may begin.
func (s *stepper) advance(stage, updated *Stage) bool {
	for cluster := range stage.in(fleetv1.ClusterUpdating) {
		s.checkUpdating(stage, cluster)
	}
	if s.failByChecks(stage); stage.overBudget() {
		stage.ReadinessWait, stage.HealthWait = nil, nil
		stage.resetCheckWaits()
		return false
	}
	if s.waitsForSchedulable(stage) {
		return false
	}
	if entered := stage.entered(); entered && !s.awaitLateChecks(stage) || !entered && !s.enterStage(stage, updated) {
		return false
	}
	s.admit(stage)
	if !stage.finished() {
		return false
	}
	if stage.Counts.Succeeded > 0 {
		updated = stage
	}
	return s.leaveStage(stage, updated)
}

// enterStage reports whether a stage's first cluster may begin.
func (s *stepper) enterStage(stage, updated *Stage) bool {
	if len(stage.Clusters) == 0 || stage.IsDeletion && s.nothingToRemove(stage) {
		return true
	}
	stillHealthy := s.recheckHealth(updated)
	if stage.StartTime == nil {
		if !stillHealthy || s.paused && (stage.Counts.Pending > 0 || len(stage.BeforeTasks) > 0) {
			return false
		}
		stage.StartTime = s.timestamp()
	}
	if s.runTasks(stage, fleetv1.SideBefore) && stillHealthy {
		return true
	}
	stage.ReadinessWait = nil
	return false
}

// leaveStage ends a stage whose clusters have finished, once its tasks have passed. During a stop the
// tasks go on, but the stage waits for the start.
func (s *stepper) leaveStage(stage, updated *Stage) bool {
	if stage.StartTime == nil {
		stage.StartTime = s.timestamp()
	}
	if len(stage.Clusters) > 0 && len(stage.AfterTasks) > 0 {
		stillHealthy := s.recheckHealth(updated)
		if !s.runTasks(stage, fleetv1.SideAfter) || !stillHealthy || s.paused {
			return false
		}
	}
	s.describeStage(stage, ended(conditions.State{}, conditions.True(fleetv1.ReasonSucceeded, "%s", stage.countsText())))
	return true
}

func (s *stepper) nothingToRemove(stage *Stage) bool {
	for cluster := range stage.in(fleetv1.ClusterPending) {
		if _, skip := s.skipReasonIn(stage, cluster.ClusterName); !skip {
			return false
		}
	}
	return true
}

// handleFailures halts or rolls back a run that is past a budget, once nothing is in flight. A
// stopped run waits, so that its owner can still skip the failed clusters.
func (s *stepper) handleFailures(current *Stage) {
	stage := s.overBudget()
	if stage == nil || stage.Counts.Updating > 0 || s.paused || s.outcome.IsPresent() {
		return
	}
	// A cluster that was never written is no evidence that the release is bad, so it causes no rollback.
	var wasWritten int32
	for cluster := range stage.in(fleetv1.ClusterFailed) {
		if !cluster.Untouched {
			wasWritten++
		}
	}
	// Once the deletion stage is current the release is complete, however long it waits there.
	if current.rollsBack && wasWritten > stage.MaxFailures {
		// The first cluster is rolled back in the next step, whose facts cover all that were written.
		s.step.Status.Rollback = &fleetv1.RollbackStatus{StartTime: *s.timestamp(), Cause: stage.failure()}
		return
	}
	s.outcome = conditions.False(fleetv1.ReasonClustersFailed, "%s", stage.failure())
}

// overBudget returns the stage that is past its maxFailures, if any.
func (s *stepper) overBudget() *Stage {
	if i := slices.IndexFunc(s.stages, Stage.overBudget); i >= 0 {
		return &s.stages[i]
	}
	return nil
}
