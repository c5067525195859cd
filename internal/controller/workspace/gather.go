package workspace

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/applyowner"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/provisioning"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

// readers track what they get, so that a change to it, or its creation, reconciles the apply again.
type readers struct {
	cache, live client.Reader
	namespace   string
}

func (r *Reconciler) readersFor(apply *infrav1.WorkspaceTemplateApply) readers {
	request := requestFor(apply)
	return readers{r.tracker.Reader(request, r.Client), r.tracker.Reader(request, r.Live), apply.Namespace}
}

// getOptional returns nil for an object that does not exist.
func getOptional[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, namespace, name string) (P, error) {
	object := P(new(T))
	switch err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, object); {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading %s %s: %w", reflect.TypeFor[T]().Name(), name, err)
	}
	return object, nil
}

// gather collects what an apply's next step depends on. It only reads.
func (r *Reconciler) gather(ctx context.Context, apply *infrav1.WorkspaceTemplateApply) (f provisioning.Facts, err error) {
	f = provisioning.Facts{Apply: apply, Image: r.Image, NewJobName: newJobName(apply.Name), Now: r.Clock.Now()}
	read := r.readersFor(apply)

	if f.Owner, err = r.owner(ctx, apply); err != nil {
		return f, err
	}

	secret, err := getOptional[corev1.Secret](ctx, read.live, apply.Namespace, state.SecretName(apply.Name))
	if err != nil {
		return f, err
	}
	if f.State, f.StateProblem = provisioning.ReadState(apply, secret); f.StateProblem != nil {
		return f, nil //nolint:nilerr // The problem is one of the facts.
	}
	if run := f.State.Record.Run; run != nil {
		if f.Job, f.Pods, err = r.job(ctx, apply.Namespace, run.Job); err != nil {
			return f, err
		}
	}
	if f.Paused() {
		return f, nil
	}

	if f.Config = f.State.Record.Built; f.UsesTemplate() {
		if f.Template, f.Config, err = read.render(ctx, apply); conditions.IsProblem(err) {
			f.ConfigProblem = err
		} else if err != nil {
			return f, err
		}
	}
	if f.Secrets, err = read.secrets(ctx, f.SecretNames()); err != nil {
		return f, err
	}
	if f.Applies, err = read.applies(ctx, apply); err == nil && f.Deleting() {
		f.OutputSecrets, err = r.outputSecrets(ctx, apply)
	}
	return f, err
}

// owner looks for what uses the resources although the owner has, since a person or the garbage collector may delete the apply.
func (r *Reconciler) owner(ctx context.Context, apply *infrav1.WorkspaceTemplateApply) (provisioning.Owner, error) {
	ref, kind := provisioning.OwnerReference(apply)
	if ref == nil {
		return provisioning.OwnerOf(apply, nil), nil
	}
	object := kind.New()
	if err := r.readersFor(apply).live.Get(ctx, client.ObjectKey{Namespace: apply.Namespace, Name: ref.Name}, object); err != nil {
		return provisioning.OwnerOf(apply, nil), client.IgnoreNotFound(err)
	}
	owner := provisioning.OwnerOf(apply, object)
	if !apply.DeletionTimestamp.IsZero() && owner.RetainReason == "" && owner.Paused.IsFalse() {
		if owner.InUse = applyowner.CheckUnused(ctx, r.Live, provisioning.DescribeOwner(object), apply); !conditions.IsProblem(owner.InUse) {
			return owner, owner.InUse
		}
	}
	return owner, nil
}

// job asks the API server when the cache has none, since a missing Job counts as deleted.
func (r *Reconciler) job(ctx context.Context, namespace, name string) (*batchv1.Job, []corev1.Pod, error) {
	job, err := getOptional[batchv1.Job](ctx, r.Client, namespace, name)
	if job == nil && err == nil {
		job, err = getOptional[batchv1.Job](ctx, r.Live, namespace, name)
	}
	pods := &corev1.PodList{}
	err = errors.Join(err, r.Client.List(ctx, pods, client.InNamespace(namespace), client.MatchingLabels{batchv1.JobNameLabel: name}))
	return job, pods.Items, err
}

func (r *Reconciler) outputSecrets(ctx context.Context, apply *infrav1.WorkspaceTemplateApply) ([]metav1.PartialObjectMetadata, error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
	err := r.Live.List(ctx, list, client.InNamespace(apply.Namespace), client.MatchingLabels(childMeta(apply, "", provisioning.OutputsComponent).Labels))
	return list.Items, err
}

// render returns the template also if it cannot be rendered.
func (r readers) render(ctx context.Context, apply *infrav1.WorkspaceTemplateApply) (*infrav1.WorkspaceTemplateSpec, *state.Config, error) {
	name, err := provisioning.TemplateName(apply)
	if err != nil {
		return nil, nil, err
	}
	template, err := getOptional[infrav1.WorkspaceTemplate](ctx, r.cache, r.namespace, name)
	if err != nil {
		return nil, nil, err
	}
	if template == nil {
		return nil, nil, conditions.Problemf(infrav1.ReasonTemplateNotFound, "waiting for WorkspaceTemplate %s to be created", name)
	}
	config, err := provisioning.Render(apply, &template.Spec.Template.Spec, func(name string) (*corev1.ConfigMap, error) {
		return getOptional[corev1.ConfigMap](ctx, r.live, r.namespace, name)
	})
	return &template.Spec, config, err
}

func (r readers) secrets(ctx context.Context, names []string) (secrets map[string]*corev1.Secret, err error) {
	secrets = map[string]*corev1.Secret{}
	for _, name := range names {
		if secrets[name], err = getOptional[corev1.Secret](ctx, r.live, r.namespace, name); err != nil {
			return nil, err
		}
	}
	return secrets, nil
}

func (r readers) applies(ctx context.Context, apply *infrav1.WorkspaceTemplateApply) ([]infrav1.WorkspaceTemplateApply, error) {
	list := &infrav1.WorkspaceTemplateApplyList{}
	if !apply.DeletionTimestamp.IsZero() {
		err := r.cache.List(ctx, list, client.InNamespace(r.namespace))
		return list.Items, err
	}
	for _, name := range provisioning.WaitsFor(apply) {
		if other, err := getOptional[infrav1.WorkspaceTemplateApply](ctx, r.cache, r.namespace, name); err != nil {
			return nil, err
		} else if other != nil {
			list.Items = append(list.Items, *other)
		}
	}
	return list.Items, nil
}
