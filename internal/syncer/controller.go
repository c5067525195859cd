package syncer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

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
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

const (
	workers    = 4
	firstRetry = 100 * time.Millisecond
	lastRetry  = 15 * time.Second
)

// reconciler carries out one target's Deliveries. Its work items are their Placements, because
// that is all that an event on the member, or the deletion of a Delivery, can name.
type reconciler struct {
	hub     client.Client
	live    client.Reader
	current *currentCluster
	target  string
	queue   workqueue.TypedRateLimitingInterface[member.Owner]

	mutex    sync.Mutex
	memories map[member.Owner]*memory
}

// memory is what is kept about a Delivery between two looks at it. All of it can be lost.
type memory struct {
	// written is the Delivery as this process last left it, which the cache may not show yet.
	written  *fleetv1.Delivery
	snapshot *fleetv1.ResourceSnapshot
	// rewordAt is when the report of ill health may next change its wording alone.
	rewordAt time.Time
}

func newReconciler(mgr ctrl.Manager, current *currentCluster, target string) *reconciler {
	return &reconciler{
		hub: mgr.GetClient(), live: mgr.GetAPIReader(), current: current, target: target,
		queue:    workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[member.Owner](firstRetry, lastRetry)),
		memories: map[member.Owner]*memory{},
	}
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
	// Waking on our own report of an error would retry it with no backoff.
	newRequest := predicate.TypedFuncs[*fleetv1.Delivery]{UpdateFunc: func(e event.TypedUpdateEvent[*fleetv1.Delivery]) bool {
		return e.ObjectOld.Generation != e.ObjectNew.Generation || e.ObjectOld.UID != e.ObjectNew.UID
	}}
	return c, c.Watch(source.TypedKind(mgr.GetCache(), &fleetv1.Delivery{}, owner, newRequest))
}

// Reconcile carries out one Delivery and reports on it. A missing one removes nothing.
func (r *reconciler) Reconcile(ctx context.Context, owner member.Owner) (ctrl.Result, error) {
	ctx = ctrl.LoggerInto(ctx, ctrl.LoggerFrom(ctx).WithValues("placement", owner.Name))
	t := &task{memory: r.memoryOf(owner), hub: r.live, owner: owner, delivery: &fleetv1.Delivery{}}
	t.cluster, t.connected = r.current.get()
	err := r.hub.Get(ctx, client.ObjectKey{Namespace: owner.Namespace, Name: names.Delivery(owner.Name, r.target)}, t.delivery)
	if apierrors.IsNotFound(err) {
		r.forget(owner, t.cluster)
	}
	if err != nil || !t.connected.IsPresent() {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if t.written != nil {
		if order, err := resourceversion.CompareResourceVersion(t.written.ResourceVersion, t.delivery.ResourceVersion); err == nil && order > 0 {
			t.delivery = t.written.DeepCopy()
		}
	}

	err = t.carryOut(ctx)
	if ctx.Err() != nil {
		return ctrl.Result{}, nil //nolint:nilerr // Being stopped is nothing to report about the member.
	}
	if err = errors.Join(err, r.report(ctx, t)); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: t.recheck}, nil
}

func (r *reconciler) memoryOf(owner member.Owner) *memory {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.memories[owner] == nil {
		r.memories[owner] = &memory{}
	}
	return r.memories[owner]
}

func (r *reconciler) forget(owner member.Owner, cluster *Cluster) {
	if cluster != nil {
		cluster.Forget(owner)
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	delete(r.memories, owner)
}

func (r *reconciler) report(ctx context.Context, t *task) error {
	status := t.status(t.delivery, time.Now())
	if equality.Semantic.DeepEqual(status, t.delivery.Status) {
		return nil
	}
	t.delivery.Status = status
	if err := r.hub.Status().Update(ctx, t.delivery); err != nil {
		return client.IgnoreNotFound(fmt.Errorf("reporting: %w", err))
	}
	t.written = t.delivery
	ctrl.LoggerFrom(ctx).Info(t.ready().Message, "snapshot", t.delivery.Spec.ResourceSnapshotIndex, "reason", t.ready().Reason)
	return nil
}

func (r *reconciler) wake(owner member.Owner) { r.queue.Add(owner) }

func (r *reconciler) wakeAll(ctx context.Context) {
	deliveries := &fleetv1.DeliveryList{}
	if err := r.hub.List(ctx, deliveries); err != nil && ctx.Err() == nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list Deliveries")
	}
	for i := range deliveries.Items {
		r.wake(ownerOf(&deliveries.Items[i]))
	}
}

func ownerOf(delivery *fleetv1.Delivery) member.Owner {
	return member.Owner{Namespace: delivery.Namespace, Name: delivery.Spec.PlacementName}
}
