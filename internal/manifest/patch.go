package manifest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// patch is one document of a Patch: either the fields to merge, or a list of operations.
type patch struct {
	origin  string
	content any
	selects selector
}

// patchesOf parses an override's patches as they are needed, and ends with the first error.
func (b Bundle) patchesOf(ctx context.Context, override int32, limits Limits) iter.Seq2[patch, error] {
	return func(yield func(patch, error) bool) {
		spent := budget{limits: limits}
		for i, source := range b.Overrides[override].Patches {
			p := patch{origin: fmt.Sprintf("overrides[%d].patches[%d]", override, i)}
			contents, err := parsePatch(source.Patch, &spent)
			if err == nil && source.Target != nil {
				p.selects, err = b.selectTarget(*source.Target)
			}
			for j := 0; err == nil && j < len(contents); j++ {
				if p.content, err = contents[j], ctx.Err(); err == nil && source.Target == nil {
					p.selects, err = b.selectNamed(p.content)
				}
				if err == nil && !yield(p, nil) {
					return
				}
			}
			if err != nil {
				yield(p, fmt.Errorf("%s: %w", p.origin, err))
				return
			}
		}
	}
}

func parsePatch(source string, b *budget) (contents []any, err error) {
	text, err := toText([]byte(source), b.limits.Bytes)
	if err != nil {
		return nil, err
	}
	for doc := range documents(text) {
		values, err := doc.values(b, nil)
		if err != nil {
			return nil, err
		}
		for _, v := range values {
			switch v.content.(type) {
			case map[string]any, []any:
				contents = append(contents, v.content)
			default:
				return nil, errors.New("a patch is a part of an object, or a list of operations")
			}
		}
	}
	if len(contents) == 0 {
		return nil, errors.New("the patch is empty")
	}
	return contents, nil
}

// applyPatch returns a patched copy of object, or nil if the patch deletes it. The two may share fields.
func (b Bundle) applyPatch(p patch, object *unstructured.Unstructured) (_ *unstructured.Unstructured, err error) {
	if fields, _ := p.content.(map[string]any); fields[directiveKey] == "delete" {
		return nil, nil
	}
	patched := &unstructured.Unstructured{}
	if patched.Object, err = b.patchedFields(p, object); err == nil {
		if err = validate(patched); err == nil && IsConfidential(object) {
			annotate(patched, fleetv1.ConfidentialAnnotation, "true") // No patch makes it readable.
		}
		return patched, err
	}
	if (object.GetKind() == "Secret" || IsConfidential(object)) && !errors.Is(err, ErrTooLarge) {
		return nil, errors.New("it does not apply (details are hidden for a Secret)")
	}
	return nil, err
}

func (b Bundle) patchedFields(p patch, object *unstructured.Unstructured) (_ map[string]any, err error) {
	// The libraries panic on some patches, such as one whose merge key is a list.
	defer func() {
		if recover() != nil {
			err = errors.New("the patch is malformed; check the keys of its list items, and its paths")
		}
	}()
	merge, operate := mergeAsKustomize, operateAsKustomize
	if b.HasV1Patches {
		merge, operate = mergeV1, operateV1
	}
	fields, merges := p.content.(map[string]any)
	if !merges {
		operations, err := json.Marshal(p.content)
		if err != nil {
			return nil, err
		}
		return operate(object, operations)
	}
	// As in kustomize, a patch's own name only says what it is for.
	fields = maps.Clone(fields)
	delete(fields, "apiVersion")
	delete(fields, "kind")
	if metadata, isMap := fields["metadata"].(map[string]any); isMap {
		metadata = maps.Clone(metadata)
		delete(metadata, "name")
		delete(metadata, "namespace")
		fields["metadata"] = metadata
	}
	return merge(object, fields)
}

// patched returns the objects after some overrides. Those that no patch touches are not copied.
func (b Bundle) patched(ctx context.Context, overrides []int32, limits Limits) ([]*unstructured.Unstructured, error) {
	objects := slices.Clone(b.Objects)
	if len(overrides) == 0 {
		return objects, nil
	}
	size := budget{limits, sizeOfAll(objects)}
	for _, override := range overrides {
		if override < 0 || int(override) >= len(b.Overrides) {
			return nil, fmt.Errorf("there is no overrides[%d]", override)
		}
		for p, err := range b.patchesOf(ctx, override, limits) {
			if err == nil {
				objects, err = b.patchAll(ctx, p, objects, &size)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	if len(objects)+len(b.Charts) == 0 {
		return nil, fmt.Errorf("after the overrides, %w", ErrNoObjects)
	}
	return objects, nil
}

// patchAll replaces the objects that one patch selects, and keeps size current.
func (b Bundle) patchAll(ctx context.Context, p patch, objects []*unstructured.Unstructured, size *budget) (_ []*unstructured.Unstructured, err error) {
	for i, object := range objects {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if !p.selects(object) {
			continue
		}
		// Format 1 had no limit after patches.
		if objects[i], err = b.applyPatch(p, object); err == nil && !b.HasV1Patches {
			err = size.spend(sizeOfAll(objects[i : i+1]).minus(sizeOf(object.Object)))
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %s %s: %w", p.origin, object.GetKind(), object.GetName(), err)
		}
	}
	return slices.DeleteFunc(objects, func(object *unstructured.Unstructured) bool { return object == nil }), nil
}
