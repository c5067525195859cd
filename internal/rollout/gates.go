package rollout

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/names"
)

// pass begins the tasks on one side of a stage if they have not begun, and reports whether all
// have passed. A task that has passed stays so, whatever becomes of its ApprovalRequest.
func (s *stepper) pass(stage *stage, side fleetv1.StageSide) bool {
	tasks, statuses := stage.before, &stage.BeforeStageTaskStatus
	if side == fleetv1.SideAfter {
		tasks, statuses = stage.after, &stage.AfterStageTaskStatus
	}
	gate := fleetv1.ApprovalRequestSpec{RunName: s.Run.Name, RunUID: s.Run.UID, StageName: stage.StageName, Side: side}
	if len(*statuses) == 0 {
		for _, task := range tasks {
			*statuses = append(*statuses, s.beginTask(task, gate))
		}
	}
	// Approvals go first, so that the run's reason says when a person is needed.
	open := true
	for _, taskType := range []fleetv1.TaskType{fleetv1.TaskApproval, fleetv1.TaskTimedWait} {
		for i := range *statuses {
			if task := &(*statuses)[i]; task.Type == taskType {
				s.follow(task, gate)
				open = open && task.State == fleetv1.TaskPassed
			}
		}
	}
	return open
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

func (s *stepper) follow(task *fleetv1.TaskStatus, gate fleetv1.ApprovalRequestSpec) {
	switch {
	case task.State != fleetv1.TaskWaiting:
	case task.Type == fleetv1.TaskApproval:
		s.followApproval(task, gate)
	case task.Until == nil || s.expired(task.Until.Time):
		task.State = fleetv1.TaskPassed
	default:
		s.waits = append(s.waits, conditions.False(fleetv1.ReasonWaitingForTimer, "waiting until %s", task.Until.UTC().Format(time.RFC3339)))
	}
}

func (s *stepper) followApproval(task *fleetv1.TaskStatus, gate fleetv1.ApprovalRequestSpec) {
	name := task.ApprovalRequestName
	request, exists := s.Approvals[name]
	wait := conditions.False(fleetv1.ReasonWaitingForApproval, "waiting for spec.decision of ApprovalRequest %s", name)
	switch {
	case !exists:
		s.step.Ask = map[string]fleetv1.ApprovalRequestSpec{name: gate} // A run is at one gate at a time.
	case request.RunUID != gate.RunUID || request.StageName != gate.StageName || request.Side != gate.Side:
		wait.Message = fmt.Sprintf("ApprovalRequest %s is about another gate; delete it, and the run asks again", name)
	case request.Decision == fleetv1.DecisionApproved:
		task.State, task.Comment = fleetv1.TaskPassed, shortComment(request)
		return
	case request.Decision == fleetv1.DecisionRejected:
		task.State, task.Comment = fleetv1.TaskRejected, shortComment(request)
		s.outcome = conditions.False(fleetv1.ReasonRejected, "rejected %s", placeOf(gate.StageName, gate.Side, task.Comment))
		return
	}
	s.waits = append(s.waits, wait)
}

// shortComment keeps the comments of all gates from crowding the clusters out of etcd.
func shortComment(request fleetv1.ApprovalRequestSpec) string {
	const maxBytes = 256
	return conditions.Truncate(request.Comment, maxBytes)
}

// placeOf returns, for example, "after stage canary: too slow".
func placeOf(stage string, side fleetv1.StageSide, comment string) string {
	place := strings.ToLower(string(side)) + " " + titleOf(stage)
	if comment != "" {
		place += ": " + comment
	}
	return place
}

// Undecided names the ApprovalRequests whose decision the run has not recorded.
func Undecided(status *fleetv1.UpdateRunStatus) (requests []string) {
	for _, stage := range stagesOf(status) {
		for _, tasks := range [][]fleetv1.TaskStatus{stage.BeforeStageTaskStatus, stage.AfterStageTaskStatus} {
			for _, task := range tasks {
				if task.Type == fleetv1.TaskApproval && task.State == fleetv1.TaskWaiting {
					requests = append(requests, task.ApprovalRequestName)
				}
			}
		}
	}
	return requests
}
