package manifest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/health"
)

// mayMatch reports whether an object is selected. What charts render is not known yet, so it may be.
func (b Bundle) mayMatch(selects selector) bool {
	return len(b.Charts) > 0 || slices.ContainsFunc(b.Objects, selects)
}

// CheckRules refuses a health rule or an ignore rule that is not valid, or that is for no object.
func (b Bundle) CheckRules() error {
	for i, rule := range b.HealthRules {
		kind := schema.GroupKind{Group: rule.Group, Kind: rule.Kind}
		if !b.mayMatch(func(object *unstructured.Unstructured) bool { return b.identify(object).kind == kind }) {
			return fmt.Errorf("healthRules[%d]: %w; check its group %q and kind %q", i, ErrNoMatch, rule.Group, rule.Kind)
		}
	}
	for i, rule := range b.IgnoreFields {
		selects, err := b.selectTarget(rule.Target)
		if err == nil && !b.mayMatch(selects) {
			err = ErrNoMatch
		}
		if err == nil {
			err = checkIgnoredPaths(rule.Paths)
		}
		if err != nil {
			return fmt.Errorf("ignoreFields[%d]: %w", i, err)
		}
	}
	_, err := health.Compile(b.HealthRules)
	return err
}

// Variables checks the variables that the objects and the charts' values use, and returns them, sorted.
func (b Bundle) Variables() ([]string, error) {
	uses, err := variableUses(b.Objects)
	for _, chart := range b.Charts {
		if err == nil {
			err = countInValues(chart.Values, uses)
		}
	}
	return slices.Sorted(maps.Keys(uses)), err
}

func countInValues(all []Values, uses map[string]int) (err error) {
	for _, values := range all {
		err = cmp.Or(err, countVariables(values.Fields, uses))
	}
	return err
}

// UsesTypedVariables reports whether a snapshot has a variable with a type.
func UsesTypedVariables(snapshot *fleetv1.ResourceSnapshotSpec) bool {
	return slices.ContainsFunc(snapshot.Variables, isTyped) ||
		slices.ContainsFunc(snapshot.Overrides, func(override fleetv1.OverrideSummary) bool { return slices.ContainsFunc(override.Variables, isTyped) })
}

// variableUses counts how often objects use each variable.
func variableUses(objects []*unstructured.Unstructured) (map[string]int, error) {
	uses := map[string]int{}
	for _, object := range objects {
		if err := countVariables(object.Object, uses); err != nil {
			return nil, fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return uses, nil
}

// SummarizeOverrides checks each override, and returns what [Resolve] needs to know of it.
func (b Bundle) SummarizeOverrides(ctx context.Context, limits Limits) (summaries []fleetv1.OverrideSummary, err error) {
	for i := range b.Overrides {
		summary, err := b.summarize(ctx, int32(i), limits)
		if err != nil {
			return nil, err
		}
		summaries = append(summaries, summary)
	}
	return summaries, nil
}

func (b Bundle) summarize(ctx context.Context, override int32, limits Limits) (fleetv1.OverrideSummary, error) {
	summary := fleetv1.OverrideSummary{TargetSelector: b.Overrides[override].TargetSelector}
	if _, err := summary.TargetSelector.AsSelector(); err != nil {
		return summary, fmt.Errorf("overrides[%d].targetSelector: %w", override, err)
	}
	uses := map[string]int{}
	values, err := b.overrideValues(override)
	if err == nil {
		err = cmp.Or(countInValues(values, uses), b.checkPatches(ctx, override, limits, uses))
	}
	summary.Variables = slices.Sorted(maps.Keys(uses))
	return summary, err
}

// checkPatches refuses a patch that is for no object, and counts the variables that the patches use.
func (b Bundle) checkPatches(ctx context.Context, override int32, limits Limits, uses map[string]int) error {
	for p, err := range b.patchesOf(ctx, override, limits) {
		if err != nil {
			return err
		}
		if !b.mayMatch(p.selects) {
			return fmt.Errorf("%s: %w", p.origin, ErrNoMatch)
		}
		if err := countVariables(p.content, uses); err != nil {
			return fmt.Errorf("%s: %w", p.origin, err)
		}
	}
	return nil
}

// CheckTargets tries each combination of overrides that one of targets would get, and refuses a
// target whose objects would be past the limits once they are patched and have their variables.
func (b Bundle) CheckTargets(ctx context.Context, limits Limits, summaries []fleetv1.OverrideSummary, targets []*fleetv1.SyncTarget) error {
	tried := map[string]*template{}
	for _, target := range targets {
		selected, err := overridesFor(summaries, target)
		if err != nil {
			return err
		}
		key := fmt.Sprint(selected)
		if tried[key] == nil {
			tried[key], err = b.template(ctx, selected, limits)
		}
		if err == nil {
			err = tried[key].checkSize(target, limits)
		}
		if err != nil {
			return fmt.Errorf("for SyncTarget %s: %w", target.Name, err)
		}
	}
	return nil
}

// template is what decides the size of some patched objects on any cluster.
type template struct {
	size parsedSize
	uses map[string]int
}

func (b Bundle) template(ctx context.Context, overrides []int32, limits Limits) (*template, error) {
	objects, err := b.patched(ctx, overrides, limits)
	if err != nil {
		return nil, err
	}
	uses, err := variableUses(objects)
	return &template{sizeOfAll(objects), uses}, err
}

func (t *template) checkSize(target *fleetv1.SyncTarget, limits Limits) error {
	var added parsedSize
	for variable, uses := range t.uses {
		value, _ := valueOn(target, variable)
		added.bytes += uses * (len(value) - len(variableStart+variable+"}"))
	}
	return (&budget{limits, t.size}).spend(added)
}
