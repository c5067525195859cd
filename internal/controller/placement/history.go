package placement

import (
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/teardown"
)

const defaultHistoryLimit = 10

// trimHistory deletes the snapshots that the cache, and then the API server, show to be expendable.
func (r *Reconciler) trimHistory(ctx context.Context, placement *fleetv1.Placement) error {
	snapshots, err := expendable(ctx, r.Client, placement)
	if err == nil && len(snapshots) > 0 {
		snapshots, err = expendable(ctx, r.Live, placement)
	}
	if err != nil {
		return err
	}
	return r.deleteSnapshots(ctx, snapshots)
}

func expendable(ctx context.Context, reader client.Reader, placement *fleetv1.Placement) ([]metav1.PartialObjectMetadata, error) {
	limit := int(ptr.Deref(placement.Spec.RevisionHistoryLimit, defaultHistoryLimit))
	snapshots, err := listSnapshots(ctx, reader, placement)
	if err != nil || len(snapshots) <= limit {
		return nil, err
	}
	byIndex := map[int32]metav1.PartialObjectMetadata{}
	for _, snapshot := range snapshots {
		if index, ok := names.SnapshotIndex(placement.Name, snapshot.Name); ok {
			byIndex[index] = snapshot
		}
	}
	// Runs first: one that ends between the two lists has left its snapshot in the Deliveries.
	runs, err := listRuns(ctx, reader, placement)
	if err != nil {
		return nil, err
	}
	deliveries, err := listDeliveries(ctx, reader, placement)
	if err != nil {
		return nil, err
	}
	var found []metav1.PartialObjectMetadata
	for _, index := range rollout.Expendable(slices.Collect(maps.Keys(byIndex)), limit, deliveries, runs) {
		found = append(found, byIndex[index])
	}
	return found, nil
}

func (r *Reconciler) deleteSnapshots(ctx context.Context, snapshots []metav1.PartialObjectMetadata) error {
	for _, snapshot := range snapshots {
		object := &fleetv1.ResourceSnapshot{ObjectMeta: metav1.ObjectMeta{Namespace: snapshot.Namespace, Name: snapshot.Name}}
		if err := r.Client.Delete(ctx, object, client.Preconditions{UID: &snapshot.UID}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting ResourceSnapshot %s: %w", snapshot.Name, err)
		}
	}
	return nil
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
