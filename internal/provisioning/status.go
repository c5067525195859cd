package provisioning

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

// Status returns an apply's status after a step. synced is absent while a run is under way that
// decides it, and outputsProblem unless the connection Secret cannot be written.
func Status(f Facts, synced, outputsProblem conditions.State) infrav1.WorkspaceTemplateApplyStatus {
	status := *f.Apply.Status.DeepCopy()
	status.ObservedGeneration, status.PendingPlan = f.Apply.Generation, nil
	if record := f.State.Record; record != nil {
		synced = cmp.Or(synced, progress(record.Run))
		f.describeRecord(&status, synced)
	}
	w := conditions.For(&status.Conditions, f.Apply.Generation, f.Now)
	w.Set(infrav1.ReadyCondition, f.ready(synced, outputsProblem))
	w.Set(infrav1.SyncedCondition, synced)
	w.Set(infrav1.PausedCondition, f.Owner.Paused)
	w.Set(infrav1.StateAtRiskCondition, f.stateAtRisk())
	return status
}

// Queued is the Synced condition of an apply whose Job must wait for others.
func Queued(maxJobs int) conditions.State {
	return conditions.False(infrav1.ReasonQueued, "waiting for other applies; --max-concurrent-applies is %d", maxJobs)
}

func progress(run *state.Run) conditions.State {
	if run == nil {
		return conditions.State{}
	}
	var reason conditions.Reason = infrav1.ReasonRunning
	if run.Operation == state.Destroy {
		reason = infrav1.ReasonDestroying
	}
	switch {
	case !run.LostAt.IsZero():
		return conditions.False(infrav1.ReasonRunning, "Job %s is gone; waiting up to %s for its pod to save the state", run.Job, state.GracePeriod)
	case run.Pod == "":
		return conditions.False(reason, "waiting for the pod of Job %s to start", run.Job)
	}
	return conditions.False(reason, "Job %s is running OpenTofu", run.Job)
}

func (f Facts) describeRecord(status *infrav1.WorkspaceTemplateApplyStatus, synced conditions.State) {
	record := f.State.Record
	if f.State.Secret != nil && f.HasState() {
		status.StateSecretName = f.State.Secret.Name
	}
	if f.applied() {
		status.Applied, status.Outputs = true, publicOutputs(f.State.Tofu.Outputs)
		if _, kind := OwnerReference(f.Apply); kind == CAPTControlPlane {
			delete(status.Outputs, state.KubeconfigOutput) // Also if the module has forgotten to mark it.
		}
		status.LastAppliedTime = new(metav1.NewTime(record.AppliedAt).Rfc3339Copy())
	}
	status.JobName, status.UnaccountedResources = "", nil
	if last := record.Last; last != nil {
		status.JobName = last.Job
		if synced.Reason == infrav1.ReasonPlanPending {
			status.PendingPlan = last.PendingPlan
		}
		if checkInterruption(last, &f.Apply.Spec) != nil {
			status.UnaccountedResources = last.Unaccounted
		}
	}
	if record.Run != nil {
		status.JobName = record.Run.Job
	}
}

// ready stays True through later plans and failures: the resources are still there.
func (f Facts) ready(synced, outputsProblem conditions.State) conditions.State {
	switch {
	case f.Deleting():
		return conditions.False(infrav1.ReasonDeleting, "%s", synced.Message)
	case !f.applied(), synced.Reason == infrav1.ReasonRegionChanged:
		return conditions.False(synced.Reason, "%s", synced.Message)
	}
	return cmp.Or(outputsProblem, conditions.True(infrav1.ReasonReady, "the resources were built"))
}

func (f Facts) stateAtRisk() conditions.State {
	switch secret := f.State.Secret; {
	case secret == nil || f.Deleting():
	case !secret.DeletionTimestamp.IsZero():
		return conditions.True(infrav1.ReasonStateSecretDeleted,
			"Secret %s was deleted, and only its finalizer keeps it; backups may skip it, so save a copy, remove the finalizer and create it again", secret.Name)
	case state.Size(secret) > state.MaxBytes/4*3:
		return conditions.True(infrav1.ReasonStateNearLimit, "the state fills more than three quarters of Secret %s; split the module before it grows", secret.Name)
	}
	return conditions.State{}
}

// IsFailure reports whether a condition means that something is wrong, and not that something is awaited.
func IsFailure(condition conditions.State) bool {
	return condition.IsFalse() && !slices.Contains([]conditions.Reason{
		infrav1.ReasonQueued, infrav1.ReasonRunning, infrav1.ReasonDestroying, infrav1.ReasonPlanPending, infrav1.ReasonTemplateNotFound,
		infrav1.ReasonWaitingForSecret, infrav1.ReasonWaitingForConfigMap, infrav1.ReasonWaitingForWorkspace, infrav1.ReasonWaitingForDependents,
		infrav1.ReasonClusterLost,
	}, condition.Reason)
}

// FailureReason says why an apply is failing, or returns "".
func FailureReason(status *infrav1.WorkspaceTemplateApplyStatus) conditions.Reason {
	synced, ready := conditions.Get(status.Conditions, infrav1.SyncedCondition), conditions.Get(status.Conditions, infrav1.ReadyCondition)
	switch {
	case IsFailure(synced):
		return synced.Reason
	case IsFailure(ready) && ready.Reason != synced.Reason && ready.Reason != infrav1.ReasonDeleting:
		return ready.Reason // The connection Secret cannot be written.
	}
	return ""
}
