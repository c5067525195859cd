package rollout

import (
	"iter"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

const defaultTimeout = 10 * time.Minute

// stage is one stage's status together with its settings, defaults and percentages resolved.
type stage struct {
	*fleetv1.StageStatus

	concurrency, budget int32
	timeout             time.Duration
	before, after       []fleetv1.StageTask
	rollsBack           bool
	// removes marks the deletion stage.
	removes bool
}

// stagesOf returns a run's stages in order, the deletion stage last. They point into status.
func stagesOf(status *fleetv1.UpdateRunStatus) []stage {
	var strategy fleetv1.UpdateStrategySpec
	if status.StrategyUsed != nil {
		strategy = *status.StrategyUsed
	}
	stages := make([]stage, 0, len(status.StagesStatus)+1)
	timeout := defaultTimeout
	for i := range status.StagesStatus {
		var spec fleetv1.Stage
		if i < len(strategy.Stages) {
			spec = strategy.Stages[i]
		}
		if timeout = defaultTimeout; spec.Timeout != nil {
			timeout = spec.Timeout.Duration
		}
		size := len(status.StagesStatus[i].Clusters)
		stages = append(stages, stage{
			StageStatus: &status.StagesStatus[i],
			concurrency: max(share(spec.MaxConcurrency, size), 1),
			budget:      share(spec.MaxFailures, size),
			timeout:     timeout,
			before:      spec.BeforeStageTasks,
			after:       spec.AfterStageTasks,
			rollsBack:   strategy.OnFailure == fleetv1.FailurePolicyRollback,
		})
	}
	if status.DeletionStageStatus == nil {
		return stages
	}
	deletion := stage{StageStatus: status.DeletionStageStatus, concurrency: 1, timeout: timeout, removes: true}
	if require := strategy.DeletionStage.RequireApproval; require == nil || *require {
		deletion.before = []fleetv1.StageTask{{Type: fleetv1.TaskApproval}}
	}
	return append(stages, deletion)
}

// share resolves a number, or a percentage of size rounded down. With neither it is 0.
func share(value *intstr.IntOrString, size int) int32 {
	if value == nil {
		return 0
	}
	n, _ := intstr.GetScaledValueFromIntOrPercent(value, size, false) // The API server has checked it.
	return int32(n)
}

// in yields the stage's clusters that are in one of the phases, in order.
func (s stage) in(phases ...fleetv1.ClusterPhase) iter.Seq[*fleetv1.ClusterStatus] {
	return func(yield func(*fleetv1.ClusterStatus) bool) {
		for i := range s.Clusters {
			if slices.Contains(phases, s.Clusters[i].Phase) && !yield(&s.Clusters[i]) {
				return
			}
		}
	}
}

func (s stage) recount() fleetv1.ClusterCounts {
	s.Counts = fleetv1.ClusterCounts{}
	add(&s.Counts, s.Clusters)
	return s.Counts
}

func (s stage) overBudget() bool { return s.recount().Failed > s.budget }

// entered reports whether the stage is past its first gate for good: it has written to a
// cluster, or reached its second.
func (s stage) entered() bool {
	for i := range s.Clusters {
		if cluster := &s.Clusters[i]; cluster.Phase == fleetv1.ClusterUpdating || touched(cluster) {
			return true
		}
	}
	return len(s.AfterStageTaskStatus) > 0
}

// finished reports whether every cluster has a result, and the budget holds.
func (s stage) finished() bool {
	return !s.overBudget() && s.Counts.Pending+s.Counts.Updating == 0
}

// reopen takes back a stage's success. It then fares as the run does.
func (s stage) reopen() { s.EndTime = nil }

func (s stage) state() fleetv1.DeliveryState {
	if s.removes {
		return fleetv1.DeliveryAbsent
	}
	return fleetv1.DeliveryPresent
}
