package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	kjson "k8s.io/apimachinery/pkg/util/json"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// SubstituteText replaces the variables in text with a target's values, each as escape returns it. The
// error for one that the target lacks is a [conditions.Problem].
func SubstituteText(text string, target *fleetv1.SyncTarget, escape func(value string) (string, error)) (string, error) {
	return expand(text, func(variable string) (string, error) {
		value, err := requiredValue(target, variable)
		if err != nil {
			return "", err
		}
		escaped, err := escape(string(value))
		if err != nil {
			return "", conditions.Problemf(fleetv1.ReasonInvalidVariable, "it uses ${target.%s}, and on SyncTarget %s %v", variable, target.Name, err)
		}
		return escaped, nil
	})
}

// SubstituteJSON replaces the variables in a JSON object's values, as in a manifest. Its errors are as SubstituteText's.
func SubstituteJSON(encoded []byte, target *fleetv1.SyncTarget) ([]byte, error) {
	var object map[string]any
	if err := kjson.Unmarshal(encoded, &object); err != nil {
		return nil, fmt.Errorf("it is not an object: %w", err)
	}
	uses, values := map[string]int{}, map[string]fleetv1.VariableValue{}
	if err := countVariables(object, uses); err != nil {
		return nil, err
	}
	for _, variable := range slices.Sorted(maps.Keys(uses)) {
		value, err := requiredValue(target, variable)
		if err != nil {
			return nil, err
		}
		values[nameOf(variable)] = value
	}
	if err := rewriteVariables(object, replacer(values)); err != nil {
		return nil, err
	}
	return json.Marshal(object)
}

func requiredValue(target *fleetv1.SyncTarget, variable string) (fleetv1.VariableValue, error) {
	value, missing := valueOn(target, variable)
	if missing != "" {
		return "", conditions.Problemf(fleetv1.ReasonUndefinedVariable, "it uses ${target.%s}, and SyncTarget %s has no %s", variable, target.Name, missing)
	}
	return value, nil
}
