package provisioning

import (
	"cmp"
	"maps"
	"slices"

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

// ConnectionSecret returns the Secret that the outputs go to. The name is empty if none is to be written now.
func (f Facts) ConnectionSecret() (name string, data map[string][]byte, err error) {
	ref := f.Apply.Spec.WriteConnectionSecretToRef
	// Synced reports a missing template. The Secret stays as it is meanwhile.
	if f.Template != nil {
		ref = cmp.Or(ref, f.Template.WriteConnectionSecretToRef)
	}
	if ref == nil || !f.applied() || f.Deleting() || f.Paused() {
		return "", nil, nil
	}
	data = map[string][]byte{}
	for key, output := range f.State.Tofu.Outputs {
		data[key] = []byte(output.Text())
	}
	name, err = resolveName(f.Apply, "writeConnectionSecretToRef", *ref)
	return name, data, err
}
