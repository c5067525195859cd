// Package checks carries out one target's Checks: it samples metrics, and runs Jobs. A Check's status has all that
// must outlast a restart.
package checks

import (
	"context"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/check"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

const (
	// A worker mostly waits for a server, so there are enough that a slow one delays no other Check.
	workers    = 32
	firstRetry = 100 * time.Millisecond
	lastRetry  = 15 * time.Second
)

// Reconciler carries out Checks.
type Reconciler struct {
	// Hub reads from the cache, and Live from the API server.
	Hub  client.Client
	Live client.Reader
	// Member returns nil while there is no usable kubeconfig.
	Member func() *member.Client
	Clock  clock.PassiveClock

	queue workqueue.TypedRateLimitingInterface[ctrl.Request]
	mutex sync.Mutex
	works map[ctrl.Request]*work
}

// work is what is kept about an unfinished Check between reconciles. One worker at a time has it.
type work struct {
	// check is as it was last seen. It names the Job to delete if the Check is deleted first.
	check *fleetv1.Check
	// unreported is a sample that no status has yet. To take another in its place could lose a failure.
	unreported *sample
	jobWatch   *jobWatch
}

// Controller returns one for the Checks in a cache. The caller starts both. It goes on with the work of the one
// before, which must have stopped.
func (r *Reconciler) Controller(ctx context.Context, checks cache.Cache) (controller.Controller, error) {
	r.queue = workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](firstRetry, lastRetry))
	if r.works == nil {
		r.works = map[ctrl.Request]*work{}
	}
	for req, w := range r.works {
		w.jobWatch.stop()
		w.jobWatch = nil
		r.queue.Add(req)
	}
	c, err := controller.NewUnmanaged("check", controller.Options{
		Reconciler: r, MaxConcurrentReconciles: workers, Logger: ctrl.LoggerFrom(ctx), SkipNameValidation: new(true),
		NewQueue: func(string, workqueue.TypedRateLimiter[ctrl.Request]) workqueue.TypedRateLimitingInterface[ctrl.Request] {
			return r.queue
		},
	})
	if err != nil {
		return nil, err
	}
	// To reconcile on every status write would retry an error with no backoff.
	changed := predicate.TypedFuncs[*fleetv1.Check]{UpdateFunc: func(e event.TypedUpdateEvent[*fleetv1.Check]) bool {
		was, is := e.ObjectOld, e.ObjectNew
		return was.Generation != is.Generation || was.UID != is.UID || hasEnded(was) != hasEnded(is)
	}}
	return c, c.Watch(source.Kind(checks, &fleetv1.Check{}, &handler.TypedEnqueueRequestForObject[*fleetv1.Check]{}, changed))
}

// Reconcile takes one Check a step further, and reports on it.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	object := &fleetv1.Check{}
	if err := r.Hub.Get(ctx, req.NamespacedName, object); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	w := r.workFor(req)
	if w.check != nil && w.check.UID != object.UID {
		if err := r.deleteJob(ctx, w.check); err != nil {
			return ctrl.Result{}, err
		}
		w.jobWatch.stop()
		*w = work{}
	}
	if object.UID == "" {
		r.forget(req)
		return ctrl.Result{}, nil
	}
	w.check = object
	before := *object.Status.DeepCopy()
	next, err := r.advance(ctx, w)
	if ctx.Err() != nil {
		return ctrl.Result{}, nil //nolint:nilerr // Being stopped is nothing to report about the member.
	}
	object.Status.ObservedGeneration = object.Generation
	conditions.For(&object.Status.Conditions, object.Generation, r.Clock.Now()).SetObservedGeneration()
	if !equality.Semantic.DeepEqual(before, object.Status) {
		if err := r.Hub.Status().Update(ctx, object); apierrors.IsConflict(err) {
			return ctrl.Result{RequeueAfter: firstRetry}, nil
		} else if err != nil {
			return ctrl.Result{}, client.IgnoreNotFound(fmt.Errorf("reporting: %w", err))
		}
	}
	if w.unreported = nil; hasEnded(object) && (object.Spec.Job == nil || object.Status.Job.Deleted) {
		r.forget(req)
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: next}, nil
}

// advance changes the status of w's Check, also with an error. It returns when to look again, or 0.
func (r *Reconciler) advance(ctx context.Context, w *work) (next time.Duration, _ error) {
	object := w.check
	switch spec := &object.Spec; {
	case hasEnded(object):
		// Only now that the hub has the result, or the Job could be taken for one that has not run.
		err := r.deleteJob(ctx, object)
		object.Status.Job.Deleted = spec.Job != nil && err == nil
		return 0, err
	case spec.Cancelled:
		message := "its run ended first"
		if last := check.State(object).Message; last != "" {
			message += "; until then: " + last
		}
		r.setState(object, conditions.Unknown(fleetv1.ReasonCancelled, "%s", message))
	case spec.Type == fleetv1.TaskMetric && spec.Metric != nil:
		return r.advanceMetric(ctx, w), nil
	case spec.Type == fleetv1.TaskJob && spec.Job != nil:
		return r.advanceJob(ctx, w)
	default:
		r.setState(object, conditions.Unknown(fleetv1.ReasonUnknownTaskType, "this syncer does not know the task type %s; upgrade it", spec.Type))
	}
	return 0, nil
}

func hasEnded(object *fleetv1.Check) bool {
	return check.ResultOf(object) != check.Undecided || check.State(object).Reason == fleetv1.ReasonCancelled
}

func (r *Reconciler) setState(object *fleetv1.Check, state conditions.State) {
	conditions.For(&object.Status.Conditions, object.Generation, r.Clock.Now()).Set(fleetv1.CheckConditionPassed, state)
}

func (r *Reconciler) member() (*member.Client, error) {
	if client := r.Member(); client != nil {
		return client, nil
	}
	return nil, conditions.Problemf(fleetv1.ReasonMemberUnreachable, "the syncer has no connection to the cluster")
}

func (r *Reconciler) workFor(req ctrl.Request) *work {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.works[req] == nil {
		r.works[req] = &work{}
	}
	return r.works[req]
}

func (r *Reconciler) forget(req ctrl.Request) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.works[req].jobWatch.stop()
	delete(r.works, req)
}
