package workspace

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/provisioning"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

const managedByLabel = "app.kubernetes.io/managed-by"

// childMeta gives no owner reference. A foreground deletion would otherwise collect a running Job,
// and with it the account that it needs to save the state.
func childMeta(apply *infrav1.WorkspaceTemplateApply, name, component string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: apply.Namespace, Name: name, Labels: map[string]string{
		"app.kubernetes.io/name": "sluice", managedByLabel: "sluice", provisioning.ComponentLabel: component, infrav1.ApplyLabel: apply.Name,
	}}
}

// rbacName names a runner's ServiceAccount, Role and RoleBinding.
func rbacName(apply string) string { return "runner-" + apply }

func rbacKinds() []client.Object {
	return []client.Object{&rbacv1.RoleBinding{}, &rbacv1.Role{}, &corev1.ServiceAccount{}}
}

func accountFor(apply *infrav1.WorkspaceTemplateApply, config *state.Config) string {
	return cmp.Or(config.Runner.ServiceAccountName, rbacName(apply.Name))
}

// ensureRBAC lets the run's account get and update the state Secret, and nothing else.
func (r *Reconciler) ensureRBAC(ctx context.Context, apply *infrav1.WorkspaceTemplateApply, config *state.Config) error {
	meta, account := childMeta(apply, rbacName(apply.Name), provisioning.RunnerComponent), accountFor(apply, config)
	var err error
	if config.Runner.ServiceAccountName == "" {
		err = ensure(ctx, r, apply, "ServiceAccount", meta, func(*corev1.ServiceAccount) {})
	} else if err = r.Live.Get(ctx, client.ObjectKey{Namespace: apply.Namespace, Name: account}, &corev1.ServiceAccount{}); apierrors.IsNotFound(err) {
		err = conditions.Problemf(infrav1.ReasonChildRefused, "ServiceAccount %s, which runner.serviceAccountName names, does not exist", account)
	}
	if err != nil {
		return err
	}
	if err := ensure(ctx, r, apply, "Role", meta, func(role *rbacv1.Role) {
		role.Rules = []rbacv1.PolicyRule{{
			APIGroups: []string{""}, Resources: []string{"secrets"}, ResourceNames: []string{state.SecretName(apply.Name)}, Verbs: []string{"get", "update"},
		}}
	}); err != nil {
		return err
	}
	return ensure(ctx, r, apply, "RoleBinding", meta, func(binding *rbacv1.RoleBinding) {
		binding.RoleRef = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: meta.Name}
		binding.Subjects = []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: meta.Namespace, Name: account}}
	})
}

// ensure creates or changes a child so that fill would leave it as it is.
func ensure[T any, P interface {
	*T
	client.Object
}](ctx context.Context, r *Reconciler, apply *infrav1.WorkspaceTemplateApply, kind string, meta metav1.ObjectMeta, fill func(P)) error {
	child, err := getOptional[T, P](ctx, r.readersFor(apply).live, meta.Namespace, meta.Name)
	switch {
	case err != nil:
		return err
	case child == nil:
		child = new(T)
		child.SetNamespace(meta.Namespace)
		child.SetName(meta.Name)
		child.SetLabels(meta.Labels)
		fill(child)
		return writeError(kind, meta.Name, r.Client.Create(ctx, child))
	case child.GetLabels()[infrav1.ApplyLabel] != apply.Name || child.GetLabels()[provisioning.ComponentLabel] != meta.Labels[provisioning.ComponentLabel]:
		return conditions.Problemf(infrav1.ReasonChildNotOwned, "%s %s exists and is not this apply's; delete it, or use another name", kind, meta.Name)
	}
	before := child.DeepCopyObject().(P)
	if fill(child); equality.Semantic.DeepEqual(before, child) {
		return nil
	}
	return writeError(kind, meta.Name, r.Client.Patch(ctx, child, client.MergeFrom(before)))
}

// writeError turns the API server's refusal of a write into a Problem.
func writeError(kind, name string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return conditions.Problemf(infrav1.ReasonNamespaceTerminating,
			"no Job can start in a namespace that is being deleted; the resources and their state are kept. "+
				"Copy the state Secret to another namespace and destroy them from there, then set spec.retainWorkspaceOnDelete here")
	case apierrors.IsInvalid(err), apierrors.IsForbidden(err):
		return conditions.Problemf(infrav1.ReasonChildRefused, "%s %s was refused: %v", kind, name, err)
	}
	return fmt.Errorf("writing %s %s: %w", kind, name, err)
}

func (r *Reconciler) delete(ctx context.Context, object client.Object) error {
	if !object.GetDeletionTimestamp().IsZero() {
		return nil
	}
	err := r.Client.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	return kubeapi.IgnoreStale(err)
}
