package snapshot

import (
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

const defaultHistoryLimit = 10

// OverLimit returns those of a Placement's snapshots that are older than its revisionHistoryLimit allows,
// but for that of its last release.
func OverLimit(placement *fleetv1.Placement, snapshots []metav1.PartialObjectMetadata) map[int32]metav1.PartialObjectMetadata {
	byIndex := map[int32]metav1.PartialObjectMetadata{}
	for _, snapshot := range snapshots {
		if index, ok := names.SnapshotIndex(placement.Name, snapshot.Name); ok {
			byIndex[index] = snapshot
		}
	}
	indexes, limit := slices.Sorted(maps.Keys(byIndex)), int(ptr.Deref(placement.Spec.RevisionHistoryLimit, defaultHistoryLimit))
	for _, index := range indexes[max(len(indexes)-limit, 0):] {
		delete(byIndex, index)
	}
	if release := placement.Status.LastRelease; release != nil {
		delete(byIndex, release.ResourceSnapshotIndex)
	}
	return byIndex
}

// Unused picks, from snapshots by index, those that none of the Placement's Deliveries or runs needs.
func Unused(snapshots map[int32]metav1.PartialObjectMetadata, deliveries []fleetv1.Delivery, runs []fleetv1.UpdateRun) (unused []metav1.PartialObjectMetadata) {
	needed := sets.New[int32]()
	for i := range runs {
		run := &runs[i]
		switch {
		case rollout.Finished(run):
		case run.Status.Phase == "":
			return nil // It is initializing, and may be about to use any snapshot.
		case run.Spec.ResourceSnapshotIndex != nil:
			needed.Insert(*run.Spec.ResourceSnapshotIndex)
		default:
			needed.Insert(run.Status.ResourceSnapshotIndexUsed)
		}
	}
	for i := range deliveries {
		needed.Insert(deliveries[i].Spec.ResourceSnapshotIndex)
		if lastHealthy := rollout.LastHealthy(&deliveries[i]); lastHealthy != nil {
			needed.Insert(lastHealthy.ResourceSnapshotIndex)
		}
	}
	for _, index := range slices.Sorted(maps.Keys(snapshots)) {
		if !needed.Has(index) {
			unused = append(unused, snapshots[index])
		}
	}
	return unused
}

// Delete deletes these very snapshots, and not later ones of their names.
func Delete(ctx context.Context, writer client.Writer, snapshots []metav1.PartialObjectMetadata) error {
	for _, snapshot := range snapshots {
		object := &fleetv1.ResourceSnapshot{ObjectMeta: metav1.ObjectMeta{Namespace: snapshot.Namespace, Name: snapshot.Name}}
		if err := writer.Delete(ctx, object, client.Preconditions{UID: &snapshot.UID}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting ResourceSnapshot %s: %w", snapshot.Name, err)
		}
	}
	return nil
}
