package rollout

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/names"
)

// taskTypes are those that this binary knows, in the order in which they are checked. Approvals go
// first, so that the run's reason says when a person is needed.
var taskTypes = []fleetv1.TaskType{fleetv1.TaskApproval, fleetv1.TaskMetric, fleetv1.TaskJob, fleetv1.TaskTimedWait}

// runTasks begins the tasks on one side of a stage if they have not begun, and reports whether all
// have passed. An approval stays passed, whatever becomes of its ApprovalRequest.
func (s *stepper) runTasks(stage *Stage, side fleetv1.StageSide) bool {
	tasks, statuses := stage.tasksOn(side)
	gate := fleetv1.ApprovalRequestSpec{RunName: s.Run.Name, RunUID: s.Run.UID, StageName: stage.StageName, Side: side}
	gate.RequireIdentity = slices.ContainsFunc(tasks, func(task fleetv1.StageTask) bool { return task.RequireIdentity })
	if len(*statuses) == 0 {
		for _, task := range tasks {
			*statuses = append(*statuses, s.beginTask(task, gate))
		}
	}
	// A later release may have initialized this run.
	for _, task := range *statuses {
		if task.State != fleetv1.TaskPassed && !slices.Contains(taskTypes, task.Type) {
			s.waits = append(s.waits, conditions.False(fleetv1.ReasonUnknownTaskType, "this manager does not know the task type %s; upgrade Sluice", task.Type))
		}
	}
	for _, taskType := range taskTypes {
		i := slices.IndexFunc(tasks, func(task fleetv1.StageTask) bool { return task.Type == taskType })
		if status := stage.taskStatus(side, taskType); i >= 0 && status != nil {
			s.awaitTask(stage, tasks[i], status, gate)
		}
	}
	return !slices.ContainsFunc(*statuses, func(task fleetv1.TaskStatus) bool { return task.State != fleetv1.TaskPassed })
}

func (s *stepper) beginTask(task fleetv1.StageTask, gate fleetv1.ApprovalRequestSpec) fleetv1.TaskStatus {
	status := fleetv1.TaskStatus{Type: task.Type, State: fleetv1.TaskWaiting}
	switch {
	case task.Type == fleetv1.TaskApproval:
		// With the time in it, nobody can make a request of this name in advance.
		status.ApprovalRequestName = names.ApprovalRequest(gate.RunName, strings.ToLower(string(gate.Side)),
			strings.Trim(gate.StageName, "()"), fmt.Sprint(gate.RunUID, "/", gate.StageName, "/", s.Now.UnixMicro()))
	case task.WaitTime != nil:
		status.Until = new(metav1.NewMicroTime(s.Now.Add(task.WaitTime.Duration).Truncate(time.Microsecond)))
	}
	return status
}

func (s *stepper) awaitTask(stage *Stage, task fleetv1.StageTask, status *fleetv1.TaskStatus, gate fleetv1.ApprovalRequestSpec) {
	// With no default, the linter asks for a case for each new type.
	switch task.Type {
	case fleetv1.TaskApproval:
		s.awaitApproval(status, gate)
	case fleetv1.TaskMetric, fleetv1.TaskJob:
		s.awaitChecks(checkGate{stage, gate.Side, task}, status)
	case fleetv1.TaskTimedWait:
		s.awaitTimer(status)
	}
}

func (s *stepper) awaitTimer(task *fleetv1.TaskStatus) {
	if task.State == fleetv1.TaskPassed || task.Until == nil || s.expired(task.Until.Time) {
		task.State = fleetv1.TaskPassed
		return
	}
	s.waits = append(s.waits, conditions.False(fleetv1.ReasonWaitingForTimer, "waiting until %s", task.Until.UTC().Format(time.RFC3339)))
}

func (s *stepper) awaitApproval(task *fleetv1.TaskStatus, gate fleetv1.ApprovalRequestSpec) {
	if task.State != fleetv1.TaskWaiting {
		return
	}
	name := task.ApprovalRequestName
	request, exists := s.Approvals[name]
	wait := conditions.False(fleetv1.ReasonWaitingForApproval, "waiting for spec.decision of ApprovalRequest %s", name)
	switch {
	case !exists:
		s.step.ApprovalRequests = map[string]fleetv1.ApprovalRequestSpec{name: gate} // A run is at one gate at a time.
	case request.RunUID != gate.RunUID || request.StageName != gate.StageName || request.Side != gate.Side || request.RequireIdentity != gate.RequireIdentity:
		wait.Message = fmt.Sprintf("ApprovalRequest %s is about another gate; delete it, and the run asks again", name)
	case request.Decision == fleetv1.DecisionApproved:
		s.recordDecision(task, fleetv1.TaskPassed, request)
		return
	case request.Decision == fleetv1.DecisionRejected:
		s.recordDecision(task, fleetv1.TaskRejected, request)
		s.outcome = conditions.False(fleetv1.ReasonRejected, "rejected %s", gateText(gate.StageName, gate.Side, *task))
		return
	}
	s.waits = append(s.waits, wait)
}

func (s *stepper) recordDecision(task *fleetv1.TaskStatus, state fleetv1.TaskState, request fleetv1.ApprovalRequestSpec) {
	// The comments of all gates must not make the status too large for etcd.
	const maxBytes = 256
	task.State, task.Comment, task.DecidedBy, task.DecisionTime = state, conditions.Truncate(request.Comment, maxBytes), request.DecidedBy, s.timestamp()
}

// gateText returns, for example, "after stage canary by release-team: too slow".
func gateText(stage string, side fleetv1.StageSide, task fleetv1.TaskStatus) string {
	place := strings.ToLower(string(side)) + " " + StageTitle(stage)
	if task.DecidedBy != "" {
		place += " by " + task.DecidedBy
	}
	if task.Comment != "" {
		place += ": " + task.Comment
	}
	return place
}

// PendingApprovals names the ApprovalRequests whose decision the run has not recorded.
func PendingApprovals(status *fleetv1.UpdateRunStatus) (requests []string) {
	for _, request := range pendingApprovals(status) {
		requests = append(requests, request)
	}
	return requests
}

// OpenApproval returns the stage that waits for a decision now, and the name of its ApprovalRequest.
func OpenApproval(run *fleetv1.UpdateRun) (stage, request string, found bool) {
	if WaitsAtGates(run) {
		for stage, request := range pendingApprovals(&run.Status) {
			return stage, request, true
		}
	}
	return "", "", false
}

// WaitsAtGates reports whether the run's tasks still count. They do not once it has ended or is rolling back.
func WaitsAtGates(run *fleetv1.UpdateRun) bool { return Active(run) && run.Status.Rollback == nil }

// pendingApprovals yields the name of a stage, and that of its request.
func pendingApprovals(status *fleetv1.UpdateRunStatus) iter.Seq2[string, string] {
	return func(yield func(stage, request string) bool) {
		for _, stage := range Stages(status) {
			for _, task := range slices.Concat(stage.BeforeStageTaskStatus, stage.AfterStageTaskStatus) {
				if task.Type == fleetv1.TaskApproval && task.State == fleetv1.TaskWaiting && !yield(stage.StageName, task.ApprovalRequestName) {
					return
				}
			}
		}
	}
}
