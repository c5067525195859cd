package workspace

import (
	"cmp"
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/provisioning"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

// deleteState annotates the apply first, or after a crash the state would seem lost.
func (r *Reconciler) deleteState(ctx context.Context, f provisioning.Facts) error {
	if err := kubeapi.EditMetadata(ctx, r.Client, f.Apply, func() {
		metav1.SetMetaDataAnnotation(&f.Apply.ObjectMeta, infrav1.DestroyedAnnotation, string(f.Apply.UID))
	}); err != nil || f.State.Secret == nil {
		return err
	}
	secret := f.State.Secret.DeepCopy()
	if err := kubeapi.EditFinalizer(ctx, r.Client, secret, controllerutil.RemoveFinalizer, infrav1.StateFinalizer); err != nil {
		return client.IgnoreNotFound(err)
	}
	return r.delete(ctx, secret)
}

// removeFinalizer deletes the apply's children and its finalizer, and records what became of its resources.
func (r *Reconciler) removeFinalizer(ctx context.Context, f provisioning.Facts) error {
	if err := r.deleteChildren(ctx, client.ObjectKeyFromObject(f.Apply)); err != nil {
		return err
	}
	if err := kubeapi.EditMetadata(ctx, r.Client, f.Apply, func() {
		controllerutil.RemoveFinalizer(f.Apply, infrav1.ApplyFinalizer)
		controllerutil.RemoveFinalizer(f.Apply, infrav1.CAPTApplyFinalizer)
	}); err != nil {
		return err
	}
	if f.Destroyed() && f.State.Tofu.Exists {
		r.Recorder.Eventf(f.Apply, nil, corev1.EventTypeNormal, infrav1.ReasonDestroyed, "Delete", "no resource is left, and the state was deleted")
	} else if (f.HasState() || f.State.Tofu.Exists) && !f.Destroyed() {
		r.Recorder.Eventf(f.Apply, nil, corev1.EventTypeWarning, infrav1.ReasonRetained, "Delete", "its resources and Secret %s were left as they are, because %s",
			state.SecretName(f.Apply.Name), cmp.Or(f.Owner.RetainReason, "it never took them over"))
	}
	return nil
}

// deleteChildren removes all that an apply leaves behind but its state. It also runs once the apply
// is gone, since a move or a person can take away the finalizer.
func (r *Reconciler) deleteChildren(ctx context.Context, apply client.ObjectKey) error {
	jobs, err := r.jobsOf(ctx, apply)
	if err != nil {
		return err
	}
	for _, job := range jobs {
		if !provisioning.JobEnded(&job) {
			if running, err := r.runsOpenTofu(ctx, apply, job.Name); running || err != nil {
				return err // The Job's end reconciles again.
			}
		}
		if err := r.delete(ctx, &job); err != nil {
			return err
		}
	}
	for _, child := range rbacKinds() {
		childErr := r.Client.Get(ctx, client.ObjectKey{Namespace: apply.Namespace, Name: rbacName(apply.Name)}, child)
		if childErr == nil && child.GetLabels()[infrav1.ApplyLabel] == apply.Name {
			childErr = r.delete(ctx, child)
		}
		err = errors.Join(err, client.IgnoreNotFound(childErr))
	}
	return errors.Join(err, r.setSecretFinalizers(ctx, apply, nil))
}

// runsOpenTofu reports whether a Job's pod has begun the run that the record has.
func (r *Reconciler) runsOpenTofu(ctx context.Context, apply client.ObjectKey, job string) (bool, error) {
	secret, err := getOptional[corev1.Secret](ctx, r.Live, apply.Namespace, state.SecretName(apply.Name))
	if secret == nil {
		return false, err
	}
	record, err := state.ReadRecord(secret)
	return err == nil && record.Run != nil && record.Run.Job == job && record.Run.Pod != "", err
}
