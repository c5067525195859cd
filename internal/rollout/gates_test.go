package rollout_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

var approval = fleetv1.StageTask{Type: fleetv1.TaskApproval}

func timedWait(d time.Duration) fleetv1.StageTask {
	return fleetv1.StageTask{Type: fleetv1.TaskTimedWait, WaitTime: &metav1.Duration{Duration: d}}
}

// canaryFirst has a canary stage with the given tasks after it, then the rest. Timeouts are 10m.
func canaryFirst(onFailure fleetv1.FailurePolicy, after ...fleetv1.StageTask) fleetv1.UpdateStrategySpec {
	return fleetv1.UpdateStrategySpec{OnFailure: onFailure, Stages: []fleetv1.Stage{
		{Name: "canary", LabelSelector: matching("env", "canary"), AfterStageTasks: after, AllowEmpty: true}, {Name: "prod"},
	}}
}

func TestAWaitIsNotPausedByAStop(t *testing.T) {
	g := NewWithT(t)
	w := newFakeHub(g, canaryFirst("", timedWait(time.Minute)), "a:env=canary", "b").start("one")
	w.finish("a")
	w.pass(40 * time.Second)
	w.setStarted(new(false))
	w.reconcile()
	w.pass(10 * time.Second)
	w.setStarted(new(true))
	w.reconcile()
	g.Expect(w.reason()).To(Equal(fleetv1.ReasonWaitingForTimer))
	g.Expect(w.deadline).To(Equal(noon.Add(time.Minute)))

	w.Now = w.deadline
	w.reconcile()
	g.Expect(w.phases()).To(HaveExactElements(succeeded, updating))
}

// A later release initialized the run, and was then replaced by this one.
func TestATaskOfAnUnknownTypeNeverPasses(t *testing.T) {
	g := NewWithT(t)
	w := newFakeHub(g, canaryFirst("", fleetv1.StageTask{Type: "FromTheFuture"}), "a:env=canary", "b").start("one")
	w.finish("a")
	w.pass(24 * time.Hour)
	w.reconcile()
	g.Expect(w.reason()).To(Equal(fleetv1.ReasonUnknownTaskType))
	g.Expect(w.phases()).To(HaveExactElements(succeeded, pending))
}

func TestAnEmptyStageIsPassedOverWithItsTasks(t *testing.T) {
	g := NewWithT(t)
	w := newFakeHub(g, canaryFirst("", approval), "b").start("one")
	w.reconcile()
	g.Expect(w.phases()).To(HaveExactElements(updating))
	g.Expect(w.Approvals).To(BeEmpty())
}

func TestSkippingTheCanaryDoesNotSkipItsApproval(t *testing.T) {
	g := NewWithT(t)
	w := newFakeHub(g, canaryFirst("", approval), "a:env=canary", "b").start("one")
	w.Run.Spec.SkipTargets = []string{"a"}
	w.reconcile()
	g.Expect(w.phases()).To(HaveExactElements(skipped, pending))
	g.Expect(w.reason()).To(Equal(fleetv1.ReasonWaitingForApproval))
}

func TestAnApprovalOfAnotherGateDoesNotCount(t *testing.T) {
	g := NewWithT(t)
	w := newFakeHub(g, canaryFirst("", approval), "a:env=canary", "b").start("one")
	w.finish("a")
	w.Approvals[rollout.PendingApprovals(&w.Run.Status)[0]] = fleetv1.ApprovalRequestSpec{
		RunName: "one", RunUID: "an earlier one", StageName: "canary", Side: fleetv1.SideAfter, Decision: fleetv1.DecisionApproved,
	}
	w.reconcile()
	g.Expect(w.phases()).To(HaveExactElements(succeeded, pending))
	g.Expect(w.Run.Status.Message).To(ContainSubstring("another gate"))
}

func TestTheHealthCheckCountsRunningTimeAndResetsOnRecovery(t *testing.T) {
	g := NewWithT(t)
	w := newFakeHub(g, canaryFirst("", approval), "a:env=canary", "b").start("one")
	w.finish("a")
	w.setReady("a", notReady)
	w.reconcile()
	w.pass(9 * time.Minute)
	w.setReady("a", ready)
	w.reconcile()
	w.setReady("a", notReady)
	w.answer(fleetv1.DecisionApproved)
	w.reconcile()
	g.Expect(w.reason()).To(Equal(fleetv1.ReasonWaitingForHealth))
	g.Expect(w.deadline).To(Equal(w.Now.Add(10 * time.Minute)))

	w.setStarted(nil)
	w.reconcile()
	w.pass(time.Hour)
	w.setStarted(new(true))
	w.reconcile()
	g.Expect(w.deadline).To(Equal(w.Now.Add(10 * time.Minute)))
}

func TestTheBudgetIsSharedByFailedAndLaterUnhealthyClusters(t *testing.T) {
	g := NewWithT(t)
	strategy := canaryFirst("", timedWait(time.Minute))
	strategy.Stages[0].MaxFailures = new(intstr.FromString("66%"))
	w := newFakeHub(g, strategy, "a:env=canary", "b:env=canary", "c:env=canary", "d").start("one")
	w.fail("a")
	w.finish("b", "c")
	w.setReady("b", notReady)
	w.pass(time.Minute)
	w.reconcile()
	g.Expect(w.reason()).To(Equal(fleetv1.ReasonWaitingForHealth))

	w.setReady("b", ready)
	w.finish("d")
	g.Expect(w.Run.Status.Message).To(Equal("3 clusters updated, 1 failed"))
}

func TestSkippingAFailedClusterLetsAStoppedRunGoOn(t *testing.T) {
	g := NewWithT(t)
	w := started(g, "1", "a", "b")
	w.reconcile()
	w.setStarted(nil)
	w.fail("a")
	w.Run.Spec.SkipTargets = []string{"a"}
	w.setStarted(new(true))
	w.reconcile()
	g.Expect(w.phases()).To(HaveExactElements(skipped, updating))
}

func TestAClusterThatNoLongerFitsTheSnapshotFailsBeforeAnyOtherBegins(t *testing.T) {
	g := NewWithT(t)
	w := started(g, "2", "a", "b")
	w.relabel("b", labels.Set{"misfit": "y"})
	w.reconcile()
	g.Expect(w.phases()).To(HaveExactElements(pending, failed))
	g.Expect(w.delivered()).To(BeEmpty())
}

func TestTheDeletionStageSkipsWhatIsSelectedAgain(t *testing.T) {
	g := NewWithT(t)
	w := newFakeHub(g, rollout.DefaultStrategy(), "a", "x:leaving=y", "never-had-it:leaving=y").withSnapshot(1, "x").start("one")
	w.finish("a")
	g.Expect(w.phases()).To(HaveExactElements(succeeded, pending))
	g.Expect(w.reason()).To(Equal(fleetv1.ReasonWaitingForApproval))

	w.relabel("x", nil)
	w.reconcile()
	g.Expect(w.phases()).To(HaveExactElements(succeeded, skipped))
	g.Expect(w.reason()).To(Equal(fleetv1.ReasonSucceeded))
	g.Expect(w.Deliveries["x"].Spec.State).To(Equal(fleetv1.DeliveryPresent))
}

func TestSkippingAFailureOfAnEndedStageFreesItsBudget(t *testing.T) {
	g := NewWithT(t)
	strategy := canaryFirst("")
	strategy.Stages[0].MaxFailures, strategy.Stages[1].BeforeStageTasks = new(intstr.FromInt32(1)), []fleetv1.StageTask{approval}
	w := newFakeHub(g, strategy, "a:env=canary", "b:env=canary", "c").start("one")
	w.fail("a")
	w.finish("b")
	w.setReady("b", notReady)
	w.answer(fleetv1.DecisionApproved)
	w.Run.Spec.SkipTargets = []string{"a"}
	w.reconcile()
	g.Expect(w.phases()).To(HaveExactElements(skipped, succeeded, updating))
}

func TestACanaryThatIsRegisteredAgainDoesNotHoldTheGate(t *testing.T) {
	g := NewWithT(t)
	w := newFakeHub(g, canaryFirst("", approval), "a:env=canary", "b").start("one")
	w.finish("a")
	delete(w.Deliveries, "a")
	w.answer(fleetv1.DecisionApproved)
	w.reconcile()
	g.Expect(w.reason()).To(Equal(fleetv1.ReasonWaitingForHealth), "a lost Delivery alone proves nothing")

	w.Targets["a"] = rollout.Target{Name: "a", Created: noon.Add(time.Second)}
	w.reconcile()
	g.Expect(w.phases()).To(HaveExactElements(succeeded, updating))
}
