package rollout

import (
	"iter"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

const defaultTimeout = 10 * time.Minute

// Stage is one stage's status together with its settings, defaults and percentages resolved.
type Stage struct {
	*fleetv1.StageStatus

	MaxConcurrency, MaxFailures int32
	Timeout                     time.Duration
	BeforeTasks, AfterTasks     []fleetv1.StageTask
	AllowEmpty                  bool
	// IsDeletion marks the deletion stage.
	IsDeletion bool

	rollsBack bool
}

// Stages returns a run's stages in order, the deletion stage last. They point into status.
func Stages(status *fleetv1.UpdateRunStatus) []Stage {
	var strategy fleetv1.UpdateStrategySpec
	if status.StrategyUsed != nil {
		strategy = *status.StrategyUsed
	}
	stages := make([]Stage, 0, len(status.StagesStatus)+1)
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
		stages = append(stages, Stage{
			StageStatus:    &status.StagesStatus[i],
			MaxConcurrency: max(resolveIntOrPercent(spec.MaxConcurrency, size), 1),
			MaxFailures:    resolveIntOrPercent(spec.MaxFailures, size),
			Timeout:        timeout,
			BeforeTasks:    spec.BeforeStageTasks,
			AfterTasks:     spec.AfterStageTasks,
			AllowEmpty:     spec.AllowEmpty,
			rollsBack:      strategy.OnFailure == fleetv1.FailurePolicyRollback,
		})
	}
	if status.DeletionStageStatus == nil {
		return stages
	}
	deletion := Stage{StageStatus: status.DeletionStageStatus, MaxConcurrency: 1, Timeout: timeout, IsDeletion: true}
	if require := strategy.DeletionStage.RequireApproval; require == nil || *require {
		deletion.BeforeTasks = []fleetv1.StageTask{{Type: fleetv1.TaskApproval}}
	}
	return append(stages, deletion)
}

// StageOf returns the stage that has a cluster.
func StageOf(status *fleetv1.UpdateRunStatus, cluster string) (stage Stage, found bool) {
	for _, stage := range Stages(status) {
		if slices.ContainsFunc(stage.Clusters, func(c fleetv1.ClusterStatus) bool { return c.ClusterName == cluster }) {
			return stage, true
		}
	}
	return Stage{}, false
}

// resolveIntOrPercent resolves a number, or a percentage of size rounded down. With neither it is 0.
func resolveIntOrPercent(value *intstr.IntOrString, size int) int32 {
	if value == nil {
		return 0
	}
	n, _ := intstr.GetScaledValueFromIntOrPercent(value, size, false) // The API server has checked it.
	return int32(n)
}

// in yields the stage's clusters that are in one of the phases, in order.
func (s Stage) in(phases ...fleetv1.ClusterPhase) iter.Seq[*fleetv1.ClusterStatus] {
	return func(yield func(*fleetv1.ClusterStatus) bool) {
		for i := range s.Clusters {
			if slices.Contains(phases, s.Clusters[i].Phase) && !yield(&s.Clusters[i]) {
				return
			}
		}
	}
}

func (s Stage) tasksOn(side fleetv1.StageSide) ([]fleetv1.StageTask, *[]fleetv1.TaskStatus) {
	if side == fleetv1.SideAfter {
		return s.AfterTasks, &s.AfterStageTaskStatus
	}
	return s.BeforeTasks, &s.BeforeStageTaskStatus
}

// taskStatus returns nil for a task that has not begun.
func (s Stage) taskStatus(side fleetv1.StageSide, t fleetv1.TaskType) *fleetv1.TaskStatus {
	_, statuses := s.tasksOn(side)
	if i := slices.IndexFunc(*statuses, func(status fleetv1.TaskStatus) bool { return status.Type == t }); i >= 0 {
		return &(*statuses)[i]
	}
	return nil
}

func (s Stage) recount() fleetv1.ClusterCounts {
	s.Counts = fleetv1.ClusterCounts{}
	countPhases(&s.Counts, s.Clusters)
	return s.Counts
}

func (s Stage) overBudget() bool { return s.recount().Failed > s.MaxFailures }

// entered reports whether the stage has passed its beforeStageTasks for good: it has written
// to a cluster, or begun its afterStageTasks.
func (s Stage) entered() bool {
	for i := range s.Clusters {
		if cluster := &s.Clusters[i]; cluster.Phase == fleetv1.ClusterUpdating || wasWritten(cluster) {
			return true
		}
	}
	return len(s.AfterStageTaskStatus) > 0
}

// finished reports whether every cluster has a result, within the failure budget.
func (s Stage) finished() bool {
	return !s.overBudget() && s.Counts.Pending+s.Counts.Updating == 0
}

// reopen takes back a stage's success. It then gets the run's conditions.
func (s Stage) reopen() { s.EndTime = nil }

func (s Stage) deliveryState() fleetv1.DeliveryState {
	if s.IsDeletion {
		return fleetv1.DeliveryAbsent
	}
	return fleetv1.DeliveryPresent
}
