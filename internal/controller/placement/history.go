package placement

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/index"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/snapshot"
	"github.com/sluice-fleet/sluice/internal/teardown"
)

// trimHistory deletes the snapshots that the cache, and then the API server, show to be unused.
func (r *Reconciler) trimHistory(ctx context.Context, placement *fleetv1.Placement) error {
	unused, err := unusedSnapshots(ctx, r.Client, placement, index.UnfinishedOf(placement.Name))
	if err == nil && len(unused) > 0 {
		unused, err = unusedSnapshots(ctx, r.Live, placement, index.LiveUnfinishedOf(placement.Name))
	}
	if err != nil {
		return err
	}
	return snapshot.Delete(ctx, r.Client, unused)
}

func unusedSnapshots(ctx context.Context, reader client.Reader, placement *fleetv1.Placement, unfinished client.ListOption) ([]metav1.PartialObjectMetadata, error) {
	all, err := snapshot.List(ctx, reader, placement)
	old := snapshot.OverLimit(placement, all)
	if err != nil || len(old) == 0 {
		return nil, err
	}
	// Runs first: one that ends between the two lists has left its snapshot in the Deliveries.
	runs, err := listRuns(ctx, reader, placement.Namespace, unfinished)
	if err != nil {
		return nil, err
	}
	deliveries, err := listDeliveries(ctx, reader, placement)
	if err != nil {
		return nil, err
	}
	return snapshot.Unused(old, deliveries, runs), nil
}

// collectUninstalled deletes the Deliveries that a deletion stage has emptied, once no run can be
// waiting to read their reports.
func (r *Reconciler) collectUninstalled(ctx context.Context, placement *fleetv1.Placement) error {
	if placement.Status.ActiveRun != "" {
		return nil
	}
	deliveries, err := listDeliveries(ctx, r.Client, placement)
	deliveries = slices.DeleteFunc(deliveries, func(delivery fleetv1.Delivery) bool { return !rollout.Uninstalled(&delivery) })
	if err != nil || len(deliveries) == 0 {
		return err
	}
	live := &fleetv1.Placement{}
	if err := r.Live.Get(ctx, client.ObjectKeyFromObject(placement), live); err != nil || live.Status.ActiveRun != "" {
		return client.IgnoreNotFound(err)
	}
	for i := range deliveries {
		if _, err := teardown.Delivery(ctx, r.Client, &deliveries[i], true); err != nil {
			return err
		}
	}
	return nil
}
