// Package keylimit bounds how much work is under way for each key, such as a namespace.
package keylimit

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"
)

// PerKey is a semaphore for each key. It keeps nothing for a key that is not in use.
type PerKey struct {
	Limit int64

	mutex sync.Mutex
	byKey map[string]*slots
}

type slots struct {
	*semaphore.Weighted

	// users hold a slot, or wait for one.
	users int
}

// Acquire waits for one of a key's slots. They are given in the order that they were asked for.
func (p *PerKey) Acquire(ctx context.Context, key string) (release func(), err error) {
	s := p.join(key)
	if err := s.Acquire(ctx, 1); err != nil {
		p.leave(key)
		return nil, err
	}
	return p.releaser(key, s), nil
}

// TryAcquire returns nil if the key has no free slot.
func (p *PerKey) TryAcquire(key string) (release func()) {
	s := p.join(key)
	if !s.TryAcquire(1) {
		p.leave(key)
		return nil
	}
	return p.releaser(key, s)
}

func (p *PerKey) releaser(key string, s *slots) func() {
	return func() {
		s.Release(1)
		p.leave(key)
	}
}

func (p *PerKey) join(key string) *slots {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.byKey == nil {
		p.byKey = map[string]*slots{}
	}
	if p.byKey[key] == nil {
		p.byKey[key] = &slots{Weighted: semaphore.NewWeighted(p.Limit)}
	}
	p.byKey[key].users++
	return p.byKey[key]
}

func (p *PerKey) leave(key string) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.byKey[key].users--; p.byKey[key].users == 0 {
		delete(p.byKey, key)
	}
}

// Fair is a semaphore at which keys take turns: only a few of a key's callers wait in its queue at once.
type Fair struct {
	perKey PerKey
	all    *semaphore.Weighted
}

// NewFair returns a Fair with total slots, of which one key has at most perKey.
func NewFair(total, perKey int64) *Fair {
	return &Fair{perKey: PerKey{Limit: perKey}, all: semaphore.NewWeighted(total)}
}

// Acquire waits for the key's turn.
func (f *Fair) Acquire(ctx context.Context, key string) (release func(), err error) {
	releaseKey, err := f.perKey.Acquire(ctx, key)
	if err != nil {
		return nil, err
	}
	if err := f.all.Acquire(ctx, 1); err != nil {
		releaseKey()
		return nil, err
	}
	return func() {
		f.all.Release(1)
		releaseKey()
	}, nil
}
