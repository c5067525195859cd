package provisioning

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

// InUseFinalizer is the finalizer by which an apply keeps a Secret that its destroy will need. Each
// apply has its own, so none has to know who else uses the Secret.
func InUseFinalizer(apply string) string { return infrav1.InUseFinalizerPrefix + apply }

// SecretNames names the Secrets that the next run needs or waits for. Config must be set first.
func (f Facts) SecretNames() []string {
	names := sets.New[string]()
	if f.Config != nil {
		names = sets.KeySet(f.Config.Secrets())
	}
	for _, ref := range f.Apply.Spec.WaitForSecrets {
		// checkPrerequisites reports an invalid reference.
		if name, err := resolveName(f.Apply, "waitForSecrets", ref); err == nil && !f.Deleting() {
			names.Insert(name)
		}
	}
	return sets.List(names)
}

// SecretsInUse names the Secrets that need the apply's [InUseFinalizer].
func (f Facts) SecretsInUse() sets.Set[string] {
	names := sets.New[string]()
	if built := f.State.Record.Built; built != nil && f.HasState() {
		names = sets.KeySet(built.Secrets())
	}
	if run := f.State.Record.Run; run != nil {
		names = names.Union(sets.KeySet(run.Config.Secrets()))
	}
	return names
}

// WaitsFor names the applies in an apply's waitForWorkspaces. It includes a reference that is invalid
// only for its namespace, but no name that an object cannot have.
func WaitsFor(apply *infrav1.WorkspaceTemplateApply) (names []string) {
	for _, ref := range apply.Spec.WaitForWorkspaces {
		if name, _ := resolveName(apply, "waitForWorkspaces", ref); len(validation.IsDNS1123Subdomain(name)) == 0 {
			names = append(names, name)
		}
	}
	return names
}

// wantedRun returns the run that the apply calls for, whether or not it is due, or a Problem.
func (f Facts) wantedRun(operation state.Operation) (*state.Run, error) {
	record := f.State.Record
	if problem := cmp.Or(checkInterruption(record.Last, &f.Apply.Spec), f.checkRegion(), f.ConfigProblem); problem != nil {
		return nil, problem
	}
	run := &state.Run{Config: *f.Config, Request: state.Request{Operation: operation, Image: f.Image, ApprovedPlan: f.Apply.Spec.ApprovedPlan}}
	run.WithoutRefresh = operation == state.Destroy && f.Apply.Spec.DestroyWithoutRefresh
	if operation == state.Apply && (record.Imported || f.foundResources() || !record.AppliedAt.IsZero()) {
		run.Policy = f.Apply.Spec.ApplyPolicy
	}
	return run, f.setDigests(run)
}

// checkRegion refuses a change of region. No plan would show it as a loss: in another region the
// provider finds nothing, drops it all from the state, and builds it again.
func (f Facts) checkRegion() error {
	built, region := f.State.Record.Built, f.Apply.Spec.Variables[regionVariable]
	if !f.UsesTemplate() || built == nil || built.Region == "" || built.Region == region || f.State.Tofu.Empty {
		return nil
	}
	return conditions.Problemf(infrav1.ReasonRegionChanged,
		"the resources in Secret %s are in %s, and the region is now %q; go back to it, or use another name", f.State.Secret.Name, built.Region, region)
}

// setDigests sets the run's Inputs and Credentials. They are apart so that rotating a key starts no
// plan. The apply's UID is an input, so that state which was moved or retained is checked once.
// Records store both, so a change here would plan every apply again after an upgrade.
func (f Facts) setDigests(run *state.Run) error {
	inputsHash, credentialsHash := sha256.New(), sha256.New()
	inputs, credentials := json.NewEncoder(inputsHash), json.NewEncoder(credentialsHash)
	err := errors.Join(inputs.Encode(f.Apply.UID), inputs.Encode(run.Operation), inputs.Encode(run.Config),
		credentials.Encode(run.Config.Runner.ServiceAccountName))
	for _, name := range slices.Sorted(maps.Keys(run.Config.Env)) {
		err = errors.Join(err, credentials.Encode([]string{name, run.Config.Env[name]}))
	}
	keys := run.Config.Secrets()
	for _, name := range slices.Sorted(maps.Keys(keys)) {
		secret, problem := f.secret(name)
		if problem != nil {
			return problem
		}
		if name == run.Config.Credentials {
			err = errors.Join(err, credentials.Encode(secret.Data))
		}
		for _, key := range keys[name] {
			value, found := secret.Data[key]
			if !found {
				return conditions.Problemf(infrav1.ReasonWaitingForSecret, "waiting for Secret %s to have the key %s", name, key)
			}
			err = errors.Join(err, inputs.Encode(value), credentials.Encode(value))
		}
	}
	run.Inputs, run.Credentials = fmt.Sprintf("%x", inputsHash.Sum(nil)), fmt.Sprintf("%x", credentialsHash.Sum(nil))
	return err
}

func (f Facts) secret(name string) (*corev1.Secret, error) {
	switch secret := f.Secrets[name]; {
	case secret == nil:
		return nil, conditions.Problemf(infrav1.ReasonWaitingForSecret, "waiting for Secret %s to be created", name)
	case !secret.DeletionTimestamp.IsZero() && !f.Deleting() && !slices.Contains(secret.Finalizers, InUseFinalizer(f.Apply.Name)):
		return nil, conditions.Problemf(infrav1.ReasonWaitingForSecret, "Secret %s is being deleted; waiting for it to be created again", name)
	default:
		return secret, nil
	}
}

// checkPrerequisites returns a Problem for the first thing that a plan must wait for.
func (f Facts) checkPrerequisites() error {
	if _, kind := OwnerReference(f.Apply); f.Owner.Orphaned {
		return conditions.Problemf(infrav1.ReasonClusterLost, "nothing is built while the %s has no Cluster", kind.Kind)
	}
	for _, ref := range f.Apply.Spec.WaitForSecrets {
		name, problem := resolveName(f.Apply, "waitForSecrets", ref)
		if problem == nil {
			_, problem = f.secret(name)
		}
		if problem != nil {
			return problem
		}
	}
	for _, ref := range f.Apply.Spec.WaitForWorkspaces {
		switch name, problem := resolveName(f.Apply, "waitForWorkspaces", ref); {
		case problem != nil:
			return problem
		case name == f.Apply.Name:
			return conditions.Problemf(infrav1.ReasonInvalidReference, "waitForWorkspaces names this apply itself")
		case !slices.ContainsFunc(f.Applies, func(other infrav1.WorkspaceTemplateApply) bool {
			return other.Name == name && conditions.Get(other.Status.Conditions, infrav1.ReadyCondition).IsTrue()
		}):
			return conditions.Problemf(infrav1.ReasonWaitingForWorkspace, "waiting for WorkspaceTemplateApply %s to be Ready", name)
		}
	}
	return nil
}

// checkDependents returns a Problem while applies that were built on this one still exist.
func (f Facts) checkDependents() error {
	var dependents []string
	for i := range f.Applies {
		if other := &f.Applies[i]; other.Name != f.Apply.Name && other.Status.StateSecretName != "" && f.isBuiltOnBy(other) {
			dependents = append(dependents, other.Name)
		}
	}
	if len(dependents) == 0 {
		return nil
	}
	return conditions.Problemf(infrav1.ReasonWaitingForDependents,
		"waiting for %s to be deleted, or to stop waiting for this apply and reading its outputs", conditions.Names(dependents))
}

func (f Facts) isBuiltOnBy(other *infrav1.WorkspaceTemplateApply) bool {
	return slices.Contains(WaitsFor(other), f.Apply.Name) || slices.ContainsFunc(f.OutputSecrets, func(secret metav1.PartialObjectMetadata) bool {
		return slices.Contains(secret.Finalizers, InUseFinalizer(other.Name)) || slices.ContainsFunc(other.Spec.WaitForSecrets, func(ref infrav1.Reference) bool {
			name, err := resolveName(other, "waitForSecrets", ref)
			return err == nil && name == secret.Name
		})
	})
}
