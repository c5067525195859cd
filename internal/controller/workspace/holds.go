package workspace

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
)

// holdOf is the finalizer by which an apply keeps a Secret that its destroy will need. Each apply
// has its own, so none has to know who else uses the Secret.
func holdOf(apply string) string { return infrav1.InUseFinalizerPrefix + apply }

func (w *workspace) syncHolds(ctx context.Context) error {
	needed := map[string][]string{}
	if w.record.Built != nil && w.hasState() {
		maps.Copy(needed, w.record.Built.Secrets())
	}
	if w.record.Run != nil {
		maps.Copy(needed, w.record.Run.Config.Secrets())
	}
	return w.holdOnly(ctx, w.request().NamespacedName, slices.Collect(maps.Keys(needed)))
}

// holdOnly holds the needed Secrets for an apply, and lets go of all others.
func (r *Reconciler) holdOnly(ctx context.Context, apply client.ObjectKey, needed []string) (err error) {
	held := r.secrets.heldBy(apply)
	for _, name := range needed {
		if !slices.Contains(held, name) {
			err = errors.Join(err, r.patchHold(ctx, apply, name, "finalizers"))
		}
	}
	for _, name := range held {
		if !slices.Contains(needed, name) {
			err = errors.Join(err, r.patchHold(ctx, apply, name, "$deleteFromPrimitiveList/finalizers"))
		}
	}
	return err
}

// patchHold merges strategically, so that applies which share a Secret do not conflict.
func (r *Reconciler) patchHold(ctx context.Context, apply client.ObjectKey, name, directive string) error {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: apply.Namespace, Name: name}}
	patch := fmt.Appendf(nil, `{"metadata":{%q:[%q]}}`, directive, holdOf(apply.Name))
	err := r.Client.Patch(ctx, secret, client.RawPatch(types.StrategicMergePatchType, patch))
	// Invalid is the answer for a Secret that is already being deleted.
	if err == nil || apierrors.IsNotFound(err) || apierrors.IsInvalid(err) {
		return nil
	}
	return fmt.Errorf("changing the finalizers of Secret %s: %w", name, err)
}
