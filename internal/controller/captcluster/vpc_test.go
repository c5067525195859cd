package captcluster_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/runner/state"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var _ = Describe("With a parent, a CAPTCluster", func() {
	It("controls an apply with its variables, reports the VPC, and then asks nothing", func() {
		cluster.Spec.Variables = map[string]string{"team": "net"}
		ns.Create(ctx, parent, cluster)
		Eventually(liveApply).Should(HaveField("Spec.Variables", Equal(map[string]string{
			"cluster_name": "prod", "vpc_name": "demo-vpc", "region": "us-west-2", "environment": "production", "team": "net",
		})))
		Expect(liveApply()).To(HaveField("OwnerReferences", ConsistOf(*metav1.NewControllerRef(cluster, infrav1.GroupVersion.WithKind("CAPTCluster")))))
		Expect(liveCluster()).To(And(
			HaveField("Finalizers", ConsistOf(infrav1.CAPTClusterFinalizer)), HaveField("OwnerReferences", BeEmpty()),
			HaveField("Status.Initialization.Provisioned", BeNil())))
		Expect(ns.AwaitRun(applyName, state.Apply).Config.Env).To(HaveKeyWithValue("AWS_REGION", "us-west-2"))

		finishBuilding()
		Expect(liveCluster()).To(And(
			HaveCondition(vpcReady, "True", infrav1.ReasonVPCCreated), HaveCondition(waiting, "False", infrav1.ReasonClusterFound),
			HaveField("Status.VPCID", "vpc-1"), HaveField("Status.Ready", true), HaveField("Status.Initialization.Provisioned", HaveValue(BeTrue()))))
		mgr.AwaitIdle(ns)
		Expect(Get[clusterv1.Cluster](ns, "prod").ResourceVersion).To(Equal(parent.ResourceVersion))
	})

	It("passes on a change, keeps what a person set on the apply, and shows the held plan", func() {
		provision()
		ns.Patch(ctx, ns.Apply(applyName, ""), `{"spec": {"applyPolicy": "Automatic", "retainWorkspaceOnDelete": true}}`)
		ns.Patch(ctx, cluster, `{"spec": {"vpcConfig": {"name": "main"}, "variables": {"environment": "test"}}}`)
		Eventually(liveApply).Should(HaveField("Spec", And(
			HaveField("Variables", And(HaveKeyWithValue("vpc_name", "main"), HaveKeyWithValue("environment", "test"))),
			HaveField("ApplyPolicy", infrav1.ApplyPolicyAutomatic), HaveField("RetainWorkspaceOnDelete", true))))

		ns.Patch(ctx, ns.Template("vpc", ""), `{"spec": {"template": {"spec": {"forProvider": {"module": "# Another."}}}}}`)
		ns.AwaitRun(applyName, state.Apply).Report(state.Result{PendingPlan: &infrav1.Plan{
			ID: "p1", Summary: "1 to delete", Changes: []infrav1.PlannedChange{{Address: "aws_vpc.this", Action: infrav1.ChangeDelete}}}})
		Eventually(liveCluster).Should(And(
			HaveCondition(infrav1.VPCSyncedCondition, "False", infrav1.ReasonPlanPending, "p1"), HaveCondition(ready, "True", infrav1.ReasonReady)))
	})

	It("shows why a run failed, and that vpc_id is missing", func() {
		ns.Create(ctx, parent, cluster)
		ns.AwaitRun(applyName, state.Apply).Report(state.Result{Error: "no such zone"})
		Eventually(liveCluster).Should(HaveCondition(ready, "False", infrav1.ReasonRunFailed, "no such zone"))

		ns.Patch(ctx, ns.Template("vpc", ""), `{"spec": {"template": {"spec": {"forProvider": {"module": "# Fixed."}}}}}`)
		ns.AwaitRun(applyName, state.Apply).Succeed(map[string]any{"id": "vpc-1"})
		Eventually(liveCluster).Should(And(HaveCondition(vpcReady, "False", infrav1.ReasonVPCIDMissing, "vpc_id"), HaveField("Status.Ready", false)))
	})

	It("takes an existing VPC only once it has one, and creates nothing", func() {
		cluster.Spec.VPCTemplateRef, cluster.Spec.ExistingVPCID = nil, "vpc-0abc"
		ns.Create(ctx, cluster)
		Eventually(liveCluster).Should(And(beWaiting, HaveField("Status.VPCID", "")))
		ns.Create(ctx, parent)
		Eventually(liveCluster).Should(And(
			HaveCondition(vpcReady, "True", infrav1.ReasonExistingVPC), HaveField("Status.VPCID", "vpc-0abc"), HaveField("Status.Ready", true)))
		Expect(applyExists()).To(BeFalse())
		ns.Delete(ctx, cluster)
		Expect(ns.Exists(cluster)()).To(BeFalse())
	})

	It("leaves someone else's apply of the same name alone, and goes on when that is gone", func() {
		theirs := ns.Apply(applyName, "theirs")
		ns.Create(ctx, theirs, parent, cluster)
		Eventually(liveCluster).Should(HaveCondition(ready, "False", infrav1.ReasonChildNotOwned, applyName))
		ns.Delete(ctx, cluster)
		Eventually(ns.Exists(cluster)).Should(BeFalse())
		Expect(liveApply()).To(And(HaveField("Generation", BeEquivalentTo(1)), HaveField("OwnerReferences", BeEmpty()), HaveField("DeletionTimestamp", BeNil())))

		ns.Create(ctx, ns.CAPTCluster("demo", "vpc"))
		Eventually(liveCluster).Should(HaveCondition(ready, "False", infrav1.ReasonChildNotOwned))
		ns.Delete(ctx, theirs)
		finishBuilding()
	})

	It("shortens the names that it derives from a long one", func() {
		name := strings.Repeat("a", 47) + "." + strings.Repeat("b", 15)
		ns.Create(ctx, ns.Parent("prod", name), ns.CAPTCluster(name, "vpc"))
		Eventually(ns.Jobs()).Should(HaveLen(1))
		Expect(ns.Kubectl(ctx, "get", "wtapply", "-o=jsonpath={.items[*].metadata.name}")).To(Equal(strings.Repeat("a", 47) + "-vpc-0f16e7e226"))
	})
})

var _ = Describe("Nothing is started", func() {
	It("while the Cluster is paused, not even a destroy", func() {
		parent.Spec.Paused = new(true)
		ns.Create(ctx, parent, cluster)
		Eventually(liveCluster).Should(HaveCondition(paused, "True", infrav1.ReasonPaused, "prod"))
		mgr.AwaitReconciled(ns)
		Expect(applyExists()).To(BeFalse())
		ns.Patch(ctx, parent, `{"spec": {"paused": false}}`)
		finishBuilding()

		ns.Patch(ctx, parent, `{"spec": {"paused": true}}`)
		Eventually(liveApply).Should(HaveCondition(paused, "True", infrav1.ReasonPaused))
		ns.Delete(ctx, cluster)
		ns.Delete(ctx, ns.Apply(applyName, ""))
		Eventually(liveCluster).Should(HaveCondition(ready, "False", infrav1.ReasonDeleting, "spec.paused"))
		mgr.AwaitReconciled(ns)
		Expect(ns.Record(applyName)()).To(HaveField("Run", BeNil()))
		ns.Patch(ctx, parent, `{"spec": {"paused": false}}`)
		ns.AwaitRun(applyName, state.Destroy)
	})

	It("while the CAPTCluster has the paused annotation", func() {
		provision()
		ns.Kubectl(ctx, "annotate", "captcluster/demo", clusterv1.PausedAnnotation+"=")
		ns.Patch(ctx, ns.Template("vpc", ""), `{"spec": {"template": {"spec": {"forProvider": {"module": "# Another."}}}}}`)
		Eventually(liveCluster).Should(HaveCondition(paused, "True", infrav1.ReasonPaused))
		Eventually(liveApply).Should(HaveCondition(paused, "True", infrav1.ReasonPaused))
		mgr.AwaitReconciled(ns)
		Expect(ns.Record(applyName)()).To(HaveField("Run", BeNil()))
		ns.Kubectl(ctx, "annotate", "captcluster/demo", clusterv1.PausedAnnotation+"-")
		ns.AwaitRun(applyName, state.Apply)
	})

	It("or written for a CAPTCluster that something else manages", func() {
		cluster.Annotations = map[string]string{clusterv1.ManagedByAnnotation: "other"}
		ns.Create(ctx, parent, cluster, ns.CAPTCluster("later", "vpc"))
		Eventually(Live[infrav1.CAPTCluster](ns, "later")).Should(beWaiting)
		mgr.AwaitReconciled(ns)
		Expect(liveCluster()).To(HaveField("ResourceVersion", cluster.ResourceVersion))
		Expect(applyExists()).To(BeFalse())
	})

	It("outside --namespace and --watch-filter", func() {
		elsewhere := NewNamespace(ctx, hub)
		mgr.Restart("--namespace="+ns.Name, "--watch-filter=blue")
		DeferCleanup(mgr.Stop)
		outside, unlabelled, unlabelledApply := elsewhere.CAPTCluster("demo", "vpc"), ns.CAPTCluster("other", "vpc"), ns.Apply("other", "vpc")
		cluster.Labels = map[string]string{clusterv1.WatchLabel: "blue"}
		outside.Labels = cluster.Labels
		ns.Create(ctx, outside, unlabelled, unlabelledApply)
		provision()
		Expect(Get[infrav1.CAPTCluster](elsewhere, "demo").ResourceVersion).To(Equal(outside.ResourceVersion))
		Expect(Get[infrav1.CAPTCluster](ns, "other").ResourceVersion).To(Equal(unlabelled.ResourceVersion))
		Expect(Get[infrav1.WorkspaceTemplateApply](ns, "other").ResourceVersion).To(Equal(unlabelledApply.ResourceVersion))
	})
})
