package manifest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/labels"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// Resolve fixes what a snapshot means for one cluster. It is cheap, and does not read the
// snapshot's Content. Every error is a [conditions.Problem].
func Resolve(snapshot *fleetv1.ResourceSnapshotSpec, target *fleetv1.SyncTarget) (fleetv1.DeliveryContent, error) {
	content := fleetv1.DeliveryContent{ResourceSnapshotIndex: snapshot.Index, ResourceSnapshotDigest: snapshot.Digest}
	var err error
	if content.Overrides, err = overridesFor(snapshot.Overrides, target); err != nil {
		return fleetv1.DeliveryContent{}, conditions.Problemf(fleetv1.ReasonInvalidManifests, "%v", err)
	}
	used := slices.Clone(snapshot.Variables)
	for _, i := range content.Overrides {
		used = append(used, snapshot.Overrides[i].Variables...)
	}
	if len(used) > 0 {
		content.Variables = map[string]fleetv1.VariableValue{}
	}
	for _, variable := range used {
		value, missing := valueOn(target, variable)
		if missing != "" {
			return fleetv1.DeliveryContent{}, conditions.Problemf(fleetv1.ReasonUndefinedVariable,
				"the manifests use ${target.%s}, and SyncTarget %s has no %s", variable, target.Name, missing)
		}
		if _, err := convert(variable, string(value)); err != nil {
			return fleetv1.DeliveryContent{}, conditions.Problemf(fleetv1.ReasonInvalidVariable,
				"the manifests use ${target.%s}, and on SyncTarget %s %v", variable, target.Name, err)
		}
		content.Variables[nameOf(variable)] = value
	}
	return content, nil
}

// ContentID is the same for contents that give the same objects, whatever their snapshots' indexes.
func ContentID(content fleetv1.DeliveryContent) string {
	if content.SnapshotKey = nil; content.ResourceSnapshotDigest != "" {
		content.ResourceSnapshotIndex = 0
	}
	encoded, _ := json.Marshal(content) // This type always encodes.
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}

// SameContent reports whether two contents are equal but for their keys.
func SameContent(a, b fleetv1.DeliveryContent) bool {
	a.SnapshotKey, b.SnapshotKey = nil, nil
	return equality.Semantic.DeepEqual(a, b)
}

func overridesFor(overrides []fleetv1.OverrideSummary, target *fleetv1.SyncTarget) (selected []int32, err error) {
	for i, override := range overrides {
		matches, err := selects(override.TargetSelector, target.Labels)
		if err != nil {
			return nil, fmt.Errorf("overrides[%d].targetSelector: %w", i, err)
		}
		if matches {
			selected = append(selected, int32(i))
		}
	}
	return selected, nil
}

// selects builds a selector only where it must: that validates every key and value, which adds up
// over a hundred overrides and 10,000 targets.
func selects(source fleetv1.LabelSelector, set labels.Set) (bool, error) {
	for key, want := range source.MatchLabels {
		if got, found := set[key]; !found || got != string(want) {
			return false, nil
		}
	}
	if len(source.MatchExpressions) == 0 {
		return true, nil
	}
	selector, err := source.AsSelector()
	return err == nil && selector.Matches(set), err
}

// Render returns the objects that a cluster gets: patched, with the variables replaced, and with the
// hooks apart. It changes b's objects in place. A bundle with charts needs [Bundle.RenderWith].
func (b Bundle) Render(ctx context.Context, content fleetv1.DeliveryContent) (Bundle, error) {
	if len(b.Charts) > 0 {
		return Bundle{}, errors.New("its charts have not been rendered")
	}
	return b.render(ctx, content, isSensitive)
}

func (b Bundle) render(ctx context.Context, content fleetv1.DeliveryContent, needsSalt selector) (_ Bundle, err error) {
	if b.Objects, err = b.patched(ctx, content.Overrides, MaxLimits); err != nil {
		return Bundle{}, err
	}
	if b.Ignored, err = b.ignoredPaths(); err != nil {
		return Bundle{}, err
	}
	b.Overrides, b.IgnoreFields = nil, nil

	replace := replacer(content.Variables)
	for _, object := range b.Objects {
		kind, name := object.GetKind(), object.GetName()
		err := rewriteVariables(object.Object, replace)
		if err == nil {
			err = cmp.Or(validate(object), b.checkWave(object))
		}
		if err != nil {
			return Bundle{}, fmt.Errorf("%s %s: %w", kind, name, err)
		}
		if needsSalt(object) {
			b.addSalt(object)
		}
	}
	return b.separateHooks()
}
