package harness

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
)

// queues are the work queues of one manager's controllers.
type queues struct {
	clock       *offsetClock
	controllers []string

	mutex        sync.Mutex
	byController map[string]*queue
}

func (q *queues) new(controller string, limiter workqueue.TypedRateLimiter[ctrl.Request]) workqueue.TypedRateLimitingInterface[ctrl.Request] {
	created := &queue{
		PriorityQueue: priorityqueue.New(controller, func(o *priorityqueue.Opts[ctrl.Request]) { o.RateLimiter = limiter }),
		clock:         q.clock,
		requests:      map[ctrl.Request]requestState{},
	}
	q.mutex.Lock()
	defer q.mutex.Unlock()
	if q.byController == nil {
		q.byController = map[string]*queue{}
	}
	q.byController[controller] = created
	return created
}

// started returns the queues of the controllers that have started.
func (q *queues) started() map[string]*queue {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	return maps.Clone(q.byController)
}

// queue is controller-runtime's own. It also counts reconciles, and times requeues by the test's clock.
type queue struct {
	priorityqueue.PriorityQueue[ctrl.Request]

	clock *offsetClock

	mutex    sync.Mutex
	requests map[ctrl.Request]requestState
}

type requestState struct {
	begun, ended int
	// offset is the clock's when the last reconcile began. That one's RequeueAfter counts from it.
	offset time.Duration
	// due is when the request is to be requeued, or zero.
	due time.Time
}

func (q *queue) update(request ctrl.Request, change func(*requestState)) requestState {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	state := q.requests[request]
	change(&state)
	q.requests[request] = state
	return state
}

// inNamespace returns the requests that have been reconciled in a namespace.
func (q *queue) inNamespace(namespace string) map[ctrl.Request]requestState {
	q.mutex.Lock()
	defer q.mutex.Unlock()
	found := maps.Clone(q.requests)
	maps.DeleteFunc(found, func(request ctrl.Request, _ requestState) bool { return request.Namespace != namespace })
	return found
}

func (q *queue) GetWithPriority() (request ctrl.Request, priority int, shutdown bool) {
	request, priority, shutdown = q.PriorityQueue.GetWithPriority()
	q.update(request, func(s *requestState) { s.begun, s.offset, s.due = s.begun+1, q.clock.offset(), time.Time{} })
	return request, priority, shutdown
}

func (q *queue) Done(request ctrl.Request) {
	q.update(request, func(s *requestState) { s.ended++ })
	q.PriorityQueue.Done(request)
}

func (q *queue) AddWithOpts(options priorityqueue.AddOpts, requests ...ctrl.Request) {
	for _, request := range requests {
		retimed := options
		if options.After > 0 || options.RateLimited {
			state := q.update(request, func(s *requestState) { s.due = time.Now().Add(s.offset + options.After) })
			retimed.After = max(state.due.Sub(q.clock.Now()), 0)
		}
		q.PriorityQueue.AddWithOpts(retimed, request)
	}
}

// retime brings a namespace's requeues forward, after the clock was advanced.
func (q *queue) retime(namespace string) {
	for request, state := range q.inNamespace(namespace) {
		if !state.due.IsZero() {
			q.PriorityQueue.AddWithOpts(priorityqueue.AddOpts{After: state.due.Sub(q.clock.Now())}, request)
		}
	}
}

// reconcile enqueues the requests, and the namespace's earlier ones, whose objects may be gone.
// done is true once each has had a reconcile that began after this call.
func (q *queue) reconcile(namespace string, requests []ctrl.Request) (done func() bool) {
	before := q.inNamespace(namespace)
	requests = slices.AppendSeq(requests, maps.Keys(before))
	q.PriorityQueue.AddWithOpts(priorityqueue.AddOpts{}, requests...)
	return func() bool {
		now := q.inNamespace(namespace)
		return !slices.ContainsFunc(requests, func(r ctrl.Request) bool { return now[r].ended <= before[r].begun })
	}
}
