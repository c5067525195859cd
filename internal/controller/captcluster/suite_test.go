package captcluster_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/runner/state"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
)

// All provisioning controllers run here, beside Cluster API's real CRDs and a garbage collector. No
// pod does: the specs write what a runner would. test/tofu has the real one.
func TestCAPTCluster(t *testing.T) { RunSuite(t, "CAPTCluster") }

const (
	applyName = "demo-vpc"
	// grace is shorter than a Job has to start in, since the API server's clock is not advanced.
	grace = 5 * time.Minute

	waiting  = infrav1.WaitingForClusterCondition
	vpcReady = infrav1.VPCReadyCondition
	ready    = infrav1.ReadyCondition
	paused   = infrav1.PausedCondition
)

var (
	hub                   *controlplane.Cluster
	mgr                   *Manager
	needControllerManager func()
	flags                 = []string{"--controllers=captcluster,captcontrolplane,workspace", "--runner-image=runner:1", "--max-concurrent-applies=1000", "--orphan-grace-period=" + grace.String()}

	ns      Namespace
	cluster *infrav1.CAPTCluster
	parent  *clusterv1.Cluster
	ctx     = context.Background()
)

var _ = BeforeSuite(func() {
	hub = StartHub(ctx)
	Expect(hub.InstallClusterAPI(ctx, "machines")).To(Succeed())
	needControllerManager = StartControllerManager(hub)
	mgr = StartManager(hub, flags...)
})

var _ = BeforeEach(func() {
	mgr.Start()
	enter(hub)
})

func enter(hub *controlplane.Cluster) {
	ns = NewNamespace(ctx, hub)
	cluster, parent = ns.CAPTCluster("demo", "vpc"), ns.Parent("prod", "demo")
	ns.Create(ctx, ns.Template("vpc", "# The runner is pretended."))
}

func liveCluster() (*infrav1.CAPTCluster, error) {
	return Live[infrav1.CAPTCluster](ns, cluster.Name)()
}

func liveApply() (*infrav1.WorkspaceTemplateApply, error) {
	return Live[infrav1.WorkspaceTemplateApply](ns, applyName)()
}

func applyExists() (bool, error) { return ns.Exists(ns.Apply(applyName, ""))() }

func provision() {
	GinkgoHelper()
	ns.Create(ctx, parent, cluster)
	finishBuilding()
}

func finishBuilding() {
	GinkgoHelper()
	ns.AwaitRun(applyName, state.Apply).Succeed(map[string]any{"vpc_id": "vpc-1"})
	Eventually(liveCluster).Should(HaveCondition(ready, "True", infrav1.ReasonReady))
}

// expectRetained expects the apply to go with no destroy, and its state to stay.
func expectRetained() {
	GinkgoHelper()
	Eventually(applyExists).Should(BeFalse())
	Eventually(ns.Jobs()).Should(BeEmpty())
	Expect(ns.Record(applyName)()).To(And(HaveField("Run", BeNil()), HaveField("Last.Operation", state.Apply)))
	Expect(ns.Kubectl(ctx, "get", "secret", state.SecretName(applyName), "-o=jsonpath={.metadata.deletionTimestamp}")).To(BeEmpty())
}
