package placement

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/dependency/cached"
	"github.com/sluice-fleet/sluice/internal/keys"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/snapshot"
	"github.com/sluice-fleet/sluice/internal/teardown"
)

// finalize removes what belongs to a deleted Placement, in order. It returns what it is waiting
// for, which is nothing once only the finalizer is left.
func (r *Reconciler) finalize(ctx context.Context, placement *fleetv1.Placement) (conditions.State, error) {
	// The run could otherwise write a Delivery after the last one has been removed.
	if holders := rollout.LockHolders(placement); len(holders) > 0 {
		return conditions.False(fleetv1.ReasonDeleting, "waiting for run %s to end", conditions.Names(holders)), nil
	}
	// The cache does the bulk of the work, and the API server confirms that nothing is left.
	for _, reader := range []client.Reader{r.Client, r.Live} {
		if waiting, err := r.removeDeliveries(ctx, reader, placement); err != nil || waiting.IsPresent() {
			return waiting, err
		}
	}
	snapshots, err := snapshot.List(ctx, r.Live, placement)
	if err != nil {
		return conditions.State{}, err
	}
	if err := snapshot.Delete(ctx, r.Client, snapshots); err != nil {
		return conditions.State{}, err
	}
	return conditions.State{}, keys.Delete(ctx, r.Live, r.Client, keys.OfPlacement(placement.Namespace, placement.Name))
}

func (r *Reconciler) removeDeliveries(ctx context.Context, reader client.Reader, placement *fleetv1.Placement) (conditions.State, error) {
	deliveries, err := listDeliveries(ctx, reader, placement)
	if err != nil || len(deliveries) == 0 {
		return conditions.State{}, err
	}
	uninstall, err := teardown.MustUninstall(ctx, r.Live, placement.Namespace, placement.Spec.DeletionPolicy)
	if err != nil {
		return conditions.State{}, err
	}
	fleet, err := cached.Fleet(ctx, r.Client, placement)
	if err != nil {
		return conditions.State{}, err
	}
	var installed []string
	var waiting conditions.State
	dependents := fleet.Blockers(placement.Name, nil)
	for i := range deliveries {
		delivery, served := &deliveries[i], false
		if uninstall {
			if served, err = r.hasTarget(ctx, delivery); err != nil {
				return conditions.State{}, err
			}
		}
		if blocker := dependents(delivery.Spec.TargetName, fleetv1.DeliveryAbsent); served && blocker.IsPresent() && delivery.Spec.State != fleetv1.DeliveryAbsent {
			waiting = conditions.False(blocker.Reason, "%s; to leave the objects on the clusters, set spec.deletionPolicy to Orphan", blocker.Message)
		} else if isInstalled, err := teardown.Delivery(ctx, r.Client, delivery, served); err != nil {
			return conditions.State{}, err
		} else if isInstalled {
			installed = append(installed, delivery.Spec.TargetName)
		}
	}
	if len(installed) == 0 {
		return waiting, nil
	}
	return conditions.False(fleetv1.ReasonRemovingObjects,
		"removing the objects from %s; to leave them there, set spec.deletionPolicy to Orphan", conditions.Names(installed)), nil
}

// hasTarget reports whether any syncer could still answer a Delivery.
func (r *Reconciler) hasTarget(ctx context.Context, delivery *fleetv1.Delivery) (bool, error) {
	target := &fleetv1.SyncTarget{ObjectMeta: metav1.ObjectMeta{Namespace: delivery.Namespace, Name: delivery.Spec.TargetName}}
	for _, reader := range []client.Reader{r.Client, r.Live} {
		if err := reader.Get(ctx, client.ObjectKeyFromObject(target), target); err == nil {
			return true, nil
		} else if client.IgnoreNotFound(err) != nil {
			return false, fmt.Errorf("reading SyncTarget %s: %w", delivery.Spec.TargetName, err)
		}
	}
	return false, nil
}
