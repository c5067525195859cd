package syncer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/syncer/changes"
	"github.com/sluice-fleet/sluice/internal/syncer/charts"
	"github.com/sluice-fleet/sluice/internal/syncer/hub"
	"github.com/sluice-fleet/sluice/internal/syncer/offline"
)

// dryRunner answers one target's DryRuns. It has one worker of its own, so that questions neither
// delay a rollout nor multiply the syncer's memory.
type dryRunner struct {
	hub      *hub.Client
	current  *currentCluster
	renderer *charts.Renderer
}

func newDryRunController(ctx context.Context, hub *hub.Client, current *currentCluster, renderer *charts.Renderer) (controller.Controller, error) {
	c, err := controller.NewUnmanaged("dryrun", controller.Options{
		Reconciler: &dryRunner{hub: hub, current: current, renderer: renderer}, Logger: ctrl.LoggerFrom(ctx), SkipNameValidation: new(true),
		// The default queue wakes an idle syncer twice a second, for metrics that it does not serve.
		NewQueue: func(_ string, limiter workqueue.TypedRateLimiter[ctrl.Request]) workqueue.TypedRateLimitingInterface[ctrl.Request] {
			return workqueue.NewTypedRateLimitingQueue(limiter)
		},
	})
	if err != nil {
		return nil, err
	}
	return c, c.Watch(source.Kind(hub.Cache, &fleetv1.DryRun{}, &handler.TypedEnqueueRequestForObject[*fleetv1.DryRun]{}))
}

// Reconcile answers once, also with a failure: someone is waiting, and can ask again.
func (r *dryRunner) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	dryRun := &fleetv1.DryRun{}
	if err := r.hub.Get(ctx, request.NamespacedName, dryRun); err != nil || dryRun.Status.Delivery == nil || len(dryRun.Status.Conditions) > 0 {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	cluster, connected := r.current.get()
	if !connected.IsPresent() {
		return ctrl.Result{}, errors.New("the member has not been probed yet")
	}

	outcome := conditions.False(fleetv1.ReasonMemberUnreachable, "%s", connected.Message)
	if connected.IsTrue() {
		found, err := r.dryRun(ctx, cluster, dryRun)
		if outcome = outcomeOf(found, err); err == nil {
			slices.SortFunc(found, changes.Compare)
			dryRun.Status.Changes, dryRun.Status.OmittedChanges = changes.Fit(found)
		}
	}
	dryRun.Status.ObservedGeneration = dryRun.Generation
	conditions.For(&dryRun.Status.Conditions, dryRun.Generation, r.hub.Clock.Now()).Set(fleetv1.DryRunConditionSucceeded, outcome)
	if err := r.hub.Status().Update(ctx, dryRun); kubeapi.IgnoreStale(err) != nil {
		return ctrl.Result{}, fmt.Errorf("answering: %w", err)
	}
	return ctrl.Result{}, nil
}

func (r *dryRunner) dryRun(ctx context.Context, cluster *Cluster, dryRun *fleetv1.DryRun) ([]fleetv1.ObjectChange, error) {
	if err := checkSupported(dryRun.Status.Delivery); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(dryRun.Spec.TTLSeconds)*time.Second)
	defer cancel()
	reader := &contentReader{
		hub: r.hub, cluster: cluster, renderer: r.renderer, own: &offline.Snapshot{}, memory: &reservation{budget: semaphore.NewWeighted(renderBudget)},
		delivery: &fleetv1.Delivery{ObjectMeta: metav1.ObjectMeta{Namespace: dryRun.Namespace}, Spec: *dryRun.Status.Delivery},
	}
	request := reader.request(false)
	if request.Delivery.Spec.State == fleetv1.DeliveryAbsent {
		return cluster.DryRunRemove(ctx, request)
	}
	return cluster.DryRunApply(ctx, request)
}

func outcomeOf(found []fleetv1.ObjectChange, err error) conditions.State {
	if problem, isProblem := conditions.FromProblem(err); isProblem {
		return problem
	} else if err != nil {
		return conditions.False(fleetv1.ReasonFailed, "%v", err)
	}
	refused := 0
	for _, change := range found {
		if change.Error != "" {
			refused++
		}
	}
	state := conditions.True(fleetv1.ReasonSucceeded, "%s would change", conditions.Count(len(found), "object"))
	if refused > 0 {
		state.Message += fmt.Sprintf(", of which %d would fail", refused)
	}
	return state
}
