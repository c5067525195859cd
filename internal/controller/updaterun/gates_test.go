package updaterun_test

import (
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/rollout"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var approval = fleetv1.StageTask{Type: fleetv1.TaskApproval}

func timedWait(d time.Duration) fleetv1.StageTask {
	return fleetv1.StageTask{Type: fleetv1.TaskTimedWait, WaitTime: &metav1.Duration{Duration: d}}
}

func givenTasksAfterCanary(tasks ...fleetv1.StageTask) {
	GinkgoHelper()
	editStrategy(func(spec *fleetv1.UpdateStrategySpec) { spec.Stages[0].AfterStageTasks = tasks })
}

// asks waits until the run has made its ApprovalRequest.
func (r run) asks() *fleetv1.ApprovalRequest {
	GinkgoHelper()
	undecided := func() []string { return rollout.PendingApprovals(&r.get().Status) }
	Eventually(undecided).Should(HaveLen(1))
	Eventually(Live[fleetv1.ApprovalRequest](ns, undecided()[0])).Should(HaveField("Spec.RunUID", r.get().UID))
	return Get[fleetv1.ApprovalRequest](ns, undecided()[0])
}

func decide(request *fleetv1.ApprovalRequest, decision fleetv1.Decision) {
	GinkgoHelper()
	ns.Patch(ctx, request, fmt.Sprintf(`{"spec":{"decision":%q,"comment":"looked at it"}}`, decision))
}

var _ = Describe("A timed wait", func() {
	const wait = time.Hour
	BeforeEach(func() {
		givenFleet(1, "a", "b")
		givenTasksAfterCanary(timedWait(wait))
	})
	// begins finishes the canary, and returns when the wait will end.
	begins := func(r run) time.Time {
		GinkgoHelper()
		r.delivered("a")
		earliest := mgr.Now().Truncate(time.Microsecond)
		r.finish("a")
		Eventually(r.live).Should(HaveField("Status.StagesStatus", ContainElement(HaveField("AfterStageTaskStatus", HaveLen(1)))))
		until := r.get().Status.StagesStatus[0].AfterStageTaskStatus[0].Until.Time
		Expect(until.Add(-wait)).To(And(BeTemporally(">=", earliest), BeTemporally("<=", mgr.Now())))
		return until
	}
	admitted := func(r run) time.Time {
		GinkgoHelper()
		mgr.Advance(ns, wait-5*time.Minute)
		r.stays(fleetv1.RunWaiting, "Succeeded Pending")
		mgr.Advance(ns, 5*time.Minute)
		return r.reaches(fleetv1.RunRunning, "Succeeded Updating").Status.StagesStatus[1].Clusters[0].StartTime.Time
	}

	It("ends when it was due, with no event, across a stop and a restart", func() {
		r := run("one").create().start()
		until := begins(r)
		r.stop().reaches(fleetv1.RunStopped)
		mgr.Restart()
		r.start()
		Expect(admitted(r)).To(BeTemporally(">=", until))
		Expect(r.get().Status.StagesStatus[0].AfterStageTaskStatus).To(ConsistOf(HaveField("Until.Time", BeTemporally("==", until))))
	})

	It("is as long for a second release as for the first", func() {
		for _, r := range []run{"one", "two"} {
			editSource(release(string(r)))
			until := begins(r.create().start())
			Expect(admitted(r)).To(BeTemporally(">=", until))
			r.finish("b")
			r.reaches(fleetv1.RunSucceeded)
		}
	})
})

var _ = Describe("An approval", func() {
	BeforeEach(func() {
		givenFleet(1, "a", "b")
		givenTasksAfterCanary(approval)
	})

	It("makes the run wait, is kept when given during a stop, and moves nothing then", func() {
		r := run("one").create().start()
		r.finish("a")
		request := r.asks()
		Expect(request.Spec).To(And(HaveField("StageName", "stage-1"), HaveField("Side", fleetv1.SideAfter)))
		Expect(r.reaches(fleetv1.RunWaiting)).To(HaveCondition(progressing, "False", fleetv1.ReasonWaitingForApproval, request.Name))

		r.stop()
		decide(request, fleetv1.DecisionApproved)
		Eventually(ns.EventReasons("one")).Should(ContainElements(fleetv1.ReasonWaitingForApproval, "Approved"))
		r.stays(fleetv1.RunStopped, "Succeeded Pending")
		ns.Delete(ctx, request)
		r.start().delivered("b")
	})

	It("can come before a stage", func() {
		editStrategy(func(spec *fleetv1.UpdateStrategySpec) {
			spec.Stages[0].BeforeStageTasks = []fleetv1.StageTask{approval}
		})
		r := run("one").create().start()
		request := r.asks()
		r.stays(fleetv1.RunWaiting, "Pending Pending")
		decide(request, fleetv1.DecisionApproved)
		r.finish("a")
		Eventually(r.asks).Should(HaveField("Spec.Side", fleetv1.SideAfter))
	})

	It("does not count when left over from a run of the same name, or made in advance", func() {
		r := run("one").create().start()
		r.finish("a")
		old := r.asks()
		ns.Delete(ctx, r.object())
		decide(old, fleetv1.DecisionApproved)

		early := &fleetv1.ApprovalRequest{ObjectMeta: ns.Meta("one-after-stage-1"), Spec: old.Spec}
		early.Spec.RunUID = r.initialize().get().UID
		ns.Create(ctx, early)
		r.start().finish("a")
		Expect(r.asks().Spec.Decision).To(BeEmpty())
		r.stays(fleetv1.RunWaiting, "Succeeded Pending")
	})

	It("is asked for again if its request is deleted, and no longer once the run has ended", func() {
		r := run("one").create().start()
		r.finish("a")
		ns.Delete(ctx, r.asks())
		request := r.asks()
		ns.Delete(ctx, placement())
		Eventually(ns.Exists(request)).Should(BeFalse())
	})

	It("fails the run when rejected, and rolls nothing back", func() {
		givenRollback()
		r := run("one").create().start()
		r.finish("a")
		decide(r.asks(), fleetv1.DecisionRejected)
		Expect(r.reaches(fleetv1.RunFailed, "Succeeded Pending")).To(HaveCondition(succeeded, "False", fleetv1.ReasonRejected, "looked at it"))
		Expect(deliveries()).To(Equal(writes{"a": 1}))
	})
})

var _ = Describe("After an outage of the manager, a gate", func() {
	DescribeTable("waits for a heartbeat from a canary that fell silent meanwhile", func(term time.Duration) {
		givenFleet(1, "a", "b")
		givenTasksAfterCanary(approval)
		givenTimeout(2 * time.Hour)
		r := run("one").create().start()
		r.finish("a")
		request := r.asks()
		mgr.Stop()
		lease := &coordinationv1.Lease{ObjectMeta: ns.Meta(names.Syncer("a")), Spec: coordinationv1.LeaseSpec{
			RenewTime: new(metav1.NewMicroTime(time.Now().Add(-time.Hour))), LeaseDurationSeconds: new(int32(term.Seconds())),
		}}
		lease.Labels = map[string]string{"app.kubernetes.io/managed-by": "sluice", fleetv1.TargetLabel: "a"}
		ns.Create(ctx, lease)
		decide(request, fleetv1.DecisionApproved)
		mgr.Start()
		Eventually(r.live).Should(HaveCondition(progressing, "False", fleetv1.ReasonWaitingForHealth, "no heartbeat"))
		mgr.Advance(ns, term)
		r.stays(fleetv1.RunWaiting, "Succeeded Pending")

		lease.Spec.RenewTime = new(metav1.NewMicroTime(mgr.Now()))
		Expect(hub.Client.Update(ctx, lease)).To(Succeed())
		r.delivered("b")
	}, Entry("by default", 90*time.Second), Entry("also with a long interval", 30*time.Minute))
})

var _ = DescribeTable("Production never starts when, during its wait, the canary", func(fault func(run), cause string) {
	givenFleet(1, "a", "b")
	givenTasksAfterCanary(approval)
	givenTimeout(time.Hour)
	r := run("one").create().start()
	r.finish("a")
	request := r.asks()
	fault(r)
	Eventually(ns.EventReasons("one")).Should(ContainElement(fleetv1.ReasonWaitingForHealth))
	approve := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"decision":"Approved"}}`))
	Expect(hub.Client.Patch(ctx, request, approve)).To(Succeed())
	mgr.Advance(ns, time.Hour)

	Expect(r.reaches(fleetv1.RunFailed, "Failed Pending")).To(HaveCondition(succeeded, "False", fleetv1.ReasonClustersFailed, cause))
	Expect(deliveries()).To(Equal(writes{"a": 1}))
},
	Entry("falls over", func(r run) {
		report(r.delivered("a"), fleetv1.DeliveryConditionReady, conditions.False(fleetv1.ReasonObjectInProgress, "Available: 0/3"))
	}, "Available: 0/3"),
	Entry("disconnects", func(run) { setReady("a", conditions.False(fleetv1.ReasonUnreachable, "no answer")) }, "no answer"),
)
