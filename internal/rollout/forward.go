package rollout

import (
	"slices"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// rollForward takes the stages, in order, as far as they can go.
func (s *stepper) rollForward() {
	s.skipAtOnce()
	// updated is the last stage that changed a cluster. The run goes on only while it is healthy.
	var updated *stage
	for i := range s.stages {
		stage := &s.stages[i]
		if stage.EndTime == nil && !s.advance(stage, updated) {
			s.judgeFailures(stage)
			return
		}
		if stage.recount().Succeeded > 0 {
			updated = stage
		}
	}
	s.outcome = conditions.True(fleetv1.ReasonSucceeded, "%s", tally(&s.step.Status))
}

// skipAtOnce drops deleted targets, and named ones that have failed, from every stage. Other skips
// wait for the cluster's turn, so that they can be taken back until then.
func (s *stepper) skipAtOnce() {
	for cluster := range clusters(&s.step.Status) {
		_, exists := s.Targets[cluster.ClusterName]
		if cluster.Phase == fleetv1.ClusterPending && !exists || cluster.Phase == fleetv1.ClusterFailed && s.skips.Has(cluster.ClusterName) {
			why, _ := s.skipped(cluster.ClusterName)
			cluster.Untouched = false
			finish(cluster, fleetv1.ClusterSkipped, why)
		}
	}
}

// advance takes one stage as far as it can go, and reports whether the next may begin.
func (s *stepper) advance(stage, updated *stage) bool {
	for cluster := range stage.in(fleetv1.ClusterUpdating) {
		s.settle(stage, cluster)
	}
	if stage.overBudget() {
		stage.ReadinessWait, stage.HealthWait = nil, nil
		return false
	}
	if !stage.entered() && !s.enter(stage, updated) {
		return false
	}
	s.admit(stage)
	if !stage.finished() {
		return false
	}
	if stage.Counts.Succeeded > 0 {
		updated = stage
	}
	return s.leave(stage, updated)
}

// enter reports whether a stage's first cluster may begin.
func (s *stepper) enter(stage, updated *stage) bool {
	if len(stage.Clusters) == 0 || stage.removes && s.nothingToRemove(stage) {
		return true
	}
	sound := s.guard(updated)
	if stage.StartTime == nil {
		if !sound || !s.started && (stage.Counts.Pending > 0 || len(stage.before) > 0) {
			return false
		}
		stage.StartTime = s.stamp()
	}
	if s.pass(stage, fleetv1.SideBefore) && sound {
		return true
	}
	stage.ReadinessWait = nil
	return false
}

// leave ends a stage whose clusters have finished, unless its tasks hold it. During a stop the
// tasks go on, but the stage waits for the start.
func (s *stepper) leave(stage, updated *stage) bool {
	if stage.StartTime == nil {
		stage.StartTime = s.stamp()
	}
	if len(stage.Clusters) > 0 && len(stage.after) > 0 {
		sound := s.guard(updated)
		if !s.pass(stage, fleetv1.SideAfter) || !sound || !s.started {
			return false
		}
	}
	s.describeStage(stage, ended(conditions.State{}, conditions.True(fleetv1.ReasonSucceeded, "%s", stage.tally())))
	return true
}

func (s *stepper) nothingToRemove(stage *stage) bool {
	for cluster := range stage.in(fleetv1.ClusterPending) {
		if _, skip := s.passedOver(stage, cluster.ClusterName); !skip {
			return false
		}
	}
	return true
}

// judgeFailures halts or turns back a run that is past a budget, once nothing is in flight. A
// stopped run waits, so that its owner can still skip the failed clusters.
func (s *stepper) judgeFailures(current *stage) {
	stage := s.overBudget()
	if stage == nil || stage.Counts.Updating > 0 || !s.started || s.outcome.IsPresent() {
		return
	}
	// A cluster that was never written says nothing against the release.
	var touched int32
	for cluster := range stage.in(fleetv1.ClusterFailed) {
		if !cluster.Untouched {
			touched++
		}
	}
	// Once the deletion stage is current the release is complete, however long it waits there.
	if current.rollsBack && touched > stage.budget {
		// The first cluster goes back in the next step, whose facts cover all that were written.
		s.step.Status.Rollback = &fleetv1.RollbackStatus{StartTime: *s.stamp(), Cause: stage.failure()}
		return
	}
	s.outcome = conditions.False(fleetv1.ReasonClustersFailed, "%s", stage.failure())
}

// overBudget returns the stage that is past its maxFailures, if any.
func (s *stepper) overBudget() *stage {
	if i := slices.IndexFunc(s.stages, stage.overBudget); i >= 0 {
		return &s.stages[i]
	}
	return nil
}
