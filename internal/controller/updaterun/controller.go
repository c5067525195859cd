// Package updaterun reconciles UpdateRuns. It reads, lets package rollout decide, and writes.
package updaterun

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"k8s.io/utils/keymutex"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=updateruns,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=updateruns/status;placements/status,verbs=update
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=placements;updatestrategies;synctargets,verbs=get;list;watch
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=resourcesnapshots,verbs=get;list;watch;create
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=deliveries,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// Reconciler reconciles UpdateRuns.
type Reconciler struct {
	// Client reads from the cache, and Live from the API server.
	Client   client.Client
	Live     client.Reader
	Recorder events.EventRecorder
	Metrics  *Metrics
	Clock    clock.PassiveClock

	// upSince is the time of the first reconcile, which follows leader election.
	upSince func() time.Time
	// initializing makes a Placement's runs initialize one by one, so that the run with the
	// later time has the later content.
	initializing keymutex.KeyMutex
	// delivering bounds the Delivery writes of all runs together. More would only queue in the API
	// server, ahead of the status write that answers a stop.
	delivering *semaphore.Weighted
	memories   memories
}

// Reconcile takes a run one step further.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	run := &fleetv1.UpdateRun{}
	if err := r.Client.Get(ctx, req.NamespacedName, run); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	} else if err != nil || !run.DeletionTimestamp.IsZero() {
		r.Metrics.forget(req.NamespacedName)
		r.memories.forget(req.NamespacedName)
		return ctrl.Result{}, ignoreStale(r.release(ctx, req.NamespacedName, nil))
	}
	if run.ResourceVersion == r.memories.of(run).overwritten {
		return ctrl.Result{}, nil // The event of the last write is still to come.
	}
	r.Metrics.track(run)

	deadline, err := r.advance(ctx, run)
	if err != nil || deadline.IsZero() {
		return ctrl.Result{}, ignoreStale(err)
	}
	// A requeue would keep this request's priority, and pass it on to every event until the deadline.
	return ctrl.Result{RequeueAfter: max(deadline.Sub(r.Clock.Now()), time.Millisecond), Priority: new(ordinary)}, nil
}

func (r *Reconciler) advance(ctx context.Context, run *fleetv1.UpdateRun) (deadline time.Time, err error) {
	if err := r.markInitialized(ctx, run); err != nil {
		return time.Time{}, err
	}
	if err := r.release(ctx, client.ObjectKeyFromObject(run), run); err != nil {
		return time.Time{}, err
	}
	step, err := r.decide(ctx, run)
	if err != nil {
		return time.Time{}, err
	}
	// Either call fails on a stale run, so that nothing is written from an old decision.
	if !equality.Semantic.DeepEqual(run.Status, step.Status) {
		err = r.store(ctx, run, step.Status)
	} else if len(step.Deliver)+len(step.Ask) > 0 {
		err = r.confirmCurrent(ctx, run)
	}
	if err != nil {
		return time.Time{}, err
	}
	if rollout.Finished(run) {
		r.memories.forget(client.ObjectKeyFromObject(run))
		return time.Time{}, r.withdraw(ctx, run)
	}
	err = errors.Join(r.deliver(ctx, run, step.Deliver), r.ask(ctx, run, step.Ask))
	return r.memories.of(run).recheck(step.Deadline, r.Clock.Now()), err
}

func (r *Reconciler) decide(ctx context.Context, run *fleetv1.UpdateRun) (rollout.Step, error) {
	switch {
	case rollout.Finished(run):
		return rollout.Step{Status: rollout.Reaffirmed(run)}, nil
	case rollout.StatusLost(run):
		return rollout.Step{Status: rollout.Lost(run, r.Clock.Now())}, nil
	case !rollout.Initialized(run):
		return r.initialize(ctx, run)
	}
	facts, err := r.gather(ctx, run)
	if err != nil {
		return rollout.Step{}, err
	}
	step := rollout.Next(facts)
	return step, r.confirmRemovals(ctx, run, step)
}

// store is the only write to a run's status. It is locked on the resourceVersion that the
// decision was made from, so nothing can be admitted once the API server has accepted a stop.
func (r *Reconciler) store(ctx context.Context, run *fleetv1.UpdateRun, status fleetv1.UpdateRunStatus) error {
	before, version := run.Status, run.ResourceVersion
	run.Status = status
	if err := r.Client.Status().Update(ctx, run); err != nil {
		return fmt.Errorf("writing the status: %w", staleIfGone(err))
	}
	if run.ResourceVersion != version {
		r.memories.of(run).overwritten = version
	}
	changes := rollout.Compare(&before, &status, r.Clock.Now())
	r.Metrics.track(run)
	r.Metrics.count(run, changes)
	r.announce(ctx, run, changes.Events)
	return nil
}

// markInitialized runs after the plan is stored and before it is executed, so the annotation
// never claims too much and is in every backup of a run that changed a cluster.
func (r *Reconciler) markInitialized(ctx context.Context, run *fleetv1.UpdateRun) error {
	if !rollout.Initialized(run) || run.Annotations[fleetv1.InitializedAnnotation] == run.Name {
		return nil
	}
	patch := client.MergeFromWithOptions(run.DeepCopy(), client.MergeFromWithOptimisticLock{})
	metav1.SetMetaDataAnnotation(&run.ObjectMeta, fleetv1.InitializedAnnotation, run.Name)
	return staleIfGone(r.Client.Patch(ctx, run, patch))
}

func (r *Reconciler) confirmCurrent(ctx context.Context, run *fleetv1.UpdateRun) error {
	live := &metav1.PartialObjectMetadata{}
	live.SetGroupVersionKind(fleetv1.GroupVersion.WithKind("UpdateRun"))
	if err := r.Live.Get(ctx, client.ObjectKeyFromObject(run), live); err != nil {
		return staleIfGone(err)
	}
	if live.ResourceVersion != run.ResourceVersion {
		return errStale
	}
	return nil
}

// errStale means that the cache is behind. The event that catches it up reconciles again.
var errStale = errors.New("the cache is behind")

func staleIfGone(err error) error {
	if apierrors.IsNotFound(err) {
		return errStale
	}
	return err
}

func ignoreStale(err error) error {
	if errors.Is(err, errStale) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}
