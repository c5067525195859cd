package conditions

import (
	"errors"
	"fmt"
	"time"
)

// Problem is an error that a retry cannot cure: someone has to change something. It belongs
// in a condition, not in the work queue's backoff.
type Problem struct {
	Reason  Reason
	Message string
	// RetryAfter is set when a server has said how long to stay away.
	RetryAfter time.Duration
}

// Problemf returns a Problem.
func Problemf(reason Reason, format string, args ...any) error {
	return &Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Prefix puts what an error is about before its message. A Problem stays one, and nil stays nil.
func Prefix(about string, err error) error {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return &Problem{problem.Reason, about + ": " + problem.Message, problem.RetryAfter}
	} else if err != nil {
		return fmt.Errorf("%s: %w", about, err)
	}
	return nil
}

// RetryAfter returns that of a Problem in err's chain, or 0.
func RetryAfter(err error) time.Duration {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem.RetryAfter
	}
	return 0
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
