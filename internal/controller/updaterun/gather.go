package updaterun

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/dependency/cached"
	"github.com/sluice-fleet/sluice/internal/index"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/snapshot"
	cachedwindows "github.com/sluice-fleet/sluice/internal/window/cached"
)

// gather collects what an active run's next step depends on. It only reads.
func (r *Reconciler) gather(ctx context.Context, run *fleetv1.UpdateRun, placement *fleetv1.Placement, lock rollout.Lock) (facts rollout.Facts, err error) {
	facts = rollout.Facts{Run: run, Lock: lock, ManagerStart: r.managerStart(), Now: r.Clock.Now()}
	if lock.State != rollout.LockHeld && lock.Why.Reason != fleetv1.ReasonSuperseded {
		return facts, nil
	}
	facts.Selector, facts.Suspended = selectorOf(placement), placement.Spec.Suspend
	if facts.Targets, err = r.targets(ctx, run); err != nil {
		return facts, err
	}
	if err := r.markStaleHeartbeats(ctx, run, facts.Targets); err != nil {
		return facts, err
	}
	fleet, err := cached.Fleet(ctx, r.Client, placement)
	if err != nil {
		return facts, err
	}
	facts.Dependencies = fleet.Blockers(placement.Name, facts.Targets)
	if facts.Deliveries, err = r.deliveries(ctx, run); err != nil {
		return facts, err
	}
	if facts.Approvals, err = r.approvals(ctx, run); err != nil {
		return facts, err
	}
	checks, err := r.checks(ctx, run)
	if err != nil {
		return facts, err
	}
	facts.Checks, facts.Unproven = rollout.SortChecks(run, checks)
	if facts.Windows, err = cachedwindows.Windows(ctx, r.Client, placement, facts.Now); err != nil {
		return facts, err
	}
	spec, unusable := r.snapshotUsed(ctx, run)
	if unusable != nil && !conditions.IsProblem(unusable) {
		return facts, unusable
	}
	facts.Resolve = func(cluster string) (fleetv1.DeliveryContent, error) {
		if unusable != nil {
			return fleetv1.DeliveryContent{}, unusable
		}
		return manifest.Resolve(spec, facts.Targets[cluster].Object)
	}
	return facts, nil
}

// confirmRemovals fails with kubeapi.ErrStale if the step admits a cluster for removal that, by the API
// server, is selected again.
func (r *Reconciler) confirmRemovals(ctx context.Context, run *fleetv1.UpdateRun, step rollout.Step) error {
	for _, spec := range step.Deliveries {
		if spec.State != fleetv1.DeliveryAbsent || slices.Contains(rollout.Clusters(&run.Status, fleetv1.ClusterUpdating), spec.TargetName) {
			continue
		}
		placement, target := &fleetv1.Placement{}, &fleetv1.SyncTarget{}
		if err := errors.Join(r.Live.Get(ctx, placementKey(run), placement),
			r.Live.Get(ctx, client.ObjectKey{Namespace: run.Namespace, Name: spec.TargetName}, target)); err != nil {
			return err
		}
		if selectorOf(placement).Matches(labels.Set(target.Labels)) {
			return kubeapi.ErrStale
		}
	}
	return nil
}

func selectorOf(placement *fleetv1.Placement) labels.Selector {
	selector, err := placement.Spec.TargetSelector.AsSelector()
	if err != nil {
		return labels.Everything() // An invalid selector removes the Placement from no cluster.
	}
	return selector
}

// snapshotUsed returns the snapshot that the run initialized with, without its content.
func (r *Reconciler) snapshotUsed(ctx context.Context, run *fleetv1.UpdateRun) (*fleetv1.ResourceSnapshotSpec, error) {
	cached := r.caches.of(run)
	if cached.snapshot == nil {
		used, err := snapshot.Get(ctx, r.Live, snapshot.UsedBy(run))
		if err != nil {
			return nil, err
		}
		if used.Spec.KeyID != "" {
			key, err := snapshot.Key(ctx, r.Live, run.Namespace, &used.Spec)
			if err != nil {
				return nil, err
			}
			cached.snapshotKey = &key
		}
		used.Spec.Content = nil
		cached.snapshot = &used.Spec
	}
	return cached.snapshot, nil
}

// targets asks the API server when the cache lacks one, since a missing target is skipped for good.
func (r *Reconciler) targets(ctx context.Context, run *fleetv1.UpdateRun) (map[string]rollout.Target, error) {
	targets, err := listTargets(ctx, r.Client, run.Namespace)
	if err != nil {
		return nil, err
	}
	for _, name := range rollout.Clusters(&run.Status, fleetv1.ClusterPending, fleetv1.ClusterUpdating) {
		if _, cached := targets[name]; !cached {
			return listTargets(ctx, r.Live, run.Namespace)
		}
	}
	return targets, nil
}

func listTargets(ctx context.Context, reader client.Reader, namespace string) (map[string]rollout.Target, error) {
	list := &fleetv1.SyncTargetList{}
	if err := reader.List(ctx, list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing SyncTargets: %w", err)
	}
	return rollout.TargetsByName(list.Items), nil
}

// deliveries returns the Placement's Deliveries by cluster, never older than the run's own writes.
func (r *Reconciler) deliveries(ctx context.Context, run *fleetv1.UpdateRun) (map[string]*fleetv1.Delivery, error) {
	list := &fleetv1.DeliveryList{}
	err := r.Client.List(ctx, list, client.InNamespace(run.Namespace), index.OfPlacement(run.Spec.PlacementName), client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, fmt.Errorf("listing Deliveries: %w", err)
	}
	deliveries := make(map[string]*fleetv1.Delivery, len(list.Items))
	for i := range list.Items {
		deliveries[list.Items[i].Spec.TargetName] = &list.Items[i]
	}

	cached, now := r.caches.of(run), r.Clock.Now()
	for cluster, write := range cached.written {
		listed := deliveries[cluster]
		if !now.Before(write.until) || listed != nil && listed.UID == write.delivery.UID && listed.Generation >= write.delivery.Generation {
			delete(cached.written, cluster)
		} else {
			deliveries[cluster] = write.delivery
		}
	}
	for _, cluster := range rollout.WrittenClusters(&run.Status) {
		if known := deliveries[cluster]; known != nil && known.Spec.RunUID == run.UID {
			continue
		}
		live := &fleetv1.Delivery{}
		switch err := r.Live.Get(ctx, deliveryKey(run, cluster), live); {
		case apierrors.IsNotFound(err):
			delete(deliveries, cluster)
		case err != nil:
			return nil, fmt.Errorf("reading the Delivery to %s: %w", cluster, err)
		default:
			deliveries[cluster] = live
		}
	}
	return deliveries, nil
}

// runs lists cached runs, which the caller must not change.
func (r *Reconciler) runs(ctx context.Context, namespace string, which client.ListOption) ([]fleetv1.UpdateRun, error) {
	list := &fleetv1.UpdateRunList{}
	err := r.Client.List(ctx, list, client.InNamespace(namespace), which, client.UnsafeDisableDeepCopy)
	return list.Items, err
}
