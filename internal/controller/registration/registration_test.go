package registration_test

import (
	"context"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
)

func TestRegistration(t *testing.T) { RunSuite(t, "Registration") }

var (
	hub *controlplane.Cluster
	mgr *Manager
	ns  Namespace
	ctx = context.Background()
)

var _ = BeforeSuite(func() {
	hub = StartHub(ctx)
	mgr = StartManager(hub, "--controllers=registration")
	Expect(hub.InstallClusterAPI(ctx)).To(Succeed())
})

var _ = Describe("A Cluster with the label", func() {
	var cluster *clusterv1.Cluster
	BeforeEach(func() {
		ns = NewNamespace(ctx, hub)
		cluster = ns.Parent("edge", "edge")
		cluster.Labels, cluster.Finalizers = map[string]string{fleetv1.RegisterLabel: "true", "env": "prod", "old": "yes"}, []string{"example.com/test"}
	})
	kubeconfig := func() *corev1.Secret { return &corev1.Secret{ObjectMeta: ns.Meta("edge-kubeconfig")} }

	It("has a SyncTarget with its labels, from when it has a kubeconfig until it is deleted", func() {
		ns.Create(ctx, cluster)
		Eventually(Live[clusterv1.Cluster](ns, "edge")).Should(HaveCondition(fleetv1.ClusterConditionRegistered, "False", fleetv1.ReasonKubeconfigNotFound))
		ns.Create(ctx, kubeconfig())
		Eventually(Live[clusterv1.Cluster](ns, "edge")).Should(HaveCondition(fleetv1.ClusterConditionRegistered, "True", fleetv1.ReasonRegistered))
		target := Get[fleetv1.SyncTarget](ns, "edge")
		Expect(target.OwnerReferences).To(ConsistOf(HaveField("UID", cluster.UID)))

		ns.Patch(ctx, target, `{"metadata":{"labels":{"own":"yes"},"finalizers":["example.com/test"]},"spec":{"deletionPolicy":"Delete"}}`)
		ns.Patch(ctx, cluster, `{"metadata":{"labels":{"env":"canary","old":null}}}`)
		Eventually(Live[fleetv1.SyncTarget](ns, "edge")).Should(HaveField("Labels", Equal(map[string]string{fleetv1.RegisterLabel: "true", "env": "canary", "own": "yes"})))

		ns.Delete(ctx, cluster)
		Eventually(Live[fleetv1.SyncTarget](ns, "edge")).Should(And(
			HaveField("DeletionTimestamp", Not(BeNil())), HaveField("Spec.DeletionPolicy", fleetv1.DeletionPolicyOrphan)))
	})

	It("leaves someone else's SyncTarget of its name alone", func() {
		foreign := &fleetv1.SyncTarget{ObjectMeta: ns.Meta("edge")}
		ns.Create(ctx, foreign, kubeconfig(), cluster)
		Eventually(Live[clusterv1.Cluster](ns, "edge")).Should(HaveCondition(fleetv1.ClusterConditionRegistered, "False", fleetv1.ReasonSyncTargetNotOwned))
		ns.Delete(ctx, cluster)
		mgr.AwaitReconciled(ns)
		Expect(Get[fleetv1.SyncTarget](ns, "edge").ResourceVersion).To(Equal(foreign.ResourceVersion))
	})
})
