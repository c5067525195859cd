// Package manifest reads files into objects, and applies one cluster's patches and variables to them.
package manifest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

var (
	// ErrNoObjects means that the files contain nothing. Shipping that would prune everything.
	ErrNoObjects = errors.New("the sources hold no objects")
	// ErrBlank means that a file has nothing but white space, which is what a failed render leaves.
	ErrBlank = errors.New("is empty, which would prune its objects; check what was meant to write it, or remove it")
	// ErrRepeated means that two documents describe the same object.
	ErrRepeated = errors.New("repeated object")
	// ErrRepeatedKey means that a map gives one key two values.
	ErrRepeatedKey = errors.New("repeated key")
	// ErrNotAnObject means that a document is well-formed, but no Kubernetes object.
	ErrNotAnObject = errors.New("not a Kubernetes object")
)

// File is the text of some manifests.
type File struct {
	// Origin says, in errors, where the file came from.
	Origin string
	Data   []byte
}

// Bundle is the content of a Placement.
type Bundle struct {
	// DefaultNamespace is filled in on the member, because only it knows which kinds have namespaces.
	DefaultNamespace string
	Objects          []*unstructured.Unstructured
	Overrides        []fleetv1.Override
	HealthRules      []fleetv1.HealthRule
	IgnoreFields     []fleetv1.IgnoreRule
	// HasV1Patches says that Overrides come from a snapshot in format 1.
	HasV1Patches bool
	// Ignored is what IgnoreFields mean for each of Objects. [Bundle.Render] sets it.
	Ignored map[*unstructured.Unstructured][]fleetv1.FieldPath
}

// Read parses files in order. An error names the file, the document and the line.
func Read(ctx context.Context, limits Limits, files []File, defaultNamespace string) (Bundle, error) {
	r := reader{bundle: Bundle{DefaultNamespace: defaultNamespace}, budget: budget{limits: limits}, seen: map[identity]string{}}
	room := limits.Bytes
	for _, file := range files {
		text, err := toText(file.Data, room)
		if err != nil {
			return Bundle{}, fmt.Errorf("%s: %w", file.Origin, err)
		}
		if len(bytes.TrimSpace(text)) == 0 {
			return Bundle{}, fmt.Errorf("%s %w", file.Origin, ErrBlank)
		}
		room = max(0, room-len(text))
		for doc := range documents(text) {
			if err := cmp.Or(r.addDocument(doc, fmt.Sprintf("%s, document %d", file.Origin, doc.number)), ctx.Err()); err != nil {
				return Bundle{}, err
			}
		}
	}
	if len(r.bundle.Objects) == 0 {
		return Bundle{}, ErrNoObjects
	}
	return r.bundle, nil
}

type identity struct {
	kind            schema.GroupKind
	namespace, name string
}

func (b Bundle) identify(object *unstructured.Unstructured) identity {
	return identity{object.GroupVersionKind().GroupKind(), cmp.Or(object.GetNamespace(), b.DefaultNamespace), object.GetName()}
}

type reader struct {
	bundle Bundle
	budget budget
	// seen records where each object was first described.
	seen map[identity]string
	// skipped counts what is not shipped, which takes time to read all the same.
	skipped int
}

func (r *reader) addDocument(doc document, origin string) error {
	values, err := doc.values(&r.budget)
	if err != nil {
		return fmt.Errorf("%s: %w", origin, err)
	}
	for _, v := range values {
		if err := r.add(v.content, fmt.Sprintf("%s: line %d", origin, v.line), 0); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) add(content any, origin string, depth int) error {
	if len(r.seen)+r.skipped >= MaxObjects {
		return fmt.Errorf("%s: %w: this is object %d, where the limit is %d; split the Placement", origin, ErrTooLarge, MaxObjects+1, MaxObjects)
	}
	if items, isList := itemsOf(content); isList {
		if depth == maxListDepth {
			return fmt.Errorf("%s: %w: lists of objects are nested %d deep, where the limit is %d", origin, ErrTooLarge, depth+1, maxListDepth)
		}
		if len(items) == 0 {
			r.skipped++
		}
		for i, item := range items {
			if err := r.add(item, fmt.Sprintf("%s, item %d", origin, i+1), depth+1); err != nil {
				return err
			}
		}
		return nil
	}
	fields, _ := content.(map[string]any)
	object := &unstructured.Unstructured{Object: fields}
	if isNonInstallHook(object) {
		r.skipped++
		return nil
	}
	if err := cmp.Or(validate(object), checkApplyMode(object)); err != nil {
		return fmt.Errorf("%s: %w", origin, err)
	}
	id := r.bundle.identify(object)
	if first, found := r.seen[id]; found {
		return fmt.Errorf("%s: %w: %s %s is also in %s", origin, ErrRepeated, id.kind.Kind, id.name, first)
	}
	r.seen[id] = origin
	dropServerFields(object)
	if err := countVariables(object.Object, map[string]int{}); err != nil {
		return fmt.Errorf("%s: %s %s: %w", origin, id.kind.Kind, id.name, err)
	}
	r.bundle.Objects = append(r.bundle.Objects, object)
	return nil
}

// itemsOf unpacks a List kind or a bare array. An empty document is a list of nothing.
func itemsOf(content any) (items []any, isList bool) {
	switch content := content.(type) {
	case nil:
		return nil, true
	case []any:
		return content, true
	case map[string]any:
		kind, _ := content["kind"].(string)
		if list, found := content["items"]; found && strings.HasSuffix(kind, "List") {
			items, isList = list.([]any)
			return items, isList || list == nil
		}
		return nil, len(content) == 0
	}
	return nil, false
}

// isNonInstallHook reports whether Helm would create an object only to test, roll back or uninstall a
// release. `helm template` prints those too, and a pre-delete Job may well wipe the app's data.
func isNonInstallHook(object *unstructured.Unstructured) bool {
	events, _, _ := unstructured.NestedString(object.Object, "metadata", "annotations", "helm.sh/hook")
	return events != "" && !strings.Contains(events, "install") && !strings.Contains(events, "upgrade")
}

// validate checks the fields that Sluice itself reads. Unstructured's getters would take a
// number for an empty string, and so apply the object to the wrong place or without its labels.
func validate(object *unstructured.Unstructured) error {
	for _, path := range []string{"apiVersion", "kind", "metadata.name"} {
		if value, _, _ := unstructured.NestedString(object.Object, strings.Split(path, ".")...); value == "" {
			return fmt.Errorf("%w: %s must be set, to a string", ErrNotAnObject, path)
		}
	}
	if object.GroupVersionKind().Version == "" {
		return fmt.Errorf("%w: apiVersion must be `version` or `group/version`", ErrNotAnObject)
	}
	namespace, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", "namespace")
	if _, isString := namespace.(string); namespace != nil && !isString {
		return fmt.Errorf("%w: metadata.namespace must be a string; quote it", ErrNotAnObject)
	}
	for _, field := range []string{"labels", "annotations"} {
		if _, _, err := unstructured.NestedNullCoercingStringMap(object.Object, "metadata", field); err != nil {
			return fmt.Errorf("%w: metadata.%s must map strings to strings; quote numbers and booleans", ErrNotAnObject, field)
		}
	}
	return nil
}

// checkApplyMode refuses a typo, which would overwrite or delete what the annotation is there to protect.
// A variable is checked on the cluster.
func checkApplyMode(object *unstructured.Unstructured) error {
	_, err := ApplyModeOf(object)
	if strings.Contains(object.GetAnnotations()[fleetv1.ApplyAnnotation], variableStart) {
		return nil
	}
	return err
}

// ApplyModeOf returns "" for an object that is wholly its Placement's.
func ApplyModeOf(object *unstructured.Unstructured) (fleetv1.ApplyMode, error) {
	switch mode := fleetv1.ApplyMode(object.GetAnnotations()[fleetv1.ApplyAnnotation]); mode {
	case "", fleetv1.ApplyCreateOnly, fleetv1.ApplyMerge:
		return mode, nil
	default:
		return "", fmt.Errorf("the annotation %s must be %s or %s", fleetv1.ApplyAnnotation, fleetv1.ApplyCreateOnly, fleetv1.ApplyMerge)
	}
}
