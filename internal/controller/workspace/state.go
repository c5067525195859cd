package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

// hasState reports whether the apply has ever had state of its own. Of an apply that the CAPT
// project ran, only status.applied tells.
func (w *workspace) hasState() bool {
	return w.apply.Annotations[infrav1.HasStateAnnotation] == w.apply.Name || w.apply.Status.StateSecretName != "" || w.apply.Status.Applied
}

// inherits reports whether the apply has found resources that it has yet to take over. Until a plan
// for them is empty or begun, the name may be all that they share, and its deletion leaves them.
func (w *workspace) inherits() bool { return !w.hasState() && !w.tofu.Empty }

func (w *workspace) claimState(ctx context.Context) error {
	return w.editApply(ctx, func() { metav1.SetMetaDataAnnotation(&w.apply.ObjectMeta, infrav1.HasStateAnnotation, w.apply.Name) })
}

// loadState reads the state Secret. With state missing, a destroy would succeed and an apply would
// build everything twice, so that is a Problem.
func (w *workspace) loadState(ctx context.Context) error {
	name, secret := state.SecretName(w.apply.Name), &corev1.Secret{}
	missing := conditions.Problemf(infrav1.ReasonStateMissing,
		"the state in Secret %s is gone, and resources may exist; restore it, or %s and delete this apply to give them up", name, w.howToRetain())
	switch err := w.read(ctx, w.Live, name, secret); {
	case apierrors.IsNotFound(err) && w.hasState():
		return missing
	case apierrors.IsNotFound(err):
		w.record, w.tofu = &state.Record{}, state.Tofu{Empty: true}
		return nil
	case err != nil:
		return fmt.Errorf("reading Secret %s: %w", name, err)
	case secret.Labels[infrav1.ApplyLabel] != w.apply.Name || secret.Labels[componentLabel] == outputsComponent:
		return conditions.Problemf(infrav1.ReasonChildNotOwned,
			"Secret %s exists and is not this apply's; if it holds its state, label it %s=%s", name, infrav1.ApplyLabel, w.apply.Name)
	}

	record, recordErr := state.ReadRecord(secret)
	tofu, tofuErr := state.ReadTofu(secret)
	if err := errors.Join(recordErr, tofuErr); err != nil {
		return conditions.Problemf(infrav1.ReasonStateUnreadable, "Secret %s: %v", name, err)
	}
	// The Secret may also be an empty one, or a copy from before the first apply.
	if !tofu.Exists && (record.HasState || w.hasState() && secret.Data[state.RecordKey] == nil || w.apply.Status.Applied && record.AppliedAt.IsZero()) {
		return missing
	}
	record.HasState = tofu.Exists
	record.Imported = record.Imported || record.Built == nil && !tofu.Empty
	w.secret, w.record, w.tofu = secret, record, tofu

	// A restore may have dropped the finalizer.
	if w.hasState() && !w.deleting() && secret.DeletionTimestamp.IsZero() && !controllerutil.ContainsFinalizer(secret, infrav1.StateFinalizer) {
		return w.saveRecord(ctx)
	}
	return nil
}

// saveRecord stores the record, unless the runner has written since it was read.
func (w *workspace) saveRecord(ctx context.Context) error {
	secret, meta := w.secret, w.childMeta(state.SecretName(w.apply.Name), stateComponent)
	if secret == nil {
		secret = &corev1.Secret{ObjectMeta: meta}
	}
	maps.Copy(secret.Labels, meta.Labels) // One that a person made has only the apply's.
	// It has no owner, so that no garbage collector takes it. clusterctl then needs this label.
	secret.Labels[clusterctlv1.ClusterctlMoveLabel] = ""
	if secret.DeletionTimestamp.IsZero() {
		controllerutil.AddFinalizer(secret, infrav1.StateFinalizer)
	}
	err := state.WriteRecord(secret, w.record)
	switch {
	case err != nil:
	case w.secret == nil:
		err = w.Client.Create(ctx, secret)
	default:
		err = w.Client.Update(ctx, secret)
	}
	if err != nil {
		w.record = nil // Nothing may act on a record that was not stored.
		return refused("Secret", secret.Name, err)
	}
	w.secret = secret
	return nil
}

func (w *workspace) deleteState(ctx context.Context) error {
	if w.secret == nil {
		return nil
	}
	before := w.secret.DeepCopy()
	if controllerutil.RemoveFinalizer(w.secret, infrav1.StateFinalizer) {
		if err := w.Client.Patch(ctx, w.secret, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
			return client.IgnoreNotFound(err)
		}
	}
	return w.remove(ctx, w.secret)
}

func (w *workspace) howToRetain() string {
	if cluster := w.apply.Labels[infrav1.CAPTClusterLabel]; cluster != "" && len(w.apply.OwnerReferences) > 0 {
		return "set spec.retainVpcOnDelete on CAPTCluster " + cluster
	}
	return "set spec.retainWorkspaceOnDelete"
}
