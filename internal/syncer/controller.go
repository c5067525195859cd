package syncer

import (
	"context"
	"errors"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/syncer/charts"
	"github.com/sluice-fleet/sluice/internal/syncer/hub"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	"github.com/sluice-fleet/sluice/internal/syncer/offline"
)

const (
	// A worker mostly waits for the member, so there are enough that slow Placements delay no other.
	workers    = 100
	firstRetry = 100 * time.Millisecond
	lastRetry  = 15 * time.Second
	idleAfter  = 3 * time.Second
)

// reconciler carries out one target's Deliveries. Its work items are their Placements, because
// that is all that an event on the member, or the deletion of a Delivery, can name.
type reconciler struct {
	// hub is nil while it cannot be reached.
	hub atomic.Pointer[hub.Client]
	// copies is nil in Push mode.
	copies   *offline.Copies
	current  *currentCluster
	queue    workqueue.TypedRateLimitingInterface[member.Owner]
	memory   *semaphore.Weighted
	renderer *charts.Renderer
	// cancels has a context.CancelFunc for each owner that is being reconciled.
	cancels sync.Map
	// idle gives memory back to the node once the work is over. Go would keep some, in each of a thousand pods.
	idle *time.Timer

	mutex  sync.Mutex
	caches map[member.Owner]*deliveryCache
}

// deliveryCache is what is kept about a Delivery between reconciles. All of it can be lost.
type deliveryCache struct {
	// written is the Delivery as this process last left it, which the cache may not show yet.
	written *fleetv1.Delivery
	// writtenTo is compared because a hub that has been away may be back from a backup, with lower versions.
	writtenTo *hub.Client
	// copied is what the member has a copy of, if that is known.
	copied   *fleetv1.Delivery
	snapshot offline.Snapshot
	// nextMessageAt is when a wait, or Healthy=False, may next change only its message.
	nextMessageAt time.Time
	// unreported are the corrections that no status has yet.
	unreported fleetv1.Corrections
}

func newReconciler(current *currentCluster, renderer *charts.Renderer, copies *offline.Copies) *reconciler {
	return &reconciler{
		current: current, copies: copies, memory: semaphore.NewWeighted(renderBudget),
		queue:  workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[member.Owner](firstRetry, lastRetry)),
		caches: map[member.Owner]*deliveryCache{}, renderer: renderer, idle: time.AfterFunc(idleAfter, freeMemory),
	}
}

func freeMemory() {
	runtime.GC() // What a sync.Pool holds outlives one collection.
	debug.FreeOSMemory()
}

// run works until ctx ends, with or without a hub.
func (r *reconciler) run(ctx context.Context) error {
	c, err := controller.NewTypedUnmanaged("delivery", controller.TypedOptions[member.Owner]{
		Reconciler: r, MaxConcurrentReconciles: workers, Logger: ctrl.LoggerFrom(ctx), SkipNameValidation: new(true),
		NewQueue: func(string, workqueue.TypedRateLimiter[member.Owner]) workqueue.TypedRateLimitingInterface[member.Owner] {
			return r.queue
		},
	})
	if err != nil {
		return err
	}
	return c.Start(ctx)
}

// follow takes the Deliveries from a hub until ctx ends.
func (r *reconciler) follow(ctx context.Context, hub *hub.Client) error {
	owner := handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, delivery *fleetv1.Delivery) []member.Owner {
		return []member.Owner{ownerOf(delivery)}
	})
	// To reconcile on our own status write would retry an error with no backoff.
	specChanged := predicate.TypedFuncs[*fleetv1.Delivery]{
		UpdateFunc: func(e event.TypedUpdateEvent[*fleetv1.Delivery]) bool {
			was, is := e.ObjectOld, e.ObjectNew
			return (was.Generation != is.Generation || was.UID != is.UID) && r.interrupt(was) || isSuspended(was) != isSuspended(is)
		},
		DeleteFunc: func(e event.TypedDeleteEvent[*fleetv1.Delivery]) bool { return r.interrupt(e.Object) },
	}
	// This waits for the cache. Until then, drift is still corrected from the copies.
	if err := hub.List(ctx, &fleetv1.DeliveryList{}); err != nil {
		return err
	}
	r.setHub(hub)
	defer r.setHub(nil)
	if err := errors.Join(source.TypedKind(hub.Cache, &fleetv1.Delivery{}, owner, specChanged).Start(ctx, r.queue), r.enqueueCopies(ctx)); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// setHub interrupts all work, which may rest on what the last hub said.
func (r *reconciler) setHub(hub *hub.Client) {
	r.hub.Store(hub)
	for _, cancel := range r.cancels.Range {
		cancel.(context.CancelFunc)()
	}
	r.enqueueAll()
}

// interrupt ends the work on a spec that no longer holds. It returns true, since another reconcile must follow.
func (r *reconciler) interrupt(delivery *fleetv1.Delivery) bool {
	if cancel, found := r.cancels.Load(ownerOf(delivery)); found {
		cancel.(context.CancelFunc)()
	}
	return true
}

// Reconcile carries out one Delivery and reports on it. A missing one removes nothing.
func (r *reconciler) Reconcile(ctx context.Context, owner member.Owner) (ctrl.Result, error) {
	ctx = ctrl.LoggerInto(ctx, ctrl.LoggerFrom(ctx).WithValues("placement", owner.Name))
	// Before the Delivery is read, so that no change to it goes unnoticed.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.cancels.Store(owner, cancel)
	defer r.cancels.Delete(owner)

	s := &deliverySync{
		deliveryCache: r.cacheOf(owner), hub: r.hub.Load(), copies: r.copies, owner: owner, memory: reservation{budget: r.memory}, renderer: r.renderer,
	}
	defer s.memory.release()
	defer r.idle.Reset(idleAfter)
	s.cluster, s.connected = r.current.get()
	err := s.readDelivery(ctx, r.current.target)
	switch {
	case err != nil:
	case s.delivery == nil:
		err = r.forget(ctx, s)
	case !s.connected.IsPresent():
	case s.hub == nil:
		err = s.runOffline(ctx)
	default:
		// Being stopped or interrupted is nothing to report about the member.
		if err = s.run(ctx); ctx.Err() == nil {
			err = errors.Join(err, s.report(ctx))
		}
	}
	if ctx.Err() != nil {
		return ctrl.Result{}, nil // Whatever has interrupted it has enqueued it again.
	} else if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: s.recheck}, nil
}

func (r *reconciler) cacheOf(owner member.Owner) *deliveryCache {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.caches[owner] == nil {
		r.caches[owner] = &deliveryCache{}
	}
	return r.caches[owner]
}

func (r *reconciler) forget(ctx context.Context, s *deliverySync) error {
	if s.cluster != nil {
		s.cluster.Forget(s.owner)
	}
	r.mutex.Lock()
	delete(r.caches, s.owner)
	r.mutex.Unlock()
	if r.copies == nil || s.hub == nil {
		return nil
	}
	return r.copies.Delete(ctx, s.owner.Name)
}

func (r *reconciler) enqueue(owner member.Owner) { r.queue.Add(owner) }

// enqueueAll enqueues the Deliveries that have been reconciled before.
func (r *reconciler) enqueueAll() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for owner := range r.caches {
		r.enqueue(owner)
	}
}

// enqueueCopies enqueues those that the member has copies of.
func (r *reconciler) enqueueCopies(ctx context.Context) error {
	if r.copies == nil {
		return nil
	}
	owners, err := r.copies.Owners(ctx)
	for _, owner := range owners {
		r.enqueue(owner)
	}
	return err
}

func isSuspended(delivery *fleetv1.Delivery) bool {
	return delivery.Annotations[fleetv1.SuspendedAnnotation] == "true"
}

func ownerOf(delivery *fleetv1.Delivery) member.Owner {
	return member.Owner{Namespace: delivery.Namespace, Name: delivery.Spec.PlacementName}
}
