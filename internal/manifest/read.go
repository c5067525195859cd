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
	// IsConfidential says that none of its values may be shown.
	IsConfidential bool
	// IsRendered says that a chart made it, so that its text has no variables.
	IsRendered bool
	// IsFromCRDsFolder says that it is from a chart's.
	IsFromCRDsFolder bool
}

// Bundle is the content of a Placement.
type Bundle struct {
	// DefaultNamespace is filled in on the member, because only it knows which kinds have namespaces.
	DefaultNamespace string
	Objects          []*unstructured.Unstructured
	Charts           []Chart
	Overrides        []fleetv1.Override
	HealthRules      []fleetv1.HealthRule
	IgnoreFields     []fleetv1.IgnoreRule
	// HasV1Patches says that Overrides come from a snapshot in format 1.
	HasV1Patches bool
	// IgnoresHooks says that the snapshot is older than format 3, so its hooks are ordinary objects in one wave.
	IgnoresHooks bool
	// Salt returns secret bytes for some text. Only an encrypted snapshot has it.
	Salt func(text string) []byte

	// [Bundle.Render] sets the rest. Ignored is what IgnoreFields mean for each object.
	Ignored map[*unstructured.Unstructured][]fleetv1.FieldPath
	// Hooks are no longer among Objects.
	Hooks []Hook
	// ChartSecrets are the secret values that the charts were rendered with.
	ChartSecrets []string
}

// Read parses files in order. An error names the file, the document and the line.
func Read(ctx context.Context, limits Limits, files []File, defaultNamespace string, charts ...Chart) (Bundle, error) {
	return (*Cache)(nil).Read(ctx, limits, files, defaultNamespace, charts...)
}

// Read gives the same result as the function.
func (c *Cache) Read(ctx context.Context, limits Limits, files []File, defaultNamespace string, charts ...Chart) (Bundle, error) {
	r := newReader(Bundle{DefaultNamespace: defaultNamespace, Charts: charts}, limits)
	r.cache = c
	if err := r.addFiles(ctx, files); err != nil {
		return Bundle{}, err
	}
	if len(charts) > 0 {
		return r.bundle, nil
	}
	if len(r.bundle.Objects) == 0 {
		return Bundle{}, ErrNoObjects
	}
	_, err := r.bundle.separateHooks()
	return r.bundle, err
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
	cache  *Cache
	// seen records where each object was first described.
	seen map[description]string
	// rendered has the position of each object that a chart made.
	rendered map[description]int
	// file is the one that is being read.
	file File
	// skipped counts what is not shipped, which takes time to read all the same.
	skipped int
}

// description tells apart the hooks of one name, for different events.
type description struct {
	identity
	events string
}

func (b Bundle) describe(object *unstructured.Unstructured) description {
	hook, _ := HookOf(object)
	return description{b.identify(object), fmt.Sprint(hook.Events)}
}

// newReader returns a reader that adds to a bundle.
func newReader(bundle Bundle, limits Limits) *reader {
	r := &reader{bundle: bundle, budget: budget{limits, sizeOfAll(bundle.Objects)}, seen: map[description]string{}, rendered: map[description]int{}}
	for _, object := range bundle.Objects {
		r.seen[bundle.describe(object)] = "another source"
	}
	return r
}

func (r *reader) addFiles(ctx context.Context, files []File) error {
	room := r.budget.limits.Bytes
	for _, file := range files {
		text, err := toText(file.Data, room)
		if err != nil {
			return fmt.Errorf("%s: %w", file.Origin, err)
		}
		if len(bytes.TrimSpace(text)) == 0 {
			return fmt.Errorf("%s %w", file.Origin, ErrBlank)
		}
		r.file, room = file, max(0, room-len(text))
		for doc := range documents(text) {
			origin := file.Origin
			if !file.IsRendered {
				origin += fmt.Sprintf(", document %d", doc.number)
			}
			if err := cmp.Or(r.addDocument(doc, origin), ctx.Err()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reader) addDocument(doc document, origin string) error {
	values, err := doc.values(&r.budget, r.cache)
	if err != nil {
		return fmt.Errorf("%s: %w", origin, err)
	}
	for _, v := range values {
		at := origin
		if !r.file.IsRendered {
			at += fmt.Sprintf(": line %d", v.line)
		}
		if err := r.add(v.content, at, 0); err != nil {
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
	return r.addObject(&unstructured.Unstructured{Object: fields}, origin)
}

func (r *reader) addObject(object *unstructured.Unstructured, origin string) error {
	if hook, isHook := HookOf(object); isHook && len(hook.Events) == 0 {
		r.skipped++
		return nil
	} else if isHook {
		nameHook(hook)
	}
	if err := cmp.Or(validate(object), checkApplyMode(object), r.bundle.checkWave(object)); err != nil {
		return fmt.Errorf("%s: %w", origin, err)
	}
	id := r.bundle.describe(object)
	// Subcharts often bring the same definitions, and Helm lets the last one win.
	position, replaces := r.rendered[id]
	if first, found := r.seen[id]; found && !replaces {
		return fmt.Errorf("%s: %w: %s %s is also in %s", origin, ErrRepeated, id.kind.Kind, id.name, first)
	}
	r.seen[id] = origin
	if dropServerFields(object); r.file.IsConfidential {
		annotate(object, fleetv1.ConfidentialAnnotation, "true")
	}
	if r.file.IsFromCRDsFolder {
		annotate(object, fleetv1.CRDsFolderAnnotation, "true")
	}
	if r.file.IsRendered {
		_ = rewriteVariables(object.Object, escapeVariables) // Escaping cannot fail.
		if replaces {
			r.bundle.Objects[position] = object
			return nil
		}
		r.rendered[id] = len(r.bundle.Objects)
	}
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
