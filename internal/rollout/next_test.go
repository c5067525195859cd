package rollout_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// started returns a started run over the given clusters, in one stage with a timeout of a minute.
func started(g Gomega, concurrency string, clusters ...string) *fakeHub {
	return newFakeHub(g, fleetv1.UpdateStrategySpec{Stages: []fleetv1.Stage{{
		Name: "all", MaxConcurrency: new(intstr.Parse(concurrency)), Timeout: &metav1.Duration{Duration: time.Minute},
	}}}, clusters...).start("run")
}

func TestPercentagesRoundDownToAtLeastOne(t *testing.T) {
	for concurrency, want := range map[string]int{"1%": 1, "39%": 1, "40%": 2, "100%": 5, "3": 3, "9": 5} {
		g := NewWithT(t)
		g.Expect(started(g, concurrency, "a", "b", "c", "d", "e").decide()).To(HaveLen(want), concurrency)
	}
}

func TestAFailureHaltsAdmissionAndLetsTheRestFinish(t *testing.T) {
	g := NewWithT(t)
	w := started(g, "2", "a", "b", "c")
	w.reconcile()
	w.report("a", fleetv1.DeliveryConditionStalled)
	w.reconcile()
	g.Expect(w.phases()).To(HaveExactElements(failed, updating, pending))
	g.Expect(w.Run.Status.Phase).To(Equal(fleetv1.RunRunning))

	w.report("b", fleetv1.DeliveryConditionReady)
	w.reconcile()
	g.Expect(w.phases()).To(HaveExactElements(failed, succeeded, pending))
	g.Expect(w.Run.Status.Phase).To(Equal(fleetv1.RunFailed))
}

func TestATimeoutDuringAStopLeavesTheRunStopped(t *testing.T) {
	g := NewWithT(t)
	w := started(g, "1", "a", "b")
	w.reconcile()
	w.setStarted(nil)
	w.reconcile()
	g.Expect(w.deadline).To(Equal(noon.Add(time.Minute)))

	w.pass(time.Minute)
	w.reconcile()
	g.Expect(w.phases()).To(HaveExactElements(failed, pending))
	g.Expect(w.Run.Status.Phase).To(Equal(fleetv1.RunStopped))

	w.setStarted(new(true))
	w.reconcile()
	g.Expect(w.Run.Status.Phase).To(Equal(fleetv1.RunFailed))
	g.Expect(w.delivered()).To(ConsistOf("a"))
}

func TestAnUnreadyTargetGoesLastAndIsWaitedForInRunningTime(t *testing.T) {
	g := NewWithT(t)
	w := started(g, "1", "a", "b")
	w.setReady("a", notReady)
	w.reconcile()
	w.report("b", fleetv1.DeliveryConditionReady)
	w.reconcile()
	g.Expect(w.Run.Status.Phase).To(Equal(fleetv1.RunWaiting))

	w.pass(40 * time.Second)
	w.setStarted(new(false))
	w.reconcile()
	g.Expect(w.deadline).To(BeZero())

	w.pass(time.Hour)
	w.setStarted(new(true))
	w.reconcile()
	g.Expect(w.deadline).To(Equal(w.Now.Add(20 * time.Second)))

	w.pass(20 * time.Second)
	w.reconcile()
	g.Expect(w.phases()).To(HaveExactElements(failed, succeeded))
	g.Expect(w.delivered()).To(ConsistOf("b"))
}

func TestSkips(t *testing.T) {
	g := NewWithT(t)
	w := started(g, "1", "a", "b", "c:cordoned=y", "d", "e")
	w.Run.Spec.SkipTargets = []string{"e"}
	w.reconcile()
	delete(w.Targets, "b")
	w.Run.Spec.SkipTargets = []string{"a"}
	w.reconcile()
	g.Expect(w.phases()).To(HaveExactElements(skipped, skipped, skipped, updating, pending), "e's skip was taken back before its turn")
}

func TestAClusterAdmittedBeforeALongOutageGetsItsFullTimeout(t *testing.T) {
	g := NewWithT(t)
	w := started(g, "1", "a")
	g.Expect(w.decide()).To(ConsistOf(HaveField("ApplyDeadline.Time", w.Now.Add(time.Minute))))
	w.pass(time.Hour)
	w.ManagerStart = w.Now
	g.Expect(w.decide()).To(ConsistOf(HaveField("ApplyDeadline.Time", w.Now.Add(time.Minute))))

	w.pass(time.Minute)
	g.Expect(w.decide()).To(BeEmpty(), "a Delivery that is refused for good must not hold the run for ever")
	g.Expect(w.phases()).To(HaveExactElements(failed))
}

func TestTheLargestRunFitsInEtcd(t *testing.T) {
	const etcdLimit = 1536 << 10
	g := NewWithT(t)
	clusters := make([]string, rollout.MaxClusters)
	for i := range clusters {
		clusters[i] = fmt.Sprintf("%063d", i)
	}
	strategy := rollout.DefaultStrategy()
	strategy.OnFailure, strategy.Stages[0].MaxConcurrency = fleetv1.FailurePolicyRollback, new(intstr.Parse("100%"))
	w := newFakeHub(g, strategy, clusters...).withSnapshot(1, clusters...).start("run")
	fits := func(phase fleetv1.ClusterPhase) {
		g.Expect(rollout.Clusters(&w.Run.Status, phase)).To(HaveLen(rollout.MaxClusters))
		encoded, err := json.Marshal(w.Run)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(len(encoded)).To(BeNumerically("<", etcdLimit-64<<10))
	}
	for range 2 { // Forward, then back.
		w.reconcile()
		fits(updating)
		for _, delivery := range w.Deliveries {
			conditions.For(&delivery.Status.Conditions, delivery.Generation, noon).Set(
				fleetv1.DeliveryConditionStalled, conditions.True("Bad", "%s", strings.Repeat("x", 2000)))
		}
		w.decide()
		fits(failed)
	}
	g.Expect(w.reason()).To(Equal(fleetv1.ReasonRollbackIncomplete))
}
