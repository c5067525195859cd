// Package changes puts what a dry run found into words for people: a short diff of each object,
// with no Secret's value in it, and all of it small enough for a status.
package changes

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/manifest"
)

// fields is a part of an object.
type fields = map[string]any

// Diff says how an object would change, and is empty if it would not. Before is nil for a new one.
//
// It shows the fields that differ and the path to them, and not the fields beside them. Those contain what
// varies by cluster, such as a Service's IP, and would keep equal changes from reading the same.
func Diff(before, after *unstructured.Unstructured) (string, error) {
	var old fields
	next := stripped(after)
	if before == nil {
		// Every object gets these, so they are shown only on one that is taken over.
		dropFrom(next, "labels", func(key string) bool { return key == fleetv1.ManagedLabel })
		dropFrom(next, "annotations", func(key string) bool { return key == fleetv1.OwnerAnnotation })
	} else {
		old = stripped(before)
	}
	if after.GroupVersionKind().GroupKind() == (schema.GroupKind{Kind: "Secret"}) {
		mask(old, next, "labels")
	} else if manifest.IsConfidential(after) || before != nil && manifest.IsConfidential(before) {
		mask(old, next)
	}
	maskChecksums(old, next)
	if before != nil {
		old, next = narrowMaps(old, next)
	}
	return lineDiff(old, next)
}

// stripped returns a copy without what changes on every write, or is the server's to say.
func stripped(object *unstructured.Unstructured) fields {
	content := object.DeepCopy().Object
	delete(content, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(content, "metadata", field)
	}
	// The last two are made from the whole object, and so from a Secret's values.
	dropFrom(content, "annotations", func(key string) bool {
		return key == fleetv1.AdoptedFromAnnotation || key == fleetv1.CRDsFolderAnnotation || strings.HasPrefix(key, fleetv1.DigestAnnotation) || key == "kubectl.kubernetes.io/last-applied-configuration"
	})
	return content
}

func dropFrom(object fields, section string, drop func(key string) bool) {
	metadata, _ := object["metadata"].(fields)
	entries, _ := metadata[section].(fields)
	if maps.DeleteFunc(entries, func(key string, _ any) bool { return drop(key) }); len(entries) == 0 {
		delete(metadata, section)
	}
}

// mask leaves a Secret's keys, and whether their values differ. It knows what to keep rather than
// what to hide, since a value may sit under a misplaced field, or be copied into an annotation.
func mask(old, next fields, keptMetadata ...string) {
	for _, key := range keysOf(old, next) {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "type", "immutable"}, key) {
			maskEntries(old, next, key, "")
		}
	}
	oldMetadata, _ := old["metadata"].(fields)
	nextMetadata, _ := next["metadata"].(fields)
	for _, key := range keysOf(oldMetadata, nextMetadata) {
		if key == "annotations" {
			maskEntries(oldMetadata, nextMetadata, key, fleetv1.GroupVersion.Group+"/")
		} else if !slices.Contains(append([]string{"name", "namespace", "finalizers", "ownerReferences"}, keptMetadata...), key) {
			maskEntries(oldMetadata, nextMetadata, key, "")
		}
	}
}

var checksumKey = regexp.MustCompile(`(?i)checksum|hash|sha(1|256|512)`)

// maskChecksums masks the annotations by which charts restart pods when a Secret changes. Guesses of
// the Secret's values could be tested against them.
func maskChecksums(old, next fields) {
	for _, key := range keysOf(old, next) {
		was, _ := old[key].(fields)
		is, _ := next[key].(fields)
		if key != "annotations" {
			maskChecksums(was, is)
			continue
		}
		for _, name := range keysOf(was, is) {
			if checksumKey.MatchString(name) {
				maskValue(was, is, name)
			}
		}
	}
}

// maskEntries masks the values in one section, except under keys with the prefix, if there is one.
func maskEntries(old, next fields, section, keptPrefix string) {
	oldEntries, oldIsMap := old[section].(fields)
	nextEntries, nextIsMap := next[section].(fields)
	if !oldIsMap && old[section] != nil || !nextIsMap && next[section] != nil {
		maskValue(old, next, section)
		return
	}
	for _, key := range keysOf(oldEntries, nextEntries) {
		if keptPrefix == "" || !strings.HasPrefix(key, keptPrefix) {
			maskValue(oldEntries, nextEntries, key)
		}
	}
}

func maskValue(old, next fields, key string) {
	was, inOld := old[key]
	is, inNext := next[key]
	if inOld && inNext && !reflect.DeepEqual(was, is) {
		old[key], next[key] = "(masked, before)", "(masked, after)"
		return
	}
	if inOld {
		old[key] = "(masked)"
	}
	if inNext {
		next[key] = "(masked)"
	}
}

func keysOf(a, b fields) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// narrowMaps returns the two without what they have in common.
func narrowMaps(old, next fields) (fields, fields) {
	old, next = maps.Clone(old), maps.Clone(next)
	for key, was := range old {
		switch is, found := next[key]; {
		case !found:
		case reflect.DeepEqual(was, is):
			delete(old, key)
			delete(next, key)
		default:
			narrowOld, narrowNext := narrow(was, is)
			old[key], next[key] = unlessEmptied(was, narrowOld), unlessEmptied(is, narrowNext)
		}
	}
	return old, next
}

func unlessEmptied(whole, narrowed any) any {
	empty := func(value any) bool { return reflect.DeepEqual(value, fields{}) || reflect.DeepEqual(value, []any{}) }
	if empty(narrowed) && !empty(whole) {
		return nothingElse
	}
	return narrowed
}

func narrow(old, next any) (any, any) {
	switch old := old.(type) {
	case fields:
		if next, ok := next.(fields); ok {
			return narrowMaps(old, next)
		}
	case []any:
		if next, ok := next.([]any); ok {
			return narrowLists(old, next)
		}
	}
	return old, next
}

// narrowLists narrows lists of named things, such as containers, and keeps the names. Any other
// list stays whole, as does one whose order changes.
func narrowLists(old, next []any) ([]any, []any) {
	oldNames, nextNames := namesOf(old), namesOf(next)
	common := func(names, others []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !slices.Contains(others, name) })
	}
	if oldNames == nil || nextNames == nil || !slices.Equal(common(oldNames, nextNames), common(nextNames, oldNames)) {
		return old, next
	}
	old, next = slices.Clone(old), slices.Clone(next)
	for i, name := range oldNames {
		switch j := slices.Index(nextNames, name); {
		case j < 0:
		case reflect.DeepEqual(old[i], next[j]):
			old[i], next[j] = nil, nil
		default:
			was, is := narrowMaps(old[i].(fields), next[j].(fields))
			was["name"], is["name"] = name, name
			old[i], next[j] = was, is
		}
	}
	dropped := func(item any) bool { return item == nil }
	return slices.DeleteFunc(old, dropped), slices.DeleteFunc(next, dropped)
}

// namesOf is nil unless every item has a name of its own.
func namesOf(list []any) (names []string) {
	for _, item := range list {
		entry, _ := item.(fields)
		name, named := entry["name"].(string)
		if !named || slices.Contains(names, name) {
			return nil
		}
		names = append(names, name)
	}
	return names
}
