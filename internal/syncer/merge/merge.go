package merge

import (
	"maps"
	"slices"
)

// Result is what a live object becomes.
type Result struct {
	Object fields
	// DiffersFromApply says that a server-side apply of the manifest could give something else.
	DiffersFromApply bool
}

// Merge gives the object a manifest's values. It removes the fields that the manifest sets to null,
// and those that it leaves out, if the manager owns them or one of the earlier manifests set them.
func (l Live) Merge(manifest fields, earlier ...fields) Result {
	o := l.root()
	for _, before := range earlier {
		o.earlier.below = o.earlier.below.Union(l.setOf(before))
	}
	m := &merger{differs: l.ownedOtherwise}
	return Result{m.mergeMap(l.object.Object, manifest, o), m.differs}
}

type merger struct{ differs bool }

func (m *merger) merge(live, manifest any, o ownership) any {
	switch manifest := manifest.(type) {
	case fields:
		if live, isMap := live.(fields); isMap && !o.isAtomic() {
			return m.mergeMap(live, manifest, o)
		}
	case []any:
		if list := pairItems(manifest, live, o); list.isKeyed {
			return m.mergeList(list, manifest, o)
		}
	}
	return WithoutNulls(manifest)
}

func (m *merger) mergeMap(live, manifest fields, o ownership) fields {
	merged := maps.Clone(live)
	for name, value := range live {
		wanted, isGiven := manifest[name]
		switch inner := o.field(name); {
		case wanted != nil:
		case name == "creationTimestamp": // Older API servers return a null for it, whatever they are sent.
		case isGiven:
			m.differs = m.differs || !inner.isOursAlone()
			delete(merged, name)
		case inner.earlier.hasAny(), isEmptyList(value) && !inner.all.hasAny(): // Nobody owns a keyed list that is empty.
			if merged[name] = m.drop(value, inner); merged[name] == nil {
				delete(merged, name)
			}
		}
	}
	m.dropAlias(merged, live, manifest)
	for name, wanted := range manifest {
		if wanted != nil {
			merged[name] = m.merge(live[name], wanted, o.field(name))
		}
	}
	// Server-side apply turns a map that it has emptied into null.
	m.differs = m.differs || len(merged) == 0 && len(live) > 0
	return merged
}

// drop returns what is left of a field that the manifest no longer has: what others own in it, or nil.
func (m *merger) drop(live any, o ownership) any {
	if o.others.below != nil {
		switch live := live.(type) {
		case fields:
			if left := m.mergeMap(live, nil, o); len(left) > 0 {
				return left
			}
		case []any:
			if left := m.mergeList(pairItems(nil, live, o), nil, o); len(left) > 0 {
				return left
			}
		}
	}
	// Server-side apply does not remove a list that has no items.
	m.differs = m.differs || !o.isOursAlone() || isEmptyList(live)
	return nil
}

func isEmptyList(value any) bool {
	items, isList := value.([]any)
	return isList && len(items) == 0
}

// accountAliases are the two names of a pod's ServiceAccount. The API server fills in each from the other.
var accountAliases = [2]string{"serviceAccountName", "serviceAccount"}

// dropAlias removes an alias that would bring back the value which the manifest has dropped or changed.
func (m *merger) dropAlias(merged, live, manifest fields) {
	name, deprecated := accountAliases[0], accountAliases[1]
	account, _ := live[name].(string)
	if account == "" || live[deprecated] != account {
		return
	}
	for i, alias := range accountAliases {
		other := accountAliases[1-i]
		dropped := merged[other] == nil && manifest[other] == nil
		// The API server prefers a name to the deprecated field, unless the name is empty.
		overrides := manifest[other] != nil && manifest[other] != account && (alias == name || manifest[other] == "")
		if manifest[alias] == nil && merged[alias] != nil && (dropped || overrides) {
			delete(merged, alias)
			m.differs = true
		}
	}
}

func (m *merger) mergeList(list pairedList, manifest []any, o ownership) []any {
	var kept []int
	for i, element := range list.elements {
		switch inner := o.at(element); {
		case slices.Contains(list.liveIndex, i):
		case inner.earlier.hasAny() || list.isRepeated(i) && list.isPaired(element):
			m.differs = m.differs || !inner.isOursAlone()
		default:
			kept = append(kept, i)
		}
	}
	merged := make([]any, 0, len(manifest)+len(kept))
	for i, item := range manifest {
		index := list.liveIndex[i]
		// As with kubectl, others' items stay ahead of those that they were ahead of.
		for len(kept) > 0 && kept[0] < index {
			merged, kept = append(merged, list.live[kept[0]]), kept[1:]
		}
		if index < 0 || list.isRepeated(index) {
			merged = append(merged, WithoutNulls(item))
		} else {
			merged = append(merged, m.merge(list.live[index], item, o.at(list.elements[index])))
		}
	}
	for _, index := range kept {
		merged = append(merged, list.live[index])
	}
	m.differs = m.differs || len(merged) == 0 && len(list.live) > 0
	return merged
}

// WithoutNulls returns a value without the fields that are null, which `kubectl apply` does not send.
func WithoutNulls[T any](value T) T {
	result, _ := withoutNulls(value)
	typed, _ := result.(T)
	return typed
}

// withoutNulls copies only what it changes, since most of a large object has no null.
func withoutNulls(value any) (_ any, changed bool) {
	switch value := value.(type) {
	case fields:
		result := value
		for name, inner := range value {
			if pruned, innerChanged := withoutNulls(inner); innerChanged || inner == nil {
				if !changed {
					result, changed = maps.Clone(value), true
				}
				if result[name] = pruned; inner == nil {
					delete(result, name)
				}
			}
		}
		return result, changed
	case []any:
		result := value
		for i, item := range value {
			if pruned, innerChanged := withoutNulls(item); innerChanged {
				if !changed {
					result, changed = slices.Clone(value), true
				}
				result[i] = pruned
			}
		}
		return result, changed
	}
	return value, false
}
