package runview

import (
	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// DeliveryState is the state of a Placement on one cluster.
type DeliveryState string

// The states.
const (
	// DeliveryNone is a cluster that does not have the Placement.
	DeliveryNone        DeliveryState = ""
	DeliveryHealthy     DeliveryState = "Healthy"
	DeliveryProgressing DeliveryState = "Progressing"
	DeliveryRemoving    DeliveryState = "Removing"
	DeliveryNotApplied  DeliveryState = "NotApplied"
	DeliveryFailed      DeliveryState = "Failed"
	// DeliveryUnhealthy is content that was healthy before.
	DeliveryUnhealthy DeliveryState = "Unhealthy"
	// DeliveryUnknown is a cluster that is not Ready, whose last report may be of any age.
	DeliveryUnknown DeliveryState = "Unknown"
)

// FleetRow is one cluster.
type FleetRow struct {
	rollout.Target

	// Cells has one for each Placement that was asked for.
	Cells []FleetCell
}

// FleetCell is the snapshot of one Placement that a cluster was given.
type FleetCell struct {
	State    DeliveryState
	Snapshot int32
}

// Fleet sets targets against Placements.
func Fleet(targets []fleetv1.SyncTarget, placements []string, deliveries []fleetv1.Delivery) []FleetRow {
	type key struct{ target, placement string }
	byKey := map[key]*fleetv1.Delivery{}
	for i := range deliveries {
		byKey[key{deliveries[i].Spec.TargetName, deliveries[i].Spec.PlacementName}] = &deliveries[i]
	}
	rows := make([]FleetRow, len(targets))
	for i := range rows {
		row := &rows[i]
		row.Target, _ = rollout.TargetOf(&targets[i])
		for _, placement := range placements {
			var cell FleetCell
			if delivery := byKey[key{row.Name, placement}]; delivery != nil {
				cell = FleetCell{deliveryState(delivery, row.Ready.IsTrue()), delivery.Spec.ResourceSnapshotIndex}
			}
			row.Cells = append(row.Cells, cell)
		}
	}
	return rows
}

func deliveryState(delivery *fleetv1.Delivery, targetReady bool) DeliveryState {
	report := func(t conditions.Type) conditions.State {
		return conditions.GetAt(delivery.Status.Conditions, t, delivery.Generation)
	}
	switch {
	case rollout.Uninstalled(delivery):
		return DeliveryNone
	case !targetReady:
		return DeliveryUnknown
	case delivery.Spec.State == fleetv1.DeliveryAbsent:
		return DeliveryRemoving
	case report(fleetv1.DeliveryConditionReady).IsTrue():
		return DeliveryHealthy
	case report(fleetv1.DeliveryConditionApplied).IsFalse():
		return DeliveryNotApplied
	case report(fleetv1.DeliveryConditionStalled).IsTrue():
		return DeliveryFailed
	case delivery.Status.LastHealthyGeneration == delivery.Generation:
		return DeliveryUnhealthy
	}
	return DeliveryProgressing
}

// ClustersOnSnapshot counts the clusters that have a run's snapshot now. It compares digests too,
// since a Placement that was created again numbers its snapshots from 1.
func ClustersOnSnapshot(run *fleetv1.UpdateRun, deliveries []fleetv1.Delivery) (count int) {
	for i := range deliveries {
		spec := &deliveries[i].Spec
		if spec.State != fleetv1.DeliveryAbsent && spec.ResourceSnapshotIndex == run.Status.ResourceSnapshotIndexUsed &&
			(spec.ResourceSnapshotDigest == "" || spec.ResourceSnapshotDigest == run.Status.ResourceSnapshotDigestUsed) {
			count++
		}
	}
	return count
}
