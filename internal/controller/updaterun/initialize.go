package updaterun

import (
	"cmp"
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/keylimit"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/source"
	"github.com/sluice-fleet/sluice/internal/source/fetch"
	"github.com/sluice-fleet/sluice/internal/sourcebuild"
)

const (
	// No watch sees a quota or an admission policy change, so a refused snapshot is tried again.
	snapshotRetry = 15 * time.Second
	// Nor does one see a server change, so a Pending run asks again, less often as it gets older.
	firstSourceRetry = 10 * time.Second

	// Most of the initializer's workers only wait for a turn, which costs nothing. One namespace may
	// have a tenth of them, and its other runs are tried again after busyRetry.
	initializerWorkers  = 1000
	workersPerNamespace = initializerWorkers / 10
	busyRetry           = time.Second
)

// initializer reconciles the runs that have not initialized. It has its own workers, so that reading
// a Placement never delays a run that is under way.
type initializer struct {
	*Reconciler

	workers keylimit.PerKey
	// placements makes a Placement's runs initialize one by one, so that the run with the later
	// time has the later content.
	placements keylimit.PerKey
	// cancels has a context.CancelFunc for each run that is being initialized.
	cancels sync.Map
}

func newInitializer(r *Reconciler) *initializer {
	return &initializer{Reconciler: r, workers: keylimit.PerKey{Limit: workersPerNamespace}, placements: keylimit.PerKey{Limit: 1}}
}

// Reconcile gives a run its first status, or a Pending one that says what is in the way.
func (r *initializer) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.cancels.Store(req.NamespacedName, cancel)
	defer r.cancels.Delete(req.NamespacedName)

	run := &fleetv1.UpdateRun{}
	if err := r.Client.Get(ctx, req.NamespacedName, run); err != nil || !pending(run) || !run.DeletionTimestamp.IsZero() {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	release := r.workers.TryAcquire(run.Namespace)
	if release == nil {
		return ctrl.Result{RequeueAfter: busyRetry}, nil
	}
	defer release()
	r.Metrics.initCounters(run)

	result, err := r.initialize(ctx, run)
	if ctx.Err() != nil {
		return ctrl.Result{}, nil // The run is deleted, or the manager is stopping.
	}
	return result, kubeapi.IgnoreStale(err)
}

// cancel ends the work on a run that was deleted.
func (r *initializer) cancel(run client.ObjectKey) {
	if cancel, found := r.cancels.Load(run); found {
		cancel.(context.CancelFunc)()
	}
}

func (r *initializer) initialize(ctx context.Context, run *fleetv1.UpdateRun) (result ctrl.Result, _ error) {
	release, err := r.placements.Acquire(ctx, placementKey(run).String())
	if err != nil {
		return result, err
	}
	defer release()

	var status fleetv1.UpdateRunStatus
	var fetched fetchedSources
	if run.Spec.CatchUp {
		status, err = r.planCatchUp(ctx, run)
	} else if fetched, err = r.fetchSources(ctx, run); err == nil {
		// It reads nothing until its turn, so that a run which waits holds no memory.
		err = r.Builder.InTurn(ctx, placementKey(run), func(turn sourcebuild.Turn) (err error) {
			status, err = r.plan(ctx, run, fetched, turn)
			return err
		})
	}
	switch why, isProblem := conditions.FromProblem(err); {
	case err == nil:
		status.InitializedTime = new(metav1.NewMicroTime(r.Clock.Now()))
		status = rollout.InitialStatus(run, status, r.Clock.Now())
	case !isProblem:
		return result, err
	default:
		if status = rollout.PendingStatus(run, why, r.Clock.Now()); why.Reason == fleetv1.ReasonSnapshotRefused {
			result.RequeueAfter = snapshotRetry
		} else if !fetched.Expiry.IsZero() {
			result.RequeueAfter = max(fetched.Expiry.Sub(r.Clock.Now()), time.Second)
		}
	}
	if equality.Semantic.DeepEqual(run.Status, status) {
		return result, nil
	}
	return result, r.writeStatus(ctx, run, status)
}

// fetchedSources are the remote sources of one generation of a Placement.
type fetchedSources struct {
	fetch.Result
	uid        types.UID
	generation int64
}

// fetchSources comes before the run's turn, so that a slow server delays no other Placement.
func (r *initializer) fetchSources(ctx context.Context, run *fleetv1.UpdateRun) (fetched fetchedSources, err error) {
	placement := &fleetv1.Placement{}
	if run.Spec.ResourceSnapshotIndex != nil {
		return fetched, nil
	}
	if err := r.Live.Get(ctx, placementKey(run), placement); err != nil {
		return fetched, client.IgnoreNotFound(err) // Planning says that it is missing.
	}
	if err := checkVersion(run, cmp.Or(placement.Spec.Version, run.Spec.Version)); err != nil {
		return fetched, err
	}
	var maxAge time.Duration
	if run.Status.Phase != "" {
		maxAge = max(firstSourceRetry, r.Clock.Since(run.CreationTimestamp.Time)/10)
	}
	fetched.uid, fetched.generation = placement.UID, placement.Generation
	fetched.Result, err = r.Builder.Fetch(ctx, placement, fetch.Options{MaxAge: &maxAge})
	return fetched, err
}

// plan plans the run's stages and takes its snapshot.
func (r *initializer) plan(ctx context.Context, run *fleetv1.UpdateRun, fetched fetchedSources, turn sourcebuild.Turn) (status fleetv1.UpdateRunStatus, _ error) {
	// A run that the cache only believes uninitialized would take a snapshot for nothing.
	if err := r.confirmCurrent(ctx, run); err != nil {
		return status, err
	}
	plan, err := r.planStages(ctx, run)
	if err != nil {
		return status, err
	}
	isFetched := plan.placement.UID == fetched.uid && plan.placement.Generation == fetched.generation
	if !isFetched && run.Spec.ResourceSnapshotIndex == nil && source.HasRemote(plan.placement.Spec.Sources) {
		return status, kubeapi.ErrStale
	}
	// Last, so that a run whose stages cannot be planned leaves no snapshot.
	return r.takeSnapshot(ctx, run, plan, fetched.Result, turn)
}
