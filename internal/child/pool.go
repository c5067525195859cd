package child

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-fleet/sluice/internal/conditions"
)

const (
	// MaxMemory is what one child may hold, and maxPoolMemory what all of a Pool's may.
	MaxMemory     = 512 << 20
	maxPoolMemory = 768 << 20

	memoryInterval = 20 * time.Millisecond
	spareDelay     = time.Second
)

var (
	errOverLimit = fmt.Errorf("%w (the limit is %s)", ErrOutOfMemory, conditions.Size(MaxMemory))
	errPoolFull  = errors.New("was ended, since other work has the memory; it is tried again")
)

// Pool starts children, and ends the largest when they hold too much together.
type Pool struct {
	// Program is one that calls Serve when its first argument is Command.
	Program string
	// KeepsSpare saves a Process the time that the program takes to start, for the memory of an idle one.
	KeepsSpare bool

	spare atomic.Pointer[running]

	mutex sync.Mutex
	// held is bytes by process ID.
	held map[int]int64
}

// Process returns one that has not started yet. The caller must Close it.
func (p *Pool) Process() *Process { return &Process{pool: p} }

// take returns a child that has run nothing yet.
func (p *Pool) take() (*running, error) {
	if p.KeepsSpare {
		// Later, so that it does not compete with the work at hand.
		time.AfterFunc(spareDelay, p.startSpare)
	}
	child, err := p.spare.Swap(nil), error(nil)
	if child == nil {
		if child, err = p.start(); err != nil {
			return nil, fmt.Errorf("starting a child process: %w", err)
		}
	}
	go child.watchMemory()
	return child, nil
}

func (p *Pool) startSpare() {
	if p.spare.Load() != nil {
		return
	}
	// The next take reports an error.
	if child, err := p.start(); err == nil && !p.spare.CompareAndSwap(nil, child) {
		child.close()
	}
}

// watchMemory polls, because a container cannot make cgroups, and an rlimit counts address space.
func (p *Pool) watchMemory(ctx context.Context, pid int, kill context.CancelCauseFunc) {
	defer p.record(pid, 0) //nolint:errcheck // A process that holds nothing is within the limits.
	for ticks := time.Tick(memoryInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			if err := p.record(pid, privateMemory(pid)); err != nil {
				kill(err)
			}
		}
	}
}

// record returns an error if the process must end.
func (p *Pool) record(pid int, bytes int64) error {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if delete(p.held, pid); bytes == 0 {
		return nil
	}
	total, isLargest := bytes, true
	for _, other := range p.held {
		total, isLargest = total+other, isLargest && other <= bytes
	}
	switch {
	case bytes > MaxMemory:
		return errOverLimit
	case total > maxPoolMemory && isLargest:
		return errPoolFull
	case p.held == nil:
		p.held = map[int]int64{}
	}
	p.held[pid] = bytes
	return nil
}
