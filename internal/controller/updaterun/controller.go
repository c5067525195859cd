// Package updaterun reconciles UpdateRuns. It reads, lets package rollout decide, and writes.
package updaterun

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/address"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/sourcebuild"
)

// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=updateruns,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=updateruns/status;placements/status,verbs=update
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=placements;updatestrategies;synctargets,verbs=get;list;watch
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=resourcesnapshots,verbs=get;list;watch;create
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=deliveries,verbs=get;list;watch;create;update;delete
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=resourcesnapshotparts,verbs=get;create;delete
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// Reconciler reconciles UpdateRuns.
type Reconciler struct {
	// Client reads from the cache, and Live from the API server.
	Client   client.Client
	Live     client.Reader
	Recorder events.EventRecorder
	Metrics  *Metrics
	Clock    clock.PassiveClock
	Builder  *sourcebuild.Builder
	// Addresses is passed on to the syncers, in each Check.
	Addresses address.Policy

	// managerStart is the time of the first reconcile, which follows leader election.
	managerStart func() time.Time
	// delivering bounds the Delivery writes of all runs together. More would only queue in the API
	// server, ahead of the status write that answers a stop.
	delivering *semaphore.Weighted
	caches     runCaches
}

// Reconcile takes a run one step further.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	run := &fleetv1.UpdateRun{}
	if err := r.Client.Get(ctx, req.NamespacedName, run); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	} else if err != nil || !run.DeletionTimestamp.IsZero() {
		r.caches.forget(req.NamespacedName)
		return ctrl.Result{}, kubeapi.IgnoreStale(r.releaseLock(ctx, req.NamespacedName, nil))
	}
	if run.ResourceVersion == r.caches.of(run).replacedVersion {
		return ctrl.Result{}, nil // The event of the last write is still to come.
	}
	r.Metrics.initCounters(run)

	deadline, err := r.advance(ctx, run)
	if err != nil || deadline.IsZero() {
		return ctrl.Result{}, kubeapi.IgnoreStale(err)
	}
	// A requeue would keep this request's priority, and pass it on to every event until the deadline.
	return ctrl.Result{RequeueAfter: max(deadline.Sub(r.Clock.Now()), time.Millisecond), Priority: new(normalPriority)}, nil
}

func (r *Reconciler) advance(ctx context.Context, run *fleetv1.UpdateRun) (deadline time.Time, err error) {
	if err := r.markInitialized(ctx, run); err != nil {
		return time.Time{}, err
	}
	if err := r.releaseLock(ctx, client.ObjectKeyFromObject(run), run); err != nil {
		return time.Time{}, err
	}
	var step rollout.Step
	switch {
	case rollout.Finished(run):
		step.Status = rollout.CurrentStatus(run)
	case rollout.StatusLost(run):
		step.Status = rollout.LostStatus(run, r.Clock.Now())
	case !rollout.Initialized(run):
		return time.Time{}, nil // It is the initializer's.
	default:
		step, err = r.lockAndDecide(ctx, run)
	}
	if err != nil {
		return time.Time{}, err
	}
	// Either call fails on a stale run, so that nothing is written from an old decision.
	if version := run.ResourceVersion; !equality.Semantic.DeepEqual(run.Status, step.Status) {
		if err = r.writeStatus(ctx, run, step.Status); err == nil && run.ResourceVersion != version {
			r.caches.of(run).replacedVersion = version
		}
	} else if len(step.Deliveries)+len(step.ApprovalRequests)+len(step.Checks) > 0 {
		err = r.confirmCurrent(ctx, run)
	}
	if err != nil {
		return time.Time{}, err
	}
	if rollout.Finished(run) {
		r.caches.forget(client.ObjectKeyFromObject(run))
		return time.Time{}, r.deleteOpenRequests(ctx, run)
	}
	err = errors.Join(r.deliver(ctx, run, step.Deliveries), r.createRequests(ctx, run, step.ApprovalRequests), r.createChecks(ctx, run, step.Checks))
	return r.caches.of(run).recheck(step.Deadline, r.Clock.Now()), err
}

// lockAndDecide takes the Placement's lock if it is the run's turn, and returns an active run's next step.
func (r *Reconciler) lockAndDecide(ctx context.Context, run *fleetv1.UpdateRun) (rollout.Step, error) {
	placement, err := r.placement(ctx, run)
	if err != nil {
		return rollout.Step{}, err
	}
	lock, err := r.acquireLock(ctx, run, placement)
	if err != nil {
		return rollout.Step{}, err
	}
	facts, err := r.gather(ctx, run, placement, lock)
	if err != nil {
		return rollout.Step{}, err
	}
	step := rollout.Next(facts)
	return step, r.confirmRemovals(ctx, run, step)
}

// writeStatus is the only write to a run's status. It is locked on the resourceVersion that the
// decision was made from, so nothing can be admitted once the API server has accepted a stop.
func (r *Reconciler) writeStatus(ctx context.Context, run *fleetv1.UpdateRun, status fleetv1.UpdateRunStatus) error {
	before := run.Status
	run.Status = status
	if err := r.Client.Status().Update(ctx, run); err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	changes := rollout.Compare(&before, &status, r.Clock.Now())
	r.Metrics.count(run, changes)
	r.recordEvents(ctx, run, changes.Events)
	return nil
}

// markInitialized runs after the plan is stored and before it is executed. So a run with the
// annotation had a plan, and every backup of a run that changed a cluster has the annotation.
func (r *Reconciler) markInitialized(ctx context.Context, run *fleetv1.UpdateRun) error {
	if !rollout.Initialized(run) || run.Annotations[fleetv1.InitializedAnnotation] == run.Name {
		return nil
	}
	return kubeapi.EditMetadata(ctx, r.Client, run, func() { metav1.SetMetaDataAnnotation(&run.ObjectMeta, fleetv1.InitializedAnnotation, run.Name) })
}

func (r *Reconciler) confirmCurrent(ctx context.Context, run *fleetv1.UpdateRun) error {
	live := &metav1.PartialObjectMetadata{}
	live.SetGroupVersionKind(fleetv1.GroupVersion.WithKind("UpdateRun"))
	if err := r.Live.Get(ctx, client.ObjectKeyFromObject(run), live); err != nil {
		return err
	}
	if live.ResourceVersion != run.ResourceVersion {
		return kubeapi.ErrStale
	}
	return nil
}

// childMeta is for an object that goes when its run does.
func childMeta(run *fleetv1.UpdateRun, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: run.Namespace,
		Name:      name,
		Labels:    map[string]string{fleetv1.PlacementLabel: run.Spec.PlacementName, fleetv1.RunLabel: run.Name},
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: fleetv1.GroupVersion.String(), Kind: "UpdateRun", Name: run.Name, UID: run.UID, Controller: new(true),
		}},
	}
}
