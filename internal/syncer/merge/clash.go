package merge

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// maxTrials bounds what a manifest that is simply invalid costs.
const maxTrials = 48

// Verdict is the API server's answer to a dry run.
type Verdict struct {
	Accepted bool
	// Fields are the paths that a refusal names. There are none if it is not about the object's values.
	Fields []string
	// Needed are those of Fields that are required, or that cannot change.
	Needed []string
}

// Resolve makes a merged object that was refused acceptable, by removing as few as it can of the
// fields that the manifest does not set. It returns nil if that does not help.
//
// No schema says which fields exclude each other, so it asks try. It removes those nearest to the
// refusal first, and then puts back each one that was not in the way.
func (l Live) Resolve(merged, manifest fields, refusal Verdict, try func(fields) Verdict) (resolved map[string]any, removed []string) {
	s := &search{merged: merged, try: try}
	var candidates []location
	for _, found := range foreignFields(nil, merged, manifest, l.root()) {
		if top := found.path[0].name; top != "metadata" && top != "status" {
			candidates = append(candidates, found)
		}
	}
	for !refusal.Accepted {
		if len(candidates) == 0 || len(refusal.Fields) == 0 {
			return nil, nil
		}
		slices.SortStableFunc(candidates, func(a, b location) int { return cmp.Compare(b.nearness(refusal), a.nearness(refusal)) })
		next := candidates[0]
		candidates = candidates[1:]
		if verdict := s.trial(append(slices.Clone(s.removed), next)); len(verdict.Needed) <= len(refusal.Needed) {
			s.removed, refusal = append(s.removed, next), verdict
		}
	}
	s.putBack()
	for i := range s.removed {
		s.narrow(i)
		removed = append(removed, s.removed[i].String())
	}
	return without(merged, s.removed, 0).(fields), removed
}

type search struct {
	merged  fields
	try     func(fields) Verdict
	removed []location
	trials  int
}

func (s *search) trial(removed []location) Verdict {
	if s.trials++; s.trials > maxTrials {
		return Verdict{}
	}
	return s.try(without(s.merged, removed, 0).(fields))
}

// putBack goes on while it succeeds, since one field may need another.
func (s *search) putBack() {
	for before := 0; len(s.removed) != before && len(s.removed) > 1; {
		before = len(s.removed)
		for i := before - 1; i >= 0 && len(s.removed) > 1; i-- {
			if fewer := slices.Delete(slices.Clone(s.removed), i, i+1); s.trial(fewer).Accepted {
				s.removed = fewer
			}
		}
	}
}

// narrow removes one field of a map in place of all of it, if that is enough. An item stays whole.
func (s *search) narrow(i int) {
	whole := s.removed[i]
	inner, _ := whole.value.(fields)
	if whole.path[len(whole.path)-1].isItem || len(inner) < 2 {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(inner)) {
		narrower := slices.Clone(s.removed)
		if narrower[i] = (location{append(slices.Clone(whole.path), step{name: name}), inner[name]}); s.trial(narrower).Accepted {
			s.removed = narrower
			s.narrow(i)
			return
		}
	}
}

// location is a field or an item of a merged object.
type location struct {
	path  []step
	value any
}

// step is a field's name, or an item's index as text.
type step struct {
	name   string
	isItem bool
}

// String writes the path as the API server does in a refusal.
func (l location) String() string {
	var text strings.Builder
	for _, s := range l.path {
		if s.isItem {
			text.WriteString("[" + s.name + "]")
		} else {
			text.WriteString("." + s.name)
		}
	}
	return text.String()[1:]
}

// nearness is the length of the longest prefix that the path shares with a refused one.
func (l location) nearness(refusal Verdict) (longest int) {
	path := l.String()
	for _, refused := range refusal.Fields {
		shared := 0
		for shared < min(len(path), len(refused)) && path[shared] == refused[shared] {
			shared++
		}
		longest = max(longest, shared)
	}
	return longest
}

// foreignFields returns the outermost parts of merged that the manifest does not have.
func foreignFields(path []step, merged, manifest any, o ownership) (found []location) {
	if manifest == nil {
		return []location{{slices.Clone(path), merged}}
	}
	switch merged := merged.(type) {
	case fields:
		wanted, _ := manifest.(fields)
		for _, name := range slices.Sorted(maps.Keys(merged)) {
			found = append(found, foreignFields(append(path, step{name: name}), merged[name], wanted[name], o.field(name))...)
		}
	case []any:
		wanted, _ := manifest.([]any)
		list := pairItems(wanted, merged, o)
		for i := 0; list.isKeyed && i < len(merged); i++ {
			// A new item lacks its defaults, so it is paired by its value.
			item := merged[i]
			if j := slices.Index(list.liveIndex, i); j >= 0 {
				item = wanted[j]
			} else if !slices.ContainsFunc(wanted, func(other any) bool { return reflect.DeepEqual(WithoutNulls(other), item) }) {
				item = nil
			}
			found = append(found, foreignFields(append(path, step{strconv.Itoa(i), true}), merged[i], item, o.at(list.elements[i]))...)
		}
	}
	return found
}

// without returns a copy of the value at some depth of the object, less the locations below it.
func without(value any, removed []location, depth int) any {
	child := func(name string, inner any) (_ any, isRemoved bool) {
		below := slices.DeleteFunc(slices.Clone(removed), func(l location) bool { return l.path[depth].name != name })
		if len(below) == 0 || len(below[0].path) == depth+1 {
			return inner, len(below) > 0
		}
		return without(inner, below, depth+1), false
	}
	if items, isList := value.([]any); isList {
		result := []any{}
		for i, item := range items {
			if item, isRemoved := child(strconv.Itoa(i), item); !isRemoved {
				result = append(result, item)
			}
		}
		return result
	}
	result := fields{}
	for name, inner := range value.(fields) {
		if inner, isRemoved := child(name, inner); !isRemoved {
			result[name] = inner
		}
	}
	return result
}
