package merge

import (
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// pairedList is a live list, and which of its items each of a manifest's stands for.
type pairedList struct {
	live []any
	// liveIndex has the position in live of each of the manifest's items, or -1 for a new one.
	liveIndex []int
	// isKeyed is false for a list that is replaced as a whole. Its items are paired by name, or else by position.
	isKeyed bool
	// elements name the items of live as managedFields do, if the list is keyed.
	elements []fieldpath.PathElement
	counts   map[string]int
}

// isRepeated reports whether the live item at i has the key of another, as an env variable may.
func (l pairedList) isRepeated(i int) bool { return l.counts[l.elements[i].String()] > 1 }

func pairItems(manifest []any, liveValue any, o ownership) pairedList {
	live, _ := liveValue.([]any)
	list := pairedList{live: live, counts: map[string]int{}}
	keys, isKeyed := keysOf(o.all)
	if list.isKeyed = isKeyed; !isKeyed && len(live) > 0 && allHaveNames(live) && allHaveNames(manifest) {
		// Where nobody owns a list, its names are all that there is to go by.
		keys, list.isKeyed = []string{"name"}, !o.all.hasAny()
	} else if !isKeyed {
		for i := range manifest {
			if list.liveIndex = append(list.liveIndex, i); i >= len(live) {
				list.liveIndex[i] = -1
			}
		}
		return list
	}

	unpaired := map[string][]int{}
	for i, item := range live {
		element := elementOf(item, keys)
		list.elements = append(list.elements, element)
		list.counts[element.String()]++
		unpaired[element.String()] = append(unpaired[element.String()], i)
	}
	for _, item := range manifest {
		key, index := elementOf(withDefaultKeys(item, keys, live), keys).String(), -1
		if candidates := unpaired[key]; len(candidates) > 0 {
			index, unpaired[key] = candidates[0], candidates[1:]
		}
		list.liveIndex = append(list.liveIndex, index)
	}
	return list
}

// keysOf returns the names of a list's keys, sorted. A list of plain values is keyed, by no name.
func keysOf(owned subset) (keys []string, isKeyed bool) {
	if owned.below == nil {
		return nil, false
	}
	note := func(element fieldpath.PathElement) {
		if isKeyed = isKeyed || element.Value != nil; element.Key != nil && len(*element.Key) > len(keys) {
			keys, isKeyed = nil, true
			for _, key := range *element.Key {
				keys = append(keys, key.Name)
			}
		}
	}
	owned.below.Members.Iterate(note)
	owned.below.Children.Iterate(note)
	return keys, isKeyed
}

func allHaveNames(items []any) bool {
	return !slices.ContainsFunc(items, func(item any) bool {
		inner, _ := item.(fields)
		return inner["name"] == nil
	})
}

func elementOf(item any, keys []string) fieldpath.PathElement {
	inner, isMap := item.(fields)
	if !isMap || len(keys) == 0 {
		return fieldpath.PathElement{Value: new(value.NewValueInterface(item))}
	}
	var key value.FieldList
	for _, name := range keys {
		if inner[name] != nil {
			key = append(key, value.Field{Name: name, Value: value.NewValueInterface(inner[name])})
		}
	}
	return fieldpath.PathElement{Key: &key}
}

// withDefaultKeys fills in the keys that a manifest's item leaves to the API server. A protocol is
// TCP. Any other is taken from the first live item that has the keys which are given.
func withDefaultKeys(item any, keys []string, live []any) any {
	inner, isMap := item.(fields)
	given := slices.DeleteFunc(slices.Clone(keys), func(name string) bool { return inner[name] == nil })
	if !isMap || len(given) == len(keys) {
		return item
	}
	if inner = maps.Clone(inner); inner["protocol"] == nil && slices.Contains(keys, "protocol") {
		inner["protocol"] = "TCP"
		return inner
	}
	for _, candidate := range live {
		other, _ := candidate.(fields)
		if !slices.ContainsFunc(given, func(name string) bool { return fmt.Sprint(inner[name]) != fmt.Sprint(other[name]) }) {
			return other
		}
	}
	return item
}

// isPaired reports whether the manifest has an item with this key.
func (l pairedList) isPaired(element fieldpath.PathElement) bool {
	return slices.ContainsFunc(l.liveIndex, func(i int) bool { return i >= 0 && l.elements[i].Equals(element) })
}
