package synctarget_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/heartbeat"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var _ = Describe("A SyncTarget in Pull mode", func() {
	BeforeEach(func() {
		register()
		ns.PatchAndAwait(ctx, target, `{"spec":{"mode":"Pull"}}`)
	})

	It("has no Deployment, and is Ready only by a syncer on a cluster, which it then keeps to", func() {
		Expect(ns.Exists(&appsv1.Deployment{ObjectMeta: ns.Meta(child)})()).To(BeFalse())
		kill := keepLease(holder("pod", time.Minute), connectedReport)
		Eventually(liveTarget).Should(HaveField("Status.SyncerVersion", "v9.9.9"))
		Expect(liveTarget()).To(HaveCondition(ready, "False", fleetv1.ReasonWaitingForSyncer))
		Expect(kill()).To(Succeed())
		Expect(holder("pod", time.Minute).Release(ctx)).To(Succeed())

		keepLease(holder(heartbeat.ClusterIdentity("first"), time.Minute), connectedReport)
		Eventually(liveTarget).Should(And(HaveCondition(ready, "True", fleetv1.ReasonReady), HaveField("Status.Conditions", HaveLen(2))))
		Eventually(func() error {
			_, err := heartbeat.Admit(lease(), "second")
			return err
		}).Should(MatchError(ContainSubstring("the SyncTarget is cluster first")))
		Expect(heartbeat.Admit(lease(), "first")).To(Equal(heartbeat.DefaultInterval))
	})

	It("says when a syncer is silent, whatever term it has claimed, and when its token expires", func() {
		kill := keepLease(holder(heartbeat.ClusterIdentity("first"), 1000*time.Hour), connectedReport)
		Eventually(liveTarget).Should(HaveCondition(ready, "True", fleetv1.ReasonReady))
		Expect(kill()).To(Succeed())
		mgr.Advance(ns, time.Hour)
		Eventually(liveTarget).Should(HaveCondition(ready, "False", fleetv1.ReasonHeartbeatLost, "see the log of Deployment"))
		mgr.Advance(ns, tokenExpiry.Sub(mgr.Now()))
		Eventually(liveTarget).Should(HaveCondition(ready, "False", fleetv1.ReasonHeartbeatLost, "its token expired"))
	})

	It("revokes the member's token when it goes back to Push", func() {
		account := Get[corev1.ServiceAccount](ns, child).UID
		ns.PatchAndAwait(ctx, target, `{"spec":{"mode":"Push"}}`)
		Eventually(liveDeployment).ShouldNot(BeNil())
		Expect(Get[corev1.ServiceAccount](ns, child).UID).NotTo(Equal(account))
		Expect(heartbeat.IsForPull(lease())).To(BeFalse())
	})
})
