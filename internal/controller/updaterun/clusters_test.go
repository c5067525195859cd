package updaterun_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var _ = Describe("A cluster", func() {
	DescribeTable("is not assessed by a report from an earlier run", func(t conditions.Type, content string) {
		givenFleet(1, "a")
		first := run("one").create().start()
		report(first.delivered("a"), t, conditions.True("Old", ""))
		Eventually(first.live).Should(Or(beIn(fleetv1.RunSucceeded), beIn(fleetv1.RunFailed)))

		editSource(release(content))
		second := run("two").create().start()
		Expect(conditions.Get(second.delivered("a").Status.Conditions, t).IsTrue()).To(BeTrue(), "the old report is still there")
		second.stays(fleetv1.RunRunning, "Updating")
		second.finish("a")
		second.reaches(fleetv1.RunSucceeded)
	},
		Entry("healthy on other content", conditions.Type(fleetv1.DeliveryConditionReady), "v2"),
		Entry("healthy on the same content", conditions.Type(fleetv1.DeliveryConditionReady), "v1"),
		Entry("failed on the same content", conditions.Type(fleetv1.DeliveryConditionStalled), "v1"),
	)

	It("fails at the timeout, with its syncer's reason, and halts the run", func() {
		givenFleet(1, "a b")
		givenTimeout(5 * time.Second)
		r := run("one").create().start()
		report(r.delivered("a"), fleetv1.DeliveryConditionReady, conditions.False(fleetv1.ReasonObjectInProgress, "Deployment web: Available: 0/1"))
		mgr.Advance(ns, 5*time.Second)
		Expect(r.reaches(fleetv1.RunFailed, "Failed Pending")).To(
			HaveCondition(succeeded, "False", fleetv1.ReasonClustersFailed, "a failed", "5s", "Deployment web"))
		Eventually(ns.EventReasons("one")).Should(ContainElements("ClusterFailed", fleetv1.ReasonClustersFailed))
	})

	It("fails untouched when it stays not Ready", func() {
		givenFleet(1, "a")
		givenTimeout(time.Hour)
		setReady("a", conditions.False(fleetv1.ReasonUnreachable, "no answer"))
		mgr.AwaitReconciled(ns) // So that the cache cannot still show it Ready.
		r := run("one").create().start()
		mgr.Advance(ns, time.Hour)
		Expect(r.reaches(fleetv1.RunFailed, "Failed")).To(HaveCondition(succeeded, "False", fleetv1.ReasonClustersFailed, "no answer"))
		setReady("a", conditions.True(fleetv1.ReasonReady, ""))
		mgr.AwaitReconciled(ns)
		Expect(deliveries()).To(BeEmpty())
	})

	It("is skipped when deleted, unschedulable or named, also in flight", func() {
		givenFleet(3, "a b c d")
		r := run("one").create().start()
		r.reaches(fleetv1.RunRunning, "Updating Updating Updating Pending")
		ns.Delete(ctx, &fleetv1.SyncTarget{ObjectMeta: ns.Meta("a")})
		ns.Patch(ctx, &fleetv1.SyncTarget{ObjectMeta: ns.Meta("b")}, `{"spec":{"unschedulable":true}}`)
		r.patch(`{"skipTargets":["c"]}`).finish("d")
		Expect(r.reaches(fleetv1.RunSucceeded, "Skipped Skipped Skipped Succeeded")).To(HaveCondition(succeeded, "True", fleetv1.ReasonSucceeded, "3 skipped"))
	})

	It("gets its Delivery back if that is deleted in flight", func() {
		givenFleet(1, "a")
		r := run("one").create().start()
		ns.Delete(ctx, r.delivered("a"))
		r.finish("a")
		r.reaches(fleetv1.RunSucceeded)
	})
})
