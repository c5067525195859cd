package workspace

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice-fleet/sluice/internal/provisioning"
)

// setSecretFinalizers puts the apply's in-use finalizer on the needed Secrets, and takes it off all others.
func (r *Reconciler) setSecretFinalizers(ctx context.Context, apply client.ObjectKey, needed sets.Set[string]) (err error) {
	current := r.secrets.usedBy(apply)
	for _, name := range sets.List(needed.Difference(current)) {
		err = errors.Join(err, r.patchSecretFinalizer(ctx, apply, name, "finalizers"))
	}
	for _, name := range sets.List(current.Difference(needed)) {
		err = errors.Join(err, r.patchSecretFinalizer(ctx, apply, name, "$deleteFromPrimitiveList/finalizers"))
	}
	return err
}

// patchSecretFinalizer sends a strategic merge patch, so that applies which share a Secret do not conflict.
func (r *Reconciler) patchSecretFinalizer(ctx context.Context, apply client.ObjectKey, name, directive string) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: apply.Namespace, Name: name}}
	patch := fmt.Appendf(nil, `{"metadata":{%q:[%q]}}`, directive, provisioning.InUseFinalizer(apply.Name))
	err := r.Client.Patch(ctx, secret, client.RawPatch(types.StrategicMergePatchType, patch))
	// Invalid is the answer for a Secret that is already being deleted.
	if err == nil || apierrors.IsNotFound(err) || apierrors.IsInvalid(err) {
		return nil
	}
	return fmt.Errorf("changing the finalizers of Secret %s: %w", name, err)
}
