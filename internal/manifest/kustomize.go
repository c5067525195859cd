package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/kustomize/api/filters/patchstrategicmerge"
	"sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/sluice-fleet/sluice/internal/kubeapi"
)

const (
	directiveKey = "$patch"

	// Kustomize takes quadratic time over a map, and over a list that merges by key. maxMergeSteps
	// keeps one merge, which cannot be cancelled, to about a second: 15,000 keys, or 1,000 items.
	maxMergeSteps = 250_000_000
	stepsPerItem  = 250
)

// The library has only this global for it.
func init() { jsonpatch.AccumulatedCopySizeLimit = maxCopiedBytes }

// mergeAsKustomize applies a strategic merge patch. Kustomize gets only the fields that the patch
// touches, so that the rest of a large object costs nothing.
func mergeAsKustomize(object *unstructured.Unstructured, patch map[string]any) (map[string]any, error) {
	// The patch names the object, so that kustomize finds the schema of its kind.
	patch["apiVersion"], patch["kind"] = object.GetAPIVersion(), object.GetKind()
	if patch["metadata"] == nil {
		patch["metadata"] = map[string]any{}
	}
	touched := touchedBy(patch, object.Object)
	mergesLists := kubeapi.IsBuiltInGroup(object.GroupVersionKind().Group) && scheme.Scheme.Recognizes(object.GroupVersionKind())
	if mergeSteps(touched, mergesLists)+mergeSteps(patch, mergesLists) > maxMergeSteps {
		return nil, fmt.Errorf("%w: a map or list is too long to merge; use a JSON patch", ErrTooLarge)
	}
	merged, err := patchstrategicmerge.Filter{Patch: yaml.NewRNode(toNode(patch))}.Filter([]*yaml.RNode{yaml.NewRNode(toNode(touched))})
	if err != nil || len(merged) == 0 {
		return nil, err
	}
	result, _ := fromNode(merged[0].YNode()).(map[string]any)
	return withoutEmptyAnnotations(withTouched(object.Object, patch, result)), nil
}

// touchedBy returns the fields of object that a patch can change.
func touchedBy(patch, object map[string]any) map[string]any {
	if patch[directiveKey] != nil {
		return object
	}
	touched := map[string]any{}
	for key := range patch {
		innerPatch, patchIsMap := patch[key].(map[string]any)
		if inner, isMap := object[key].(map[string]any); isMap && patchIsMap {
			touched[key] = touchedBy(innerPatch, inner)
		} else if value, found := object[key]; found {
			touched[key] = value
		}
	}
	return touched
}

// withTouched is the inverse of touchedBy: it returns object with those fields replaced.
func withTouched(object, patch, touched map[string]any) map[string]any {
	if patch[directiveKey] != nil {
		return touched
	}
	object = maps.Clone(object)
	for key := range patch {
		innerPatch, patchIsMap := patch[key].(map[string]any)
		inner, isMap := object[key].(map[string]any)
		if innerTouched, stillIsMap := touched[key].(map[string]any); isMap && patchIsMap && stillIsMap {
			object[key] = withTouched(inner, innerPatch, innerTouched)
		} else if value, found := touched[key]; found {
			object[key] = value
		} else {
			delete(object, key)
		}
	}
	return object
}

func mergeSteps(value any, mergesLists bool) (steps int) {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			// The metadata of a CustomResourceDefinition has such lists too.
			steps += len(value) + mergeSteps(inner, mergesLists || key == "metadata")
		}
	case []any:
		for i := 0; mergesLists && i < len(value); i++ {
			steps += len(value)*stepsPerItem + mergeSteps(value[i], true)
		}
	}
	return steps
}

// toNode converts without text in between, which would cost more than the merge. It quotes the
// strings that a person would have to, since kustomize keeps the quotes of a value that it replaces.
func toNode(value any) *yaml.Node {
	switch value := value.(type) {
	case map[string]any:
		node := &yaml.Node{Kind: yaml.MappingNode, Tag: yaml.NodeTagMap}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			node.Content = append(node.Content, toNode(key), toNode(value[key]))
		}
		return node
	case []any:
		node := &yaml.Node{Kind: yaml.SequenceNode, Tag: yaml.NodeTagSeq}
		for _, item := range value {
			node.Content = append(node.Content, toNode(item))
		}
		return node
	case string:
		node := &yaml.Node{Kind: yaml.ScalarNode, Tag: yaml.NodeTagString, Value: value}
		if value == "true" || value == "false" || value == "" || isNumber(value) {
			node.Style = yaml.DoubleQuotedStyle
		}
		return node
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: yaml.NodeTagNull, Value: "null"}
	case bool:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: yaml.NodeTagBool, Value: strconv.FormatBool(value)}
	case int64:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: yaml.NodeTagInt, Value: strconv.FormatInt(value, 10)}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: yaml.NodeTagFloat, Value: fmt.Sprint(value)}
}

func isNumber(text string) bool {
	return (text[0] == '-' || '0' <= text[0] && text[0] <= '9') && json.Valid([]byte(text))
}

func fromNode(node *yaml.Node) (value any) {
	switch {
	case node.Kind == yaml.MappingNode:
		fields := make(map[string]any, len(node.Content)/2)
		for pair := range slices.Chunk(node.Content, 2) {
			fields[pair[0].Value] = fromNode(pair[1])
		}
		return fields
	case node.Kind == yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			items[i] = fromNode(item)
		}
		return items
	case node.Tag == yaml.NodeTagNull:
		return nil
	case node.Tag == yaml.NodeTagString || node.Style == yaml.DoubleQuotedStyle || utiljson.Unmarshal([]byte(node.Value), &value) != nil:
		return node.Value
	}
	return value
}

// operateAsKustomize applies a JSON patch, with the library that kustomize uses.
func operateAsKustomize(object *unstructured.Unstructured, operations []byte) (patched map[string]any, err error) {
	// In kustomize every object has annotations while it is patched, so one can be added to none.
	fields := maps.Clone(object.Object)
	if metadata := maps.Clone(fields["metadata"].(map[string]any)); metadata["annotations"] == nil {
		fields["metadata"], metadata["annotations"] = metadata, map[string]any{}
	}
	original, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	decoded, err := jsonpatch.DecodePatch(operations)
	if err != nil {
		return nil, err
	}
	result, err := decoded.Apply(original)
	if err != nil {
		return nil, err
	}
	if utiljson.Unmarshal(result, &patched) != nil || patched == nil {
		return nil, errors.New("the result is no object")
	}
	return withoutEmptyAnnotations(patched), nil
}

// withoutEmptyAnnotations changes an object whose metadata is a copy.
func withoutEmptyAnnotations(object map[string]any) map[string]any {
	metadata, _ := object["metadata"].(map[string]any)
	if annotations, isMap := metadata["annotations"].(map[string]any); isMap && len(annotations) == 0 {
		delete(metadata, "annotations")
	}
	return object
}
