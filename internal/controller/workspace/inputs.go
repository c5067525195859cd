package workspace

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

// wantedRun returns the run that the apply calls for, whether or not it is due.
func (w *workspace) wantedRun(ctx context.Context, operation state.Operation) (*state.Run, error) {
	config := w.record.Built
	if operation == state.Apply || config == nil {
		var err error
		if config, err = w.render(ctx); err != nil {
			return nil, err
		}
	}
	run := &state.Run{Config: *config, Request: state.Request{Operation: operation, Image: w.Image, ApprovedPlan: w.apply.Spec.ApprovedPlan}}
	if operation == state.Apply && (w.record.Imported || w.inherits() || !w.record.AppliedAt.IsZero()) {
		run.Policy = w.apply.Spec.ApplyPolicy
	}
	return run, w.digest(ctx, run)
}

func (w *workspace) render(ctx context.Context) (*state.Config, error) {
	if err := w.checkRegion(); err != nil {
		return nil, err
	}
	template, err := w.template(ctx)
	if err != nil {
		return nil, err
	}
	r := renderer{apply: w.apply, configMap: func(name, key string) (string, error) { return w.configMapValue(ctx, name, key) }}
	config := r.config(template)
	return config, r.err
}

// checkRegion refuses what no plan would show as a loss: in another region the provider finds
// nothing, forgets it all, and builds it again.
func (w *workspace) checkRegion() error {
	built, region := w.record.Built, w.apply.Spec.Variables[regionVariable]
	if built == nil || built.Region == "" || built.Region == region || w.tofu.Empty {
		return nil
	}
	return conditions.Problemf(infrav1.ReasonRegionChanged,
		"the resources in Secret %s are in %s, and the region is now %q; go back to it, or use another name", w.secret.Name, built.Region, region)
}

func (w *workspace) template(ctx context.Context) (*infrav1.WorkspaceSpec, error) {
	r, template := renderer{apply: w.apply}, &infrav1.WorkspaceTemplate{}
	name := r.name("templateRef", w.apply.Spec.TemplateRef)
	if r.err != nil {
		return nil, r.err
	}
	err := w.read(ctx, w.Client, name, template)
	if apierrors.IsNotFound(err) {
		return nil, conditions.Problemf(infrav1.ReasonTemplateNotFound, "waiting for WorkspaceTemplate %s to be created", name)
	}
	return &template.Spec.Template.Spec, err
}

func (w *workspace) configMapValue(ctx context.Context, name, key string) (string, error) {
	configMap := &corev1.ConfigMap{}
	if err := w.read(ctx, w.Live, name, configMap); client.IgnoreNotFound(err) != nil {
		return "", fmt.Errorf("reading ConfigMap %s: %w", name, err)
	}
	value, found := configMap.Data[key]
	if !found {
		return "", conditions.Problemf(infrav1.ReasonWaitingForConfigMap, "waiting for a ConfigMap %s with the key %s", name, key)
	}
	return value, nil
}

// digest sets the run's Inputs and Credentials. They are apart so that rotating a key starts no
// plan. The apply's UID is an input, so that state which was moved or retained is checked once.
func (w *workspace) digest(ctx context.Context, run *state.Run) error {
	inputs, credentials := sha256.New(), sha256.New()
	encoder, access := json.NewEncoder(inputs), json.NewEncoder(credentials)
	err := errors.Join(encoder.Encode(w.apply.UID), encoder.Encode(run.Operation), encoder.Encode(run.Config),
		access.Encode(run.Config.Runner.ServiceAccountName))
	for _, name := range slices.Sorted(maps.Keys(run.Config.Env)) {
		err = errors.Join(err, access.Encode([]string{name, run.Config.Env[name]}))
	}
	secrets := run.Config.Secrets()
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		secret, readErr := w.neededSecret(ctx, name)
		if readErr != nil {
			return readErr
		}
		if name == run.Config.Credentials {
			err = errors.Join(err, access.Encode(secret.Data))
		}
		for _, key := range secrets[name] {
			value, found := secret.Data[key]
			if !found {
				return conditions.Problemf(infrav1.ReasonWaitingForSecret, "waiting for Secret %s to have the key %s", name, key)
			}
			err = errors.Join(err, encoder.Encode(value), access.Encode(value))
		}
	}
	run.Inputs, run.Credentials = fmt.Sprintf("%x", inputs.Sum(nil)), fmt.Sprintf("%x", credentials.Sum(nil))
	return err
}

func (w *workspace) neededSecret(ctx context.Context, name string) (*corev1.Secret, error) {
	secret := &corev1.Secret{}
	switch err := w.read(ctx, w.Live, name, secret); {
	case apierrors.IsNotFound(err):
		return nil, conditions.Problemf(infrav1.ReasonWaitingForSecret, "waiting for Secret %s to be created", name)
	case err != nil:
		return nil, fmt.Errorf("reading Secret %s: %w", name, err)
	case !secret.DeletionTimestamp.IsZero() && !w.deleting() && !controllerutil.ContainsFinalizer(secret, holdOf(w.apply.Name)):
		return nil, conditions.Problemf(infrav1.ReasonWaitingForSecret, "Secret %s is being deleted; waiting for it to be created again", name)
	}
	return secret, nil
}

// checkPrerequisites returns a Problem for the first thing that a plan must wait for.
func (w *workspace) checkPrerequisites(ctx context.Context) error {
	if w.orphaned {
		return conditions.Problemf(infrav1.ReasonClusterLost, "nothing is built while the CAPTCluster has no Cluster")
	}
	r := renderer{apply: w.apply}
	for _, ref := range w.apply.Spec.WaitForSecrets {
		name := r.name("waitForSecrets", ref)
		if r.err != nil {
			return r.err
		}
		if _, err := w.neededSecret(ctx, name); err != nil {
			return err
		}
	}
	for _, ref := range w.apply.Spec.WaitForWorkspaces {
		name, other := r.name("waitForWorkspaces", ref), &infrav1.WorkspaceTemplateApply{}
		if name == w.apply.Name {
			r.fail(conditions.Problemf(infrav1.ReasonInvalidReference, "waitForWorkspaces names this apply itself"))
		}
		if r.err != nil {
			return r.err
		}
		if err := w.read(ctx, w.Client, name, other); client.IgnoreNotFound(err) != nil {
			return err
		}
		if !conditions.Get(other.Status.Conditions, infrav1.ReadyCondition).IsTrue() {
			return conditions.Problemf(infrav1.ReasonWaitingForWorkspace, "waiting for WorkspaceTemplateApply %s to be Ready", name)
		}
	}
	return nil
}
