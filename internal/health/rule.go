package health

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// Most syncers never meet a rule, and should not pay for one.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(cel.Variable("self", cel.DynType), cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true))
})

// Rule is a compiled HealthRule.
type Rule struct {
	healthy, failed cel.Program
}

// Rules has the rule of each kind that has one.
type Rules map[schema.GroupKind]*Rule

// Compile checks rules, and compiles their expressions.
func Compile(rules []fleetv1.HealthRule) (Rules, error) {
	compiled := Rules{}
	for i, source := range rules {
		var rule Rule
		var err error
		if rule.healthy, err = compile(source.Healthy); err != nil {
			return nil, fmt.Errorf("healthRules[%d].healthy: %w", i, err)
		}
		if source.Failed != "" {
			if rule.failed, err = compile(source.Failed); err != nil {
				return nil, fmt.Errorf("healthRules[%d].failed: %w", i, err)
			}
		}
		compiled[schema.GroupKind{Group: source.Group, Kind: source.Kind}] = &rule
	}
	return compiled, nil
}

func compile(expression string) (cel.Program, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(expression)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("line %d, column %d: %s", first.Location.Line(), first.Location.Column()+1, first.Message)
	}
	if output := ast.OutputType(); !output.IsExactType(cel.BoolType) && !output.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("it gives %s, not true or false", output)
	}
	return env.Program(ast, limits()...)
}

// Assess is like the function of that name, which a nil Rule follows.
func (r *Rule) Assess(object *unstructured.Unstructured) conditions.State {
	if r == nil {
		return Assess(object)
	}
	// Whatever the rule, a status about the release before must not count.
	if outdated(withNumericGeneration(object)) {
		return earlierGeneration
	}
	if object.GetDeletionTimestamp() != nil {
		return inProgress("it is being deleted")
	}
	if r.failed != nil {
		if holds, _ := evaluate(r.failed, object); holds {
			return failed("its health rule says that it has failed")
		}
	}
	holds, err := evaluate(r.healthy, object)
	switch {
	case holds:
		return healthy
	case err != nil && object.GetKind() != "Secret": // An error may quote a value.
		return inProgress("its health rule does not hold: %s", conditions.Truncate(err.Error(), conditions.MaxMessageBytes))
	}
	return inProgress("its health rule does not hold")
}

func evaluate(program cel.Program, object *unstructured.Unstructured) (bool, error) {
	ctx, cancel := context.WithTimeout(context.Background(), maxTime)
	defer cancel()
	result, _, err := program.ContextEval(ctx, map[string]any{"self": object.Object})
	if err != nil {
		return false, err
	}
	holds, isBool := result.(types.Bool)
	if !isBool {
		return false, errors.New("it gives neither true nor false")
	}
	return bool(holds), nil
}
