package snapshot_test

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/snapshot"
)

func TestExpendableSnapshots(t *testing.T) {
	g := NewWithT(t)
	expendable := func(limit int32, deliveries []fleetv1.Delivery, runs []fleetv1.UpdateRun) (indexes []int32) {
		placement := &fleetv1.Placement{ObjectMeta: metav1.ObjectMeta{Name: "shop"}, Spec: fleetv1.PlacementSpec{RevisionHistoryLimit: &limit}}
		var existing []metav1.PartialObjectMetadata
		for _, index := range []int32{7, 1, 2, 3, 4, 5, 6} {
			existing = append(existing, metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: names.Snapshot("shop", index)}})
		}
		for _, unused := range snapshot.Unused(snapshot.OverLimit(placement, existing), deliveries, runs) {
			index, _ := names.SnapshotIndex("shop", unused.Name)
			indexes = append(indexes, index)
		}
		return indexes
	}
	deliveries := []fleetv1.Delivery{{Spec: fleetv1.DeliverySpec{
		DeliveryContent: fleetv1.DeliveryContent{ResourceSnapshotIndex: 2},
		LastHealthy:     &fleetv1.DeliveryContent{ResourceSnapshotIndex: 1},
	}}}
	runs := []fleetv1.UpdateRun{{Status: fleetv1.UpdateRunStatus{Phase: fleetv1.RunInitialized, ResourceSnapshotIndexUsed: 3}}}

	g.Expect(expendable(2, deliveries, runs)).To(ConsistOf(int32(4), int32(5)))
	g.Expect(expendable(10, nil, nil)).To(BeEmpty())
	g.Expect(expendable(2, deliveries, append(runs, fleetv1.UpdateRun{}))).To(BeEmpty(), "a run is initializing")
}
