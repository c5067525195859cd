package rollout

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// DeliverySpec returns what a run asks of one of the stage's clusters, without a deadline. The
// deletion stage ignores content.
func (s Stage) DeliverySpec(run *fleetv1.UpdateRun, cluster string, content fleetv1.DeliveryContent) fleetv1.DeliverySpec {
	if s.IsDeletion {
		content = fleetv1.DeliveryContent{ResourceSnapshotIndex: run.Status.ResourceSnapshotIndexUsed}
	}
	return fleetv1.DeliverySpec{
		PlacementName:   run.Spec.PlacementName,
		TargetName:      cluster,
		State:           s.deliveryState(),
		DeliveryContent: content,
		DriftPolicy:     run.Status.DriftPolicyUsed,
		AdoptionPolicy:  run.Status.AdoptionPolicyUsed,
		ReleaseTime:     releaseTimeOf(run),
		RunName:         run.Name,
		RunUID:          run.UID,
	}
}

func releaseTimeOf(run *fleetv1.UpdateRun) *metav1.MicroTime {
	if catchUp := run.Status.CatchUp; catchUp != nil {
		return &catchUp.ReleaseTime
	}
	return run.Status.InitializedTime
}

// SetDeliverySpec gives a Delivery the spec that a [Step] asks for, and remembers what was last healthy on
// the cluster. The delivery is empty when there is none yet.
func SetDeliverySpec(delivery *fleetv1.Delivery, spec fleetv1.DeliverySpec) {
	switch current := delivery.Spec; {
	case spec.LastHealthy != nil: // The step has already chosen it.
	case current.RunUID == spec.RunUID:
		// A run writes a cluster's content once, and may then only move its deadline.
		if current.ApplyDeadline != nil {
			delivery.Spec.ApplyDeadline = spec.ApplyDeadline
		}
		return
	case spec.State == fleetv1.DeliveryAbsent:
		if current.ResourceSnapshotIndex > 0 {
			spec.DeliveryContent = current.DeliveryContent
		}
	case WasHealthy(delivery):
		spec.LastHealthy, spec.LastHealthyReleaseTime = &current.DeliveryContent, current.ReleaseTime
		spec.Rollback = spec.ResourceSnapshotIndex < current.ResourceSnapshotIndex
	default:
		keepLastHealthy(&spec, delivery)
	}
	delivery.Spec = spec
}

// keepLastHealthy is for a spec that replaces content which a rollback must not return to.
func keepLastHealthy(spec *fleetv1.DeliverySpec, current *fleetv1.Delivery) {
	spec.LastHealthy, spec.LastHealthyReleaseTime = LastHealthy(current).DeepCopy(), current.Spec.LastHealthyReleaseTime
	spec.Rollback = goesBack(current.Spec, spec.ResourceSnapshotIndex)
}

// goesBack reports whether a snapshot is older than a Delivery's, or is the one that it has yet to go back to.
func goesBack(current fleetv1.DeliverySpec, index int32) bool {
	return current.State == fleetv1.DeliveryPresent && (index < current.ResourceSnapshotIndex || index == current.ResourceSnapshotIndex && current.Rollback)
}

// LastHealthy returns the content that a rollback returns to, or nil.
func LastHealthy(delivery *fleetv1.Delivery) *fleetv1.DeliveryContent {
	return cmp.Or(delivery.Spec.LastHealthy, delivery.Status.LastHealthy)
}

// mayStillWrite reports whether a syncer could begin a write for a Delivery that has a deadline.
func mayStillWrite(delivery *fleetv1.Delivery, now time.Time) bool {
	progress, _ := reportedProgress(delivery)
	applied, deadline := conditions.GetAt(delivery.Status.Conditions, fleetv1.DeliveryConditionApplied, delivery.Generation), delivery.Spec.ApplyDeadline
	return deadline != nil && deadline.After(now) && progress == inProgress && !applied.IsTrue()
}

// WasHealthy reports whether a Delivery's content has been healthy on its cluster, if only for a time.
func WasHealthy(delivery *fleetv1.Delivery) bool {
	progress, _ := reportedProgress(delivery)
	return delivery.Spec.State == fleetv1.DeliveryPresent && (progress == healthy || delivery.Status.LastHealthyGeneration == delivery.Generation)
}

// Uninstalled reports whether a Delivery's objects have been removed from its cluster.
func Uninstalled(delivery *fleetv1.Delivery) bool {
	progress, _ := reportedProgress(delivery)
	return delivery.Spec.State == fleetv1.DeliveryAbsent && progress == healthy
}

// WrittenClusters names the clusters that the run may have written, and about which [Next] is deciding.
func WrittenClusters(status *fleetv1.UpdateRunStatus) (names []string) {
	for cluster := range clusters(status) {
		if cluster.Phase == fleetv1.ClusterUpdating || status.Rollback != nil && wasWritten(cluster) && !cluster.Stranded {
			names = append(names, cluster.ClusterName)
		}
	}
	return names
}

// WrittenBy reports whether a Delivery, which may be nil, has this very run's request.
func WrittenBy(run *fleetv1.UpdateRun, delivery *fleetv1.Delivery) bool {
	return delivery != nil && delivery.Spec.RunUID == run.UID
}

// deliveryProgress is what a Delivery says about one run's request.
type deliveryProgress int

const (
	notWritten deliveryProgress = iota
	inProgress
	healthy
	stalled
)

const notWrittenMessage = "its Delivery could not be written; see this run's events"

// progressOf says how far a cluster is with what the run asked of it. The delivery is nil when there is none.
func progressOf(run *fleetv1.UpdateRun, state fleetv1.DeliveryState, delivery *fleetv1.Delivery) (deliveryProgress, string) {
	if !WrittenBy(run, delivery) {
		return notWritten, notWrittenMessage
	}
	spec, plan := &delivery.Spec, &run.Status
	if spec.State != state || state == fleetv1.DeliveryPresent &&
		(spec.ResourceSnapshotIndex != plan.ResourceSnapshotIndexUsed || spec.ResourceSnapshotDigest != plan.ResourceSnapshotDigestUsed) {
		return stalled, "someone pointed its Delivery at other content"
	}
	return reportedProgress(delivery)
}

// reportedProgress reads only conditions about the current generation, so an old report never counts.
func reportedProgress(delivery *fleetv1.Delivery) (deliveryProgress, string) {
	report, generation := delivery.Status.Conditions, delivery.Generation
	if stall := conditions.GetAt(report, fleetv1.DeliveryConditionStalled, generation); stall.IsTrue() {
		return stalled, cmp.Or(stall.Message, string(stall.Reason))
	}
	ready := conditions.GetAt(report, fleetv1.DeliveryConditionReady, generation)
	if ready.IsTrue() {
		return healthy, ""
	}
	return inProgress, cmp.Or(ready.Message, "its syncer has not reported")
}
