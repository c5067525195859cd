package updaterun_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var _ = Describe("A Placement", func() {
	BeforeEach(func() { givenFleet(1, "a b") })
	activeRun := func() string { return Get[fleetv1.Placement](ns, "shop").Status.ActiveRun }

	It("is held by one run, stopped or not, while the others wait in order", func() {
		first, second, third := run("z").initialize(), run("y").initialize(), run("x").initialize()
		first.start().delivered("a")
		Expect(activeRun()).To(Equal("z"))
		third.start()
		second.start()
		first.stop().finish("a")
		first.reaches(fleetv1.RunStopped)
		second.stays(fleetv1.RunWaiting, "Pending Pending")
		Expect(third.reaches(fleetv1.RunWaiting)).To(HaveCondition(progressing, "False", fleetv1.ReasonWaitingForPlacement, "run z"))

		first.start().finish("b")
		second.finish("a", "b")
		third.finish("a", "b")
		third.reaches(fleetv1.RunSucceeded)
		Eventually(activeRun).Should(BeEmpty())
		Expect(deliveries()).To(Equal(writes{"a": 3, "b": 3}))
	})

	It("has Deliveries without managed fields from its second release on, whoever writes them next", func() {
		run("first").create().start().finish("a", "b")
		editSource(release("v2"))
		second := run("second").create().start()
		second.finish("a")
		Expect(second.delivered("a").ManagedFields).To(BeEmpty())
	})

	It("is not downgraded by a run from before the last one", func() {
		old := run("old").initialize()
		editSource(release("v2"))
		newer := run("new").create().start()
		newer.finish("a", "b")
		newer.reaches(fleetv1.RunSucceeded)
		ns.Delete(ctx, newer.object())

		Expect(old.start().reaches(fleetv1.RunFailed)).To(HaveCondition(succeeded, "False", fleetv1.ReasonStale, "run new"))
		Expect(deliveries()).To(Equal(writes{"a": 1, "b": 1}))
	})

	It("is taken over from a stopping run, which then never writes again", func() {
		old := run("old").create().start()
		old.delivered("a")
		queued := run("queued").create().start()
		queued.reaches(fleetv1.RunWaiting)
		editSource(release("v2"))
		fix := run("fix").create().patch(`{"started":true,"supersedes":"old"}`)
		fix.stays(fleetv1.RunWaiting, "Pending Pending")

		Expect(old.stop().reaches(fleetv1.RunFailed, "Skipped Pending")).To(HaveCondition(succeeded, "False", fleetv1.ReasonSuperseded, "run fix"))
		old.start()
		fix.finish("a", "b")
		fix.reaches(fleetv1.RunSucceeded)
		Expect(queued.reaches(fleetv1.RunFailed)).To(HaveCondition(succeeded, "False", fleetv1.ReasonStale))
		mgr.AwaitReconciled(ns)
		Expect(deliveries()).To(Equal(writes{"a": 3, "b": 1}), "the old run wrote once, and then ended its apply")
	})

	It("is not taken over by a run that is older, or not started", func() {
		older := run("older").initialize()
		holder := run("holder").create().start()
		holder.delivered("a")
		holder.stop().finish("a")
		run("idle").initialize().patch(`{"supersedes":"holder"}`)
		Expect(older.patch(`{"started":true,"supersedes":"holder"}`).reaches(fleetv1.RunFailed)).To(HaveCondition(succeeded, "False", fleetv1.ReasonStale))
		holder.stays(fleetv1.RunStopped)
	})

	It("is freed when its run is deleted, and every cluster stays as it is", func() {
		r := run("one").create().start()
		r.delivered("a")
		ns.Delete(ctx, r.object())
		Eventually(activeRun).Should(BeEmpty())
		mgr.AwaitReconciled(ns)
		Expect(deliveries()).To(Equal(writes{"a": 1}))
	})

	It("fails its run when it is deleted", func() {
		r := run("one").create().start()
		r.delivered("a")
		ns.Delete(ctx, placement())
		Expect(r.reaches(fleetv1.RunFailed)).To(HaveCondition(succeeded, "False", fleetv1.ReasonPlacementNotFound))
	})

	It("is not taken by a run whose snapshot now holds other content", func() {
		r := run("one").initialize()
		ns.Delete(ctx, &fleetv1.ResourceSnapshot{ObjectMeta: ns.Meta("shop-1")})
		editSource(release("v2"))
		Expect(run("two").initialize().get().Status.ResourceSnapshotIndexUsed).To(BeEquivalentTo(1))

		Expect(r.start().reaches(fleetv1.RunFailed)).To(HaveCondition(succeeded, "False", fleetv1.ReasonSnapshotNotFound))
		Expect(deliveries()).To(BeEmpty())
	})
})
