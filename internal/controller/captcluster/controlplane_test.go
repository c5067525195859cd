package captcluster_test

import (
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"

	controlplanev1 "github.com/sluice-fleet/sluice/api/controlplane/v1beta1"
	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/provisioning"
	"github.com/sluice-fleet/sluice/internal/runner/state"
	. "github.com/sluice-fleet/sluice/test/harness"
)

const (
	controlPlaneApply = "demo-control-plane"
	// Nothing here dials it.
	endpoint = "https://127.0.0.1:1"
)

func kubeconfigWith(user string) string {
	return fmt.Sprintf(`{"clusters": [{"name": "c", "cluster": {"server": %q}}], "users": [{"name": "u", "user": %s}],
		"contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}]}`, endpoint, user)
}

var _ = Describe("A CAPTControlPlane", func() {
	var controlPlane *controlplanev1.CAPTControlPlane
	kubeconfig := kubeconfigWith(`{"token": "secret-token"}`)
	live := func() (*controlplanev1.CAPTControlPlane, error) {
		return Live[controlplanev1.CAPTControlPlane](ns, "demo")()
	}
	start := func() FakeRunner {
		GinkgoHelper()
		provision()
		ns.Create(ctx, controlPlane)
		return ns.AwaitRun(controlPlaneApply, state.Apply)
	}
	build := func() {
		GinkgoHelper()
		start().Succeed(map[string]any{"endpoint": endpoint, "kubeconfig": kubeconfig})
		Eventually(live).Should(HaveCondition(ready, "True", infrav1.ReasonReady))
	}

	BeforeEach(func() { controlPlane = ns.ControlPlane("demo", "vpc", parent) })

	It("waits for its Cluster and the VPC, gets its outputs, and keeps the kubeconfig's Secret", func() {
		ns.Create(ctx, controlPlane)
		Eventually(live).Should(HaveCondition(waiting, "True", infrav1.ReasonClusterNotFound))
		ns.Create(ctx, parent, cluster)
		Eventually(live).Should(HaveCondition(ready, "False", controlplanev1.ReasonWaitingForVPC, "CAPTCluster demo"))
		Expect(ns.Exists(ns.Apply(controlPlaneApply, ""))()).To(BeFalse())

		finishBuilding()
		ns.AwaitRun(controlPlaneApply, state.Apply).Succeed(map[string]any{"endpoint": endpoint, "kubeconfig": kubeconfig})
		Expect(Get[infrav1.WorkspaceTemplateApply](ns, controlPlaneApply).Spec.Variables).To(Equal(
			map[string]string{"cluster_name": "prod", "region": "us-west-2", "kubernetes_version": "v1.34.1", "vpc_id": "vpc-1"}))
		Eventually(live).Should(And(HaveCondition(controlplanev1.AvailableCondition, "True", controlplanev1.ReasonAvailable),
			HaveField("Spec.ControlPlaneEndpoint", infrav1.APIEndpoint{Host: "127.0.0.1", Port: 1}), HaveField("Status.Version", "v1.34.1")))
		beKubeconfig := And(HaveField("Type", clusterv1.ClusterSecretType), HaveField("Labels", HaveKeyWithValue(clusterv1.ClusterNameLabel, "prod")),
			HaveField("Data", HaveKeyWithValue("value", []byte(kubeconfig))))
		Expect(Get[corev1.Secret](ns, "prod-kubeconfig")).To(beKubeconfig)
		ns.Kubectl(ctx, "delete", "secret/prod-kubeconfig")
		Eventually(Live[corev1.Secret](ns, "prod-kubeconfig")).Should(beKubeconfig)
		mgr.AwaitIdle(ns)
	})

	DescribeTable("names the output that is wrong, and publishes nothing", func(outputs map[string]any, parts ...string) {
		start().Succeed(outputs)
		Eventually(live).Should(HaveCondition(ready, "False", controlplanev1.ReasonInvalidOutput, parts...))
		Expect(live()).To(HaveField("Spec.ControlPlaneEndpoint", BeZero()))
		Expect(ns.Exists(&corev1.Secret{ObjectMeta: ns.Meta("prod-kubeconfig")})()).To(BeFalse())
		Expect(ns.Kubectl(ctx, "get", "captcontrolplanes,wtapply,events", "-o=yaml")).NotTo(ContainSubstring("secret-token"))
	},
		Entry("no endpoint", map[string]any{"kubeconfig": kubeconfig}, "endpoint", "missing"),
		Entry("no kubeconfig", map[string]any{"endpoint": endpoint}, "kubeconfig", "missing"),
		Entry("an endpoint without TLS", map[string]any{"endpoint": "http://127.0.0.1:1", "kubeconfig": kubeconfig}, "endpoint", "https://host:443"),
		Entry("a kubeconfig that is none", map[string]any{"endpoint": endpoint, "kubeconfig": "secret-token"}, "not a kubeconfig"),
		Entry("a credential plugin", map[string]any{"endpoint": endpoint, "kubeconfig": kubeconfigWith(`{"exec": {"command": "aws"}}`)}, "exec"),
	)

	It("leaves someone else's kubeconfig, until that is gone", func() {
		foreign := &corev1.Secret{ObjectMeta: ns.Meta("prod-kubeconfig"), StringData: map[string]string{"value": "theirs"}}
		ns.Create(ctx, foreign)
		start().Succeed(map[string]any{"endpoint": endpoint, "kubeconfig": kubeconfig})
		Eventually(live).Should(HaveCondition(ready, "False", controlplanev1.ReasonKubeconfigNotOwned, foreign.Name))
		Expect(Get[corev1.Secret](ns, foreign.Name).ResourceVersion).To(Equal(foreign.ResourceVersion))
		ns.Delete(ctx, foreign)
		Eventually(live).Should(HaveCondition(ready, "True", infrav1.ReasonReady))
	})

	It("passes on no version that is not one, and stays available", func() {
		build()
		ns.Patch(ctx, controlPlane, `{"spec": {"version": "latest"}}`)
		Eventually(live).Should(And(HaveCondition(ready, "False", controlplanev1.ReasonInvalidVersion, `"latest"`),
			HaveCondition(controlplanev1.AvailableCondition, "True", controlplanev1.ReasonAvailable)))
		Expect(Get[infrav1.WorkspaceTemplateApply](ns, controlPlaneApply).Spec.Variables).To(HaveKeyWithValue("kubernetes_version", "v1.34.1"))
	})

	It("is checked at once after a long run, and takes from a held plan a new token, but no other server", func() {
		controlPlane.Spec.DriftCheckInterval = &metav1.Duration{Duration: time.Minute}
		run := start()
		run.Took = time.Hour
		run.Succeed(map[string]any{"endpoint": endpoint, "kubeconfig": kubeconfig})
		published := func() string { return string(Get[corev1.Secret](ns, "prod-kubeconfig").Data["value"]) }
		hold := func(planned string) {
			run := ns.AwaitRun(controlPlaneApply, state.Apply)
			run.Write(func(_ *corev1.Secret, record *state.Record) { record.Kubeconfig = planned })
			run.Report(state.Result{PendingPlan: &infrav1.Plan{ID: "p1", Changes: []infrav1.PlannedChange{{Address: "a.b", Action: infrav1.ChangeUpdate}}}})
			Eventually(ns.Record(controlPlaneApply)).Should(HaveField("Run", BeNil()))
			mgr.AwaitReconciled(ns)
		}
		renewed := kubeconfigWith(`{"token": "renewed"}`)
		hold(renewed)
		Eventually(published).Should(Equal(renewed))
		mgr.Advance(ns, time.Minute)
		hold(strings.Replace(renewed, endpoint, "https://127.0.0.1:2", 1))
		Eventually(published).Should(Equal(kubeconfig))
	})

	It("that is retained keeps the VPC from being destroyed", func() {
		controlPlane.Spec.RetainWorkspaceOnDelete = true
		build()
		ns.Delete(ctx, controlPlane)
		Eventually(ns.Exists(controlPlane)).Should(BeFalse())
		ns.Delete(ctx, cluster)
		Eventually(liveCluster).Should(HaveCondition(infrav1.DeletingCondition, "True", infrav1.ReasonWaitingForDependents, "tfstate-demo-control-plane", "retainVpcOnDelete"))
		ns.Patch(ctx, cluster, `{"spec": {"retainVpcOnDelete": true}}`)
		expectRetained()
	})

	It("is destroyed before the VPC", func() {
		build()
		ns.Delete(ctx, cluster)
		Eventually(liveCluster).Should(HaveCondition(infrav1.DeletingCondition, "True", infrav1.ReasonWaitingForDependents, "CAPTControlPlane demo"))
		ns.Delete(ctx, controlPlane)
		destroy := ns.AwaitRun(controlPlaneApply, state.Destroy)
		Expect(liveApply()).To(HaveField("DeletionTimestamp", BeNil()))
		destroy.Succeed(nil)
		Eventually(ns.Exists(controlPlane)).Should(BeFalse())
		mgr.Advance(ns, provisioning.InUseRecheck)
		ns.AwaitRun(applyName, state.Destroy)
	})
})

var _ = Describe("The VPC of a Cluster with a Machine", func() {
	var machine *clusterv1.Machine
	BeforeEach(func() {
		provision()
		machine = &clusterv1.Machine{ObjectMeta: ns.Meta("worker"), Spec: clusterv1.MachineSpec{
			ClusterName: parent.Name, Bootstrap: clusterv1.Bootstrap{DataSecretName: new("data")},
			InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: "example.com", Kind: "Machine", Name: "worker"},
		}}
		machine.Labels = map[string]string{clusterv1.ClusterNameLabel: parent.Name}
		ns.Create(ctx, machine)
	})

	It("is destroyed only once that is gone, also if the Cluster goes first", func() {
		ns.Delete(ctx, parent)
		ns.Delete(ctx, cluster)
		Eventually(liveCluster).Should(HaveCondition(infrav1.DeletingCondition, "True", infrav1.ReasonWaitingForDependents, "Machine worker", infrav1.DestroyWhileInUseAnnotation))
		Expect(ns.Record(applyName)()).To(HaveField("Run", BeNil()))
		ns.Delete(ctx, machine)
		mgr.Advance(ns, provisioning.InUseRecheck)
		ns.AwaitRun(applyName, state.Destroy)
	})

	It("waits too if its apply is deleted, until the annotation says otherwise", func() {
		ns.Delete(ctx, ns.Apply(applyName, ""))
		Eventually(liveApply).Should(HaveCondition(infrav1.SyncedCondition, "False", infrav1.ReasonWaitingForDependents, "Machine worker"))
		ns.Kubectl(ctx, "annotate", "captcluster/demo", infrav1.DestroyWhileInUseAnnotation+"=true")
		ns.AwaitRun(applyName, state.Destroy)
	})
})

var _ = Describe("A CAPTCluster's apply", func() {
	It("blocks a move until it has seen the pause, since clusterctl looks before it pauses", func() {
		provision()
		blocking := HaveField("Annotations", HaveKey(clusterctlv1.BlockMoveAnnotation))
		mgr.AwaitReconciled(ns)
		Expect(liveApply()).To(blocking)
		ns.Patch(ctx, parent, `{"spec": {"paused": true}}`)
		Eventually(liveApply).ShouldNot(blocking)
		ns.Patch(ctx, parent, `{"spec": {"paused": false}}`)
		Eventually(liveApply).Should(blocking)
	})

	It("gets the policy and the interval that are declared, and loses only those", func() {
		cluster.Spec.ApplyPolicy = infrav1.ApplyPolicyAutomatic
		provision()
		Expect(liveApply()).To(HaveField("Spec.ApplyPolicy", infrav1.ApplyPolicyAutomatic))
		ns.Patch(ctx, ns.Apply(applyName, ""), `{"spec": {"driftCheckInterval": "1h"}}`)
		ns.Patch(ctx, cluster, `{"spec": {"applyPolicy": null}}`)
		Eventually(liveApply).Should(And(HaveField("Spec.ApplyPolicy", infrav1.ApplyPolicyManual), HaveField("Spec.DriftCheckInterval", Not(BeNil()))))
	})
})

var _ = Describe("An apply", func() {
	It("writes its outputs with a type and labels, and is destroyed after the apply that reads them", func() {
		network, reader := ns.Template("network", "# Pretended."), ns.Template("reader", "# Pretended.")
		network.Spec.WriteConnectionSecretToRef = &infrav1.Reference{Name: "outputs", Type: "example.com/outputs", Labels: &infrav1.SecretLabels{"of": "${WORKSPACE_NAME}"}}
		reader.Spec.Template.Spec.ForProvider.Env = []infrav1.EnvVar{{Name: "TF_VAR_id", SecretKeyRef: &infrav1.KeyReference{Reference: infrav1.Reference{Name: "outputs"}, Key: "id"}}}
		ns.Create(ctx, network, reader, ns.Apply("network", "network"), ns.Apply("reader", "reader"))
		ns.AwaitRun("network", state.Apply).Succeed(map[string]any{"id": "1"})
		ns.AwaitRun("reader", state.Apply).Succeed(nil)
		Expect(Get[corev1.Secret](ns, "outputs")).To(And(HaveField("Type", BeEquivalentTo("example.com/outputs")), HaveField("Labels", HaveKeyWithValue("of", "network"))))

		ns.Delete(ctx, ns.Apply("network", ""))
		Eventually(Live[infrav1.WorkspaceTemplateApply](ns, "network")).Should(HaveCondition(infrav1.SyncedCondition, "False", infrav1.ReasonWaitingForDependents, "reader"))
		ns.Delete(ctx, ns.Apply("reader", ""))
		ns.AwaitRun("reader", state.Destroy).Succeed(nil)
		ns.AwaitRun("network", state.Destroy)
	})

	It("that CAPT left is released by retaining it", func() {
		apply := ns.Apply("left", "vpc")
		apply.Finalizers, apply.Spec.RetainWorkspaceOnDelete = []string{infrav1.CAPTApplyFinalizer}, true
		mgr.Stop()
		ns.Create(ctx, apply)
		ns.Delete(ctx, apply)
		mgr.Start(flags...)
		Eventually(ns.Exists(apply)).Should(BeFalse())
	})
})
