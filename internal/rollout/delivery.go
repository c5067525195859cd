package rollout

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// request is what run asks of a cluster.
func request(run *fleetv1.UpdateRun, cluster string, deadline *metav1.MicroTime) fleetv1.DeliverySpec {
	return fleetv1.DeliverySpec{
		PlacementName: run.Spec.PlacementName,
		TargetName:    cluster,
		State:         fleetv1.DeliveryPresent,
		DeliveryContent: fleetv1.DeliveryContent{
			ResourceSnapshotIndex:  run.Status.ResourceSnapshotIndexUsed,
			ResourceSnapshotDigest: run.Status.ResourceSnapshotDigestUsed,
		},
		DriftPolicy:    run.Status.DriftPolicyUsed,
		AdoptionPolicy: run.Status.AdoptionPolicyUsed,
		ApplyDeadline:  deadline,
		RunName:        run.Name,
		RunUID:         run.UID,
	}
}

// InFlight names the clusters that are Updating: the ones whose Deliveries [Next] needs.
func InFlight(status *fleetv1.UpdateRunStatus) []string {
	return clustersIn(status.StagesStatus, fleetv1.ClusterUpdating)
}

// Unfinished names the clusters that are Pending or Updating: the ones whose targets [Next] needs.
func Unfinished(status *fleetv1.UpdateRunStatus) []string {
	return clustersIn(status.StagesStatus, fleetv1.ClusterPending, fleetv1.ClusterUpdating)
}

// verdict is what a Delivery says about one run's request.
type verdict int

const (
	undelivered verdict = iota
	underway
	healthy
	stalled
)

// judge reads only conditions about the current generation, so an old report never counts.
// The delivery is nil when there is none.
func judge(run *fleetv1.UpdateRun, cluster string, delivery *fleetv1.Delivery) (verdict, string) {
	if delivery == nil || !equality.Semantic.DeepEqual(delivery.Spec, request(run, cluster, delivery.Spec.ApplyDeadline)) {
		return undelivered, "its Delivery could not be written; see this run's events"
	}
	report, generation := delivery.Status.Conditions, delivery.Generation
	if stall := conditions.GetAt(report, fleetv1.DeliveryConditionStalled, generation); stall.IsTrue() {
		return stalled, stall.Message
	}
	ready := conditions.GetAt(report, fleetv1.DeliveryConditionReady, generation)
	if ready.IsTrue() {
		return healthy, ""
	}
	return underway, cmp.Or(ready.Message, "its syncer has not reported")
}
