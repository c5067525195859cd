package rollout_test

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/check"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// checker checks every write of a simulation. It keeps its own records, so that it does not rest
// on what the code under test records.
type checker struct {
	*fakeHub

	// good is the content that each cluster last reported healthy.
	good    map[string]*fleetv1.DeliveryContent
	runLogs map[string]*runLog
	writer  *fleetv1.UpdateRun
}

// runLog is what the checker knows of one run.
type runLog struct {
	// earlier has, for each cluster that the run wrote, what was good on it until then.
	earlier  map[string]*fleetv1.DeliveryContent
	returned map[string]bool
	// skipped has the clusters that were, at some step, named in skipTargets or deleted.
	skipped map[string]bool
	// finished is when each stage last had all its results.
	finished map[int]time.Time
}

func newChecker(w *fakeHub) *checker {
	return &checker{fakeHub: w, good: map[string]*fleetv1.DeliveryContent{}, runLogs: map[string]*runLog{}}
}

func (r *checker) runLog() *runLog {
	if r.runLogs[r.Run.Name] == nil {
		r.runLogs[r.Run.Name] = &runLog{map[string]*fleetv1.DeliveryContent{}, map[string]bool{}, map[string]bool{}, map[int]time.Time{}}
	}
	return r.runLogs[r.Run.Name]
}

func (r *checker) sawHealthy(cluster string) {
	if spec := r.Deliveries[cluster].Spec; spec.State == fleetv1.DeliveryPresent {
		r.good[cluster] = &spec.DeliveryContent
	}
}

// watch makes one write, and checks what it changed.
func (r *checker) watch(write func()) {
	before, generations, specs := r.Run.Status, map[string]int64{}, map[string]fleetv1.DeliverySpec{}
	for cluster, delivery := range r.Deliveries {
		generations[cluster], specs[cluster] = delivery.Generation, delivery.Spec
	}
	write()
	r.checkStatus(&before)
	for cluster, delivery := range r.Deliveries {
		if delivery.Generation != generations[cluster] {
			r.checkDelivery(cluster, specs[cluster], delivery.Spec)
		}
	}
}

func (r *checker) checkDelivery(cluster string, was, spec fleetv1.DeliverySpec) {
	g, runLog := r.g, r.runLog()
	g.Expect(r.placement.Status.ActiveRun).To(Equal(r.Run.Name), "only the holder writes")
	if r.writer != nil && r.writer != r.Run {
		g.Expect(r.writer.Status.Phase).To(BeElementOf(fleetv1.RunSucceeded, fleetv1.RunFailed), "two runs never both write")
		g.Expect(r.writer.Name < r.Run.Name).To(BeTrue(), "an older run never follows a newer one")
	}
	r.writer = r.Run
	g.Expect(r.status(cluster).Phase).To(Equal(updating), "only an admitted cluster is written")

	if r.Run.Status.Rollback == nil {
		if r.wrote(cluster) {
			spec.ApplyDeadline = was.ApplyDeadline
			g.Expect(spec).To(Equal(was), "once a cluster is written, only its deadline moves")
			return
		}
		removed := spec.State == fleetv1.DeliveryAbsent
		g.Expect(removed).To(Equal(strings.HasPrefix(cluster, "old")), "only what is no longer selected is removed")
		for key, c := range r.checks[was.RunName] {
			// Content that did not pass is not to be returned to, unless there is no other.
			if before := r.runLogs[was.RunName].earlier[cluster]; key.Target == cluster && key.Side == fleetv1.SideAfter && check.State(c) != checkPassed && before != nil {
				r.good[cluster] = before
			}
		}
		runLog.earlier[cluster] = r.good[cluster]
		return
	}
	g.Expect(&spec.DeliveryContent).To(Equal(runLog.earlier[cluster]), "a rollback restores exactly the earlier content")
	g.Expect(runLog.returned).NotTo(HaveKey(cluster), "each cluster goes back once")
	runLog.returned[cluster] = true
	r.good[cluster] = runLog.earlier[cluster] // What was rolled back is not to be returned to.
}

func (r *checker) checkStatus(before *fleetv1.UpdateRunStatus) {
	stagesBefore, stages := allStages(before), allStages(&r.Run.Status)
	for i, stage := range stages {
		if _, known := r.runLog().finished[i]; !known && count(stage, pending, updating) == 0 {
			r.runLog().finished[i] = r.Now
		}
		r.g.Expect(count(stage, updating)).To(BeNumerically("<=", max(1, r.scale(r.spec(i).MaxConcurrency, stage))), "never above maxConcurrency")
		for j, cluster := range stage.Clusters {
			if was := stagesBefore[i].Clusters[j].Phase; was != cluster.Phase {
				r.checkTransition(stages, i, was, cluster)
			}
			if r.runLog().skipped[cluster.ClusterName] = r.runLog().skipped[cluster.ClusterName] || r.isSkipped(cluster.ClusterName); cluster.Phase == failed {
				r.checkFailure(stage, cluster)
			}
		}
	}
	if before.Phase != r.Run.Status.Phase {
		r.checkEnding(stages)
	}
}

func (r *checker) checkTransition(stages []fleetv1.StageStatus, i int, was fleetv1.ClusterPhase, cluster fleetv1.ClusterStatus) {
	g, name, back := r.g, cluster.ClusterName, r.Run.Status.Rollback != nil
	switch cluster.Phase {
	case updating:
		g.Expect(r.Run.Spec.Started).To(HaveValue(BeTrue()), "nothing is admitted while stopped")
		g.Expect(r.Run.Spec.SkipTargets).NotTo(ContainElement(name))
		if !back {
			g.Expect(was).To(Equal(pending))
			r.checkAdmission(stages, i, name)
			return
		}
		for _, later := range stages[i+1:] {
			g.Expect(count(later, updating)).To(BeZero(), "a rollback takes the last stage first")
		}
	case succeeded, rolledBack:
		g.Expect(was).To(Equal(updating))
		g.Expect(r.runLog().earlier).To(HaveKey(name))
		g.Expect(r.runLog().returned[name]).To(Equal(cluster.Phase == rolledBack))
		g.Expect(r.healthy(name)).To(BeTrue(), "only a current report counts")
	case skipped:
		if delivery := r.Deliveries[name]; was == updating && !back && delivery != nil && delivery.Spec.RunUID == r.Run.UID {
			reported := slices.ContainsFunc(delivery.Status.Conditions, func(c metav1.Condition) bool { return c.ObservedGeneration == delivery.Generation })
			g.Expect(reported || !delivery.Spec.ApplyDeadline.After(r.Now)).To(BeTrue(), "nothing more is written to a skipped cluster")
		}
	case pending:
		g.Expect(r.wrote(name) || r.isOpen(name)).To(BeFalse(), "an admission is taken back only if it was never written, and its window has closed")
	default:
	}
}

func (r *checker) checkAdmission(stages []fleetv1.StageStatus, i int, cluster string) {
	g := r.g
	g.Expect(r.Targets[cluster].Ready.IsTrue()).To(BeTrue(), "only a Ready target is admitted")
	g.Expect(r.isOpen(cluster)).To(BeTrue(), "nothing is admitted outside a window")
	r.expectPassed(stages[i], fleetv1.SideBefore, r.spec(i).BeforeStageTasks, cluster)
	r.checkGates(stages, i)
	g.Expect(count(stages[i], failed)).To(BeNumerically("<=", r.scale(r.spec(i).MaxFailures, stages[i])), "nothing past the budget")
	r.checkTasks(stages[i], fleetv1.SideBefore, r.spec(i).BeforeStageTasks, r.runLog().finished[i-1])

	if slices.ContainsFunc(stages[i].Clusters, func(c fleetv1.ClusterStatus) bool {
		return c.Phase != pending && (c.StartTime == nil || !c.StartTime.Time.Equal(r.Now)) || r.wrote(c.ClusterName)
	}) {
		return
	}
	for j, earlier := range slices.Backward(stages[:i]) {
		if count(earlier, succeeded) == 0 {
			continue
		}
		bad := count(earlier, failed)
		for _, c := range earlier.Clusters {
			target, exists := r.Targets[c.ClusterName]
			if c.Phase == succeeded && exists && !slices.Contains(r.Run.Spec.SkipTargets, c.ClusterName) && (!target.Ready.IsTrue() || !r.healthy(c.ClusterName)) {
				bad++
			}
		}
		g.Expect(bad).To(BeNumerically("<=", r.scale(r.spec(j).MaxFailures, earlier)), "a stage begins only while the last is healthy")
		return
	}
}

// checkGates expects that the run has rightly passed every stage before i.
func (r *checker) checkGates(stages []fleetv1.StageStatus, i int) {
	for j, earlier := range stages[:i] {
		r.g.Expect(count(earlier, pending, updating)).To(BeZero(), "stages go in order")
		r.g.Expect(count(earlier, failed)).To(BeNumerically("<=", r.scale(r.spec(j).MaxFailures, earlier)), "nothing past the budget")
		if len(earlier.Clusters) > 0 {
			r.checkTasks(earlier, fleetv1.SideAfter, r.spec(j).AfterStageTasks, r.runLog().finished[j])
		}
		for _, cluster := range earlier.Clusters {
			if cluster.Phase == succeeded && !r.runLog().skipped[cluster.ClusterName] {
				r.expectPassed(earlier, fleetv1.SideAfter, r.spec(j).AfterStageTasks, cluster.ClusterName)
			}
		}
	}
}

func (r *checker) expectPassed(stage fleetv1.StageStatus, side fleetv1.StageSide, tasks []fleetv1.StageTask, cluster string) {
	for _, task := range tasks {
		if task.Metric != nil || task.Job != nil {
			r.g.Expect(r.checkState(stage, side, task.Type, cluster)).To(Equal(checkPassed), "nothing passes a failed or unanswered check")
		}
	}
}

func (r *checker) checkFailure(stage fleetv1.StageStatus, cluster fleetv1.ClusterStatus) {
	if before, _, blamesCheck := strings.Cut(strings.TrimPrefix(cluster.Message, "left untouched: "), " check: "); blamesCheck && !cluster.Stranded {
		r.g.Expect([]conditions.State{
			r.checkState(stage, fleetv1.SideBefore, fleetv1.TaskType(before), cluster.ClusterName), r.checkState(stage, fleetv1.SideAfter, fleetv1.TaskType(before), cluster.ClusterName),
		}).To(ContainElement(checkFailed), "only a failed check counts against a cluster")
	}
}

func (r *checker) checkState(stage fleetv1.StageStatus, side fleetv1.StageSide, t fleetv1.TaskType, cluster string) conditions.State {
	if c := r.checks[r.Run.Name][check.Key{Stage: stage.StageName, Side: side, Type: t, Target: cluster}]; c != nil {
		return conditions.Get(c.Status.Conditions, fleetv1.CheckConditionPassed)
	}
	return conditions.State{}
}

func (r *checker) isSkipped(cluster string) bool {
	_, exists := r.Targets[cluster]
	return !exists || slices.Contains(r.Run.Spec.SkipTargets, cluster)
}

// isOpen reads the simulation's windows by itself. Each has one daily period, or one freeze.
func (r *checker) isOpen(cluster string) bool {
	target := r.Targets[cluster].Object
	clock := fleetv1.TimeOfDay(r.Now.Add(map[fleetv1.TimeZone]time.Duration{"Asia/Kolkata": 330 * time.Minute}[target.Spec.TimeZone]).Format("15:04"))
	return !slices.ContainsFunc(r.windows, func(w fleetv1.UpdateWindow) bool {
		if len(w.Spec.Freezes) > 0 {
			return r.Now.Before(w.Spec.Freezes[0].Until.Time)
		}
		start, end := w.Spec.Allow[0].Start, w.Spec.Allow[0].End
		return target.Labels["stage"] == w.Name && (start < end && (clock < start || clock >= end) || start > end && clock < start && clock >= end)
	})
}

func (r *checker) checkTasks(stage fleetv1.StageStatus, side fleetv1.StageSide, tasks []fleetv1.StageTask, since time.Time) {
	for _, task := range tasks {
		if task.Type == fleetv1.TaskTimedWait {
			r.g.Expect(r.Now).NotTo(BeTemporally("<", since.Add(task.WaitTime.Duration)), "nothing past a running wait")
			continue
		}
		if task.Type != fleetv1.TaskApproval {
			continue
		}
		r.g.Expect(slices.Collect(maps.Values(r.Approvals))).To(ContainElement(fleetv1.ApprovalRequestSpec{
			RunName: r.Run.Name, RunUID: r.Run.UID, StageName: stage.StageName, Side: side, Decision: fleetv1.DecisionApproved,
		}), "nothing past a closed gate")
	}
}

func (r *checker) checkEnding(stages []fleetv1.StageStatus) {
	switch r.reason() {
	case fleetv1.ReasonSucceeded:
		r.checkGates(stages, len(stages))
	case fleetv1.ReasonCheckTimedOut, fleetv1.ReasonInvalidCheck:
		r.g.Expect(r.Run.Status.Rollback).To(BeNil(), "a check without a result rolls nothing back")
	case fleetv1.ReasonRolledBack, fleetv1.ReasonRollbackIncomplete:
		r.g.Expect(r.strategy.OnFailure).To(Equal(fleetv1.FailurePolicyRollback))
		for cluster := range r.runLog().earlier {
			if _, exists := r.Targets[cluster]; exists && r.status(cluster).Phase != rolledBack {
				r.g.Expect(r.status(cluster).Stranded).To(BeTrue(), "a cluster that did not go back is named")
				r.g.Expect(r.reason()).To(Equal(fleetv1.ReasonRollbackIncomplete))
			}
		}
	}
}

func (r *checker) wrote(cluster string) bool {
	_, wrote := r.runLog().earlier[cluster]
	return wrote
}

func (r *checker) healthy(cluster string) bool {
	delivery := r.Deliveries[cluster]
	return delivery != nil && conditions.GetAt(delivery.Status.Conditions, fleetv1.DeliveryConditionReady, delivery.Generation).IsTrue()
}

func (r *checker) status(cluster string) fleetv1.ClusterStatus {
	for _, stage := range allStages(&r.Run.Status) {
		if i := slices.IndexFunc(stage.Clusters, func(c fleetv1.ClusterStatus) bool { return c.ClusterName == cluster }); i >= 0 {
			return stage.Clusters[i]
		}
	}
	return fleetv1.ClusterStatus{}
}

// spec returns the settings of stage i, which may be the deletion stage.
func (r *checker) spec(i int) fleetv1.Stage {
	if i < len(r.strategy.Stages) {
		return r.strategy.Stages[i]
	}
	if *r.strategy.DeletionStage.RequireApproval {
		return fleetv1.Stage{BeforeStageTasks: []fleetv1.StageTask{approval}}
	}
	return fleetv1.Stage{}
}

func (r *checker) scale(value *intstr.IntOrString, stage fleetv1.StageStatus) int {
	if value == nil {
		return 0
	}
	text, percent := strings.CutSuffix(value.String(), "%")
	n, err := strconv.Atoi(text)
	r.g.Expect(err).NotTo(HaveOccurred())
	if percent {
		return n * len(stage.Clusters) / 100
	}
	return n
}

func count(stage fleetv1.StageStatus, phases ...fleetv1.ClusterPhase) (n int) {
	for _, cluster := range stage.Clusters {
		if slices.Contains(phases, cluster.Phase) {
			n++
		}
	}
	return n
}
