package rollout

import (
	"fmt"
	"iter"
	"slices"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// These keep a run of MaxClusters in etcd even when every cluster fails.
const (
	maxClusterMessages     = 50
	maxClusterMessageBytes = 512
)

// clusters yields a run's clusters in order, the deletion stage's last.
func clusters(status *fleetv1.UpdateRunStatus) iter.Seq[*fleetv1.ClusterStatus] {
	return func(yield func(*fleetv1.ClusterStatus) bool) {
		for _, stage := range Stages(status) {
			for i := range stage.Clusters {
				if !yield(&stage.Clusters[i]) {
					return
				}
			}
		}
	}
}

// Phases returns those of the run's clusters, by name.
func Phases(status *fleetv1.UpdateRunStatus) map[string]fleetv1.ClusterPhase {
	phases := map[string]fleetv1.ClusterPhase{}
	for cluster := range clusters(status) {
		phases[cluster.ClusterName] = cluster.Phase
	}
	return phases
}

// Clusters names the run's clusters that are in one of the phases, in order.
func Clusters(status *fleetv1.UpdateRunStatus, phases ...fleetv1.ClusterPhase) (names []string) {
	for cluster := range clusters(status) {
		if slices.Contains(phases, cluster.Phase) {
			names = append(names, cluster.ClusterName)
		}
	}
	return names
}

// ClustersIn names a stage's clusters, in order. The stage may be nil.
func ClustersIn(stage *fleetv1.StageStatus) (names []string) {
	if stage == nil {
		return nil
	}
	for _, cluster := range stage.Clusters {
		names = append(names, cluster.ClusterName)
	}
	return names
}

func namesOf(list []*fleetv1.ClusterStatus) string {
	names := make([]string, len(list))
	for i, cluster := range list {
		names[i] = cluster.ClusterName
	}
	return conditions.Names(names)
}

// wasWritten reports whether the run is known to have written to a cluster that has finished.
func wasWritten(cluster *fleetv1.ClusterStatus) bool {
	return cluster.Phase == fleetv1.ClusterSucceeded || cluster.Phase == fleetv1.ClusterFailed && !cluster.Untouched
}

func finish(cluster *fleetv1.ClusterStatus, phase fleetv1.ClusterPhase, message string) {
	cluster.Phase, cluster.StartTime = phase, nil
	cluster.Message = conditions.Truncate(message, maxClusterMessageBytes)
}

func countPhases(counts *fleetv1.ClusterCounts, list []fleetv1.ClusterStatus) {
	for i := range list {
		counts.Total++
		switch list[i].Phase {
		case fleetv1.ClusterPending:
			counts.Pending++
		case fleetv1.ClusterUpdating:
			counts.Updating++
		case fleetv1.ClusterSucceeded:
			counts.Succeeded++
		case fleetv1.ClusterFailed:
			counts.Failed++
		case fleetv1.ClusterSkipped:
			counts.Skipped++
		case fleetv1.ClusterRolledBack:
			counts.RolledBack++
		}
	}
}

// countAll counts the clusters that get the snapshot, and so not the deletion stage's.
func countAll(status *fleetv1.UpdateRunStatus) (counts fleetv1.ClusterCounts) {
	for _, stage := range status.StagesStatus {
		countPhases(&counts, stage.Clusters)
	}
	return counts
}

func recount(status *fleetv1.UpdateRunStatus) {
	for _, stage := range Stages(status) {
		stage.recount()
	}
	all := countAll(status)
	status.Progress = fmt.Sprintf("%d/%d", all.Succeeded, all.Total)
}

// limitMessages keeps the first messages, and those of failed clusters before the others.
func limitMessages(status *fleetv1.UpdateRunStatus) {
	left := maxClusterMessages
	for _, failedOnes := range []bool{true, false} {
		for cluster := range clusters(status) {
			if cluster.Message == "" || failedOnes != (cluster.Phase == fleetv1.ClusterFailed || cluster.Stranded) {
				continue
			}
			if left--; left < 0 {
				cluster.Message = ""
			}
		}
	}
}
