package provisioning

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

const (
	// startTimeout is how long a Job may count as running without a pod that runs.
	startTimeout = 10 * time.Minute
	// InUseRecheck is how often a destroy looks whether its Cluster's Machines are gone. To watch them
	// would keep every Machine on the hub in memory, for a wait that is rare.
	InUseRecheck = 5 * time.Second
)

// Action is the write that a Step asks for.
type Action int

const (
	// Wait writes nothing.
	Wait Action = iota
	// SaveRecord stores Step.Record. The Secret's event then leads to the next step.
	SaveRecord
	// StartJob stores Step.Record, and creates the Job of its Run.
	StartJob
	// DeleteState deletes state that lists no resource, and then goes on as RemoveFinalizer.
	DeleteState
	// RemoveFinalizer lets the apply be deleted, and leaves its state.
	RemoveFinalizer
)

// Step is what to do next.
type Step struct {
	Action Action
	Record *state.Record
	// MarkHasState says that the state is this apply's from now on, and must be annotated so.
	MarkHasState bool
	// RunEnded says that Record.Last is new.
	RunEnded bool

	// Problem is what keeps the apply from going on, or nil.
	Problem error
	// Synced is absent if it only depends on how far the run under way has come.
	Synced conditions.State
	// Deadline is when to look again if nothing happens. It is zero when there is no need.
	Deadline time.Time
}

// Next decides an apply's next step. It does not change facts.
func Next(f Facts) Step {
	if f.StateProblem != nil {
		if f.Deleting() && !f.Paused() && (f.Owner.RetainReason != "" || !f.HasState() || f.Destroyed()) {
			return Step{Action: RemoveFinalizer}
		}
		return Step{Problem: f.StateProblem}
	}
	if f.lacksStateFinalizer() {
		return Step{Action: SaveRecord, Record: f.State.Record}
	}
	checked := f.checkRun()
	if checked.Action != Wait {
		return checked
	}

	var step Step
	switch {
	case f.Paused() && f.canCancel():
		step = f.cancelRun()
	case f.Paused():
		step.Synced = conditions.Unknown(infrav1.ReasonPaused, "%s", f.Owner.Paused.Message)
	case f.Deleting():
		step = f.finalize()
	default:
		step = f.runIfDue(state.Apply)
	}
	if step.Deadline.IsZero() {
		step.Deadline = checked.Deadline
	}
	return step
}

// lacksStateFinalizer is true after a restore that dropped it. Saving the record adds it.
func (f Facts) lacksStateFinalizer() bool {
	secret := f.State.Secret
	return secret != nil && f.HasState() && !f.Deleting() && secret.DeletionTimestamp.IsZero() && !slices.Contains(secret.Finalizers, infrav1.StateFinalizer)
}

// checkRun ends the run under way if it is over, and otherwise says when it would time out.
func (f Facts) checkRun() Step {
	switch run := f.State.Record.Run; {
	case run == nil:
	case run.Result != nil && (f.Job == nil || f.runnerEnded()):
		return f.endRun(*run.Result)
	case f.runnerEnded():
		return f.endRun(state.Result{Error: fmt.Sprintf("the pod of Job %s ended without reporting, as when it is killed or runs out of memory", run.Job)})
	case f.Job != nil && run.Pod == "":
		return f.failRunAt(f.Job.CreationTimestamp.Add(startTimeout), "no pod of Job %s started within %s; the namespace's Events say why", run.Job, startTimeout)
	case f.Job != nil, run.Pod == "": // It is running, or its Job has yet to be created.
	case run.LostAt.IsZero():
		// The Job was deleted, and its pod may still be saving the state.
		lost := *run
		lost.LostAt = f.Now
		return Step{Action: SaveRecord, Record: f.recordWith(&lost)}
	default:
		return f.failRunAt(run.LostAt.Add(state.GracePeriod), "Job %s was deleted, and its pod never reported", run.Job)
	}
	return Step{}
}

func (f Facts) failRunAt(deadline time.Time, format string, args ...any) Step {
	if f.Now.Before(deadline) {
		return Step{Deadline: deadline}
	}
	return f.endRun(state.Result{Error: fmt.Sprintf(format, args...)})
}

func (f Facts) endRun(result state.Result) Step {
	record, run := *f.State.Record, f.State.Record.Run
	record.EndRun(result, f.State.Tofu, f.Now)
	return Step{
		Action: SaveRecord, Record: &record, RunEnded: true,
		MarkHasState: f.foundResources() && run.Operation == state.Apply && (result.Succeeded() || result.Changed || len(run.Journal) > 0),
	}
}

// canCancel is true for a run that no pod has begun. One that has begun is always left to finish.
func (f Facts) canCancel() bool { return f.State.Record.Run != nil && f.State.Record.Run.Pod == "" }

func (f Facts) cancelRun() Step { return Step{Action: SaveRecord, Record: f.recordWith(nil)} }

func (f Facts) recordWith(run *state.Run) *state.Record {
	record := *f.State.Record
	record.Run = run
	return &record
}

// runIfDue starts a run if one is due, or cancels one that is no longer wanted.
func (f Facts) runIfDue(operation state.Operation) Step {
	run := f.State.Record.Run
	wanted, problem := f.wantedRun(operation)
	if f.canCancel() && (problem != nil || run.Request != wanted.Request) {
		return f.cancelRun()
	}
	if problem != nil {
		return Step{Problem: problem}
	}

	next := scheduleAfter(f.State.Record.Last, wanted.Request, &f.Apply.Spec, f.Now)
	switch {
	case run == nil && !next.due(f.Now):
		return Step{Synced: next.synced, Deadline: next.at}
	case run != nil && (run.Pod != "" || f.Job != nil):
		return Step{Synced: next.synced}
	case f.Image == "":
		return Step{Problem: conditions.Problemf(infrav1.ReasonRunnerImageNotSet, "the manager has no image to run OpenTofu in; start it with --runner-image")}
	}
	if operation == state.Apply {
		if problem := f.checkPrerequisites(); problem != nil && f.canCancel() {
			return f.cancelRun()
		} else if problem != nil {
			return Step{Problem: problem}
		}
	}
	wanted.Job = f.NewJobName
	return Step{Action: StartJob, Record: f.recordWith(cmp.Or(run, wanted)), MarkHasState: !f.foundResources(), Synced: next.synced}
}

// finalize destroys or retains what a deleted apply built, and then removes its finalizer.
func (f Facts) finalize() Step {
	record, tofu := f.State.Record, f.State.Tofu
	retain := f.Owner.RetainReason != "" || !f.HasState()
	if run := record.Run; run != nil && (retain || run.Operation != state.Destroy) {
		if f.canCancel() {
			return f.cancelRun()
		}
		return Step{}
	}

	last := record.Last
	destroyed := last != nil && last.Operation == state.Destroy && last.Succeeded()
	switch neverBuilt := !tofu.Exists && (last == nil || len(last.Unaccounted) == 0); {
	case record.Run != nil:
	case neverBuilt, destroyed && tofu.Empty:
		return Step{Action: DeleteState}
	case retain:
		return Step{Action: RemoveFinalizer}
	case checkInterruption(last, &f.Apply.Spec) != nil:
	case tofu.Empty, destroyed:
		return Step{Action: DeleteState}
	case f.Owner.InUse != nil:
		return Step{Problem: f.Owner.InUse, Deadline: f.Now.Add(InUseRecheck)}
	default:
		if problem := f.checkDependents(); problem != nil {
			return Step{Problem: problem}
		}
	}
	return f.runIfDue(state.Destroy)
}
