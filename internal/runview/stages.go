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
	// Until is set for WaitTimer, WaitTimeout and WaitWindow.
	Until time.Time
	// Task is set for a wait at a gate. Left is how long a Metric task still has to be sampled.
	Task fleetv1.TaskStatus
	Left time.Duration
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
	// WaitChecks is a Metric or a Job task.
	WaitChecks
	// WaitWindow is the next opening of an UpdateWindow.
	WaitWindow
)

// Stages returns the run's stages in order, the deletion stage last.
func (s Status) Stages() (stages []Stage) {
	for _, stage := range rollout.Stages(&s.Run.Status) {
		stages = append(stages, Stage{stage, s.waitsOf(stage)})
	}
	return stages
}

func (s Status) waitsOf(stage rollout.Stage) (waits []Wait) {
	waiting := rollout.WaitsAtGates(s.Run)
	for i, task := range slices.Concat(stage.BeforeStageTaskStatus, stage.AfterStageTaskStatus) {
		side := fleetv1.SideAfter
		if i < len(stage.BeforeStageTaskStatus) {
			side = fleetv1.SideBefore
		}
		switch {
		case task.State == fleetv1.TaskRejected:
			waits = append(waits, Wait{Kind: WaitRejected})
		case task.State != fleetv1.TaskWaiting || !waiting:
		case task.Type == fleetv1.TaskApproval:
			waits = append(waits, Wait{Kind: WaitApproval, Task: task})
		case task.Until != nil:
			waits = append(waits, Wait{Kind: WaitTimer, Task: task, Until: task.Until.Time})
		case task.Type == fleetv1.TaskMetric:
			waits = append(waits, Wait{Kind: WaitChecks, Task: task, Left: s.checkTimeLeft(stage.StageName, side)})
		case task.Type == fleetv1.TaskJob:
			waits = append(waits, Wait{Kind: WaitChecks, Task: task})
		}
	}
	if stage.NextWindowTime != nil {
		waits = append(waits, Wait{Kind: WaitWindow, Until: stage.NextWindowTime.Time})
	}
	for _, watch := range []*fleetv1.Stopwatch{stage.ReadinessWait, stage.HealthWait} {
		if waiting && watch != nil && watch.Since != nil {
			waits = append(waits, Wait{Kind: WaitTimeout, Until: rollout.StopwatchDeadline(watch, stage.Timeout)})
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

// Gate is one of a stage's tasks.
type Gate struct {
	Task fleetv1.StageTask
	// Status is zero until the run has reached it.
	Status fleetv1.TaskStatus
	// Wait is nil unless the run waits here.
	Wait *Wait
}

// Gates returns those on one side of the stage. A side has at most one task of each type.
func (s Stage) Gates(side fleetv1.StageSide) (gates []Gate) {
	tasks, statuses := s.BeforeTasks, s.BeforeStageTaskStatus
	if side == fleetv1.SideAfter {
		tasks, statuses = s.AfterTasks, s.AfterStageTaskStatus
	}
	for _, task := range tasks {
		gate := Gate{Task: task}
		if i := slices.IndexFunc(statuses, func(status fleetv1.TaskStatus) bool { return status.Type == task.Type }); i >= 0 {
			gate.Status = statuses[i]
		}
		if i := slices.IndexFunc(s.Waits, func(wait Wait) bool { return wait.Task.Type == task.Type }); i >= 0 && gate.Status.State == fleetv1.TaskWaiting {
			gate.Wait = &s.Waits[i]
		}
		gates = append(gates, gate)
	}
	return gates
}
