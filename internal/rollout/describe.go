package rollout

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// summary is a phase together with the conditions that go with it.
type summary struct {
	phase                           fleetv1.RunPhase
	started, progressing, succeeded conditions.State
}

func (m summary) write(status *fleetv1.UpdateRunStatus, w conditions.Writer) {
	status.Phase = m.phase
	status.Message = conditions.Truncate(cmp.Or(m.succeeded.Message, m.progressing.Message, m.started.Message), conditions.MaxMessageBytes)
	w.Set(fleetv1.StagedUpdateRunConditionStarted, m.started)
	w.Set(fleetv1.StagedUpdateRunConditionProgressing, m.progressing)
	w.Set(fleetv1.StagedUpdateRunConditionSucceeded, m.succeeded)
}

// describe derives the phase and every condition from where the clusters now stand.
func (s *stepper) describe() {
	status := &s.step.Status
	run := s.summarize(status.StagesStatus)
	run.write(status, conditions.For(&status.Conditions, s.Run.Generation, s.Now))

	for i := range status.StagesStatus {
		stage := &status.StagesStatus[i]
		if stage.StartTime == nil || stage.EndTime != nil {
			continue
		}
		// A stage that has begun and is not complete is the current one, and fares as the run does.
		own := run
		if complete(stage.Counts) {
			own = ended(run.started, succeeded(stage.Counts))
		}
		w := conditions.For(&stage.Conditions, s.Run.Generation, s.Now)
		w.Set(fleetv1.StagedUpdateRunConditionProgressing, own.progressing)
		w.Set(fleetv1.StagedUpdateRunConditionSucceeded, own.succeeded)
		if own.succeeded.IsPresent() {
			stage.EndTime = new(metav1.NewTime(s.Now).Rfc3339Copy())
		}
	}
}

func (s *stepper) summarize(stages []fleetv1.StageStatus) summary {
	counts := countAll(stages)
	started := s.startedState()
	switch {
	case s.Claim.Standing == Void:
		return ended(started, s.Claim.Why)
	case !s.started && started.Reason == fleetv1.ReasonNotStarted && s.Claim.Standing != Held:
		return notStarted()
	case s.Claim.Standing == Queued:
		return summary{phase: fleetv1.RunWaiting, started: started, progressing: s.Claim.Why}
	case complete(counts):
		return ended(started, succeeded(counts))
	case !s.started:
		return s.stop(stages, counts)
	case counts.Updating > 0:
		return summary{phase: fleetv1.RunRunning, started: started, progressing: conditions.True(fleetv1.ReasonUpdating,
			"stage %s: updating %s%s", currentStage(stages)[0].StageName, inFlight(stages), failures(stages))}
	case counts.Failed > 0:
		return ended(started, conditions.False(fleetv1.ReasonClustersFailed, "%s", firstFailure(stages, counts)))
	}
	stage := currentStage(stages)
	return summary{phase: fleetv1.RunWaiting, started: started, progressing: conditions.False(fleetv1.ReasonWaitingForTargets,
		"stage %s: waiting for %s to be Ready", stage[0].StageName, conditions.Names(clustersIn(stage, fleetv1.ClusterPending)))}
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

func (s *stepper) stop(stages []fleetv1.StageStatus, counts fleetv1.ClusterCounts) summary {
	if counts.Updating > 0 && s.Claim.Standing == Held {
		return summary{
			phase:       fleetv1.RunStopping,
			started:     conditions.False(fleetv1.ReasonStopping, "no further cluster will begin"),
			progressing: conditions.True(fleetv1.ReasonStopping, "letting %s finish%s", inFlight(stages), failures(stages)),
		}
	}
	stopped := conditions.False(fleetv1.ReasonStopped, "set spec.started to true to resume")
	if counts.Failed > 0 {
		stopped.Message = "resuming will end the run, because " + firstFailure(stages, counts)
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

func succeeded(counts fleetv1.ClusterCounts) conditions.State {
	state := conditions.True(fleetv1.ReasonSucceeded, "%s updated", conditions.Count(counts.Succeeded, "cluster"))
	if counts.Skipped > 0 {
		state.Message += fmt.Sprintf(", %d skipped", counts.Skipped)
	}
	return state
}

// currentStage returns the first stage that is not complete, as a slice of one.
func currentStage(stages []fleetv1.StageStatus) []fleetv1.StageStatus {
	for len(stages) > 1 && complete(stages[0].Counts) {
		stages = stages[1:]
	}
	return stages[:1]
}

func inFlight(stages []fleetv1.StageStatus) string {
	return conditions.Names(clustersIn(stages, fleetv1.ClusterUpdating))
}

func failures(stages []fleetv1.StageStatus) string {
	if failed := clustersIn(stages, fleetv1.ClusterFailed); len(failed) > 0 {
		return "; " + conditions.Names(failed) + " failed"
	}
	return ""
}

func firstFailure(stages []fleetv1.StageStatus, counts fleetv1.ClusterCounts) string {
	for cluster := range clusters(stages) {
		if cluster.Phase != fleetv1.ClusterFailed {
			continue
		}
		if counts.Failed == 1 {
			return fmt.Sprintf("%s failed: %s", cluster.ClusterName, cluster.Message)
		}
		return fmt.Sprintf("%d clusters failed, first %s: %s", counts.Failed, cluster.ClusterName, cluster.Message)
	}
	return ""
}
