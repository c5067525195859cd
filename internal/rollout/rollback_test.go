package rollout_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

func rollingBack(g Gomega, after ...fleetv1.StageTask) *world {
	return newWorld(g, canaryFirst(fleetv1.FailurePolicyRollback, after...), "a:env=canary", "b", "c")
}

func TestARollbackLeavesAClusterThatAlreadyHadTheContent(t *testing.T) {
	g := NewWithT(t)
	w := rollingBack(g).holding(2, "a").holding(1, "b", "c").start("one")
	w.finish("a")
	w.fail("b")
	w.finish("b")
	g.Expect(w.phases()).To(HaveExactElements(succeeded, rolledBack, pending))
	g.Expect(w.reason()).To(Equal(fleetv1.ReasonRolledBack))
}

func TestARollbackPassesOverContentThatWasNeverHealthy(t *testing.T) {
	g := NewWithT(t)
	w := rollingBack(g).holding(1, "a")
	w.deliver(fleetv1.DeliverySpec{TargetName: "a", State: fleetv1.DeliveryPresent, DeliveryContent: content(7, "a"), RunUID: "halted"})
	w.start("one").fail("a")
	g.Expect(w.Deliveries["a"].Spec.DeliveryContent).To(Equal(content(1, "a")))
}

func TestARollbackDoesNotWaitForAnOfflineCluster(t *testing.T) {
	g := NewWithT(t)
	w := rollingBack(g).holding(1, "a", "b", "c").start("one")
	w.finish("a", "b")
	w.setReady("b", notReady)
	w.fail("c")
	w.finish("c", "a")
	g.Expect(w.phases()).To(HaveExactElements(rolledBack, failed, rolledBack))
	g.Expect(w.reason()).To(Equal(fleetv1.ReasonRollbackIncomplete))
	g.Expect(w.Deliveries["b"].Spec).To(And(HaveField("DeliveryContent", content(1, "b")), HaveField("ApplyDeadline", BeNil())),
		"it goes back whenever it returns")
}

func TestWhatSaysNothingAgainstTheReleaseOnlyHalts(t *testing.T) {
	for reason, cause := range map[string]func(*world){
		fleetv1.ReasonRejected: func(w *world) { w.answer(fleetv1.DecisionRejected) },
		fleetv1.ReasonClustersFailed: func(w *world) {
			w.setReady("c", notReady)
			w.answer(fleetv1.DecisionApproved)
			w.finish("b")
			w.pass(10 * time.Minute)
		},
	} {
		g := NewWithT(t)
		w := rollingBack(g, approval).holding(1, "a", "b", "c").start("one")
		w.finish("a")
		cause(w)
		w.reconcile()
		g.Expect(w.reason()).To(Equal(reason))
		g.Expect(w.Run.Status.Rollback).To(BeNil())
	}
}

func TestWaitingToRemoveNeverRollsBackACompleteRelease(t *testing.T) {
	g := NewWithT(t)
	w := newWorld(g, canaryFirst(fleetv1.FailurePolicyRollback), "a", "x:leaving=y").holding(1, "a", "x").start("one")
	w.finish("a")
	w.setReady("a", notReady)
	w.reconcile()
	w.pass(10 * time.Minute)
	w.reconcile()
	g.Expect(w.phases()).To(HaveExactElements(failed, pending))
	g.Expect(w.reason()).To(Equal(fleetv1.ReasonClustersFailed))
}

func TestExpendableSnapshots(t *testing.T) {
	g := NewWithT(t)
	w := rollingBack(g).holding(1, "a")
	g.Expect(w.create("waiting", 3)).To(Succeed())
	w.start("going").reconcile()
	deliveries, runs := []fleetv1.Delivery{*w.Deliveries["a"]}, []fleetv1.UpdateRun{*w.runs[0]}
	indexes := []int32{7, 1, 2, 3, 4, 5, 6}

	g.Expect(rollout.Expendable(indexes, 2, deliveries, runs)).To(ConsistOf(int32(4), int32(5)))
	g.Expect(rollout.Expendable(indexes, 10, nil, nil)).To(BeEmpty())
	g.Expect(rollout.Expendable(indexes, 2, deliveries, append(runs, fleetv1.UpdateRun{}))).To(BeEmpty(), "a run is initializing")
}
