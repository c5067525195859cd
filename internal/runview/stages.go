package runview

import (
	"slices"
	"time"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// Stage is a stage of a run, and what it is waiting for.
type Stage struct {
	rollout.Stage

	Waits []Wait
}

// Wait is one thing that keeps a stage from going on.
type Wait struct {
	Kind WaitKind
	// Until is set for WaitTimer and WaitTimeout.
	Until time.Time
}

// WaitKind says what a Wait is.
type WaitKind int

const (
	// WaitApproval is a request that nobody has decided.
	WaitApproval WaitKind = iota
	// WaitRejected is one that was rejected, which has ended the run.
	WaitRejected
	// WaitTimer is a TimedWait.
	WaitTimer
	// WaitTimeout is the time left for clusters that are not Ready, or no longer healthy.
	WaitTimeout
)

// Stages returns the run's stages in order, the deletion stage last.
func (s Status) Stages() (stages []Stage) {
	for _, stage := range rollout.Stages(&s.Run.Status) {
		stages = append(stages, Stage{stage, waitsOf(stage, rollout.WaitsAtGates(s.Run))})
	}
	return stages
}

func waitsOf(stage rollout.Stage, waiting bool) (waits []Wait) {
	for _, task := range slices.Concat(stage.BeforeStageTaskStatus, stage.AfterStageTaskStatus) {
		switch {
		case task.State == fleetv1.TaskRejected:
			waits = append(waits, Wait{Kind: WaitRejected})
		case task.State != fleetv1.TaskWaiting || !waiting:
		case task.Type == fleetv1.TaskApproval:
			waits = append(waits, Wait{Kind: WaitApproval})
		case task.Until != nil:
			waits = append(waits, Wait{WaitTimer, task.Until.Time})
		}
	}
	for _, watch := range []*fleetv1.Stopwatch{stage.ReadinessWait, stage.HealthWait} {
		if waiting && watch != nil && watch.Since != nil {
			waits = append(waits, Wait{WaitTimeout, rollout.StopwatchDeadline(watch, stage.Timeout)})
		}
	}
	return waits
}

// Duration returns how long a stage took, if it succeeded and was not rolled back.
func (s Stage) Duration() (_ time.Duration, done bool) {
	succeeded := conditions.Get(s.Conditions, fleetv1.StagedUpdateRunConditionSucceeded).IsTrue()
	if !succeeded || s.Counts.RolledBack > 0 || s.StartTime == nil || s.EndTime == nil {
		return 0, false
	}
	return s.EndTime.Sub(s.StartTime.Time), true
}

// CurrentStage returns the index of the stage with clusters in flight, or else of the last that has begun.
func CurrentStage(stages []Stage) (current int) {
	for i, stage := range stages {
		if stage.Counts.Updating > 0 {
			return i
		}
		if stage.StartTime != nil {
			current = i
		}
	}
	return current
}
