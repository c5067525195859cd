package rollout_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

func rollingBack(g Gomega, after ...fleetv1.StageTask) *fakeHub {
	return newFakeHub(g, canaryFirst(fleetv1.FailurePolicyRollback, after...), "a:env=canary", "b", "c")
}

func TestARollbackLeavesAClusterThatAlreadyHadTheContent(t *testing.T) {
	g := NewWithT(t)
	w := rollingBack(g).withSnapshot(2, "a").withSnapshot(1, "b", "c").start("one")
	w.finish("a")
	w.fail("b")
	w.finish("b")
	g.Expect(w.phases()).To(HaveExactElements(succeeded, rolledBack, pending))
	g.Expect(w.reason()).To(Equal(fleetv1.ReasonRolledBack))
}

func TestARollbackPassesOverContentThatWasNeverHealthy(t *testing.T) {
	g := NewWithT(t)
	w := rollingBack(g).withSnapshot(1, "a")
	w.deliver(fleetv1.DeliverySpec{TargetName: "a", State: fleetv1.DeliveryPresent, DeliveryContent: content(7, "a"), RunUID: "halted"})
	w.start("one").fail("a")
	g.Expect(w.Deliveries["a"].Spec.DeliveryContent).To(Equal(content(1, "a")))
}

func TestARollbackDoesNotWaitForAnOfflineCluster(t *testing.T) {
	g := NewWithT(t)
	w := rollingBack(g).withSnapshot(1, "a", "b", "c").start("one")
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
	for reason, cause := range map[string]func(*fakeHub){
		fleetv1.ReasonRejected: func(w *fakeHub) { w.answer(fleetv1.DecisionRejected) },
		fleetv1.ReasonClustersFailed: func(w *fakeHub) {
			w.setReady("c", notReady)
			w.answer(fleetv1.DecisionApproved)
			w.finish("b")
			w.pass(10 * time.Minute)
		},
	} {
		g := NewWithT(t)
		w := rollingBack(g, approval).withSnapshot(1, "a", "b", "c").start("one")
		w.finish("a")
		cause(w)
		w.reconcile()
		g.Expect(w.reason()).To(Equal(reason))
		g.Expect(w.Run.Status.Rollback).To(BeNil())
	}
}

func TestWaitingToRemoveNeverRollsBackACompleteRelease(t *testing.T) {
	g := NewWithT(t)
	w := newFakeHub(g, canaryFirst(fleetv1.FailurePolicyRollback), "a", "x:leaving=y").withSnapshot(1, "a", "x").start("one")
	w.finish("a")
	w.setReady("a", notReady)
	w.reconcile()
	w.pass(10 * time.Minute)
	w.reconcile()
	g.Expect(w.phases()).To(HaveExactElements(failed, pending))
	g.Expect(w.reason()).To(Equal(fleetv1.ReasonClustersFailed))
}

func TestOnlyOlderContentIsMarkedAsARollback(t *testing.T) {
	g := NewWithT(t)
	w := rollingBack(g).withSnapshot(1, "a").withSnapshot(3, "b", "c").start("one")
	w.finish("a")
	g.Expect([]bool{w.Deliveries["a"].Spec.Rollback, w.Deliveries["b"].Spec.Rollback}).To(Equal([]bool{false, true}))
	w.fail("b")
	w.finish("b")
	g.Expect(w.Deliveries["a"].Spec).To(And(HaveField("ResourceSnapshotIndex", BeEquivalentTo(1)), HaveField("Rollback", true)))
}
