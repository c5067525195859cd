package synctarget_test

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	clocktesting "k8s.io/utils/clock/testing"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/heartbeat"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var _ = Describe("A SyncTarget's status", func() {
	BeforeEach(func() { register() })

	It("mirrors the Deployment, and is Ready only with a connection too", func() {
		setAvailable(1)
		Eventually(liveTarget).Should(And(
			HaveCondition(deploymentReady, "True", fleetv1.ReasonDeploymentAvailable),
			HaveCondition(ready, "False", fleetv1.ReasonWaitingForSyncer),
			HaveField("Status.AvailableReplicas", BeEquivalentTo(1))))

		keepLease(holder("pod", time.Minute), connectedReport)
		Eventually(liveTarget).Should(And(HaveCondition(ready, "True", fleetv1.ReasonReady), HaveField("Status.KubernetesVersion", "v1.34.0")))

		setAvailable(0)
		Eventually(liveTarget).Should(And(
			HaveCondition(ready, "False", fleetv1.ReasonDeploymentNotReady), HaveCondition(connected, "True", fleetv1.ReasonConnected),
			HaveField("Status.Replicas", BeEquivalentTo(1)), HaveField("Status.ReadyReplicas", BeZero()), HaveField("Status.ObservedGeneration", target.Generation)))
		Eventually(ns.EventReasons(target.Name)).Should(ConsistOf(fleetv1.ReasonReady, fleetv1.ReasonDeploymentNotReady))
	})

	It("does not count a pod that is about to be replaced", func() {
		setPods(0, 1)
		Eventually(liveTarget).Should(And(
			HaveField("Status.AvailableReplicas", BeEquivalentTo(1)),
			HaveCondition(deploymentReady, "False", fleetv1.ReasonDeploymentNotReady, "has yet to replace its pod")))
	})

	It("names the Secret when the syncer cannot use it", func() {
		keepLease(holder("pod", time.Minute), conditions.False(fleetv1.ReasonKubeconfigNotFound, ""))
		Eventually(liveTarget).Should(HaveCondition(connected, "False", fleetv1.ReasonKubeconfigNotFound, "edge.1-kubeconfig"))
	})

	It("is not written for heartbeats or a manager restart, but shows a dead syncer", func() {
		setAvailable(1)
		kill := keepLease(holder("pod", time.Minute), connectedReport)
		Eventually(liveTarget).Should(HaveCondition(ready, "True", fleetv1.ReasonReady))
		idle, renewed := Get[fleetv1.SyncTarget](ns, target.Name).ResourceVersion, lease().Spec.RenewTime
		mgr.Restart()
		for range 4 { // More than a term.
			awaitRenewal()
			mgr.Advance(ns, time.Minute)
		}
		mgr.AwaitReconciled(ns)
		Expect(liveTarget()).To(HaveField("ResourceVersion", idle))
		Expect(lease().Spec.RenewTime).NotTo(Equal(renewed))

		Expect(kill()).To(Succeed())
		mgr.Advance(ns, 3*time.Minute)
		Eventually(liveTarget).Should(HaveCondition(ready, "False", fleetv1.ReasonHeartbeatLost))
		keepLease(holder("pod", time.Minute), connectedReport)
		Eventually(liveTarget).Should(HaveCondition(ready, "True", fleetv1.ReasonReady))
	})
})

var _ = Describe("The Lease", func() {
	var secondClock *clocktesting.FakeClock
	BeforeEach(func() {
		register()
		secondClock = clocktesting.NewFakeClock(syncerClock.Now())
	})
	contend := func() chan error {
		second, acquired := holder("second", time.Minute), make(chan error, 1)
		waiting, cancel := context.WithCancel(ctx)
		DeferCleanup(cancel)
		// Its own clock, on which only it waits.
		second.Clock = secondClock
		go func() { acquired <- second.Acquire(waiting) }()
		Eventually(secondClock.HasWaiters).Should(BeTrue(), "it has seen the first holder, and waits for the term to end")
		return acquired
	}

	It("keeps a second syncer out until the first releases it", func() {
		first := holder("first", time.Hour)
		stop := keepLease(first, connectedReport)
		acquired := contend()
		Expect(acquired).NotTo(Receive())
		Expect(stop()).To(Succeed())
		Expect(first.Release(ctx)).To(Succeed())
		Eventually(acquired).Should(Receive(Succeed()))
	})

	It("passes on after a whole silent term, when the first has given up", func() {
		first := holder("first", time.Second)
		Expect(first.Acquire(ctx)).To(Succeed())
		acquired := contend()
		secondClock.Step(3*time.Second - time.Millisecond)
		Expect(secondClock.HasWaiters()).To(BeTrue(), "it still waits")
		secondClock.Step(time.Millisecond)
		Eventually(acquired).Should(Receive(Succeed()))

		syncerClock.Step(3 * time.Second)
		Expect(first.Keep(ctx, changedOnce())).To(MatchError(heartbeat.ErrLost))
		Expect(lease().Spec.HolderIdentity).To(HaveValue(Equal("second")))
	})

	It("is given up as soon as its holder finds another in its place", func() {
		first := holder("first", time.Hour)
		Expect(first.Acquire(ctx)).To(Succeed())
		ns.Patch(ctx, lease(), `{"spec":{"holderIdentity":"second"}}`)
		ended := make(chan error, 1)
		go func() { ended <- first.Keep(ctx, changedOnce()) }()
		Eventually(ended).Should(Receive(MatchError(heartbeat.ErrLost)))
	})

	It("is taken again by its holder when it is deleted and comes back", func() {
		keepLease(holder("first", time.Minute), connectedReport)
		Eventually(liveTarget).Should(HaveCondition(connected, "True", fleetv1.ReasonConnected))
		ns.Delete(ctx, lease())
		Eventually(Live[coordinationv1.Lease](ns, child)).ShouldNot(BeNil())
		Eventually(func() (*coordinationv1.Lease, error) {
			syncerClock.Step(time.Second)
			return Live[coordinationv1.Lease](ns, child)()
		}).Should(HaveField("Spec.HolderIdentity", HaveValue(Equal("first"))))
	})
})
