package provisioning

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"k8s.io/utils/ptr"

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

// ConnectionSecret returns the Secret that the outputs go to, or nil if none is to be written now.
func (f Facts) ConnectionSecret() (*corev1.Secret, error) {
	ref := f.Apply.Spec.WriteConnectionSecretToRef
	// Synced reports a missing template. The Secret stays as it is meanwhile.
	if f.Template != nil {
		ref = cmp.Or(ref, f.Template.Template.Spec.WriteConnectionSecretToRef, f.Template.WriteConnectionSecretToRef)
	}
	if ref == nil || !f.applied() || f.Deleting() || f.Paused() {
		return nil, nil
	}
	r := renderer{apply: f.Apply}
	secret := &corev1.Secret{Type: cmp.Or(corev1.SecretType(ref.Type), corev1.SecretTypeOpaque), Data: map[string][]byte{}}
	for key, output := range f.State.Tofu.Outputs {
		secret.Data[key] = []byte(output.Text())
	}
	for key, value := range ptr.Deref(ref.Labels, nil) {
		metav1.SetMetaDataLabel(&secret.ObjectMeta, key, r.text(value))
	}
	secret.Name = r.name("writeConnectionSecretToRef", *ref)
	return secret, r.err
}
