package manifest

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/health"
)

// CheckHealthRules refuses a rule that does not compile, or that is for no object.
func (b Bundle) CheckHealthRules() error {
	for i, rule := range b.HealthRules {
		kind := schema.GroupKind{Group: rule.Group, Kind: rule.Kind}
		if !slices.ContainsFunc(b.Objects, func(object *unstructured.Unstructured) bool { return b.identify(object).kind == kind }) {
			return fmt.Errorf("healthRules[%d]: %w; check its group %q and kind %q", i, ErrNoMatch, rule.Group, rule.Kind)
		}
	}
	_, err := health.Compile(b.HealthRules)
	return err
}

// Variables checks the variables that the objects use, and returns their names, sorted.
func (b Bundle) Variables() ([]string, error) {
	used := sets.New[string]()
	for _, object := range b.Objects {
		if err := collectVariables(object.Object, used); err != nil {
			return nil, fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	return sets.List(used), nil
}

// SummarizeOverrides checks each override, and returns what [Resolve] needs to know of it.
func (b Bundle) SummarizeOverrides() (summaries []fleetv1.OverrideSummary, err error) {
	for i := range b.Overrides {
		summary, err := b.summarize(int32(i))
		if err != nil {
			return nil, err
		}
		summaries = append(summaries, summary)
	}
	return summaries, nil
}

func (b Bundle) summarize(override int32) (fleetv1.OverrideSummary, error) {
	summary := fleetv1.OverrideSummary{TargetSelector: b.Overrides[override].TargetSelector}
	if _, err := summary.TargetSelector.AsSelector(); err != nil {
		return summary, fmt.Errorf("overrides[%d].targetSelector: %w", override, err)
	}
	patches, err := b.patchesOf(override)
	if err != nil {
		return summary, err
	}
	used := sets.New[string]()
	for _, p := range patches {
		if !slices.ContainsFunc(b.Objects, p.selects) {
			return summary, fmt.Errorf("%s: %w", p.origin, ErrNoMatch)
		}
		if err := collectVariables(p.content, used); err != nil {
			return summary, fmt.Errorf("%s: %w", p.origin, err)
		}
	}
	summary.Variables = sets.List(used)
	return summary, nil
}

// CheckOverrides tries each combination of overrides that one of targets would get.
func (b Bundle) CheckOverrides(summaries []fleetv1.OverrideSummary, targets []*fleetv1.SyncTarget) error {
	tried := sets.New[string]()
	for _, target := range targets {
		selected, err := overridesFor(summaries, target)
		if err != nil {
			return err
		}
		if key := fmt.Sprint(selected); !tried.Has(key) {
			tried.Insert(key)
			if _, err := b.patched(selected); err != nil {
				return fmt.Errorf("for SyncTarget %s: %w", target.Name, err)
			}
		}
	}
	return nil
}
