package workspace

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

// finalize destroys or retains what a deleted apply built, and then lets it go.
func (w *workspace) finalize(ctx context.Context) (conditions.State, error) {
	keep := w.retainReason != "" || !w.hasState()
	if run := w.record.Run; run != nil && (keep || run.Operation != state.Destroy) {
		if err := w.withdraw(ctx); err != nil {
			return conditions.State{}, err
		}
		if w.record.Run != nil {
			return w.progress(), nil
		}
	}

	last := w.record.Last
	destroyed := last != nil && last.Operation == state.Destroy && last.Succeeded()
	switch unused := !w.tofu.Exists && (last == nil || len(last.Unaccounted) == 0); {
	case w.record.Run != nil:
	case unused, destroyed && w.tofu.Empty:
		return conditions.State{}, w.discard(ctx)
	case keep:
		return conditions.State{}, w.release(ctx)
	case interruption(last, &w.apply.Spec) != nil:
	case w.tofu.Empty, destroyed:
		return conditions.State{}, w.discard(ctx)
	default:
		if err := w.checkDependents(ctx); err != nil {
			return conditions.State{}, err
		}
	}
	return w.pursue(ctx, state.Destroy)
}

// mayLeaveWithoutState reports whether the apply can go although its state cannot be read.
func (w *workspace) mayLeaveWithoutState() bool {
	return w.deleting() && w.paused.IsFalse() && (w.retainReason != "" || !w.hasState() || w.discarded())
}

func (w *workspace) discarded() bool {
	return w.apply.Annotations[infrav1.DestroyedAnnotation] == string(w.apply.UID)
}

// checkDependents returns a Problem while applies that were built on this one still exist.
func (w *workspace) checkDependents(ctx context.Context) error {
	applies := &infrav1.WorkspaceTemplateApplyList{}
	if err := w.Client.List(ctx, applies, client.InNamespace(w.apply.Namespace)); err != nil {
		return err
	}
	var dependents []string
	for _, other := range applies.Items {
		r := renderer{apply: &other}
		if other.Name == w.apply.Name || !slices.ContainsFunc(other.Spec.WaitForWorkspaces, func(ref infrav1.Reference) bool { return r.text(ref.Name) == w.apply.Name }) {
			continue
		}
		// Read again, so that its going wakes this apply.
		if err := w.read(ctx, w.Client, other.Name, &other); client.IgnoreNotFound(err) != nil {
			return err
		} else if err == nil && other.Status.StateSecretName != "" {
			dependents = append(dependents, other.Name)
		}
	}
	if len(dependents) == 0 {
		return nil
	}
	return conditions.Problemf(infrav1.ReasonWaitingForDependents,
		"waiting for %s to be deleted, or to drop this apply from waitForWorkspaces", conditions.Names(dependents))
}

// discard deletes state that has nothing left in it. It says so on the apply first, or after a
// crash the state would seem lost.
func (w *workspace) discard(ctx context.Context) error {
	if err := w.editApply(ctx, func() {
		metav1.SetMetaDataAnnotation(&w.apply.ObjectMeta, infrav1.DestroyedAnnotation, string(w.apply.UID))
	}); err != nil {
		return err
	}
	if err := w.deleteState(ctx); err != nil {
		return err
	}
	return w.release(ctx)
}

func (w *workspace) release(ctx context.Context) error {
	if err := w.sweep(ctx, w.request().NamespacedName); err != nil {
		return err
	}
	if err := w.editApply(ctx, func() { controllerutil.RemoveFinalizer(w.apply, infrav1.ApplyFinalizer) }); err != nil {
		return err
	}
	w.released = true
	if w.discarded() && w.tofu.Exists {
		w.Recorder.Eventf(w.apply, nil, corev1.EventTypeNormal, infrav1.ReasonDestroyed, "Delete", "no resource is left, and the state was deleted")
	} else if (w.hasState() || w.tofu.Exists) && !w.discarded() {
		w.Recorder.Eventf(w.apply, nil, corev1.EventTypeWarning, infrav1.ReasonRetained, "Delete",
			"its resources and Secret %s were left as they are, because %s", state.SecretName(w.apply.Name), cmp.Or(w.retainReason, "it never took them over"))
	}
	return nil
}

// sweep removes all that an apply leaves behind but its state. It also runs once the apply is
// gone, since a move or a person can take away the finalizer.
func (r *Reconciler) sweep(ctx context.Context, apply client.ObjectKey) error {
	jobs, err := r.jobsOf(ctx, apply)
	if err != nil {
		return err
	}
	for _, job := range jobs {
		if endOf(&job) == nil {
			if working, err := r.isWorking(ctx, apply, job.Name); working || err != nil {
				return err // Its end sweeps again.
			}
		}
		if err := r.remove(ctx, &job); err != nil {
			return err
		}
	}
	for _, right := range rightsKinds() {
		getErr := r.Client.Get(ctx, client.ObjectKey{Namespace: apply.Namespace, Name: rightsName(apply.Name)}, right)
		if getErr == nil && right.GetLabels()[infrav1.ApplyLabel] == apply.Name {
			getErr = r.remove(ctx, right)
		}
		err = errors.Join(err, client.IgnoreNotFound(getErr))
	}
	return errors.Join(err, r.holdOnly(ctx, apply, nil))
}

func (r *Reconciler) isWorking(ctx context.Context, apply client.ObjectKey, job string) (bool, error) {
	secret := &corev1.Secret{}
	if err := r.Live.Get(ctx, client.ObjectKey{Namespace: apply.Namespace, Name: state.SecretName(apply.Name)}, secret); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	record, err := state.ReadRecord(secret)
	return err == nil && record.Run != nil && record.Run.Job == job && record.Run.Pod != "", err
}
