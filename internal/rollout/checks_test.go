package rollout_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/check"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

var (
	metricTask = fleetv1.StageTask{Type: fleetv1.TaskMetric, Metric: &fleetv1.MetricTask{
		Duration: &metav1.Duration{Duration: time.Hour}, Interval: &metav1.Duration{Duration: 30 * time.Second},
		Queries: []fleetv1.MetricQuery{{Name: "errors", Query: `errors{cluster="${target.name}"}`, Max: "1"}},
	}}
	jobTask = fleetv1.StageTask{Type: fleetv1.TaskJob, Job: &fleetv1.JobTask{
		Timeout: &metav1.Duration{Duration: time.Hour}, Template: runtime.RawExtension{Raw: []byte(`{"template":{"spec":{"containers":[{"name":"smoke"}]}}}`)},
	}}

	checkPassed = conditions.True(fleetv1.ReasonPassed, "")
	checkFailed = conditions.False(fleetv1.ReasonThresholdExceeded, "too many errors")
	badQuery    = conditions.False(fleetv1.ReasonInvalidCheck, "parse error")
	noData      = conditions.Unknown(fleetv1.ReasonNoData, "no series")
	sampling    = conditions.Unknown(fleetv1.ReasonSampling, "")
)

// checking has updated the canaries, and rolls back on a failure.
func checking(g Gomega, task fleetv1.StageTask, canaries ...string) *fakeHub {
	targets := []string{"prod"}
	for _, name := range canaries {
		targets = append(targets, name+":env=canary")
	}
	w := newFakeHub(g, canaryFirst(fleetv1.FailurePolicyRollback, task), targets...).withSnapshot(1, append(canaries, "prod")...).start("one")
	w.finish(canaries...)
	g.Expect(w.reason()).To(Equal(fleetv1.ReasonWaitingForChecks))
	return w
}

// checkedFirst has one stage, with a check before it.
func checkedFirst(g Gomega, targets ...string) *fakeHub {
	strategy := fleetv1.UpdateStrategySpec{OnFailure: fleetv1.FailurePolicyRollback, Stages: []fleetv1.Stage{{Name: "all", BeforeStageTasks: []fleetv1.StageTask{metricTask}}}}
	return newFakeHub(g, strategy, targets...).start("one")
}

// answerCheck reports on a cluster's undecided Check.
func (h *fakeHub) answerCheck(cluster string, state conditions.State) *fleetv1.Check {
	var open *fleetv1.Check
	h.g.Expect(h.openChecks()).To(ContainElement(HaveField("Spec.TargetName", cluster), &open))
	h.reportCheck(open, state)
	h.reconcile()
	return open
}

func TestAFailedCheckRollsBackBeforeTheOthersHaveEnded(t *testing.T) {
	g := NewWithT(t)
	w := checking(g, metricTask, "a", "b")
	g.Expect(w.answerCheck("b", checkFailed).Spec.Metric.Queries[0].Query).To(Equal(`errors{cluster="b"}`))
	w.finish("b", "a")
	g.Expect(w.phases()).To(HaveExactElements(rolledBack, rolledBack, pending))
	g.Expect(w.Run.Status.Message).To(ContainSubstring("b failed: Metric check: too many errors"))
	g.Expect(rollout.FailedOnCheck(w.Run)).To(BeTrue())
}

func TestAFailedCheckWithinTheBudgetLetsTheRunGoOn(t *testing.T) {
	g := NewWithT(t)
	w := checking(g, metricTask, "a", "b")
	w.strategy.Stages[0].MaxFailures = new(intstr.FromInt32(1))
	w.Run.Status.StrategyUsed = &w.strategy
	w.answerCheck("a", checkFailed)
	g.Expect(w.phases()).To(HaveExactElements(failed, succeeded, pending))
	w.answerCheck("b", checkPassed)
	g.Expect(w.phases()).To(HaveExactElements(failed, succeeded, updating))
}

func TestACheckWithoutAResultHaltsWithoutARollback(t *testing.T) {
	for name, test := range map[string]struct {
		happen        func(*fakeHub)
		after         time.Duration
		reason, cause string
	}{
		"no data":          {func(w *fakeHub) { w.answerCheck("a", noData) }, 10 * time.Minute, fleetv1.ReasonCheckTimedOut, "no series"},
		"an old syncer":    {func(*fakeHub) {}, 10 * time.Minute, fleetv1.ReasonCheckTimedOut, "has not reported"},
		"a deleted canary": {func(w *fakeHub) { delete(w.Targets, "a") }, 10 * time.Minute, fleetv1.ReasonCheckTimedOut, "was deleted"},
		"a bad query":      {func(w *fakeHub) { w.answerCheck("a", badQuery) }, 0, fleetv1.ReasonInvalidCheck, "parse error"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			w := checking(g, metricTask, "a")
			test.happen(w)
			if w.reconcile(); test.after > 0 {
				g.Expect(w.deadline).To(Equal(noon.Add(test.after)))
				w.Now = w.deadline
				w.reconcile()
			}
			g.Expect(w.reason()).To(Equal(test.reason))
			g.Expect(w.Run.Status.Message).To(ContainSubstring(test.cause))
			g.Expect(w.phases()).To(HaveExactElements(succeeded, pending))
		})
	}
}

func TestACheckMayOutlastTheTimeoutOnlyWhileItGetsOn(t *testing.T) {
	g := NewWithT(t)
	w := checking(g, metricTask, "a")
	c := w.answerCheck("a", sampling)
	for range 100 {
		w.pass(30 * time.Second)
		c.Status.Metric.SampledMilliseconds += 30_000
		c.Status.Metric.AnsweredSamples++
		w.reconcile()
	}
	g.Expect(w.reason()).To(Equal(fleetv1.ReasonWaitingForChecks))
	w.answerCheck("a", noData)
	g.Expect(w.deadline).To(Equal(w.Now.Add(10*time.Minute + check.MaxSampleGap(metricTask.Metric) + check.SampleTimeout)))

	w = checking(g, jobTask, "a")
	w.openChecks()[0].Status.Job.UID = "created"
	w.reconcile()
	g.Expect(w.deadline).To(Equal(noon.Add(70 * time.Minute)))
}

func TestAResultStandsAcrossAStopWhichIsNotCharged(t *testing.T) {
	g := NewWithT(t)
	w := checking(g, metricTask, "a", "b")
	w.setStarted(new(false))
	w.answerCheck("a", checkPassed)
	w.pass(time.Hour)
	w.setStarted(new(true))
	w.reconcile()
	g.Expect(w.deadline).To(Equal(w.Now.Add(10 * time.Minute)))
	g.Expect(w.openChecks()).To(HaveLen(1))
	w.answerCheck("b", checkPassed)
	g.Expect(w.phases()).To(HaveExactElements(succeeded, succeeded, updating))
}

func TestNoCheckBeginsDuringAStopOrOnASuspendedCluster(t *testing.T) {
	g := NewWithT(t)
	w := newFakeHub(g, canaryFirst("", jobTask), "a:env=canary", "b").start("one")
	w.reconcile()
	w.setStarted(new(false))
	w.finish("a")
	g.Expect(w.openChecks()).To(BeEmpty())

	suspended := w.Targets["a"]
	suspended.Suspended = true
	w.Targets["a"] = suspended
	w.setStarted(new(true))
	w.reconcile()
	g.Expect(w.openChecks()).To(BeEmpty())
	g.Expect(w.reason()).To(Equal(fleetv1.ReasonSuspended))
	g.Expect(w.deadline).To(BeZero())
}

func TestAClusterThatFailsItsCheckBeforeAStageIsLeftUntouched(t *testing.T) {
	g := NewWithT(t)
	w := checkedFirst(g, "a", "b")
	w.reconcile()
	w.answerCheck("a", checkPassed)
	w.answerCheck("b", checkFailed)
	g.Expect(w.reason()).To(Equal(fleetv1.ReasonClustersFailed))
	g.Expect(w.delivered()).To(BeEmpty())
	g.Expect(w.Run.Status.StagesStatus[0].Clusters[1]).To(And(HaveField("Untouched", true), HaveField("FailedCheck", true)))
}

func TestAClusterThatIsHeldBackAtTheGateIsCheckedAtItsTurn(t *testing.T) {
	for name, hold := range map[string]func(w *fakeHub, held bool){
		"unschedulable": func(w *fakeHub, held bool) { w.setUnschedulable(held, "c") },
		"not Ready": func(w *fakeHub, held bool) {
			w.setReady("c", map[bool]conditions.State{true: notReady, false: ready}[held])
		},
		"frozen": func(w *fakeHub, held bool) {
			if w.windows = nil; held {
				w.freeze(time.Hour)
				w.windows[0].Spec.TargetSelector = matching("held", "yes")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			w := checkedFirst(g, "a", "b", "c:held=yes")
			hold(w, true)
			w.reconcile()
			w.answerCheck("a", checkPassed)
			w.answerCheck("b", checkPassed)
			g.Expect(w.openChecks()).To(BeEmpty())
			hold(w, false)
			w.finish("a", "b")
			g.Expect(w.phases()).To(HaveExactElements(succeeded, succeeded, pending))
			w.answerCheck("c", checkPassed)
			g.Expect(w.phases()).To(HaveExactElements(succeeded, succeeded, updating))
		})
	}
}

func TestACanaryThatFallsOverAndTakesItsMetricsAlongIsRolledBack(t *testing.T) {
	g := NewWithT(t)
	w := checking(g, metricTask, "a")
	w.answerCheck("a", noData)
	w.pass(time.Minute)
	w.report("a", fleetv1.DeliveryConditionApplied)
	w.reconcile()
	w.Now = w.deadline
	w.finish("a")
	g.Expect(w.reason()).To(Equal(fleetv1.ReasonRolledBack))
}

func TestARollbackPassesOverContentThatDidNotPassItsCheck(t *testing.T) {
	g := NewWithT(t)
	w := checking(g, metricTask, "a")
	w.answerCheck("a", badQuery)
	w.start("retry").finish("a")
	w.answerCheck("a", checkFailed)
	w.finish("a")
	g.Expect(w.phases()).To(HaveExactElements(rolledBack, pending))
	g.Expect(w.Deliveries["a"].Spec.ResourceSnapshotIndex).To(BeEquivalentTo(1))
}

func TestACheckThatDoesNotFitAClusterShowsBeforeTheRunBegins(t *testing.T) {
	g := NewWithT(t)
	task := *metricTask.DeepCopy()
	task.Metric.Queries[0].Query = `errors{tier="${target.vars.tier}"}`
	w := newFakeHub(g, canaryFirst("", task), "a:env=canary", "b").start("one")
	problem, _ := conditions.FromProblem(rollout.ValidateChecks(&w.Run.Status, rollout.SkipsOf(w.Run, w.Targets)))
	g.Expect(problem).To(Equal(conditions.False(fleetv1.ReasonUndefinedVariable,
		"the Metric check after stage canary: query errors: it uses ${target.vars.tier}, and SyncTarget a has no spec.vars.tier")))

	w.Targets["a"].Object.Spec.Vars = map[string]fleetv1.VariableValue{"tier": "gold"}
	g.Expect(rollout.ValidateChecks(&w.Run.Status, rollout.SkipsOf(w.Run, w.Targets))).To(Succeed())
}
