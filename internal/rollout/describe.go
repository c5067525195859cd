package rollout

import (
	"cmp"
	"fmt"
	"slices"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// summary is a phase together with the conditions that go with it.
type summary struct {
	phase                           fleetv1.RunPhase
	started, progressing, succeeded conditions.State
}

func (s summary) write(status *fleetv1.UpdateRunStatus, w conditions.Writer) {
	status.Phase = s.phase
	status.Message = conditions.Truncate(cmp.Or(s.succeeded.Message, s.progressing.Message, s.started.Message), conditions.MaxMessageBytes)
	w.Set(fleetv1.StagedUpdateRunConditionStarted, s.started)
	w.Set(fleetv1.StagedUpdateRunConditionProgressing, s.progressing)
	w.Set(fleetv1.StagedUpdateRunConditionSucceeded, s.succeeded)
}

// describe derives the phase and every condition from where the step has left the run.
func (s *stepper) describe() {
	status := &s.step.Status
	run := s.summarize()
	run.write(status, conditions.For(&status.Conditions, s.Run.Generation, s.Now))
	for i := range s.stages {
		// A stage that has begun and not ended gets the run's conditions.
		if stage := &s.stages[i]; stage.StartTime != nil && stage.EndTime == nil {
			s.describeStage(stage, run)
		}
	}
}

func (s *stepper) describeStage(stage *Stage, as summary) {
	// A rollback reopens many stages, and a whole message on each would not fit in etcd.
	const maxBytes = 256
	as.progressing.Message = conditions.Truncate(as.progressing.Message, maxBytes)
	as.succeeded.Message = conditions.Truncate(as.succeeded.Message, maxBytes)
	w := conditions.For(&stage.Conditions, s.Run.Generation, s.Now)
	w.Set(fleetv1.StagedUpdateRunConditionProgressing, as.progressing)
	w.Set(fleetv1.StagedUpdateRunConditionSucceeded, as.succeeded)
	if as.succeeded.IsPresent() {
		stage.EndTime, stage.ReadinessWait, stage.HealthWait = s.timestamp(), nil, nil
	}
}

func (s *stepper) summarize() summary {
	status, started := &s.step.Status, s.startedState()
	inFlight := Clusters(status, fleetv1.ClusterUpdating)
	switch {
	case s.outcome.IsPresent():
		return ended(started, s.outcome)
	case !s.started && started.Reason == fleetv1.ReasonNotStarted && s.Lock.State != LockHeld:
		return notStarted()
	case s.Lock.State == LockQueued:
		return summary{phase: fleetv1.RunWaiting, started: started, progressing: s.Lock.Why}
	case !s.started:
		return s.stop(inFlight)
	case s.Suspended && len(inFlight) == 0:
		return summary{phase: fleetv1.RunWaiting, started: started, progressing: conditions.False(fleetv1.ReasonSuspended, "Placement %s is suspended", s.Run.Spec.PlacementName)}
	case status.Rollback != nil && len(s.waits) > 0:
		return summary{phase: fleetv1.RunWaiting, started: started, progressing: conditions.False(s.waits[0].Reason, "the rollback is %s", s.waits[0].Message)}
	case status.Rollback != nil:
		return summary{phase: fleetv1.RunRollingBack, started: started, progressing: conditions.True(fleetv1.ReasonRollingBack,
			"rolling back %s, because %s", cmp.Or(conditions.Names(inFlight), "what was changed"), status.Rollback.Cause)}
	}
	current := s.stages[slices.IndexFunc(s.stages, func(stage Stage) bool { return stage.EndTime == nil })]
	if len(inFlight) > 0 {
		verb := "updating"
		if current.IsDeletion {
			verb = "removing from"
		}
		return summary{phase: fleetv1.RunRunning, started: started, progressing: conditions.True(fleetv1.ReasonUpdating,
			"%s: %s %s%s", StageTitle(current.StageName), verb, conditions.Names(inFlight), failures(status))}
	}
	waiting, separator := conditions.False("", "%s", StageTitle(current.StageName)), ": "
	for _, wait := range s.waits {
		waiting.Reason = cmp.Or(waiting.Reason, wait.Reason)
		waiting.Message, separator = waiting.Message+separator+wait.Message, "; "
	}
	return summary{phase: fleetv1.RunWaiting, started: started, progressing: waiting}
}

// startedState is the Started condition of a started run, and otherwise the one it had.
func (s *stepper) startedState() conditions.State {
	switch {
	case startedByDefault(s.Run):
		return conditions.True(fleetv1.ReasonStartedByDefault, "it was executing before spec.started existed; set that to false to stop it")
	case s.started:
		return conditions.True(fleetv1.ReasonStarted, "spec.started is true")
	}
	return cmp.Or(condition(&s.Run.Status, fleetv1.StagedUpdateRunConditionStarted), notStarted().started)
}

func (s *stepper) stop(inFlight []string) summary {
	status := &s.step.Status
	if len(inFlight) > 0 && (s.Lock.State == LockHeld || s.Lock.State == MustAbort) {
		return summary{
			phase:       fleetv1.RunStopping,
			started:     conditions.False(fleetv1.ReasonStopping, "no further cluster will begin"),
			progressing: conditions.True(fleetv1.ReasonStopping, "letting %s finish%s", conditions.Names(inFlight), failures(status)),
		}
	}
	stopped := conditions.False(fleetv1.ReasonStopped, "set spec.started to true to resume")
	if status.Rollback != nil {
		stopped.Message += " the rollback"
	} else if stage := s.overBudget(); stage != nil {
		stopped.Message = "resuming will fail the run, unless spec.skipTargets names what failed; " + stage.failure()
	}
	return summary{phase: fleetv1.RunStopped, started: stopped, progressing: stopped}
}

func notStarted() summary {
	return summary{phase: fleetv1.RunInitialized, started: conditions.False(fleetv1.ReasonNotStarted, "set spec.started to true to begin")}
}

func ended(started, outcome conditions.State) summary {
	if outcome.IsTrue() {
		return summary{fleetv1.RunSucceeded, started, conditions.False(fleetv1.ReasonSucceeded, "nothing is left to do"), outcome}
	}
	return summary{fleetv1.RunFailed, started, conditions.False(fleetv1.ReasonFailed, "no further cluster will begin"), outcome}
}

// StageTitle returns, for example, "stage canary".
func StageTitle(stage string) string {
	if stage == fleetv1.DeletionStageName {
		return "the deletion stage"
	}
	return "stage " + stage
}

// countsText returns, for example, "5 clusters updated, 1 skipped; removed from 1 cluster".
func countsText(status *fleetv1.UpdateRunStatus) string {
	text := formatCounts("%s updated", countAll(status))
	if deletion := status.DeletionStageStatus; deletion != nil {
		text += "; " + Stage{StageStatus: deletion, IsDeletion: true}.countsText()
	}
	return text
}

func (s Stage) countsText() string {
	if s.IsDeletion {
		return formatCounts("removed from %s", s.recount())
	}
	return formatCounts("%s updated", s.recount())
}

func formatCounts(format string, counts fleetv1.ClusterCounts) string {
	text := fmt.Sprintf(format, conditions.Count(counts.Succeeded, "cluster"))
	if counts.Failed > 0 {
		text += fmt.Sprintf(", %d failed", counts.Failed)
	}
	if counts.Skipped > 0 {
		text += fmt.Sprintf(", %d skipped", counts.Skipped)
	}
	return text
}

func failures(status *fleetv1.UpdateRunStatus) string {
	if failed := Clusters(status, fleetv1.ClusterFailed); len(failed) > 0 {
		return "; " + conditions.Names(failed) + " failed"
	}
	return ""
}

// failure says why a stage is past its budget, by a cluster that was written if there is one.
func (s Stage) failure() string {
	failed := slices.Collect(s.in(fleetv1.ClusterFailed))
	first := failed[max(slices.IndexFunc(failed, wasWritten), 0)]
	why := cmp.Or(first.Message, "see its Delivery")
	if len(failed) == 1 {
		return fmt.Sprintf("%s failed: %s", first.ClusterName, why)
	}
	return fmt.Sprintf("%d clusters of %s failed, among them %s: %s", len(failed), StageTitle(s.StageName), first.ClusterName, why)
}
