package conditions

import (
	"errors"
	"fmt"
)

// Problem is an error that a retry cannot cure: someone has to change something. It belongs
// in a condition, not in the work queue's backoff.
type Problem struct {
	Reason  Reason
	Message string
}

// Problemf returns a Problem.
func Problemf(reason Reason, format string, args ...any) error {
	return &Problem{reason, fmt.Sprintf(format, args...)}
}

func (p *Problem) Error() string { return p.Message }

// FromProblem returns the False State that a Problem in err's chain stands for.
func FromProblem(err error) (State, bool) {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return False(problem.Reason, "%s", problem.Message), true
	}
	return State{}, false
}

// IsProblem reports whether err's chain has a Problem.
func IsProblem(err error) bool {
	_, is := FromProblem(err)
	return is
}
