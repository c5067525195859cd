package workspace

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

// These keep the status well within an object's size.
const (
	maxOutputBytes  = 4 << 10
	maxOutputsBytes = 256 << 10
)

func publicOutputs(outputs map[string]state.Output) map[string]string {
	public, room := map[string]string{}, maxOutputsBytes
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		if text := outputs[name].Text(); !outputs[name].Sensitive && len(text) <= min(maxOutputBytes, room) {
			public[name] = text
			room -= len(name) + len(text)
		}
	}
	return public
}

// applied reports whether the state is that of a successful run, and is this apply's.
func (w *workspace) applied() bool {
	return w.record != nil && !w.record.AppliedAt.IsZero() && w.hasState()
}

func (w *workspace) writeConnectionSecret(ctx context.Context) error {
	if !w.applied() || w.deleting() || !w.paused.IsFalse() {
		return nil
	}
	ref := w.apply.Spec.WriteConnectionSecretToRef
	// Synced reports a missing template. The Secret stays as it is meanwhile.
	if template, err := w.template(ctx); err == nil {
		ref = cmp.Or(ref, template.WriteConnectionSecretToRef)
	}
	if ref == nil {
		return nil
	}
	r := renderer{apply: w.apply}
	name := r.name("writeConnectionSecretToRef", *ref)
	if r.err != nil {
		return r.err
	}
	return ensure(ctx, w, "Secret", w.childMeta(name, outputsComponent), func(secret *corev1.Secret) {
		secret.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(w.apply, infrav1.GroupVersion.WithKind("WorkspaceTemplateApply"))}
		secret.Data = map[string][]byte{}
		for name, output := range w.tofu.Outputs {
			secret.Data[name] = []byte(output.Text())
		}
	})
}
