package rollout_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

func withCanaries(g Gomega, allowEmpty bool) *fakeHub {
	strategy := canaryFirst("")
	strategy.Stages[0].AllowEmpty = allowEmpty
	return newFakeHub(g, strategy, "a:env=canary", "b:env=canary", "c").start("one")
}

func (h *fakeHub) setUnschedulable(unschedulable bool, clusters ...string) {
	for _, cluster := range clusters {
		target := h.Targets[cluster]
		target.Unschedulable = unschedulable
		h.Targets[cluster] = target
	}
}

func TestAStageThatWouldUpdateNothingWaits(t *testing.T) {
	for name, c := range map[string]struct {
		cure func(*fakeHub)
		want []fleetv1.ClusterPhase
	}{
		"until one is schedulable":         {func(w *fakeHub) { w.setUnschedulable(false, "a") }, []fleetv1.ClusterPhase{updating, skipped, pending}},
		"until all are named":              {func(w *fakeHub) { w.Run.Spec.SkipTargets = []string{"a", "b"} }, []fleetv1.ClusterPhase{skipped, skipped, updating}},
		"and not only some":                {func(w *fakeHub) { w.Run.Spec.SkipTargets = []string{"a"} }, []fleetv1.ClusterPhase{pending, skipped, pending}},
		"while a later stage has clusters": {func(w *fakeHub) { w.setUnschedulable(true, "c") }, []fleetv1.ClusterPhase{skipped, skipped, skipped}},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			w := withCanaries(g, false)
			w.setUnschedulable(true, "a")
			delete(w.Targets, "b")
			w.reconcile()
			w.pass(time.Hour)
			w.reconcile()
			g.Expect(w.reason()).To(Equal(fleetv1.ReasonWaitingForTargets))
			g.Expect(w.Run.Status.Message).To(ContainSubstring("name a, b in spec.skipTargets"))
			g.Expect(w.delivered()).To(BeEmpty())
			c.cure(w)
			w.reconcile()
			g.Expect(w.phases()).To(Equal(c.want))
		})
	}
}

func TestAllowEmptyPassesOverUnschedulableClusters(t *testing.T) {
	g := NewWithT(t)
	w := withCanaries(g, true)
	w.setUnschedulable(true, "a", "b")
	w.reconcile()
	g.Expect(w.phases()).To(HaveExactElements(skipped, skipped, updating))
}

func TestACanaryThatIsUnschedulableInFlightIsStoppedAndTriedAgain(t *testing.T) {
	g := NewWithT(t)
	w := withCanaries(g, false)
	w.reconcile()
	w.pass(time.Second)
	w.setUnschedulable(true, "a", "b")
	w.reconcile()
	g.Expect(w.delivered()).To(ConsistOf("a"))
	g.Expect(w.Deliveries["a"].Spec.ApplyDeadline.Time).To(BeTemporally("<", w.Now))
	w.report("a", fleetv1.DeliveryConditionStalled)

	w.setUnschedulable(false, "a")
	w.reconcile()
	g.Expect(w.Deliveries["a"].Spec.ApplyDeadline.Time).To(BeTemporally(">", w.Now))
	w.finish("a")
	g.Expect(w.phases()).To(HaveExactElements(succeeded, skipped, updating))
}
