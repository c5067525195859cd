package child

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
)

// The causes for which a child ends early. A retry on the same input would end likewise.
var (
	ErrTimeout     = errors.New("did not end in time")
	ErrOutOfMemory = errors.New("needs too much memory")
	ErrCrashed     = errors.New("crashed")
)

// IsLimit reports whether err is one of those causes.
func IsLimit(err error) bool {
	return errors.Is(err, ErrTimeout) || errors.Is(err, ErrOutOfMemory) || errors.Is(err, ErrCrashed)
}

// inherited are the only variables that a child gets. Without PATH, it finds no program to run.
var inherited = []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"}

// Process is a child that runs one task after another, all for one user's input. It starts with the
// first, and again after one has ended it. It is not safe for concurrent use.
type Process struct {
	pool    *Pool
	running *running
}

type running struct {
	connection
	// kill ends the process, for a cause.
	kill context.CancelCauseFunc
	// wait returns, once the process is gone, why it ended.
	wait func() error
	// watchMemory returns once the process is killed.
	watchMemory func()
}

func (r *running) close() {
	r.kill(nil)
	go r.wait() //nolint:errcheck // It was just killed.
}

// Start lets the program start while the caller prepares its first task. It is optional.
func (p *Process) Start() (err error) {
	if p.running == nil {
		p.running, err = p.pool.take()
	}
	return err
}

// Close ends the process, if it runs.
func (p *Process) Close() {
	if p.running != nil {
		p.running.close()
		p.running = nil
	}
}

// Call runs the task in a process. answer may be nil for a task that asks nothing.
func (t Task[In, Out]) Call(ctx context.Context, p *Process, in In, answer Ask) (out Out, err error) {
	if err := p.Start(); err != nil {
		return out, err
	}
	child := p.running
	ctx, cancel := context.WithTimeoutCause(ctx, t.Timeout, fmt.Errorf("%w (the limit is %v)", ErrTimeout, t.Timeout))
	defer cancel()
	defer context.AfterFunc(ctx, func() { child.kill(context.Cause(ctx)) })()

	reply, err := child.exchange(t.Name, in, answer)
	if err == nil && reply.Failure == nil {
		err = child.Decode(&out)
	}
	if err != nil {
		p.running = nil
		child.kill(errLost)
		return out, fmt.Errorf("%s %w", t.Name, child.wait())
	}
	return out, reply.err()
}

func (r *running) exchange(task string, in any, answer Ask) (reply message, err error) {
	err = cmp.Or(r.Encode(message{Task: task}), r.Encode(in))
	for err == nil {
		reply = message{}
		if err = r.Decode(&reply); err != nil || reply.Done {
			break
		}
		data, failure := answer(reply.Data)
		err = r.Encode(message{Data: data, Failure: failureOf(failure)})
	}
	return reply, err
}

var errLost = errors.New("ended unexpectedly")

func (p *Pool) start() (*running, error) {
	ctx, kill := context.WithCancelCause(context.Background())
	command, stderr := exec.CommandContext(ctx, p.Program, Command), &lastFatal{}
	// The collector works harder before the limit is reached.
	command.Env = []string{"GOGC=300", fmt.Sprint("GOMEMLIMIT=", MaxMemory*3/4), "GOTRACEBACK=none"}
	for _, name := range inherited {
		if value, found := os.LookupEnv(name); found {
			command.Env = append(command.Env, name+"="+value)
		}
	}
	command.Stderr = stderr
	stdin, inErr := command.StdinPipe()
	stdout, outErr := command.StdoutPipe()
	if err := cmp.Or(inErr, outErr, command.Start()); err != nil {
		kill(nil)
		return nil, err
	}
	wait := func() error {
		_ = command.Wait() // It never ends well.
		if cause := context.Cause(ctx); !errors.Is(cause, errLost) {
			return cause
		}
		return cmp.Or(stderr.cause, errLost)
	}
	return &running{connection{gob.NewEncoder(stdin), gob.NewDecoder(stdout)}, kill, wait, func() { p.watchMemory(ctx, command.Process.Pid, kill) }}, nil
}

// lastFatal keeps only why the Go runtime ended a child. The rest of its output may quote Secrets.
type lastFatal struct{ cause error }

func (l *lastFatal) Write(text []byte) (int, error) {
	switch says := func(words string) bool { return bytes.Contains(text, []byte(words)) }; {
	case says("out of memory"), says("cannot allocate"), says("stack exceeds"):
		l.cause = errOverLimit
	case l.cause == nil && (says("panic: ") || says("fatal error: ")):
		l.cause = ErrCrashed
	}
	return len(text), nil
}
