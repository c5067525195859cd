package workspace

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

// writeStatus stores the status if it has changed. After a passing error it knows nothing new.
func (w *workspace) writeStatus(ctx context.Context, synced conditions.State, workErr, outputsErr error) error {
	problem, isProblem := conditions.FromProblem(workErr)
	outputsProblem, isOutputsProblem := conditions.FromProblem(outputsErr)
	if workErr != nil && !isProblem || outputsErr != nil && !isOutputsProblem {
		return nil
	}
	synced = cmp.Or(problem, synced)

	before, status := w.apply.Status.DeepCopy(), &w.apply.Status
	status.ObservedGeneration = w.apply.Generation
	status.PendingPlan = nil
	if w.record != nil {
		w.describeRecord(synced)
	}
	c := conditions.For(&status.Conditions, w.apply.Generation, w.now)
	c.Set(infrav1.ReadyCondition, w.ready(synced, outputsProblem))
	c.Set(infrav1.SyncedCondition, synced)
	c.Set(infrav1.PausedCondition, w.paused)
	c.Set(infrav1.StateAtRiskCondition, w.stateAtRisk())

	if !equality.Semantic.DeepEqual(before, status) {
		if err := w.Client.Status().Update(ctx, w.apply); err != nil {
			return fmt.Errorf("writing the status: %w", err)
		}
		w.announce(before, infrav1.SyncedCondition)
		w.announce(before, infrav1.StateAtRiskCondition)
	}
	w.Metrics.track(w.request().NamespacedName, cmp.Or(failure(synced), failure(outputsProblem)))
	return nil
}

func (w *workspace) describeRecord(synced conditions.State) {
	status := &w.apply.Status
	if w.secret != nil && w.hasState() {
		status.StateSecretName = w.secret.Name
	}
	if w.applied() {
		status.Applied, status.Outputs = true, publicOutputs(w.tofu.Outputs)
		status.LastAppliedTime = new(metav1.NewTime(w.record.AppliedAt).Rfc3339Copy())
	}
	status.JobName, status.UnaccountedResources = "", nil
	if last := w.record.Last; last != nil {
		status.JobName = last.Job
		if synced.Reason == infrav1.ReasonPlanPending {
			status.PendingPlan = last.Held
		}
		if interruption(last, &w.apply.Spec) != nil {
			status.UnaccountedResources = last.Unaccounted
		}
	}
	if run := w.record.Run; run != nil {
		status.JobName = run.Job
	}
}

// ready stays True through later plans and failures: the resources are still there.
func (w *workspace) ready(synced, outputsProblem conditions.State) conditions.State {
	switch {
	case w.deleting():
		return conditions.False(infrav1.ReasonDeleting, "%s", synced.Message)
	case !w.applied(), synced.Reason == infrav1.ReasonRegionChanged:
		return conditions.False(synced.Reason, "%s", synced.Message)
	}
	return cmp.Or(outputsProblem, conditions.True(infrav1.ReasonReady, "the resources were built"))
}

func (w *workspace) stateAtRisk() conditions.State {
	switch {
	case w.secret == nil || w.deleting():
	case !w.secret.DeletionTimestamp.IsZero():
		return conditions.True(infrav1.ReasonStateSecretDeleted,
			"Secret %s was deleted, and only its finalizer keeps it; backups may skip it, so save a copy, remove the finalizer and create it again", w.secret.Name)
	case state.Size(w.secret) > state.MaxBytes/4*3:
		return conditions.True(infrav1.ReasonStateNearLimit, "the state fills more than three quarters of Secret %s; split the module before it grows", w.secret.Name)
	}
	return conditions.State{}
}

// failure returns a condition's reason if it means that something is wrong, and otherwise "".
func failure(condition conditions.State) conditions.Reason {
	if !condition.IsFalse() || slices.Contains([]conditions.Reason{
		infrav1.ReasonQueued, infrav1.ReasonRunning, infrav1.ReasonDestroying, infrav1.ReasonPlanPending, infrav1.ReasonTemplateNotFound,
		infrav1.ReasonWaitingForSecret, infrav1.ReasonWaitingForConfigMap, infrav1.ReasonWaitingForWorkspace, infrav1.ReasonWaitingForDependents,
		infrav1.ReasonClusterLost,
	}, condition.Reason) {
		return ""
	}
	return condition.Reason
}

func (w *workspace) announce(before *infrav1.WorkspaceTemplateApplyStatus, t conditions.Type) {
	was, is := conditions.Get(before.Conditions, t), conditions.Get(w.apply.Status.Conditions, t)
	if is.Reason == was.Reason || !is.IsPresent() || w.paused.Status == metav1.ConditionUnknown {
		return
	}
	eventType := corev1.EventTypeNormal
	if failure(is) != "" || t == infrav1.StateAtRiskCondition {
		eventType = corev1.EventTypeWarning
	}
	w.Recorder.Eventf(w.apply, nil, eventType, string(is.Reason), "Apply", "%s", is.Message)
}
