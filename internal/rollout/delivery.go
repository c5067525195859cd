package rollout

import (
	"cmp"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// Point gives a Delivery the spec that a [Step] asks for, and remembers what was last healthy on
// the cluster. The delivery is empty when there is none yet.
func Point(delivery *fleetv1.Delivery, spec fleetv1.DeliverySpec) {
	switch held := delivery.Spec; {
	case spec.LastHealthy != nil: // A rollback says it all.
	case held.RunUID == spec.RunUID:
		return // The step did not see its own earlier write.
	case spec.State == fleetv1.DeliveryAbsent:
		if held.ResourceSnapshotIndex > 0 {
			spec.DeliveryContent = held.DeliveryContent
		}
	case wasHealthy(delivery):
		spec.LastHealthy = &held.DeliveryContent
	default:
		spec.LastHealthy = held.LastHealthy
	}
	delivery.Spec = spec
}

func wasHealthy(delivery *fleetv1.Delivery) bool {
	v, _ := reportOf(delivery)
	return delivery.Spec.State == fleetv1.DeliveryPresent && (v == healthy || delivery.Status.LastHealthyGeneration == delivery.Generation)
}

// Uninstalled reports whether a Delivery's objects have been removed from its cluster.
func Uninstalled(delivery *fleetv1.Delivery) bool {
	v, _ := reportOf(delivery)
	return delivery.Spec.State == fleetv1.DeliveryAbsent && v == healthy
}

// Written names the clusters that the run may have written, and about which [Next] is deciding.
func Written(status *fleetv1.UpdateRunStatus) (names []string) {
	for cluster := range clusters(status) {
		if cluster.Phase == fleetv1.ClusterUpdating || status.Rollback != nil && touched(cluster) && !cluster.Stranded {
			names = append(names, cluster.ClusterName)
		}
	}
	return names
}

func writtenBy(run *fleetv1.UpdateRun, delivery *fleetv1.Delivery) bool {
	return delivery != nil && delivery.Spec.RunUID == run.UID
}

// verdict is what a Delivery says about one run's request.
type verdict int

const (
	undelivered verdict = iota
	underway
	healthy
	stalled
)

const refused = "its Delivery could not be written; see this run's events"

// judge says how a cluster fares with what the run asked of it. The delivery is nil when there is none.
func judge(run *fleetv1.UpdateRun, state fleetv1.DeliveryState, delivery *fleetv1.Delivery) (verdict, string) {
	if !writtenBy(run, delivery) {
		return undelivered, refused
	}
	spec, plan := &delivery.Spec, &run.Status
	if spec.State != state || state == fleetv1.DeliveryPresent &&
		(spec.ResourceSnapshotIndex != plan.ResourceSnapshotIndexUsed || spec.ResourceSnapshotDigest != plan.ResourceSnapshotDigestUsed) {
		return stalled, "someone pointed its Delivery at other content"
	}
	return reportOf(delivery)
}

// reportOf reads only conditions about the current generation, so an old report never counts.
func reportOf(delivery *fleetv1.Delivery) (verdict, string) {
	report, generation := delivery.Status.Conditions, delivery.Generation
	if stall := conditions.GetAt(report, fleetv1.DeliveryConditionStalled, generation); stall.IsTrue() {
		return stalled, cmp.Or(stall.Message, string(stall.Reason))
	}
	ready := conditions.GetAt(report, fleetv1.DeliveryConditionReady, generation)
	if ready.IsTrue() {
		return healthy, ""
	}
	return underway, cmp.Or(ready.Message, "its syncer has not reported")
}
