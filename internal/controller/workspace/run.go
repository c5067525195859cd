package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

// startTimeout is how long a Job may take up a slot without a pod that runs.
const startTimeout = 10 * time.Minute

// followRun concludes the run under way, if it is over.
func (w *workspace) followRun(ctx context.Context) error {
	run := w.record.Run
	if run == nil {
		return nil
	}
	job := &batchv1.Job{}
	err := w.Client.Get(ctx, w.key(run.Job), job)
	if apierrors.IsNotFound(err) {
		err = w.Live.Get(ctx, w.key(run.Job), job)
	}
	if apierrors.IsNotFound(err) {
		return w.followLostRun(ctx)
	} else if err != nil {
		return fmt.Errorf("reading Job %s: %w", run.Job, err)
	}

	w.job = job
	switch end := endOf(job); {
	case end != nil && run.Result != nil:
		return w.conclude(ctx, *run.Result)
	case end != nil:
		return w.conclude(ctx, state.Result{Error: fmt.Sprintf(
			"the pod of Job %s ended without reporting, as when it is killed or runs out of memory", run.Job)})
	case run.Pod == "" && w.passed(job.CreationTimestamp.Add(startTimeout)):
		return w.conclude(ctx, state.Result{Error: fmt.Sprintf(
			"no pod of Job %s started within %s; the namespace's Events say why", run.Job, startTimeout)})
	}
	return nil
}

// followLostRun deals with a run that has no Job. A deleted Job's pod may still be saving the state.
func (w *workspace) followLostRun(ctx context.Context) error {
	switch run := w.record.Run; {
	case run.Result != nil:
		return w.conclude(ctx, *run.Result)
	case run.Pod == "":
		return nil // The Job has yet to be created.
	case run.LostAt.IsZero():
		run.LostAt = w.now
		return w.saveRecord(ctx)
	case w.passed(run.LostAt.Add(gracePeriod)):
		return w.conclude(ctx, state.Result{Error: fmt.Sprintf("Job %s was deleted, and its pod never reported", run.Job)})
	}
	return nil
}

func (w *workspace) conclude(ctx context.Context, result state.Result) error {
	if run := w.record.Run; w.inherits() && run.Operation == state.Apply && (result.Succeeded() || result.Changed || len(run.Journal) > 0) {
		if err := w.claimState(ctx); err != nil {
			return err
		}
	}
	w.record.Conclude(result, w.tofu, w.now)
	w.job = nil
	if err := w.saveRecord(ctx); err != nil {
		return err
	}
	w.Metrics.count(w.apply.Namespace, w.record.Last)
	return nil
}

// withdraw takes back a run that no pod has claimed. One that has begun is always left to finish.
func (w *workspace) withdraw(ctx context.Context) error {
	if w.record.Run == nil || w.record.Run.Pod != "" {
		return nil
	}
	w.record.Run, w.job = nil, nil
	return w.saveRecord(ctx)
}

// pursue starts a run if one is due, and returns the Synced condition.
func (w *workspace) pursue(ctx context.Context, operation state.Operation) (conditions.State, error) {
	wanted, err := w.permittedRun(ctx, operation)
	_, isProblem := conditions.FromProblem(err)
	if run := w.record.Run; run != nil && (isProblem || err == nil && run.Request != wanted.Request) {
		if err := w.withdraw(ctx); err != nil {
			return conditions.State{}, err
		}
	}
	if err != nil {
		return conditions.State{}, err
	}

	verdict := judge(w.record.Last, wanted.Request, &w.apply.Spec, w.now)
	if w.record.Run == nil && !verdict.due(w.now) {
		w.deadline = verdict.next
		return verdict.synced, nil
	}
	if run := w.record.Run; run == nil || run.Pod == "" && w.job == nil {
		if err := w.launch(ctx, wanted); err != nil {
			return conditions.State{}, err
		}
	}
	return cmp.Or(verdict.synced, w.progress()), nil
}

func (w *workspace) permittedRun(ctx context.Context, operation state.Operation) (*state.Run, error) {
	if err := interruption(w.record.Last, &w.apply.Spec); err != nil {
		return nil, err
	}
	return w.wantedRun(ctx, operation)
}

func (w *workspace) progress() conditions.State {
	switch run := w.record.Run; {
	case w.queued:
		return conditions.False(infrav1.ReasonQueued, "waiting for other applies; --max-concurrent-applies is %d", w.MaxJobs)
	case !run.LostAt.IsZero():
		return conditions.False(infrav1.ReasonRunning, "Job %s is gone; waiting up to %s for its pod to save the state", run.Job, gracePeriod)
	case run.Pod == "":
		return conditions.False(progressReason(run), "waiting for the pod of Job %s to start", run.Job)
	default:
		return conditions.False(progressReason(run), "Job %s is running OpenTofu", run.Job)
	}
}

func progressReason(run *state.Run) conditions.Reason {
	if run.Operation == state.Destroy {
		return infrav1.ReasonDestroying
	}
	return infrav1.ReasonRunning
}

// launch stores the run and then creates its Job, or else leaves the apply queued.
func (w *workspace) launch(ctx context.Context, wanted *state.Run) error {
	if w.Image == "" {
		return conditions.Problemf(infrav1.ReasonRunnerImageNotSet, "the manager has no image to run OpenTofu in; start it with --runner-image")
	}
	if wanted.Operation == state.Apply {
		if err := w.checkPrerequisites(ctx); err != nil {
			return errors.Join(w.withdraw(ctx), err)
		}
	}
	return w.withSlot(ctx, func() error {
		if err := w.ensureRights(ctx, &wanted.Config); err != nil {
			return err
		}
		if err := w.blockMove(ctx, true); err != nil {
			return err
		}
		if w.record.Run == nil {
			wanted.Job = newJobName(w.apply.Name)
			w.record.Run = wanted
			if err := w.saveRecord(ctx); err != nil {
				return err
			}
		}
		if !w.inherits() {
			if err := w.claimState(ctx); err != nil {
				return err
			}
		}
		if err := w.syncHolds(ctx); err != nil {
			return err
		}
		return refused("Job", w.record.Run.Job, w.Client.Create(ctx, w.jobFor(w.record.Run)))
	})
}

// passed reports whether a time has come, and if not, has the apply reconciled when it does.
func (w *workspace) passed(deadline time.Time) bool {
	if w.now.Before(deadline) {
		w.deadline = deadline
		return false
	}
	return true
}
