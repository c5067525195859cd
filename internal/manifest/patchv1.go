package manifest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
)

// These apply the patches of a snapshot in format 1, which must give the objects that it always gave.

// PatchesAgree reports whether each of targets gets the same objects in format 1 as from kustomize.
func (b Bundle) PatchesAgree(ctx context.Context, limits Limits, summaries []fleetv1.OverrideSummary, targets []*fleetv1.SyncTarget) bool {
	// A digest, so that only one result is in memory.
	digest := func(overrides []int32, asV1 bool) (string, error) {
		b.HasV1Patches = asV1
		objects, err := b.patched(ctx, overrides, limits)
		hash := sha256.New()
		err = cmp.Or(err, json.NewEncoder(hash).Encode(objects))
		return string(hash.Sum(nil)), err
	}
	tried := sets.New[string]()
	for _, target := range targets {
		selected, err := overridesFor(summaries, target)
		if err == nil && tried.Has(fmt.Sprint(selected)) {
			continue
		}
		tried.Insert(fmt.Sprint(selected))
		old, oldErr := digest(selected, true)
		current, currentErr := digest(selected, false)
		if cmp.Or(err, oldErr, currentErr) != nil || old != current {
			return false
		}
	}
	return true
}

// mergeV1 merges lists by their keys in the built-in kinds, and replaces them in all others.
func mergeV1(object *unstructured.Unstructured, patch map[string]any) (map[string]any, error) {
	encoded, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return editJSON(object, func(original []byte) ([]byte, error) {
		typed, err := scheme.Scheme.New(object.GroupVersionKind())
		if err != nil || !kubeapi.IsBuiltInGroup(object.GroupVersionKind().Group) {
			return jsonpatch.MergePatch(original, encoded)
		}
		return strategicpatch.StrategicMergePatch(original, encoded, typed)
	})
}

func operateV1(object *unstructured.Unstructured, operations []byte) (map[string]any, error) {
	decoded, err := jsonpatch.DecodePatch(operations)
	if err != nil {
		return nil, err
	}
	options := jsonpatch.NewApplyOptions()
	options.AccumulatedCopySizeLimit = maxCopiedBytes
	return editJSON(object, func(original []byte) ([]byte, error) { return decoded.ApplyWithOptions(original, options) })
}

func editJSON(object *unstructured.Unstructured, edit func([]byte) ([]byte, error)) (edited map[string]any, err error) {
	encoded, err := json.Marshal(object.Object)
	if err == nil {
		encoded, err = edit(encoded)
	}
	if err != nil {
		return nil, err
	}
	err = utiljson.Unmarshal(encoded, &edited)
	return edited, err
}
