package merge

import (
	"bytes"
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
	"strings"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

const wildcard = "*"

// pattern names fields that keep their live values.
type pattern struct {
	steps []string
	// isPlaceholder says that the value is kept only if something else has filled it in.
	isPlaceholder bool
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

func patternOf(path fleetv1.FieldPath) pattern {
	steps := strings.Split(string(path), "/")[1:]
	for i := range steps {
		steps[i] = pointerEscapes.Replace(steps[i])
	}
	return pattern{steps: steps}
}

// Covers reports whether one of paths names a field, or a map that it is in.
func Covers(paths []fleetv1.FieldPath, field fleetv1.FieldPath) bool {
	steps := patternOf(field).steps
	return slices.ContainsFunc(paths, func(path fleetv1.FieldPath) bool {
		given := patternOf(path).steps
		return len(given) <= len(steps) && slices.EqualFunc(given, steps[:len(given)], func(a, b string) bool { return a == b || a == wildcard })
	})
}

// Preserved is a manifest that leaves some of a live object's fields as they are.
type Preserved struct {
	// WithValues has their live values.
	WithValues fields
	// ToApply leaves them out where a server-side apply would keep them, so that it takes none over.
	ToApply fields
}

// Preserve keeps the fields at some paths, and those for which the manifest has only a placeholder.
func (l Live) Preserve(manifest fields, paths []fleetv1.FieldPath) Preserved {
	patterns := placeholders(nil, manifest)
	if data, _ := manifest["data"].(fields); l.object.GetKind() == "Secret" && l.object.GetAPIVersion() == "v1" {
		for key, value := range data {
			if value == nil || value == "" {
				patterns = append(patterns, pattern{[]string{"data", key}, true})
			}
		}
	}
	for _, path := range paths {
		patterns = append(patterns, patternOf(path))
	}
	return Preserved{
		WithValues: preserver{sendsAll: true}.inMap(manifest, l.object.Object, patterns, l.root()),
		ToApply:    preserver{}.inMap(manifest, l.object.Object, patterns, l.root()),
	}
}

// placeholders finds each caBundle that is blank.
func placeholders(path []string, value any) (found []pattern) {
	switch value := value.(type) {
	case fields:
		for name, inner := range value {
			if name == "caBundle" && isBlank(inner) {
				found = append(found, pattern{append(slices.Clone(path), name), true})
			}
			found = append(found, placeholders(append(path, name), inner)...)
		}
	case []any:
		for i, item := range value {
			found = append(found, placeholders(append(path, strconv.Itoa(i)), item)...)
		}
	}
	return found
}

func isBlank(value any) bool {
	text, isText := value.(string)
	decoded, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
	return value == nil || isText && err == nil && len(bytes.TrimSpace(decoded)) == 0
}

// below returns what is left of the patterns that go through one key or index.
func below(patterns []pattern, step string) (left []pattern) {
	for _, p := range patterns {
		if len(p.steps) > 0 && (p.steps[0] == step || p.steps[0] == wildcard) {
			left = append(left, pattern{p.steps[1:], p.isPlaceholder})
		}
	}
	return left
}

type preserver struct {
	// sendsAll is also set inside a map or list that is replaced as a whole.
	sendsAll bool
	inAtomic bool
}

// keeps reports whether one of the patterns ends at a field, and means it to keep its value.
func (p preserver) keeps(patterns []pattern, live any, o ownership) bool {
	_, isList := live.([]any)
	return slices.ContainsFunc(patterns, func(candidate pattern) bool {
		if candidate.isPlaceholder {
			// A release may blank a value that the release before it set.
			return len(candidate.steps) == 0 && live != nil && live != "" && (p.inAtomic || !o.isOursAlone())
		}
		return len(candidate.steps) == 0 || isList && slices.Equal(candidate.steps, []string{wildcard})
	})
}

func (p preserver) inMap(manifest, live fields, patterns []pattern, o ownership) fields {
	if len(patterns) == 0 {
		return manifest
	}
	if o.isAtomic() {
		p = preserver{true, true}
	}
	result, names := fields{}, maps.Clone(live)
	maps.Copy(result, manifest)
	maps.Copy(names, manifest)
	for name := range names {
		switch left, inner := below(patterns, name), o.field(name); {
		case len(left) == 0:
		case !p.keeps(left, live[name], inner):
			if value := p.inValue(manifest[name], live[name], left, inner); value != nil {
				result[name] = value
			}
		case live[name] != nil && (p.sendsAll || inner.ours.hasAny()):
			result[name] = live[name]
		default:
			delete(result, name)
		}
	}
	return result
}

// inValue leaves a map or an item that is new as the manifest has it.
func (p preserver) inValue(manifest, live any, patterns []pattern, o ownership) any {
	manifestMap, isMap := manifest.(fields)
	if liveMap, liveIsMap := live.(fields); liveIsMap && (isMap || manifest == nil) {
		if result := p.inMap(manifestMap, liveMap, patterns, o); len(result) > 0 || isMap {
			return result
		}
	}
	items, isList := manifest.([]any)
	if !isList {
		return manifest
	}
	list, result := pairItems(items, live, o), slices.Clone(items)
	if !list.isKeyed {
		p = preserver{true, true}
	}
	for i, index := range list.liveIndex {
		var inner ownership
		if index >= 0 && list.isKeyed {
			inner = o.at(list.elements[index])
		}
		switch left := below(patterns, strconv.Itoa(i)); {
		case index < 0 || len(left) == 0:
		case p.keeps(left, list.live[index], inner):
			result[i] = list.live[index]
		default:
			result[i] = p.inValue(items[i], list.live[index], left, inner)
		}
	}
	return result
}
