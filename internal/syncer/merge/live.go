// Package merge works out, with no client, what an object should become where server-side apply
// alone would give another result than `kubectl apply`.
//
// It needs no schema. A live object's managedFields say which of its lists merge by key, and which of
// its maps are replaced as a whole.
package merge

import (
	"bytes"
	"encoding/json"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

// fields is an object, or a map in one.
type fields = map[string]any

// Live is an object on a cluster, as one field manager sees it. No method changes it or its
// arguments, and results may share fields with both.
type Live struct {
	object *unstructured.Unstructured
	// The sets of [ownership], for the whole object.
	ours, others, all *fieldpath.Set
	// ownedOtherwise says that the manager owns fields through an update, or another API version.
	ownedOtherwise bool
}

// NewLive reads an object's managedFields. The managers that ignored picks count as owning nothing.
func NewLive(object *unstructured.Unstructured, manager string, ignored func(manager string) bool) (Live, error) {
	l := Live{object: object, ours: fieldpath.NewSet(), others: fieldpath.NewSet(), all: fieldpath.NewSet()}
	for _, entry := range object.GetManagedFields() {
		owned := fieldpath.NewSet()
		encoded, err := json.Marshal(entry.FieldsV1)
		if err == nil && entry.FieldsV1 != nil {
			err = owned.FromJSON(bytes.NewReader(encoded))
		}
		if err != nil {
			return Live{}, fmt.Errorf("reading the fields of manager %s: %w", entry.Manager, err)
		}
		switch l.all = l.all.Union(owned); {
		case entry.Manager == manager:
			l.ours = l.ours.Union(owned)
			l.ownedOtherwise = l.ownedOtherwise || entry.Operation != metav1.ManagedFieldsOperationApply || entry.APIVersion != object.GetAPIVersion()
		case !ignored(entry.Manager):
			l.others = l.others.Union(owned)
		}
	}
	return l, nil
}

// ownership says who owns one field, and those below it.
type ownership struct {
	ours, others, all subset
	// earlier is what we own, or an earlier manifest set.
	earlier subset
}

func (l Live) root() ownership {
	return ownership{ours: subset{below: l.ours}, others: subset{below: l.others}, all: subset{below: l.all}, earlier: subset{below: l.ours}}
}

func (o ownership) at(element fieldpath.PathElement) ownership {
	return ownership{o.ours.at(element), o.others.at(element), o.all.at(element), o.earlier.at(element)}
}

func (o ownership) field(name string) ownership { return o.at(fieldpath.PathElement{FieldName: &name}) }

// isAtomic reports whether a map or list is owned only as a whole.
func (o ownership) isAtomic() bool { return o.all.itself && o.all.below == nil }

// isOursAlone reports whether server-side apply removes the field when a manifest leaves it out.
func (o ownership) isOursAlone() bool { return o.ours.hasAny() && !o.others.hasAny() }

// subset is the part of a set of fields that is at or below one field.
type subset struct {
	itself bool
	below  *fieldpath.Set
}

func (s subset) at(element fieldpath.PathElement) subset {
	if s.below == nil {
		return subset{}
	}
	below, _ := s.below.Children.Get(element)
	return subset{s.below.Members.Has(element), below}
}

func (s subset) hasAny() bool { return s.itself || s.below != nil }

// FieldsOf returns what the manager would own after a server-side apply of manifest.
func (l Live) FieldsOf(manifest fields) (*metav1.FieldsV1, error) {
	unowned := fieldpath.NewSet(fieldpath.MakePathOrDie("apiVersion"), fieldpath.MakePathOrDie("kind"),
		fieldpath.MakePathOrDie("metadata", "name"), fieldpath.MakePathOrDie("metadata", "namespace"))
	encoded, err := l.setOf(manifest).Difference(unowned).ToJSON()
	if err != nil {
		return nil, err
	}
	owned := &metav1.FieldsV1{}
	return owned, json.Unmarshal(encoded, owned)
}

// setOf returns the fields of the live object that a manifest sets.
func (l Live) setOf(manifest fields) *fieldpath.Set {
	set := fieldpath.NewSet()
	addFields(set, nil, manifest, l.object.Object, l.root())
	return set
}

func addFields(set *fieldpath.Set, path fieldpath.Path, manifest, live any, o ownership) {
	switch manifest := manifest.(type) {
	case fields:
		if live, isMap := live.(fields); isMap && len(manifest) > 0 && !o.isAtomic() {
			for name, value := range manifest {
				if _, exists := live[name]; exists && value != nil {
					addFields(set, append(path, fieldpath.PathElement{FieldName: &name}), value, live[name], o.field(name))
				}
			}
			return
		}
	case []any:
		if list := pairItems(manifest, live, o); list.isKeyed {
			for i, j := range list.liveIndex {
				if j < 0 {
					continue
				}
				element := list.elements[j]
				if set.Insert(append(path, element)); element.Key != nil && !list.isRepeated(j) {
					addFields(set, append(path, element), manifest[i], list.live[j], o.at(element))
				}
			}
			return
		}
	}
	set.Insert(path)
}
