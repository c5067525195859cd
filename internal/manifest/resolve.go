package manifest

import (
	"context"
	"fmt"
	"slices"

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
		var missing string
		if content.Variables[variable], missing = valueOn(target, variable); missing != "" {
			return fleetv1.DeliveryContent{}, conditions.Problemf(fleetv1.ReasonUndefinedVariable,
				"the manifests use ${target.%s}, and SyncTarget %s has no %s", variable, target.Name, missing)
		}
	}
	return content, nil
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

// Render returns the objects that a cluster gets: patched, and with the variables replaced. It
// changes b's objects in place.
func (b Bundle) Render(ctx context.Context, content fleetv1.DeliveryContent) (_ Bundle, err error) {
	if b.Objects, err = b.patched(ctx, content.Overrides, MaxLimits); err != nil {
		return Bundle{}, err
	}
	if b.Ignored, err = b.ignoredPaths(); err != nil {
		return Bundle{}, err
	}
	b.Overrides, b.IgnoreFields = nil, nil

	added := 0
	lookup := func(variable string) (string, error) {
		value, found := content.Variables[variable]
		if !found {
			return "", fmt.Errorf("the Delivery has no value for ${target.%s}", variable)
		}
		if added += len(value); added > MaxTextBytes {
			return "", fmt.Errorf("%w: variables add over %s", ErrTooLarge, conditions.Size(MaxTextBytes))
		}
		return string(value), nil
	}
	for _, object := range b.Objects {
		kind, name := object.GetKind(), object.GetName()
		_, err := rewriteStrings(object.Object, func(text string) (string, error) { return expand(text, lookup) })
		if err == nil {
			err = validate(object)
		}
		if err != nil {
			return Bundle{}, fmt.Errorf("%s %s: %w", kind, name, err)
		}
	}
	return b, nil
}
