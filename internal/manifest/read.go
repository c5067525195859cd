// Package manifest reads what users write into a Bundle, and packs a Bundle into a snapshot.
package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
)

var (
	// ErrNoObjects means that the files hold nothing. Shipping that would prune everything.
	ErrNoObjects = errors.New("the sources hold no objects")
	// ErrRepeated means that two documents describe the same object.
	ErrRepeated = errors.New("repeated object")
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
	DefaultNamespace string                       `json:"defaultNamespace"`
	Objects          []*unstructured.Unstructured `json:"objects"`
}

// Read parses files in order. An error names the file and the document.
func Read(files []File, defaultNamespace string) (Bundle, error) {
	r := reader{bundle: Bundle{DefaultNamespace: defaultNamespace}, seen: map[identity]string{}}
	budget := MaxTextBytes
	for _, file := range files {
		text, err := toText(file.Data, budget)
		if err != nil {
			return Bundle{}, fmt.Errorf("%s: %w", file.Origin, err)
		}
		budget -= len(text)
		for i, doc := range splitDocuments(text) {
			origin := fmt.Sprintf("%s, document %d", file.Origin, i+1)
			if err := r.addDocument(doc, origin); err != nil {
				return Bundle{}, fmt.Errorf("%s: %w", origin, err)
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

type reader struct {
	bundle Bundle
	// seen holds where each object was first described.
	seen map[identity]string
}

func (r *reader) addDocument(doc document, origin string) error {
	values, err := doc.values()
	if err != nil {
		return err
	}
	for _, value := range values {
		object := &unstructured.Unstructured{}
		if err := json.Unmarshal(value, &object.Object); err != nil {
			return fmt.Errorf("%w: expected apiVersion, kind and metadata", ErrNotAnObject)
		}
		if len(object.Object) == 0 {
			continue
		}
		if err := r.add(object, origin); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) add(object *unstructured.Unstructured, origin string) error {
	if items, found := object.Object["items"]; found && strings.HasSuffix(object.GetKind(), "List") {
		if items == nil {
			return nil
		}
		return object.EachListItem(func(item runtime.Object) error {
			return r.add(item.(*unstructured.Unstructured), origin)
		})
	}
	if err := validate(object); err != nil {
		return err
	}
	id := identity{
		kind:      object.GroupVersionKind().GroupKind(),
		namespace: cmp.Or(object.GetNamespace(), r.bundle.DefaultNamespace),
		name:      object.GetName(),
	}
	if first, found := r.seen[id]; found {
		return fmt.Errorf("%w: %s %s is also in %s", ErrRepeated, id.kind.Kind, id.name, first)
	}
	r.seen[id] = origin
	dropServerFields(object)
	r.bundle.Objects = append(r.bundle.Objects, object)
	return nil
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

// dropServerFields makes the output of `kubectl get` fit to apply elsewhere.
func dropServerFields(object *unstructured.Unstructured) {
	delete(object.Object, "status")
	for _, field := range []string{
		"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
		"deletionGracePeriodSeconds", "managedFields", "selfLink", "ownerReferences",
	} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	unstructured.RemoveNestedField(object.Object, "metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
}
