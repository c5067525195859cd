// Package child runs work on untrusted input in a child process of the same program, where a
// deadline and a memory limit can end it. The two talk in gob, over standard input and output.
package child

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/sluice-fleet/sluice/internal/conditions"
)

// Command is the program's first argument when it is to Serve.
const Command = "child"

// Task is a function that runs in a child.
type Task[In, Out any] struct {
	// Name is unique. It says in errors what was going on, as in "building the source".
	Name    string
	Timeout time.Duration
	Run     func(ctx context.Context, in In, ask Ask) (Out, error)
}

// Ask puts a question to the parent, which has credentials that the child lacks.
type Ask func(question []byte) (answer []byte, _ error)

// message is what either side sends. A task's input follows the message that names it, and its output
// the one that says Done.
type message struct {
	Task string
	Done bool
	// Data is a question, or its answer.
	Data []byte
	// Failure has no Reason if the error was no Problem.
	Failure *conditions.Problem
}

func failureOf(err error) *conditions.Problem {
	if problem, isProblem := errors.AsType[*conditions.Problem](err); isProblem || err == nil {
		return problem
	}
	return &conditions.Problem{Message: err.Error()}
}

func (m message) err() error {
	switch {
	case m.Failure == nil:
		return nil
	case m.Failure.Reason == "":
		return errors.New(m.Failure.Message)
	}
	return m.Failure
}

type connection struct {
	*gob.Encoder
	*gob.Decoder
}

// Handler is a Task of any types.
type Handler interface {
	name() string
	serve(ctx context.Context, parent connection) error
}

func (t Task[In, Out]) name() string { return t.Name }

func (t Task[In, Out]) serve(ctx context.Context, parent connection) error {
	var in In
	if err := parent.Decode(&in); err != nil {
		return err
	}
	out, err := t.Run(ctx, in, func(question []byte) ([]byte, error) {
		var answer message
		if err := cmp.Or(parent.Encode(message{Data: question}), parent.Decode(&answer)); err != nil {
			return nil, err
		}
		return answer.Data, answer.err()
	})
	if sendErr := parent.Encode(message{Done: true, Failure: failureOf(err)}); sendErr != nil || err != nil {
		return sendErr
	}
	return parent.Encode(out)
}

// Serve is the child's whole life. It exits when the parent is gone, also in the middle of a task.
func Serve(ctx context.Context, tasks ...Handler) error {
	if err := limitOwnMemory(); err != nil {
		return err
	}
	requests, relay := io.Pipe()
	go func() {
		_, _ = io.Copy(relay, os.Stdin)
		os.Exit(0)
	}()
	parent := connection{gob.NewEncoder(os.Stdout), gob.NewDecoder(requests)}
	os.Stdout = os.Stderr // What a library prints must not reach the parent as a message.
	for {
		var request message
		if err := parent.Decode(&request); err != nil {
			return err
		}
		i := slices.IndexFunc(tasks, func(task Handler) bool { return task.name() == request.Task })
		if i < 0 {
			return fmt.Errorf("there is no task %q", request.Task)
		}
		if err := tasks[i].serve(ctx, parent); err != nil {
			return err
		}
	}
}
