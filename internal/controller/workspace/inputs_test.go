package workspace_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/runner/state"
	. "github.com/sluice-fleet/sluice/test/harness"
)

func keyOf(name, key string) *infrav1.KeyReference {
	return &infrav1.KeyReference{Reference: infrav1.Reference{Name: name}, Key: key}
}

var _ = Describe("An apply", func() {
	It("waits for each thing that it lacks, in any order, and a watch ends each wait", func() {
		spec.ProviderConfigRef = &infrav1.Reference{Name: "aws-${stage}"}
		spec.ForProvider.VarFiles = []infrav1.VarFile{{Source: "ConfigMapKey", ConfigMapKeyRef: keyOf("sizes", "file")}}
		spec.ForProvider.Env = []infrav1.EnvVar{{Name: "TOKEN", SecretKeyRef: keyOf("aws-test", "token")}}
		apply.Spec.WaitForSecrets, apply.Spec.WaitForWorkspaces = []infrav1.Reference{{Name: "go"}}, []infrav1.Reference{{Name: "base"}}
		waitsFor := func(reason, what string) {
			GinkgoHelper()
			Eventually(liveApply).Should(And(HaveCondition(synced, "False", reason, what), HaveCondition(ready, "False", reason)))
			Expect(ns.Exists(ns.StateSecret(name))()).To(BeFalse())
		}
		ns.Create(ctx, apply)
		waitsFor(infrav1.ReasonTemplateNotFound, "vpc")
		ns.Create(ctx, template)
		waitsFor(infrav1.ReasonVariableMissing, "${stage}")
		ns.Patch(ctx, apply, `{"spec": {"variables": {"stage": "test"}}}`)
		waitsFor(infrav1.ReasonWaitingForConfigMap, "sizes")
		ns.Create(ctx, &corev1.ConfigMap{ObjectMeta: ns.Meta("sizes"), Data: map[string]string{"file": "size = 2"}})
		waitsFor(infrav1.ReasonWaitingForSecret, "aws-test to be created")
		ns.Create(ctx, secret("aws-test", nil))
		waitsFor(infrav1.ReasonWaitingForSecret, "the key token")
		ns.Patch(ctx, secret("aws-test", nil), `{"stringData": {"token": "t"}}`)
		waitsFor(infrav1.ReasonWaitingForSecret, "Secret go")
		ns.Create(ctx, secret("go", nil))
		waitsFor(infrav1.ReasonWaitingForWorkspace, "base")
		mgr.AwaitIdle(ns)

		ns.Create(ctx, ns.Template("plain", "#"), ns.Apply("base", "plain"))
		ns.AwaitRun("base", state.Apply).Succeed(nil)
		Expect(ns.AwaitRun(name, state.Apply).Config.VarFiles).To(ConsistOf(HaveField("Content", "size = 2")))
	})

	It("replaces variables once, and never in the module", func() {
		apply.Spec.Variables = map[string]string{"odd": `"${region}" $${x} \n`, "region": "eu-west-1"}
		spec.ForProvider.Module = "# ${odd}"
		spec.ForProvider.Vars = []infrav1.Var{{Key: "a", Value: "${odd}"}, {Key: "b", Value: "${WORKSPACE_NAME} $${odd} ${aws:username} $5"}}
		spec.ForProvider.Env = []infrav1.EnvVar{{Name: "WHERE", Value: "in ${region}"}}
		ns.Create(ctx, template, apply)
		Expect(ns.AwaitRun(name, state.Apply).Config).To(And(
			HaveField("Module", "# ${odd}"),
			HaveField("Vars", Equal([]infrav1.Var{{Key: "a", Value: `"${region}" $${x} \n`}, {Key: "b", Value: "net.1 ${odd} ${aws:username} $5"}})),
			HaveField("Env", Equal(map[string]string{"WHERE": "in eu-west-1", "AWS_REGION": "eu-west-1"}))))
	})

	It("runs a restricted pod that may touch its state Secret and no other", func() {
		spec.ProviderConfigRef = &infrav1.Reference{Name: "aws"}
		spec.ForProvider.VarFiles = []infrav1.VarFile{{Source: "SecretKey", SecretKeyRef: keyOf("aws", "key")}}
		ns.Create(ctx, secret("aws", map[string]string{"key": "hunter2"}), template, apply)
		pod := Get[batchv1.Job](ns, ns.AwaitRun(name, state.Apply).Job).Spec.Template.Spec
		Expect(hub.Client.Create(ctx, &corev1.Pod{ObjectMeta: ns.Meta("probe"), Spec: pod}, client.DryRunAll)).To(Succeed())

		config, err := hub.As(ctx, ns.Name, pod.ServiceAccountName)
		Expect(err).NotTo(HaveOccurred())
		runner, err := client.New(config, client.Options{})
		Expect(err).NotTo(HaveOccurred())
		Eventually(func() error { return runner.Get(ctx, ns.Key(state.SecretName(name)), &corev1.Secret{}) }).Should(Succeed())
		Expect(runner.Get(ctx, ns.Key("aws"), &corev1.Secret{})).To(MatchError(ContainSubstring("forbidden")))
		Expect(runner.List(ctx, &corev1.SecretList{}, client.InNamespace(ns.Name))).To(MatchError(ContainSubstring("forbidden")))
	})

	It("runs as a given ServiceAccount, for a workload identity", func() {
		spec.Runner.ServiceAccountName = "irsa"
		ns.Create(ctx, template, apply)
		Eventually(liveApply).Should(HaveCondition(synced, "False", infrav1.ReasonChildRefused, "ServiceAccount irsa"))
		ns.Create(ctx, &corev1.ServiceAccount{ObjectMeta: ns.Meta("irsa")})
		Expect(Get[batchv1.Job](ns, ns.AwaitRun(name, state.Apply).Job).Spec.Template.Spec.ServiceAccountName).To(Equal("irsa"))
		Expect(ns.Kubectl(ctx, "get", "rolebindings", "-o=jsonpath={.items[*].subjects[*].name}")).To(Equal("irsa"))
	})

	It("plans for a changed file of variables, but not for rotated credentials", func() {
		spec.ProviderConfigRef = &infrav1.Reference{Name: "aws"}
		spec.ForProvider.VarFiles = []infrav1.VarFile{{Source: "SecretKey", SecretKeyRef: keyOf("vars", "file")}}
		ns.Create(ctx, secret("aws", map[string]string{"KEY": "1"}), secret("vars", map[string]string{"file": "a = 1"}))
		build()
		ns.Patch(ctx, secret("aws", nil), `{"stringData": {"KEY": "2"}}`)
		ns.Patch(ctx, template, `{"spec": {"template": {"metadata": {"version": "2"}}}}`)
		expectNoRun()
		ns.Patch(ctx, secret("vars", nil), `{"stringData": {"file": "a = 2"}}`)
		ns.AwaitRun(name, state.Apply)
	})

	It("shows only harmless outputs, writes all to its connection Secret, and overwrites nobody's", func() {
		spec.WriteConnectionSecretToRef = &infrav1.Reference{Name: "${WORKSPACE_NAME}-outputs"}
		theirs := secret("net.1-outputs", map[string]string{"theirs": "x"})
		ns.Create(ctx, theirs, template, apply)
		ns.AwaitRun(name, state.Apply).Succeed(map[string]any{"id": "vpc-1", "zones": []string{"a", "b"}, "password": "hunter2"})
		Eventually(liveApply).Should(HaveCondition(ready, "False", infrav1.ReasonChildNotOwned, "net.1-outputs"))
		Expect(Get[corev1.Secret](ns, theirs.Name).ResourceVersion).To(Equal(theirs.ResourceVersion))

		ns.Delete(ctx, theirs)
		Eventually(liveApply).Should(HaveCondition(ready, "True", infrav1.ReasonReady))
		Expect(liveApply()).To(HaveField("Status", And(
			HaveField("Outputs", Equal(map[string]string{"id": "vpc-1", "zones": `["a","b"]`})),
			HaveField("Applied", true), HaveField("LastAppliedTime", Not(BeNil())), HaveField("StateSecretName", "tfstate-net.1"))))
		Expect(Get[corev1.Secret](ns, theirs.Name).Data).To(And(HaveLen(3), HaveKeyWithValue("password", []byte("hunter2"))))
		mgr.AwaitIdle(ns)

		ns.Patch(ctx, apply, `{"spec": {"writeConnectionSecretToRef": {"name": "tfstate-net.1"}}}`)
		Eventually(liveApply).Should(HaveCondition(ready, "False", infrav1.ReasonChildNotOwned, "tfstate-net.1"))
	})

	It("says so when the manager has no runner image", func() {
		mgr.Restart("--runner-image=", "--namespace="+ns.Name)
		DeferCleanup(mgr.Stop)
		ns.Create(ctx, template, apply)
		Eventually(liveApply).Should(HaveCondition(synced, "False", infrav1.ReasonRunnerImageNotSet, "--runner-image"))
	})
})
