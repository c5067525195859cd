package updaterun_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/intstr"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/names"
	. "github.com/sluice-fleet/sluice/test/harness"
)

func givenRollback() {
	GinkgoHelper()
	editStrategy(func(spec *fleetv1.UpdateStrategySpec) { spec.OnFailure = fleetv1.FailurePolicyRollback })
}

// givenRelease rolls snapshot 1 out to the clusters, in order, and edits the source to v2.
func givenRelease(clusters ...string) {
	GinkgoHelper()
	r := run("first").create().start()
	r.finish(clusters...)
	r.reaches(fleetv1.RunSucceeded)
	editSource(release("v2"))
}

func (r run) fail(cluster string) {
	GinkgoHelper()
	report(r.delivered(cluster), fleetv1.DeliveryConditionStalled, conditions.True(fleetv1.ReasonInvalidObject, "a bad object"))
}

// goesBack waits until the cluster's Delivery names snapshot 1 again, and reports it healthy.
func (r run) goesBack(cluster string) {
	GinkgoHelper()
	Eventually(Live[fleetv1.Delivery](ns, names.Delivery("shop", cluster))).Should(HaveField("Spec.ResourceSnapshotIndex", BeEquivalentTo(1)))
	r.finish(cluster)
}

var _ = Describe("A failure budget", func() {
	BeforeEach(func() {
		givenFleet(1, "a b c")
		editStrategy(func(spec *fleetv1.UpdateStrategySpec) { spec.Stages[0].MaxFailures = new(intstr.FromString("50%")) })
	})

	It("lets the run go on until it is exceeded", func() {
		r := run("one").create().start()
		r.fail("a")
		r.fail("b")
		Expect(r.reaches(fleetv1.RunFailed, "Failed Failed Pending")).To(HaveCondition(succeeded, "False", fleetv1.ReasonClustersFailed, "2 clusters"))
	})

	It("takes an offline cluster, which the others do not wait for and which stays untouched", func() {
		givenTimeout(time.Hour)
		setReady("a", conditions.False(fleetv1.ReasonUnreachable, "no answer"))
		mgr.AwaitReconciled(ns) // So that the cache cannot still show it Ready.
		r := run("one").create().start()
		r.finish("b", "c")
		mgr.Advance(ns, time.Hour)
		Expect(r.reaches(fleetv1.RunSucceeded, "Failed Succeeded Succeeded")).To(HaveCondition(succeeded, "True", fleetv1.ReasonSucceeded, "1 failed"))
		setReady("a", conditions.True(fleetv1.ReasonReady, ""))
		mgr.AwaitReconciled(ns)
		Expect(deliveries()).To(Equal(writes{"b": 1, "c": 1}))
	})
})

var _ = Describe("A stopping run", func() {
	BeforeEach(func() { givenFleet(1, "a b") })

	It("whose cluster can never be healthy is Stopped at the timeout", func() {
		givenTimeout(time.Hour)
		r := run("one").create().start()
		r.delivered("a")
		r.stop().reaches(fleetv1.RunStopping)
		mgr.Advance(ns, time.Hour)
		r.reaches(fleetv1.RunStopped, "Failed Pending")
	})

	It("whose cluster can never be healthy is Stopped as soon as that is skipped", func() {
		r := run("one").create().start()
		r.delivered("a")
		r.stop().reaches(fleetv1.RunStopping)
		r.patch(`{"skipTargets":["a"]}`).reaches(fleetv1.RunStopped, "Skipped Pending")
	})

	It("does not count a cluster that was put back to the earlier snapshot", func() {
		givenRelease("a", "b")
		r := run("two").create().start()
		delivery := r.delivered("a")
		r.stop().reaches(fleetv1.RunStopping)
		delivery.Spec.DeliveryContent = *delivery.Spec.LastHealthy
		Expect(hub.Client.Update(ctx, delivery)).To(Succeed())
		r.finish("a")
		r.stays(fleetv1.RunStopped, "Failed Pending")
		Expect(r.delivered("a").Spec.ResourceSnapshotIndex).To(BeEquivalentTo(1))
	})
})

var _ = Describe("A rollback", func() {
	BeforeEach(func() {
		givenFleet(1, "a", "b c d")
		givenRollback()
	})

	It("writes only the cluster that changed", func() {
		givenRelease("a", "b", "c", "d")
		r := run("two").create().start()
		r.fail("a")
		r.goesBack("a")
		Expect(r.reaches(fleetv1.RunFailed, "RolledBack Pending Pending Pending")).To(
			HaveCondition(succeeded, "False", fleetv1.ReasonRolledBack, "1 cluster", "a bad object"))
		Expect(deliveries()).To(Equal(writes{"a": 3, "b": 1, "c": 1, "d": 1}))
		Eventually(ns.EventReasons("two")).Should(ContainElements(fleetv1.ReasonRollingBack, fleetv1.ReasonRolledBack))
	})

	It("goes in reverse, obeys a stop, and survives a restart", func() {
		givenRelease("a", "b", "c", "d")
		r := run("two").create().start()
		r.finish("a", "b")
		r.fail("c")
		r.reaches(fleetv1.RunRollingBack, "Succeeded Succeeded Updating Pending")
		r.stop().goesBack("c")
		r.stays(fleetv1.RunStopped, "Succeeded Succeeded RolledBack Pending")
		mgr.Restart()
		r.start().goesBack("b")
		r.goesBack("a")
		r.reaches(fleetv1.RunFailed, "RolledBack RolledBack RolledBack Pending")
	})

	It("names a cluster that never had anything healthy, and goes on with the others", func() {
		givenRelease("a", "b", "c", "d")
		givenTarget("aa", "stage-2")
		r := run("two").create().start()
		r.finish("a")
		r.fail("aa")
		r.goesBack("a")
		Expect(r.reaches(fleetv1.RunFailed, "RolledBack Failed Pending Pending Pending")).To(
			HaveCondition(succeeded, "False", fleetv1.ReasonRollbackIncomplete, "aa could not go back"))
	})
})
