package manifest

import (
	"encoding/base64"
	"encoding/hex"
	"iter"
	"maps"
	"slices"
	"strconv"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/redact"
)

// IsConfidential reports whether an object of any kind is marked to have its values hidden.
func IsConfidential(object *unstructured.Unstructured) bool {
	return annotationOf(object, fleetv1.ConfidentialAnnotation) == "true"
}

// IsSecretWithData reports whether an object is a Secret that has values.
func IsSecretWithData(object *unstructured.Unstructured) bool {
	return object.GetKind() == "Secret" && object.GetAPIVersion() == "v1" && (object.Object["data"] != nil || object.Object["stringData"] != nil)
}

func isSensitive(object *unstructured.Unstructured) bool {
	return IsSecretWithData(object) || IsConfidential(object)
}

// NeedsEncryption reports whether a bundle may have secrets in it. Any chart may, in its files or its values.
func (b Bundle) NeedsEncryption() bool {
	return len(b.Charts) > 0 || slices.ContainsFunc(b.Objects, isSensitive)
}

// annotate gives the object metadata of its own, since a patched object shares fields with others.
func annotate(object *unstructured.Unstructured, key, value string) {
	metadata, _ := object.Object["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	if metadata, annotations = maps.Clone(metadata), maps.Clone(annotations); annotations == nil {
		annotations = map[string]any{}
	}
	object.Object["metadata"], metadata["annotations"], annotations[key] = metadata, annotations, value
}

// addSalt is the same in each release, so that an unchanged object is not written again.
func (b Bundle) addSalt(object *unstructured.Unstructured) {
	id := b.identify(object)
	// Placements share a Namespace, and would each give it their own.
	if b.Salt == nil || id.kind == (schema.GroupKind{Kind: "Namespace"}) {
		return
	}
	salt, key := hex.EncodeToString(b.Salt(id.kind.String() + "/" + id.namespace + "/" + id.name)[:16]), fleetv1.SaltAnnotation
	if mode, _ := ApplyModeOf(object); mode == fleetv1.ApplyMerge {
		key += "-" + hex.EncodeToString(b.Salt("")[:4])
	}
	annotate(object, key, salt)
}

// SecretsIn returns the values of a Secret, as they are written and decoded.
func SecretsIn(secret *unstructured.Unstructured) (values []string) {
	if !IsSecretWithData(secret) {
		return nil
	}
	for value := range leavesOf([]any{secret.Object["data"], secret.Object["stringData"]}) {
		values = append(values, value)
		if decoded, err := base64.StdEncoding.DecodeString(value); err == nil && utf8.Valid(decoded) {
			values = append(values, string(decoded))
		}
	}
	return values
}

// SecretValues returns what must be kept out of any message about a rendered bundle.
func (b Bundle) SecretValues() (values redact.Values) {
	found := slices.Clone(b.ChartSecrets)
	for _, object := range b.ObjectsAndHooks() {
		if found = append(found, SecretsIn(object)...); IsConfidential(object) {
			found = slices.AppendSeq(found, leavesOf([]any{object.Object["spec"], object.Object["data"]}))
		}
	}
	values.Add(found...)
	return values
}

// leavesOf yields the strings and the integers in node, as text.
func leavesOf(node any) iter.Seq[string] {
	return func(yield func(string) bool) { visitLeaves(node, yield) }
}

func visitLeaves(node any, yield func(string) bool) bool {
	stops := func(inner any) bool { return !visitLeaves(inner, yield) }
	switch node := node.(type) {
	case string:
		return node == "" || yield(node)
	case int64:
		return yield(strconv.FormatInt(node, 10))
	case []any:
		return !slices.ContainsFunc(node, stops)
	case map[string]any:
		return !slices.ContainsFunc(slices.Collect(maps.Values(node)), stops)
	}
	return true
}

// markUsers marks the objects that have one of the values as a field, or within one, also in base64.
func markUsers(objects []*unstructured.Unstructured, secrets []string) {
	if len(secrets) == 0 {
		return
	}
	whole, within := sets.New(secrets...), redact.Values{}
	for _, secret := range secrets {
		whole.Insert(base64.StdEncoding.EncodeToString([]byte(secret)))
	}
	within.Add(whole.UnsortedList()...)
	for _, object := range objects {
		if !IsSecretWithData(object) && !visitLeaves(object.Object, func(text string) bool { return !whole.Has(text) && !within.AreIn(text) }) {
			annotate(object, fleetv1.ConfidentialAnnotation, "true")
		}
	}
}
