package health

import (
	"regexp/syntax"
	"time"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

// The limits of one evaluation of one expression.
const (
	// maxCost is what the API server allows one validation rule: about a tenth of a second.
	maxCost = 1_000_000
	// bytesPerCost makes that about 10 MB of results.
	bytesPerCost = 10
	// maxTime ends a loop over calls that are cheap by cost, and slow.
	maxTime = 2 * time.Second

	maxPatternBytes = 2048
	// maxMatchSteps bounds the length of a text times the size of the compiled pattern.
	maxMatchSteps = 100_000_000
)

// limits bound an expression's memory and time. CEL's own cost does not: it counts any call on
// untyped values as 1, and counts a call only once that has returned.
func limits() []cel.ProgramOption {
	return []cel.ProgramOption{cel.CostLimit(maxCost), cel.CostTracking(costBySize{}), cel.InterruptCheckFrequency(1), cel.CustomDecoratorV2(checkArguments)}
}

// costBySize charges a call for the size of its result.
type costBySize struct{}

func (costBySize) CallCost(_, _ string, _ []ref.Val, result ref.Val) *uint64 {
	switch result := result.(type) {
	case traits.MutableLister: // What `map` and `filter` append to.
	case types.String, types.Bytes, traits.Lister:
		return new(1 + uint64(result.(traits.Sizer).Size().(types.Int))/bytesPerCost)
	}
	return nil
}

// checkArguments makes the calls that can take more than linear time refuse large arguments.
func checkArguments(step interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
	call, isCall := step.(interpreter.InterpretableCall)
	if !isCall {
		return step, nil
	}
	operation, found := map[string]func(a, b ref.Val) ref.Val{
		operators.Equals: types.Equal, operators.NotEquals: notEqual, operators.In: isIn, overloads.Matches: matches,
	}[call.Function()]
	if !found {
		return step, nil
	}
	return interpreter.NewCall(call.ID(), call.Function(), call.OverloadID(), call.Args(), func(args ...ref.Val) ref.Val {
		if remainder(args[1], remainder(args[0], maxCost)) < 0 {
			return types.NewErr("the values to compare are too large")
		}
		return operation(args[0], args[1])
	}), nil
}

// remainder subtracts a value's size from budget, and stops below zero. A list can contain another
// many times, so its size can be exponential in the memory that it takes.
func remainder(value ref.Val, budget int) int {
	budget--
	switch value := value.(type) {
	case types.String:
		return budget - len(value)/bytesPerCost
	case types.Bytes:
		return budget - len(value)/bytesPerCost
	case *types.Optional:
		if value.HasValue() {
			return remainder(value.GetValue(), budget)
		}
	case traits.Iterable:
		for items := value.Iterator(); budget >= 0 && items.HasNext() == types.True; {
			item := items.Next()
			if fields, isMap := value.(traits.Mapper); isMap {
				budget = remainder(fields.Get(item), budget)
			}
			budget = remainder(item, budget)
		}
	}
	return budget
}

func notEqual(a, b ref.Val) ref.Val { return types.Bool(types.Equal(a, b) != types.True) }

func isIn(item, collection ref.Val) ref.Val {
	if container, isContainer := collection.(traits.Container); isContainer {
		return container.Contains(item)
	}
	return types.NoSuchOverloadErr()
}

func matches(a, b ref.Val) ref.Val {
	text, isText := a.(types.String)
	pattern, isPattern := b.(types.String)
	if !isText || !isPattern {
		return types.NoSuchOverloadErr()
	}
	if len(pattern) > maxPatternBytes {
		return types.NewErr("the pattern is longer than %d bytes", maxPatternBytes)
	}
	// Match reports a pattern that is not valid.
	if parsed, err := syntax.Parse(string(pattern), syntax.Perl); err == nil {
		if program, err := syntax.Compile(parsed.Simplify()); err == nil && len(program.Inst)*len(text) > maxMatchSteps {
			return types.NewErr("the text is too long for this pattern")
		}
	}
	return text.Match(pattern)
}
