package manifest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// ErrNoMatch means that a patch or a health rule is for no object. It is most likely a typo, and
// clusters would silently go without.
var ErrNoMatch = errors.New("it matches no object")

// patch is one document of a Patch: either the fields to merge, or a list of operations.
type patch struct {
	origin  string
	content any
	selects func(object *unstructured.Unstructured) bool
}

func (b Bundle) patchesOf(override int32) ([]patch, error) {
	var patches []patch
	var spent budget
	for i, source := range b.Overrides[override].Patches {
		origin := fmt.Sprintf("overrides[%d].patches[%d]", override, i)
		contents, err := parsePatch(source.Patch, &spent)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", origin, err)
		}
		for _, content := range contents {
			selects, err := b.selector(source.Target, content)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", origin, err)
			}
			patches = append(patches, patch{origin, content, selects})
		}
	}
	return patches, nil
}

func parsePatch(source string, b *budget) (contents []any, err error) {
	text, err := toText([]byte(source), MaxTextBytes)
	if err != nil {
		return nil, err
	}
	for doc := range documents(text) {
		values, err := doc.values(b)
		if err != nil {
			return nil, err
		}
		for _, v := range values {
			switch v.content.(type) {
			case map[string]any, []any:
				contents = append(contents, v.content)
			default:
				return nil, errors.New("a patch is a part of an object, or a list of operations")
			}
		}
	}
	if len(contents) == 0 {
		return nil, errors.New("the patch is empty")
	}
	return contents, nil
}

func (b Bundle) selector(target *fleetv1.PatchTarget, content any) (func(*unstructured.Unstructured) bool, error) {
	if target == nil {
		fields, _ := content.(map[string]any)
		named := &unstructured.Unstructured{Object: fields}
		if validate(named) != nil {
			return nil, errors.New("give it a target, or the apiVersion, kind and metadata.name of the object to patch")
		}
		return func(object *unstructured.Unstructured) bool {
			want, got := b.identify(named), b.identify(object)
			return got.kind == want.kind && got.name == want.name && (named.GetNamespace() == "" || got.namespace == want.namespace)
		}, nil
	}

	var patterns []*regexp.Regexp
	for _, source := range []string{target.Group, target.Version, target.Kind, target.Namespace, target.Name} {
		pattern, err := regexp.Compile("^(?:" + cmp.Or(source, ".*") + ")$")
		if err != nil {
			return nil, fmt.Errorf("target: %w", err)
		}
		patterns = append(patterns, pattern)
	}
	byLabel, labelErr := labels.Parse(target.LabelSelector)
	byAnnotation, annotationErr := labels.Parse(target.AnnotationSelector)
	if err := cmp.Or(labelErr, annotationErr); err != nil {
		return nil, fmt.Errorf("target: %w", err)
	}
	return func(object *unstructured.Unstructured) bool {
		id := b.identify(object)
		values := []string{id.kind.Group, object.GroupVersionKind().Version, id.kind.Kind, id.namespace, id.name}
		return slices.EqualFunc(patterns, values, (*regexp.Regexp).MatchString) &&
			byLabel.Matches(labels.Set(object.GetLabels())) && byAnnotation.Matches(labels.Set(object.GetAnnotations()))
	}, nil
}

// apply returns a patched copy of object, or nil if the patch deletes it.
func (p patch) apply(object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	fields, merges := p.content.(map[string]any)
	if merges && fields["$patch"] == "delete" {
		return nil, nil
	}
	original, err := json.Marshal(object.Object)
	if err != nil {
		return nil, err
	}
	var result []byte
	if merges {
		result, err = merge(original, fields, object)
	} else {
		result, err = operate(original, p.content)
	}
	patched := &unstructured.Unstructured{}
	if err == nil {
		err = utiljson.Unmarshal(result, &patched.Object)
	}
	if err != nil {
		if object.GetKind() == "Secret" {
			return nil, errors.New("it does not apply (details are hidden for a Secret)")
		}
		return nil, err
	}
	return patched, validate(patched)
}

// merge merges lists by their keys in the built-in kinds, and replaces them in all others.
func merge(original []byte, fields map[string]any, object *unstructured.Unstructured) (result []byte, err error) {
	// As in kustomize, a patch's own name only says what it is for.
	fields = runtime.DeepCopyJSON(fields)
	maps.DeleteFunc(fields, func(key string, _ any) bool { return key == "apiVersion" || key == "kind" })
	unstructured.RemoveNestedField(fields, "metadata", "name")
	unstructured.RemoveNestedField(fields, "metadata", "namespace")
	encoded, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	typed, err := scheme.Scheme.New(object.GroupVersionKind())
	if err != nil {
		return jsonpatch.MergePatch(original, encoded)
	}
	// The library compares merge keys with ==, which panics when one is a list or a map.
	defer func() {
		if recover() != nil {
			err = errors.New("a list item's key is not a plain value")
		}
	}()
	return strategicpatch.StrategicMergePatch(original, encoded, typed)
}

func operate(original []byte, operations any) ([]byte, error) {
	encoded, err := json.Marshal(operations)
	if err != nil {
		return nil, err
	}
	decoded, err := jsonpatch.DecodePatch(encoded)
	if err != nil {
		return nil, err
	}
	options := jsonpatch.NewApplyOptions()
	options.AccumulatedCopySizeLimit = maxCopiedBytes
	return decoded.ApplyWithOptions(original, options)
}

// patched returns the objects after some overrides. Those that no patch touches are not copied.
func (b Bundle) patched(overrides []int32) ([]*unstructured.Unstructured, error) {
	objects := slices.Clone(b.Objects)
	for _, override := range overrides {
		if override < 0 || int(override) >= len(b.Overrides) {
			return nil, fmt.Errorf("there is no overrides[%d]", override)
		}
		patches, err := b.patchesOf(override)
		if err != nil {
			return nil, err
		}
		for _, p := range patches {
			for i, object := range objects {
				if !p.selects(object) {
					continue
				}
				if objects[i], err = p.apply(object); err != nil {
					return nil, fmt.Errorf("%s: %s %s: %w", p.origin, object.GetKind(), object.GetName(), err)
				}
			}
			objects = slices.DeleteFunc(objects, func(object *unstructured.Unstructured) bool { return object == nil })
		}
	}
	if len(objects) == 0 {
		return nil, fmt.Errorf("after the overrides, %w", ErrNoObjects)
	}
	return objects, nil
}
