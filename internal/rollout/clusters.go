package rollout

import (
	"fmt"
	"iter"
	"slices"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// These keep a run of MaxClusters in etcd even when every cluster fails.
const (
	maxClusterMessages     = 50
	maxClusterMessageBytes = 512
)

// clusters yields a run's clusters in order.
func clusters(stages []fleetv1.StageStatus) iter.Seq[*fleetv1.ClusterStatus] {
	return func(yield func(*fleetv1.ClusterStatus) bool) {
		for _, stage := range stages {
			for i := range stage.Clusters {
				if !yield(&stage.Clusters[i]) {
					return
				}
			}
		}
	}
}

func clustersIn(stages []fleetv1.StageStatus, phases ...fleetv1.ClusterPhase) []string {
	var names []string
	for cluster := range clusters(stages) {
		if slices.Contains(phases, cluster.Phase) {
			names = append(names, cluster.ClusterName)
		}
	}
	return names
}

func count(list []fleetv1.ClusterStatus) fleetv1.ClusterCounts {
	return countAll([]fleetv1.StageStatus{{Clusters: list}})
}

func countAll(stages []fleetv1.StageStatus) fleetv1.ClusterCounts {
	var counts fleetv1.ClusterCounts
	for cluster := range clusters(stages) {
		counts.Total++
		switch cluster.Phase {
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
		}
	}
	return counts
}

// complete reports whether the counted clusters have all ended well.
func complete(counts fleetv1.ClusterCounts) bool {
	return counts.Succeeded+counts.Skipped == counts.Total
}

func recount(status *fleetv1.UpdateRunStatus) {
	for i := range status.StagesStatus {
		status.StagesStatus[i].Counts = count(status.StagesStatus[i].Clusters)
	}
	all := countAll(status.StagesStatus)
	status.Progress = fmt.Sprintf("%d/%d", all.Succeeded, all.Total)
}

// boundMessages keeps the first messages, and those of failures before those of skips.
func boundMessages(stages []fleetv1.StageStatus) {
	left := maxClusterMessages
	for _, phase := range []fleetv1.ClusterPhase{fleetv1.ClusterFailed, fleetv1.ClusterSkipped} {
		for cluster := range clusters(stages) {
			if cluster.Phase != phase || cluster.Message == "" {
				continue
			}
			if left--; left < 0 {
				cluster.Message = ""
			}
		}
	}
}
