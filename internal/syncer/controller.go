package syncer

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/syncer/charts"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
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
	hub      client.Client
	live     client.Reader
	current  *currentCluster
	target   string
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
	written  *fleetv1.Delivery
	snapshot openedSnapshot
	// nextMessageAt is when a wait, or Healthy=False, may next change only its message.
	nextMessageAt time.Time
	// unreported are the corrections that no status has yet.
	unreported fleetv1.Corrections
}

func newReconciler(mgr ctrl.Manager, current *currentCluster, renderer *charts.Renderer, target string) *reconciler {
	return &reconciler{
		hub: mgr.GetClient(), live: mgr.GetAPIReader(), current: current, target: target, memory: semaphore.NewWeighted(renderBudget),
		queue:  workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[member.Owner](firstRetry, lastRetry)),
		caches: map[member.Owner]*deliveryCache{}, renderer: renderer, idle: time.AfterFunc(idleAfter, freeMemory),
	}
}

func freeMemory() {
	runtime.GC() // What a sync.Pool holds outlives one collection.
	debug.FreeOSMemory()
}

// controller is not added to mgr, so that it runs only while the Lease is held.
func (r *reconciler) controller(mgr ctrl.Manager) (controller.TypedController[member.Owner], error) {
	c, err := controller.NewTypedUnmanaged("delivery", controller.TypedOptions[member.Owner]{
		Reconciler:              r,
		MaxConcurrentReconciles: workers,
		Logger:                  mgr.GetLogger(),
		NewQueue: func(string, workqueue.TypedRateLimiter[member.Owner]) workqueue.TypedRateLimitingInterface[member.Owner] {
			return r.queue
		},
	})
	if err != nil {
		return nil, err
	}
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
	return c, c.Watch(source.TypedKind(mgr.GetCache(), &fleetv1.Delivery{}, owner, specChanged))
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

	s := &deliverySync{deliveryCache: r.cacheOf(owner), hub: r.live, owner: owner, delivery: &fleetv1.Delivery{}, memory: reservation{budget: r.memory}, renderer: r.renderer}
	defer s.memory.release()
	defer r.idle.Reset(idleAfter)
	s.cluster, s.connected = r.current.get()
	err := r.hub.Get(ctx, client.ObjectKey{Namespace: owner.Namespace, Name: names.Delivery(owner.Name, r.target)}, s.delivery)
	if apierrors.IsNotFound(err) {
		r.forget(owner, s.cluster)
	}
	if err != nil || !s.connected.IsPresent() {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if s.written != nil {
		if order, err := resourceversion.CompareResourceVersion(s.written.ResourceVersion, s.delivery.ResourceVersion); err == nil && order > 0 {
			s.delivery = s.written.DeepCopy()
		}
	}

	err = s.run(ctx)
	if ctx.Err() != nil {
		return ctrl.Result{}, nil // Being stopped or interrupted is nothing to report about the member.
	}
	if err = errors.Join(err, r.report(ctx, s)); err != nil {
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

func (r *reconciler) forget(owner member.Owner, cluster *Cluster) {
	if cluster != nil {
		cluster.Forget(owner)
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	delete(r.caches, owner)
}

func (r *reconciler) report(ctx context.Context, s *deliverySync) error {
	status := s.status(time.Now())
	if equality.Semantic.DeepEqual(status, s.delivery.Status) {
		return nil
	}
	s.delivery.Status = status
	if err := r.hub.Status().Update(ctx, s.delivery); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("reporting: %w", err))
	}
	s.written, s.unreported = s.delivery, fleetv1.Corrections{}
	ctrl.LoggerFrom(ctx).Info(s.ready().Message, "snapshot", s.delivery.Spec.ResourceSnapshotIndex, "reason", s.ready().Reason)
	return nil
}

func (r *reconciler) enqueue(owner member.Owner) { r.queue.Add(owner) }

func (r *reconciler) enqueueAll(ctx context.Context) {
	deliveries := &fleetv1.DeliveryList{}
	if err := r.hub.List(ctx, deliveries); err != nil && ctx.Err() == nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list Deliveries")
	}
	for i := range deliveries.Items {
		r.enqueue(ownerOf(&deliveries.Items[i]))
	}
}

func isSuspended(delivery *fleetv1.Delivery) bool {
	return delivery.Annotations[fleetv1.SuspendedAnnotation] == "true"
}

func ownerOf(delivery *fleetv1.Delivery) member.Owner {
	return member.Owner{Namespace: delivery.Namespace, Name: delivery.Spec.PlacementName}
}
