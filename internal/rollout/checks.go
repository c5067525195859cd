package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/check"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// maxChecksPerStep keeps a large stage's reconcile short, so that a stop shows soon.
const maxChecksPerStep = 100

// checkGate is one Metric or Job task, on one side of a stage.
type checkGate struct {
	stage *Stage
	side  fleetv1.StageSide
	task  fleetv1.StageTask
}

func (g checkGate) key(cluster string) check.Key {
	return check.Key{Stage: g.stage.StageName, Side: g.side, Type: g.task.Type, Target: cluster}
}

// String returns, for example, "Metric check after stage canary".
func (g checkGate) String() string {
	return fmt.Sprintf("%s check %s", g.task.Type, gateText(g.stage.StageName, g.side, fleetv1.TaskStatus{}))
}

func checkGates(stage *Stage) (gates []checkGate) {
	for _, side := range []fleetv1.StageSide{fleetv1.SideBefore, fleetv1.SideAfter} {
		tasks, _ := stage.tasksOn(side)
		for _, task := range tasks {
			if check.IsCheck(task.Type) {
				gates = append(gates, checkGate{stage, side, task})
			}
		}
	}
	return gates
}

// ValidateChecks returns a [conditions.Problem] for a check that cannot be made to fit one of its clusters, so
// that this shows before the first cluster has changed.
func ValidateChecks(plan *fleetv1.UpdateRunStatus, skips Skips) error {
	for _, stage := range Stages(plan) {
		for _, gate := range checkGates(&stage) {
			for _, cluster := range stage.Clusters {
				if _, skip := skips.Reason(cluster.ClusterName); skip {
					continue
				}
				if _, err := check.Resolve(gate.task, skips.targets[cluster.ClusterName].Object); err != nil {
					return conditions.Prefix("the "+gate.String(), err)
				}
			}
		}
	}
	return nil
}

// clustersToCheck returns those that must pass: before a stage the ones that it will update, and after it the ones that it has.
func (s *stepper) clustersToCheck(gate checkGate) []*fleetv1.ClusterStatus {
	if gate.side == fleetv1.SideBefore {
		return slices.DeleteFunc(slices.Collect(gate.stage.in(fleetv1.ClusterPending)), func(cluster *fleetv1.ClusterStatus) bool {
			_, skip := s.skips.Reason(cluster.ClusterName)
			return skip
		})
	}
	var existing, deleted []*fleetv1.ClusterStatus
	for cluster := range gate.stage.in(fleetv1.ClusterSucceeded) {
		switch _, exists := s.Targets[cluster.ClusterName]; {
		case s.skips.named.Has(cluster.ClusterName):
		case exists:
			existing = append(existing, cluster)
		default:
			deleted = append(deleted, cluster)
		}
	}
	// Deleting the only canary must not open its gate.
	if len(existing) == 0 {
		return deleted
	}
	return existing
}

// failByChecks fails the clusters whose Checks have, so that they count before anything else is decided.
func (s *stepper) failByChecks(stage *Stage) {
	for _, gate := range checkGates(stage) {
		status := stage.taskStatus(gate.side, gate.task.Type)
		if status == nil {
			continue
		}
		for _, cluster := range s.clustersToCheck(gate) {
			failed := s.Checks[gate.key(cluster.ClusterName)]
			if check.ResultOf(failed) != check.Failed {
				continue
			}
			if why := fmt.Sprintf("%s check: %s", gate.task.Type, check.State(failed).Message); gate.side == fleetv1.SideBefore {
				failUnwritten(cluster, why)
			} else {
				finish(cluster, fleetv1.ClusterFailed, why)
			}
			status.Checks.Failed, status.Checks.Waiting = status.Checks.Failed+1, max(status.Checks.Waiting-1, 0)
			if stage.overBudget() {
				status.State = fleetv1.TaskFailed
			}
		}
	}
}

// awaitChecks works a task's state out afresh at each step, since a skip that is taken back adds a cluster.
func (s *stepper) awaitChecks(gate checkGate, status *fleetv1.TaskStatus) {
	var undecided []*fleetv1.ClusterStatus
	progress := &status.Checks
	progress.Passed = 0
	for _, cluster := range s.clustersToCheck(gate) {
		switch found := s.Checks[gate.key(cluster.ClusterName)]; check.ResultOf(found) {
		case check.Passed:
			progress.Passed++
		case check.Unusable:
			s.haltOnCheck(status, check.State(found).Reason, "the %s cannot pass on %s: %s", gate, cluster.ClusterName, check.State(found).Message)
			return
		default:
			undecided = append(undecided, cluster)
		}
	}
	if status.State, progress.Waiting = fleetv1.TaskWaiting, int32(len(undecided)); len(undecided) == 0 {
		status.State, progress.Creating, progress.Wait = fleetv1.TaskPassed, false, nil
		return
	}
	missing := slices.DeleteFunc(slices.Clone(undecided), func(cluster *fleetv1.ClusterStatus) bool { return s.Checks[gate.key(cluster.ClusterName)] != nil })
	// A Check that comes late gets its full time, and none is charged for a manager that was down.
	if progress.Creating != (len(missing) > 0) || progress.Creating && s.beganBeforeManager(progress.Wait) {
		progress.Creating, progress.Wait = len(missing) > 0, nil
	}
	s.requestChecks(gate, status, missing)
	if suspended := s.suspendedAmong(undecided); len(suspended) > 0 {
		s.pauseStopwatch(progress.Wait)
		s.waits = append(s.waits, waitForResume(suspended))
	} else if status.State == fleetv1.TaskWaiting {
		s.timeChecks(gate, status, undecided)
	}
}

// requestChecks begins none during a stop or a suspension, since a Job is a change to a cluster.
func (s *stepper) requestChecks(gate checkGate, status *fleetv1.TaskStatus, missing []*fleetv1.ClusterStatus) {
	for _, cluster := range missing {
		target, exists := s.Targets[cluster.ClusterName]
		if s.paused || !exists || target.Suspended || len(s.step.Checks) >= maxChecksPerStep {
			continue
		}
		task, err := check.Resolve(gate.task, target.Object)
		if err != nil {
			s.haltOnCheck(status, fleetv1.ReasonInvalidCheck, "the %s: %v", gate, err)
			return
		}
		s.step.Checks = append(s.step.Checks, fleetv1.CheckSpec{
			RunName: s.Run.Name, RunUID: s.Run.UID, StageName: gate.stage.StageName, Side: gate.side, TargetName: target.Name,
			Type: task.Type, Metric: task.Metric, Job: task.Job,
		})
	}
}

// timeChecks halts the run once some Check has been without an answer for the stage's timeout.
func (s *stepper) timeChecks(gate checkGate, status *fleetv1.TaskStatus, undecided []*fleetv1.ClusterStatus) {
	allowance := func(cluster *fleetv1.ClusterStatus) time.Duration {
		return check.Allowance(s.Checks[gate.key(cluster.ClusterName)])
	}
	slowest := slices.MinFunc(undecided, func(a, b *fleetv1.ClusterStatus) int { return cmp.Compare(allowance(a), allowance(b)) })
	var reached bool
	if status.Checks.Wait, reached = s.runStopwatch(status.Checks.Wait, gate.stage.Timeout+allowance(slowest)); reached {
		why := cmp.Or(s.checkObstacle(gate, slowest.ClusterName), "its syncer has not reported; it may be too old for checks")
		if s.Checks[gate.key(slowest.ClusterName)] == nil && s.Targets[slowest.ClusterName].Ready.IsTrue() {
			why = "its Check could not be created; see this run's events"
		}
		s.haltOnCheck(status, fleetv1.ReasonCheckTimedOut, "the %s has had no answer for %s on %s: %s", gate, gate.stage.Timeout, slowest.ClusterName, why)
		return
	}
	wait := conditions.False(fleetv1.ReasonWaitingForChecks, "waiting for the %s check on %s", gate.task.Type, namesOf(undecided))
	for _, cluster := range undecided {
		if obstacle := s.checkObstacle(gate, cluster.ClusterName); obstacle != "" {
			wait.Message += fmt.Sprintf(" (%s: %s)", cluster.ClusterName, obstacle)
			break
		}
	}
	s.waits = append(s.waits, wait)
}

// checkObstacle says what is known to keep a cluster's Check from getting on, or returns "".
func (s *stepper) checkObstacle(gate checkGate, cluster string) string {
	target, exists := s.Targets[cluster]
	switch found := s.Checks[gate.key(cluster)]; {
	case !exists:
		return "its SyncTarget was deleted; to go on unchecked, name it in spec.skipTargets"
	case !target.Ready.IsTrue():
		return "its SyncTarget is not Ready"
	case found == nil:
		return ""
	default:
		return check.Obstacle(found)
	}
}

// haltOnCheck ends the run without a rollback, since the check says nothing against the release. A stopped
// run waits, so that its owner can still skip the cluster.
func (s *stepper) haltOnCheck(status *fleetv1.TaskStatus, reason conditions.Reason, format string, args ...any) {
	if status.State, status.Checks.Wait = fleetv1.TaskFailed, nil; !s.paused && !s.outcome.IsPresent() {
		s.outcome = conditions.False(reason, format, args...)
	}
}

// skipUnchecked passes over, for good, the clusters that the checks before their stage have left out.
func (s *stepper) skipUnchecked(stage *Stage) {
	if !slices.ContainsFunc(stage.BeforeTasks, func(task fleetv1.StageTask) bool { return check.IsCheck(task.Type) }) {
		return
	}
	for cluster := range stage.in(fleetv1.ClusterPending) {
		if why, skip := s.skips.Reason(cluster.ClusterName); skip {
			finish(cluster, fleetv1.ClusterSkipped, why)
		}
	}
}

// resetCheckWaits is for a stage that something else holds, so that this time is not charged to its Checks.
func (s Stage) resetCheckWaits() {
	for _, tasks := range [][]fleetv1.TaskStatus{s.BeforeStageTaskStatus, s.AfterStageTaskStatus} {
		for i := range tasks {
			tasks[i].Checks.Wait = nil
		}
	}
}

// FailedOnCheck reports whether a run has ended because a Metric or a Job task did not pass.
func FailedOnCheck(run *fleetv1.UpdateRun) bool {
	return run.Status.Phase == fleetv1.RunFailed && slices.ContainsFunc(run.Status.StagesStatus, func(stage fleetv1.StageStatus) bool {
		return slices.ContainsFunc(slices.Concat(stage.BeforeStageTaskStatus, stage.AfterStageTaskStatus), func(task fleetv1.TaskStatus) bool {
			return task.State == fleetv1.TaskFailed
		})
	})
}
