package captcluster_test

import (
	"errors"
	"net/http"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/runner/state"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var beWaiting = HaveField("Status.Conditions", ContainElement(And(
	HaveField("Type", "WaitingForCluster"), HaveField("Status", metav1.ConditionTrue),
	HaveField("Reason", "ClusterNotFound"), HaveField("Message", "Waiting for owner Cluster to be created"),
)))

var _ = Describe("Without a parent, a CAPTCluster", func() {
	BeforeEach(func() {
		ns.Create(ctx, cluster)
		Eventually(liveCluster).Should(beWaiting)
	})

	It("builds nothing, asks nothing, and is deleted at once", func() {
		mgr.AwaitIdle(ns)
		Expect(applyExists()).To(BeFalse())
		Expect(liveCluster()).To(And(HaveCondition(ready, "False", infrav1.ReasonClusterNotFound), HaveField("Status.Ready", false)))
		ns.Delete(ctx, cluster)
		Expect(ns.Exists(cluster)()).To(BeFalse())
	})

	It("gets its apply within a second of a Cluster that names it", func() {
		// The best of a few, so that a stall of the machine is not taken for polling.
		fastest := time.Hour
		for _, name := range []string{"a", "b", "c"} {
			ns.Create(ctx, ns.CAPTCluster(name, "vpc"))
			Eventually(Live[infrav1.CAPTCluster](ns, name)).Should(beWaiting)
			began := time.Now()
			ns.Create(ctx, ns.Parent("of-"+name, name))
			Eventually(ns.Exists(ns.Apply(name+"-vpc", ""))).WithPolling(2 * time.Millisecond).Should(BeTrue())
			AddReportEntry("from Cluster to apply", time.Since(began))
			fastest = min(fastest, time.Since(began))
		}
		Expect(fastest).To(BeNumerically("<", time.Second))
		Eventually(Live[infrav1.CAPTCluster](ns, "a")).Should(HaveCondition(waiting, "False", infrav1.ReasonClusterFound, "of-a"))
		Expect(applyExists()).To(BeFalse())
	})

	It("takes an owner for its parent", func() {
		owner := &clusterv1.Cluster{ObjectMeta: ns.Meta("owner"), Spec: clusterv1.ClusterSpec{Paused: new(false)}}
		ns.Create(ctx, owner)
		ns.Patch(ctx, cluster, `{"metadata": {"ownerReferences": [
			{"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster", "name": "owner", "uid": "`+string(owner.UID)+`"}]}}`)
		Eventually(liveApply).Should(HaveField("Spec.Variables", HaveKeyWithValue("cluster_name", "owner")))
	})

	It("does not take a Cluster that only has its name, and says what that lacks", func() {
		sameName := ns.Parent("demo", "demo")
		sameName.Spec.InfrastructureRef.Kind = "AWSCluster"
		ns.Create(ctx, sameName)
		Eventually(liveCluster).Should(HaveCondition(waiting, "True", infrav1.ReasonClusterNotFound, "spec.infrastructureRef"))
		mgr.AwaitReconciled(ns)
		Expect(applyExists()).To(BeFalse())

		ns.Patch(ctx, sameName, `{"spec": {"infrastructureRef": {"kind": "CAPTCluster"}}}`)
		Eventually(applyExists).Should(BeTrue())
	})
})

var _ = Describe("When the parent is lost, the VPC", func() {
	lose := func() {
		GinkgoHelper()
		ns.Delete(ctx, parent)
		Eventually(liveCluster).Should(And(beWaiting, HaveCondition(ready, "False", infrav1.ReasonClusterLost)))
	}
	untouched := HaveField("DeletionTimestamp", BeNil())

	It("stays through the grace period and a restart, and is safe once the parent is back", func() {
		provision()
		lose()
		Eventually(ns.EventReasons("demo")).Should(ContainElement(infrav1.ReasonClusterLost))
		since := Get[infrav1.CAPTCluster](ns, "demo").Status.OrphanedSince
		Expect(since).NotTo(BeNil())
		mgr.Restart()
		mgr.AwaitReconciled(ns)
		Expect(liveApply()).To(untouched)
		mgr.AwaitIdle(ns)
		Expect(liveCluster()).To(And(HaveField("Status.OrphanedSince", Equal(since)), HaveField("Status.VPCID", "vpc-1")))

		ns.Create(ctx, ns.Parent("restored", "demo"))
		Eventually(liveCluster).Should(And(HaveCondition(ready, "True", infrav1.ReasonReady), HaveField("Status.OrphanedSince", BeNil())))
		Expect(liveApply()).To(untouched)
	})

	It("is not built meanwhile, if it had yet to be", func() {
		cluster.Spec.VPCTemplateRef.Name = "late"
		ns.Create(ctx, parent, cluster)
		Eventually(liveApply).Should(HaveCondition(ready, "False", infrav1.ReasonTemplateNotFound))
		lose()
		ns.Create(ctx, ns.Template("late", "#"))
		Eventually(liveApply).Should(HaveCondition(ready, "False", infrav1.ReasonClusterLost))
		Expect(ns.Jobs()()).To(BeEmpty())
		ns.Create(ctx, ns.Parent("restored", "demo"))
		finishBuilding()
	})

	It("is destroyed when the grace period ends", func() {
		provision()
		lose()
		mgr.Advance(ns, grace)
		ns.AwaitRun(applyName, state.Destroy).Succeed(nil)
		Eventually(applyExists).Should(BeFalse())
		Eventually(liveCluster).Should(And(beWaiting, HaveField("Status.VPCID", ""), HaveField("Status.Ready", false), HaveField("Status.OrphanedSince", BeNil())))
		Expect(liveCluster()).To(HaveField("Status.Initialization.Provisioned", HaveValue(BeTrue())))
	})

	It("is retained if the CAPTCluster says so", func() {
		provision()
		lose()
		ns.Patch(ctx, cluster, `{"spec": {"retainVpcOnDelete": true}}`)
		mgr.Advance(ns, grace)
		expectRetained()
	})

	It("stays for as long as the Cluster cannot be read", func() {
		provision()
		lose()
		mgr.Intercept(ns, func(r Request) error {
			if r.Is(http.MethodGet, "/clusters") {
				return errors.New("the network is down")
			}
			return nil
		})
		mgr.Advance(ns, grace+time.Minute)
		Eventually(liveCluster).Should(HaveCondition(waiting, "Unknown", infrav1.ReasonClusterUnreadable, "the network is down"))
		mgr.AwaitReconciled(ns)
		Expect(liveApply()).To(untouched)

		mgr.Intercept(ns, nil)
		ns.AwaitRun(applyName, state.Destroy)
	})
})

var _ = Describe("On a hub without Cluster API, the manager", func() {
	It("starts, picks it up when it is installed, and destroys nothing when it is removed", func() {
		bare := StartHub(ctx)
		late := StartManager(bare, flags...)
		enter(bare)
		ns.Create(ctx, cluster)
		Eventually(liveCluster).Should(And(beWaiting, HaveCondition(ready, "False", infrav1.ReasonClusterNotFound, "does not serve")))
		late.AwaitIdle(ns)

		Expect(bare.InstallClusterAPI(ctx)).To(Succeed())
		ns.Create(ctx, parent)
		finishBuilding()

		ns.Kubectl(ctx, "delete", "crd", "clusters.cluster.x-k8s.io")
		Eventually(func() error { return bare.Client.List(ctx, &clusterv1.ClusterList{}) }).Should(HaveOccurred())
		late.Restart("--orphan-grace-period=0s")
		Eventually(liveCluster).Should(HaveCondition(waiting, "Unknown", infrav1.ReasonClusterUnreadable, "does not serve"))
		late.AwaitReconciled(ns)
		Expect(liveApply()).To(HaveField("DeletionTimestamp", BeNil()))
	})
})
