package rollout

import (
	"slices"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// waitsForSchedulable holds a stage that would update none of its clusters, though nobody has chosen
// to skip them. The next stage would otherwise get a release that no cluster has tried.
func (s *stepper) waitsForSchedulable(stage *Stage) bool {
	if counts := stage.recount(); stage.AllowEmpty || counts.Pending+counts.Skipped < counts.Total || s.hasClusterToUpdate(*stage) {
		return false
	}
	unnamed := slices.DeleteFunc(slices.Collect(stage.in(fleetv1.ClusterPending, fleetv1.ClusterSkipped)), func(cluster *fleetv1.ClusterStatus) bool {
		return s.skips.named.Has(cluster.ClusterName)
	})
	if len(unnamed) == 0 || !s.laterStageHasClusters(stage) {
		return false
	}
	for _, cluster := range unnamed {
		if _, exists := s.Targets[cluster.ClusterName]; exists {
			cluster.Phase, cluster.Message = fleetv1.ClusterPending, ""
		}
	}
	if s.hasClusterToUpdate(*stage) {
		return false
	}
	stage.ReadinessWait = nil
	stage.resetCheckWaits()
	s.waits = append(s.waits, conditions.False(fleetv1.ReasonWaitingForTargets,
		"it has updated no cluster, because each is unschedulable or deleted; make one schedulable, or name %s in spec.skipTargets", namesOf(unnamed)))
	return true
}

func (s *stepper) laterStageHasClusters(stage *Stage) bool {
	i := slices.IndexFunc(s.stages, func(other Stage) bool { return other.StageStatus == stage.StageStatus })
	return slices.ContainsFunc(s.stages[i+1:], s.hasClusterToUpdate)
}

func (s *stepper) hasClusterToUpdate(stage Stage) bool {
	for cluster := range stage.in(fleetv1.ClusterPending) {
		if _, skip := s.skips.Reason(cluster.ClusterName); !skip && !stage.IsDeletion {
			return true
		}
	}
	return false
}
