package rollout

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// Expendable picks, from the indexes of a Placement's snapshots, those that are not among the
// newest limit, and that none of its Deliveries or runs needs.
func Expendable(indexes []int32, limit int, deliveries []fleetv1.Delivery, runs []fleetv1.UpdateRun) []int32 {
	needed := sets.New[int32]()
	for i := range runs {
		run := &runs[i]
		switch {
		case Finished(run):
		case run.Status.Phase == "":
			return nil // It may be taking any snapshot just now.
		case run.Spec.ResourceSnapshotIndex != nil:
			needed.Insert(*run.Spec.ResourceSnapshotIndex)
		default:
			needed.Insert(run.Status.ResourceSnapshotIndexUsed)
		}
	}
	for i := range deliveries {
		spec := &deliveries[i].Spec
		needed.Insert(spec.ResourceSnapshotIndex)
		if spec.LastHealthy != nil {
			needed.Insert(spec.LastHealthy.ResourceSnapshotIndex)
		}
	}
	oldest := slices.Sorted(slices.Values(indexes))[:max(len(indexes)-limit, 0)]
	return slices.DeleteFunc(oldest, needed.Has)
}
