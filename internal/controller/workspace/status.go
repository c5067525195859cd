package workspace

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/provisioning"
)

// writeStatus stores the status if it has changed. It skips the write after a transient error.
func (r *Reconciler) writeStatus(ctx context.Context, f provisioning.Facts, synced conditions.State, stepErr, outputsErr error) error {
	problem, isProblem := conditions.FromProblem(stepErr)
	outputsProblem, isOutputsProblem := conditions.FromProblem(outputsErr)
	if stepErr != nil && !isProblem || outputsErr != nil && !isOutputsProblem {
		return nil
	}
	before, status := f.Apply.Status, provisioning.Status(f, cmp.Or(problem, synced), outputsProblem)
	if equality.Semantic.DeepEqual(before, status) {
		return nil
	}
	apply := f.Apply.DeepCopy()
	apply.Status = status
	if err := r.Client.Status().Update(ctx, apply); err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	if f.Owner.Paused.Status != metav1.ConditionUnknown {
		r.recordEvent(apply, before.Conditions, infrav1.SyncedCondition)
		r.recordEvent(apply, before.Conditions, infrav1.StateAtRiskCondition)
	}
	return nil
}

// recordEvent records one if the condition's reason has changed.
func (r *Reconciler) recordEvent(apply *infrav1.WorkspaceTemplateApply, before []metav1.Condition, t conditions.Type) {
	was, is := conditions.Get(before, t), conditions.Get(apply.Status.Conditions, t)
	if is.Reason == was.Reason || !is.IsPresent() {
		return
	}
	eventType := corev1.EventTypeNormal
	if provisioning.IsFailure(is) || t == infrav1.StateAtRiskCondition {
		eventType = corev1.EventTypeWarning
	}
	r.Recorder.Eventf(apply, nil, eventType, string(is.Reason), "Apply", "%s", is.Message)
}
