package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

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

// clustersToCheck returns those that must pass now. After a stage, they are the ones that it has updated. Before it,
// they are the ones that nothing else keeps from being admitted, and any other is checked once that is so.
func (s *stepper) clustersToCheck(gate checkGate) []*fleetv1.ClusterStatus {
	if gate.side == fleetv1.SideBefore {
		return slices.DeleteFunc(slices.Collect(gate.stage.in(fleetv1.ClusterPending)), func(cluster *fleetv1.ClusterStatus) bool {
			_, skip := s.skips.Reason(cluster.ClusterName)
			return skip || s.blockerOf(gate.stage, cluster.ClusterName).IsPresent()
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
			cluster.FailedCheck = true
			status.Checks.Failed, status.Checks.Waiting = status.Checks.Failed+1, max(status.Checks.Waiting-1, 0)
			if stage.overBudget() {
				status.State = fleetv1.TaskFailed
			}
		}
	}
}

// awaitLateChecks is for a stage that has begun, and checks the clusters that were held back then. It reports
// whether those that have passed may be admitted.
func (s *stepper) awaitLateChecks(stage *Stage) bool {
	mayAdmit := true
	for _, gate := range checkGates(stage) {
		if status := stage.taskStatus(gate.side, gate.task.Type); gate.side == fleetv1.SideBefore && status != nil {
			s.awaitChecks(gate, status)
			mayAdmit = mayAdmit && status.State != fleetv1.TaskFailed
		}
	}
	return mayAdmit
}

// passedChecks reports whether a cluster has passed those before its stage.
func (s *stepper) passedChecks(stage *Stage, cluster string) bool {
	return !slices.ContainsFunc(stage.BeforeTasks, func(task fleetv1.StageTask) bool {
		return check.IsCheck(task.Type) && check.ResultOf(s.Checks[checkGate{stage, fleetv1.SideBefore, task}.key(cluster)]) != check.Passed
	})
}

// awaitChecks works a task's state out afresh at each step, since the clusters to check may change.
func (s *stepper) awaitChecks(gate checkGate, status *fleetv1.TaskStatus) {
	var undecided []*fleetv1.ClusterStatus
	progress := &status.Checks
	progress.Passed = 0
	for _, cluster := range gate.stage.Clusters {
		if check.ResultOf(s.Checks[gate.key(cluster.ClusterName)]) == check.Passed {
			progress.Passed++
		}
	}
	for _, cluster := range s.clustersToCheck(gate) {
		switch found := s.Checks[gate.key(cluster.ClusterName)]; check.ResultOf(found) {
		case check.Passed:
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
	switch suspended := s.suspendedAmong(undecided); {
	case status.State != fleetv1.TaskWaiting:
	case len(suspended) > 0:
		s.pauseStopwatch(progress.Wait)
		s.waits = append(s.waits, waitForResume(suspended))
	case s.isUnhealthy:
		// Pods that fall over take their metrics along. That must end in a rollback, and not in a halt.
		s.pauseStopwatch(progress.Wait)
	default:
		s.timeChecks(gate, status, undecided)
	}
}

// requestChecks begins none during a stop or a suspension, or for a syncer that could take it up
// only later, since a Job is a change to a cluster.
func (s *stepper) requestChecks(gate checkGate, status *fleetv1.TaskStatus, missing []*fleetv1.ClusterStatus) {
	for _, cluster := range missing {
		target := s.Targets[cluster.ClusterName]
		if s.paused || target.Blocker().IsPresent() || len(s.step.Checks) >= maxChecksPerStep {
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
	watch, reached := s.runStopwatch(status.Checks.Wait, gate.stage.Timeout+allowance(slowest))
	if status.Checks.Wait = cmp.Or(watch, status.Checks.Wait); reached {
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

// haltOnCheck ends the run without a rollback, since the check says nothing against the release. Clusters in flight
// finish first, and a stopped run waits, so that its owner can still skip the cluster.
func (s *stepper) haltOnCheck(status *fleetv1.TaskStatus, reason conditions.Reason, format string, args ...any) {
	if status.State = fleetv1.TaskFailed; s.paused {
		s.pauseStopwatch(status.Checks.Wait)
	} else if !s.outcome.IsPresent() && s.overBudget() == nil && len(Clusters(&s.step.Status, fleetv1.ClusterUpdating)) == 0 {
		s.outcome, status.Checks.Wait = conditions.False(reason, format, args...), nil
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

// SortChecks returns [Facts.Checks] and [Facts.Unproven], from the Checks of a run's Placement.
func SortChecks(run *fleetv1.UpdateRun, all []fleetv1.Check) (own map[check.Key]*fleetv1.Check, unproven sets.Set[Write]) {
	own, unproven = map[check.Key]*fleetv1.Check{}, sets.New[Write]()
	for i := range all {
		if c := &all[i]; c.Spec.RunUID == run.UID {
			own[check.KeyOf(&c.Spec)] = c
		} else if c.Spec.Side == fleetv1.SideAfter && check.ResultOf(c) != check.Passed {
			unproven.Insert(Write{c.Spec.RunUID, c.Spec.TargetName})
		}
	}
	return own, unproven
}
