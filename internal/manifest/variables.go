package manifest

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

const variableStart = "${target."

// ErrBadVariable means that some text starts like a variable, and is none.
var ErrBadVariable = errors.New("unknown variable; there are ${target.name}, ${target.location}, ${target.labels.KEY} and " +
	"${target.vars.KEY}, and $${target. escapes")

// errTypedInText means that a variable with a type is only a part of a value.
var errTypedInText = errors.New("a variable with :int or :bool must be the whole value")

var variableRest = regexp.MustCompile(`^((?:name|location|labels\.[-./\w]+|vars\.[-.\w]+)(?::int|:bool)?)\}`)

// nameOf returns a variable without its type. Deliveries have values by that name.
func nameOf(variable string) string {
	name, _, _ := strings.Cut(variable, ":")
	return name
}

func isTyped(variable string) bool { return nameOf(variable) != variable }

// convert returns text as the type that a variable asks for.
func convert(variable, text string) (any, error) {
	switch _, wanted, _ := strings.Cut(variable, ":"); wanted {
	case "int":
		if number, err := strconv.ParseInt(text, 10, 64); err == nil {
			return number, nil
		}
		return nil, fmt.Errorf("%q is not an integer", conditions.Truncate(text, 64))
	case "bool":
		if truth, err := strconv.ParseBool(text); err == nil {
			return truth, nil
		}
		return nil, fmt.Errorf("%q is not true or false", conditions.Truncate(text, 64))
	}
	return text, nil
}

// typedVariable returns the variable with a type that text consists of, or "".
func typedVariable(text string) string {
	rest, starts := strings.CutPrefix(text, variableStart)
	if !starts {
		return ""
	}
	if match := variableRest.FindStringSubmatch(rest); match != nil && match[0] == rest && isTyped(match[1]) {
		return match[1]
	}
	return ""
}

// replacer returns a function that replaces the variables in one value after another.
func replacer(values map[string]fleetv1.VariableValue) func(text string) (any, error) {
	added := 0
	lookup := func(variable string) (string, error) {
		value, found := values[nameOf(variable)]
		if !found {
			return "", fmt.Errorf("the Delivery has no value for ${target.%s}", variable)
		}
		if added += len(value); added > MaxTextBytes {
			return "", fmt.Errorf("%w: variables add over %s", ErrTooLarge, conditions.Size(MaxTextBytes))
		}
		return string(value), nil
	}
	return func(text string) (any, error) {
		variable := typedVariable(text)
		if variable == "" {
			return expand(text, lookup)
		}
		value, err := lookup(variable)
		if err != nil {
			return nil, err
		}
		return convert(variable, value)
	}
}

// escapeVariables makes text stay as it is when variables are replaced.
func escapeVariables(text string) (any, error) {
	return strings.ReplaceAll(text, variableStart, "$"+variableStart), nil
}

// valueOn returns a variable's value on a target, or else the field that would have to define it.
func valueOn(target *fleetv1.SyncTarget, variable string) (value fleetv1.VariableValue, missingField string) {
	variable = nameOf(variable)
	source, key, _ := strings.Cut(variable, ".")
	switch source {
	case "name":
		return fleetv1.VariableValue(target.Name), ""
	case "location":
		if target.Spec.Location != "" {
			return fleetv1.VariableValue(target.Spec.Location), ""
		}
	case "labels":
		if value, found := target.Labels[key]; found {
			return fleetv1.VariableValue(value), ""
		}
		return "", "label " + key
	case "vars":
		if value, found := target.Spec.Vars[key]; found {
			return value, ""
		}
	}
	return "", "spec." + variable
}

// expand replaces the variables in text. What they are replaced with is not looked at again.
func expand(text string, lookup func(variable string) (string, error)) (string, error) {
	var result strings.Builder
	for {
		before, rest, found := strings.Cut(text, variableStart)
		if !found {
			return result.String() + text, nil
		}
		if kept, escaped := strings.CutSuffix(before, "$"); escaped {
			result.WriteString(kept + variableStart)
			text = rest
			continue
		}
		match := variableRest.FindStringSubmatch(rest)
		if match == nil {
			return "", ErrBadVariable // The text is not quoted: it may be a Secret's.
		}
		if isTyped(match[1]) {
			return "", errTypedInText
		}
		value, err := lookup(match[1])
		if err != nil {
			return "", err
		}
		result.WriteString(before + value)
		text = rest[len(match[0]):]
	}
}

// fieldError keeps its path in parts. Wrapping at each level would cost memory quadratic in the depth.
type fieldError struct {
	// outward is the path, innermost part first.
	outward []string
	cause   error
}

func (e *fieldError) Error() string {
	path := slices.Clone(e.outward)
	slices.Reverse(path)
	return strings.Join(path, "") + ": " + e.cause.Error()
}

func (e *fieldError) Unwrap() error { return e.cause }

func within(part string, err error) error {
	if inner, isField := errors.AsType[*fieldError](err); isField {
		inner.outward = append(inner.outward, part)
	}
	return err
}

// rewriteVariables rewrites, in place, the string values of a node that has a variable in any. An error names the field.
func rewriteVariables(node any, rewrite func(string) (any, error)) error {
	// Most objects have none, and to look is much cheaper than to rewrite.
	for text := range leavesOf(node) {
		if strings.Contains(text, variableStart) {
			_, err := rewriteStrings(node, rewrite)
			return err
		}
	}
	return nil
}

func rewriteStrings(node any, rewrite func(string) (any, error)) (result any, err error) {
	switch node := node.(type) {
	case string:
		if result, err = rewrite(node); err != nil {
			return nil, &fieldError{cause: err}
		}
		return result, nil
	case []any:
		for i := range node {
			if node[i], err = rewriteStrings(node[i], rewrite); err != nil {
				return nil, within(fmt.Sprintf("[%d]", i), err)
			}
		}
	case map[string]any:
		// In order, so that the error is the same every time.
		for _, key := range slices.Sorted(maps.Keys(node)) {
			if node[key], err = rewriteStrings(node[key], rewrite); err != nil {
				return nil, within("."+key, err)
			}
		}
	}
	return node, nil
}

// countVariables checks the variables in node, and counts their uses.
func countVariables(node any, uses map[string]int) error {
	err := rewriteVariables(node, func(text string) (any, error) {
		if variable := typedVariable(text); variable != "" {
			uses[variable]++
			return text, nil
		}
		_, err := expand(text, func(variable string) (string, error) {
			uses[variable]++
			return "", nil
		})
		return text, err
	})
	return err
}
