// Package jobqueue orders the reconciles that wait for room to start a Job, so that the end of a
// Job enqueues one of them and not all. It is kept in memory: after a restart they join it again.
package jobqueue

import (
	"slices"
	"sync"

	ctrl "sigs.k8s.io/controller-runtime"
)

// Queue is ready to use as its zero value.
type Queue struct {
	// starting is locked from counting the Jobs until one is added.
	starting sync.Mutex

	mutex   sync.Mutex
	waiting []ctrl.Request
}

// Start calls start if there is room. The request is in the queue afterwards either way, until Leave.
func (q *Queue) Start(request ctrl.Request, hasRoom func() (bool, error), start func() error) (queued bool, err error) {
	// Before counting, or a Job could end in between and enqueue nobody.
	q.join(request)
	q.starting.Lock()
	defer q.starting.Unlock()
	if room, err := hasRoom(); err != nil || !room {
		return err == nil, err
	}
	return false, start()
}

func (q *Queue) join(request ctrl.Request) {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if !slices.Contains(q.waiting, request) {
		q.waiting = append(q.waiting, request)
	}
}

// Leave takes a request out, and returns the new Head if that has changed.
func (q *Queue) Leave(request ctrl.Request) []ctrl.Request {
	q.mutex.Lock()
	position := slices.Index(q.waiting, request)
	if position >= 0 {
		q.waiting = slices.Delete(q.waiting, position, position+1)
	}
	q.mutex.Unlock()
	if position != 0 {
		return nil
	}
	return q.Head()
}

// Head returns the request that has waited longest, if there is one.
func (q *Queue) Head() []ctrl.Request {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return slices.Clone(q.waiting[:min(1, len(q.waiting))])
}
