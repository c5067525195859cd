package provisioning

import (
	"errors"

	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

// ComponentLabel says what an apply's child is for.
const ComponentLabel = "app.kubernetes.io/component"

// The values of ComponentLabel.
const (
	RunnerComponent  = "runner"
	StateComponent   = "state"
	OutputsComponent = "outputs"
)

// State is an apply's state Secret, and what is in it.
type State struct {
	// Secret is nil until the first run.
	Secret *corev1.Secret
	Record *state.Record
	Tofu   state.Tofu
}

// ReadState decodes an apply's state Secret, which is nil if there is none. Every error is a
// [conditions.Problem]. Missing state is one: a destroy would succeed without it, and an apply
// would build everything twice.
func ReadState(apply *infrav1.WorkspaceTemplateApply, secret *corev1.Secret) (State, error) {
	name := state.SecretName(apply.Name)
	missing := conditions.Problemf(infrav1.ReasonStateMissing,
		"the state in Secret %s is gone, and resources may exist; restore it, or %s and delete this apply to give them up", name, howToRetain(apply))
	switch {
	case secret == nil && hasState(apply):
		return State{}, missing
	case secret == nil:
		return State{Record: &state.Record{}, Tofu: state.Tofu{Empty: true}}, nil
	case secret.Labels[infrav1.ApplyLabel] != apply.Name || secret.Labels[ComponentLabel] == OutputsComponent:
		return State{}, conditions.Problemf(infrav1.ReasonChildNotOwned,
			"Secret %s exists and is not this apply's; if it holds its state, label it %s=%s", name, infrav1.ApplyLabel, apply.Name)
	}

	record, recordErr := state.ReadRecord(secret)
	tofu, tofuErr := state.ReadTofu(secret)
	if err := errors.Join(recordErr, tofuErr); err != nil {
		return State{}, conditions.Problemf(infrav1.ReasonStateUnreadable, "Secret %s: %v", name, err)
	}
	// The Secret may also be an empty one, or a copy from before the first apply.
	if !tofu.Exists && (record.HasState || hasState(apply) && secret.Data[state.RecordKey] == nil || apply.Status.Applied && record.AppliedAt.IsZero()) {
		return State{}, missing
	}
	record.HasState = tofu.Exists
	record.Imported = record.Imported || record.Built == nil && !tofu.Empty
	return State{secret, record, tofu}, nil
}

// hasState also goes by status.applied, which is the only sign on an apply that the CAPT project ran.
func hasState(apply *infrav1.WorkspaceTemplateApply) bool {
	return apply.Annotations[infrav1.HasStateAnnotation] == apply.Name || apply.Status.StateSecretName != "" || apply.Status.Applied
}

func howToRetain(apply *infrav1.WorkspaceTemplateApply) string {
	if ref, kind := OwnerReference(apply); ref != nil && apply.Labels[kind.Label] != "" {
		return "set spec." + kind.RetainField + " on " + kind.Kind + " " + ref.Name
	}
	return "set spec.retainWorkspaceOnDelete"
}
