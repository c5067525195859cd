package view

import (
	"cmp"
	"fmt"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// tableGap is kubectl's.
const tableGap = 3

// Fleet lays out targets against Placements.
func Fleet(targets []fleetv1.SyncTarget, placements []string, deliveries []fleetv1.Delivery) []Line {
	type cell struct{ target, placement string }
	held := map[cell]*fleetv1.Delivery{}
	for i := range deliveries {
		held[cell{deliveries[i].Spec.TargetName, deliveries[i].Spec.PlacementName}] = &deliveries[i]
	}
	rows := [][]span{cells(append([]string{"TARGET", "STATUS"}, placements...)...)}
	for _, target := range targets {
		ready := conditions.Get(target.Status.Conditions, fleetv1.SyncTargetConditionReady)
		status := styled(red, cmp.Or(string(ready.Reason), "Unknown"))
		if ready.IsTrue() {
			status = styled(green, "Ready")
		}
		if target.Spec.Unschedulable {
			status.text += ",Unschedulable"
		}
		row := []span{styled(plain, target.Name), status}
		for _, placement := range placements {
			row = append(row, holding(held[cell{target.Name, placement}], ready.IsTrue()))
		}
		rows = append(rows, row)
	}
	return table(rows, tableGap)
}

// holding says which snapshot a cluster was asked to hold, and how that stands.
func holding(delivery *fleetv1.Delivery, connected bool) span {
	if delivery == nil {
		return styled(faint, "-")
	}
	report := func(t conditions.Type) conditions.State {
		return conditions.GetAt(delivery.Status.Conditions, t, delivery.Generation)
	}
	ready, applied := report(fleetv1.DeliveryConditionReady).IsTrue(), report(fleetv1.DeliveryConditionApplied)
	word, tone := "Progressing", cyan
	switch {
	case delivery.Spec.State == fleetv1.DeliveryAbsent && ready:
		return styled(faint, "-")
	case !connected:
		// The last report may be of any age.
		word, tone = "Unknown", yellow
	case delivery.Spec.State == fleetv1.DeliveryAbsent:
		word = "Removing"
	case ready:
		word, tone = "Healthy", green
	case applied.IsFalse():
		word, tone = "NotApplied", red
	case report(fleetv1.DeliveryConditionStalled).IsTrue():
		word, tone = "Failed", red
	case delivery.Status.LastHealthyGeneration == delivery.Generation:
		word, tone = "Unhealthy", yellow
	}
	return styled(tone, fmt.Sprintf("%d %s", delivery.Spec.ResourceSnapshotIndex, word))
}
