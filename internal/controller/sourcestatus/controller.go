// Package sourcestatus asks the servers of each Placement's remote sources for changes, and says in
// its status what they have. It changes no cluster: a run fetches for itself.
package sourcestatus

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/sluice-fleet/sluice/internal/source"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/snapshot"
	"github.com/sluice-fleet/sluice/internal/source/fetch"
)

// Name is this controller's name in logs and metrics. It runs with the placement controller.
const Name = "placement-sources"

// Most workers only wait for a server, or for another worker that does, which costs nothing.
const workers = 1000

// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=placements,verbs=get;list;watch
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=placements/status,verbs=update
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch

// Reconciler reconciles the part of a Placement's status that is about its sources.
type Reconciler struct {
	Client  client.Client
	Fetcher *fetch.Fetcher
	Clock   clock.PassiveClock

	// known has each Placement's last [fetch.Result] without an error.
	known sync.Map
}

// SetupWithManager registers the reconciler.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager, options controller.Options) error {
	options.MaxConcurrentReconciles = workers
	return ctrl.NewControllerManagedBy(mgr).
		Named(Name).
		WithOptions(options).
		For(&fleetv1.Placement{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesMetadata(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(r.placementsOfSecret)).
		Complete(r)
}

func (r *Reconciler) placementsOfSecret(ctx context.Context, secret client.Object) (requests []ctrl.Request) {
	list := &fleetv1.PlacementList{}
	if err := r.Client.List(ctx, list, client.InNamespace(secret.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the Placements that an event concerns")
	}
	for i := range list.Items {
		if placement := &list.Items[i]; source.SecretNames(placement.Spec.Sources).Has(secret.GetName()) {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(placement)})
		}
	}
	return requests
}

// Reconcile fetches what is due, and comes back when the next answer is too old.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	placement := &fleetv1.Placement{}
	if err := r.Client.Get(ctx, req.NamespacedName, placement); err != nil || !placement.DeletionTimestamp.IsZero() {
		r.known.Delete(req)
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	last, _ := r.known.Load(req)
	known, _ := last.(fetch.Result)
	fetched, err := r.Fetcher.Fetch(ctx, placement, fetch.Options{Known: known})
	ready, isProblem := conditions.FromProblem(err)
	switch {
	case isProblem:
	case err != nil:
		return ctrl.Result{}, err
	case source.HasRemote(placement.Spec.Sources):
		r.known.Store(req, fetched)
		ready = conditions.True(fleetv1.ReasonFetched, "fetched %s", conditions.Count(len(fetched.Revisions()), "source"))
	}
	if err := r.writeStatus(ctx, placement, ready, fetched); err != nil || !ready.IsPresent() {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: max(fetched.Expiry.Sub(r.Clock.Now()), time.Millisecond)}, nil
}

// writeStatus is a locked write, because the same status records the runs' lock.
func (r *Reconciler) writeStatus(ctx context.Context, fetchedFor *fleetv1.Placement, ready conditions.State, fetched fetch.Result) error {
	backoff := wait.Backoff{Duration: 10 * time.Millisecond, Factor: 2, Steps: 8}
	return client.IgnoreNotFound(retry.RetryOnConflict(backoff, func() error {
		placement := &fleetv1.Placement{}
		if err := r.Client.Get(ctx, client.ObjectKeyFromObject(fetchedFor), placement); err != nil ||
			placement.UID != fetchedFor.UID || placement.Generation != fetchedFor.Generation {
			return err
		}
		status, before := &placement.Status, placement.Status.DeepCopy()
		conditions.For(&status.Conditions, placement.Generation, r.Clock.Now()).Set(fleetv1.PlacementConditionSourcesReady, ready)
		if !ready.IsFalse() {
			status.Sources = fetched.Revisions()
		}
		if status.Version = snapshot.VersionOf(placement, status.Sources); equality.Semantic.DeepEqual(before, status) {
			return nil
		}
		return r.Client.Status().Update(ctx, placement)
	}))
}
