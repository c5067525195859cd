package updaterun_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	. "github.com/sluice-fleet/sluice/test/harness"
)

func relabel(cluster, labels string) {
	GinkgoHelper()
	ns.Patch(ctx, &fleetv1.SyncTarget{ObjectMeta: ns.Meta(cluster)}, `{"metadata":{"labels":`+labels+`}}`)
}

var _ = Describe("A run", func() {
	It("goes on while clusters join, leave and are relabelled", func() {
		givenFleet(1, "a", "b c d")
		r := run("one").create().start()
		r.delivered("a")
		givenTarget("new", "stage-1")
		ns.Delete(ctx, &fleetv1.SyncTarget{ObjectMeta: ns.Meta("b")})
		relabel("d", `{"stage":"stage-1"}`)
		relabel("c", `{"stage":null}`)
		r.finish("a", "c", "d")
		r.reaches(fleetv1.RunSucceeded, "Succeeded Skipped Succeeded Succeeded")
		Expect(deliveries()).NotTo(HaveKey("new"))
	})

	It("waits for a slow cluster without a request, and so without a backoff", func() {
		givenFleet(1, "a b")
		r := run("one").create().start()
		r.delivered("a")
		r.stays(fleetv1.RunRunning, "Updating Pending")
		requests := mgr.Record(ns)
		mgr.AwaitIdle(ns)
		Expect(requests()).To(BeEmpty())
		r.finish("a")
		r.delivered("b")
	})

	It("stays Pending until every cluster has the variables that its manifests use", func() {
		givenFleet(1, "a")
		editSource(release("${target.vars.tier}"))
		r := run("one").create().start()
		Eventually(r.live).Should(HaveCondition(initialized, "False", fleetv1.ReasonUndefinedVariable, "tier"))
		ns.Patch(ctx, &fleetv1.SyncTarget{ObjectMeta: ns.Meta("a")}, `{"spec":{"vars":{"tier":"gold"}}}`)
		Expect(r.delivered("a").Spec.Variables).To(ConsistOf(BeEquivalentTo("gold")))
	})
})

var _ = Describe("The deletion stage", func() {
	var r run
	BeforeEach(func() {
		givenFleet(1, "a b c")
		givenRelease("a", "b", "c")
		ns.Patch(ctx, placement(), `{"spec":{"targetSelector":{"matchLabels":{"keep":"yes"}}}}`)
		relabel("a", `{"keep":"yes"}`)
		r = run("two")
	})
	removes := func(cluster string) {
		GinkgoHelper()
		Expect(r.delivered(cluster).Spec).To(And(HaveField("State", fleetv1.DeliveryAbsent), HaveField("ResourceSnapshotIndex", BeEquivalentTo(1))))
	}

	It("is listed from the start, asks first, goes one at a time and obeys a stop", func() {
		Expect(r.initialize().get().Status.DeletionStageStatus.Clusters).To(HaveExactElements(HaveField("ClusterName", "b"), HaveField("ClusterName", "c")))
		r.start().finish("a")
		request := r.asks()
		mgr.AwaitReconciled(ns)
		Expect(deliveries()).To(Equal(writes{"a": 2, "b": 1, "c": 1}))
		decide(request, fleetv1.DecisionApproved)
		removes("b")
		r.stop().finish("b")
		r.stays(fleetv1.RunStopped)
		Expect(deliveries()).To(Equal(writes{"a": 2, "b": 2, "c": 1}))

		r.start()
		removes("c")
		r.finish("c")
		Expect(r.reaches(fleetv1.RunSucceeded)).To(HaveCondition(succeeded, "True", fleetv1.ReasonSucceeded, "removed from 2 clusters"))
		Expect(run("three").initialize().get().Status.DeletionStageStatus).To(BeNil())
	})

	It("does not ask when the strategy waives it, and obeys a skip", func() {
		editStrategy(func(spec *fleetv1.UpdateStrategySpec) { spec.DeletionStage.RequireApproval = new(false) })
		r.create().patch(`{"started":true,"skipTargets":["b"]}`).finish("a")
		removes("c")
		r.finish("c")
		r.reaches(fleetv1.RunSucceeded)
		Expect(deliveries()).To(HaveKeyWithValue("b", int64(1)))
	})
})
