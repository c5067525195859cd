package workspace_test

import (
	"crypto/rand"
	"errors"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/runner/state"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var _ = Describe("Deleting an apply", func() {
	It("destroys with the configuration that was applied, and holds the credentials until the last user is gone", func() {
		credentials := secret("aws", nil)
		spec.ProviderConfigRef = &infrav1.Reference{Name: "aws"}
		other := ns.Apply("other", "vpc")
		ns.Create(ctx, credentials)
		build()
		ns.Create(ctx, other)
		ns.AwaitRun("other", state.Apply).Succeed(nil)
		setModule("# Never applied.")
		ns.Delete(ctx, credentials)
		ns.Delete(ctx, template)
		ns.Delete(ctx, apply)

		run := ns.AwaitRun(name, state.Destroy)
		Expect(run.Config).To(And(HaveField("Module", "# The runner is pretended."), HaveField("Credentials", "aws")))
		run.Succeed(nil)
		Eventually(ns.Exists(apply)).Should(BeFalse())
		Eventually(Live[corev1.Secret](ns, "aws")).Should(HaveField("Finalizers", ConsistOf(infrav1.InUseFinalizerPrefix+"other")))

		By("removing the Secret's finalizer too if the finalizer was stripped while no manager ran")
		mgr.Stop()
		ns.Patch(ctx, other, `{"metadata": {"finalizers": null}}`)
		ns.Delete(ctx, other)
		mgr.Start()
		Eventually(func() string {
			return ns.Kubectl(ctx, "get", "secrets,jobs,roles,rolebindings,serviceaccounts", "-o=name")
		}).Should(Equal("secret/tfstate-other\n"))
	})

	It("lets a running apply finish first", func() {
		ns.Create(ctx, template, apply)
		run := ns.AwaitRun(name, state.Apply)
		run.Begin(nil)
		ns.Delete(ctx, apply)
		Eventually(liveApply).Should(HaveCondition(ready, "False", infrav1.ReasonDeleting, run.Job))
		Expect(ns.Jobs()()).To(ConsistOf(run.Job))
		run.Succeed(nil)
		ns.AwaitRun(name, state.Destroy)
	})

	It("needs no Job if nothing was ever created", func() {
		ns.Create(ctx, template, apply)
		ns.AwaitRun(name, state.Apply).Report(state.Result{Error: "broken"})
		ns.Delete(ctx, apply)
		Eventually(ns.Exists(apply)).Should(BeFalse())
		Expect(ns.Exists(ns.StateSecret(name))()).To(BeFalse())
	})

	It("ends, although the manager failed between deleting the state and removing the finalizer", func() {
		build()
		ns.Delete(ctx, apply)
		run, deleted := ns.AwaitRun(name, state.Destroy), false
		mgr.Intercept(ns, func(r Request) error {
			if deleted {
				return errors.New("the manager is down")
			}
			deleted = r.Is(http.MethodDelete, "/secrets/")
			return nil
		})
		run.Succeed(nil)
		Eventually(ns.Exists(ns.StateSecret(name))).Should(BeFalse())
		Expect(ns.Exists(apply)()).To(BeTrue())
		mgr.Intercept(ns, nil)
		Eventually(ns.Exists(apply)).Should(BeFalse())
	})

	It("keeps the state while a destroy is held, and plans again when the credentials change", func() {
		spec.ProviderConfigRef = &infrav1.Reference{Name: "aws"}
		ns.Create(ctx, secret("aws", nil))
		build()
		ns.Delete(ctx, apply)
		ns.AwaitRun(name, state.Destroy).Report(pendingPlan("p1", infrav1.ChangeForget))
		Eventually(liveApply).Should(HaveField("Status.PendingPlan.ID", "p1"))
		expectNoRun()
		ns.Patch(ctx, secret("aws", nil), `{"stringData": {"KEY": "another"}}`)
		ns.AwaitRun(name, state.Destroy).Report(pendingPlan("p2", infrav1.ChangeForget))
		Eventually(liveApply).Should(HaveField("Status.PendingPlan.ID", "p2"))
		ns.Patch(ctx, apply, `{"spec": {"approvedPlan": "p2"}}`)
		Expect(ns.AwaitRun(name, state.Destroy).ApprovedPlan).To(Equal("p2"))
	})

	It("leaves no state that looks built, if it was retained too late", func() {
		build()
		ns.Delete(ctx, apply)
		run := ns.AwaitRun(name, state.Destroy)
		run.Begin(nil)
		ns.Patch(ctx, apply, `{"spec": {"retainWorkspaceOnDelete": true}}`)
		run.Succeed(nil)
		Eventually(ns.EventReasons(name)).Should(ContainElement(infrav1.ReasonDestroyed))
		Expect(ns.Exists(ns.StateSecret(name))()).To(BeFalse())
	})

	It("destroys retained resources only if it has taken them over", func() {
		apply.Spec.RetainWorkspaceOnDelete = true
		build()
		succeed := func() FakeRunner {
			GinkgoHelper()
			ns.Delete(ctx, apply)
			Eventually(ns.Exists(apply)).Should(BeFalse())
			apply = ns.Apply(name, "vpc")
			ns.Create(ctx, apply)
			return ns.AwaitRun(name, state.Apply)
		}
		succeed().Report(pendingPlan("p1", infrav1.ChangeDelete))
		Eventually(liveApply).Should(And(HaveCondition(ready, "False", infrav1.ReasonPlanPending), HaveField("Status.Outputs", BeEmpty())))
		succeed().Report(state.Result{})
		Eventually(liveApply).Should(HaveField("Status.Outputs", HaveKeyWithValue("id", "vpc-1")))
		ns.Delete(ctx, apply)
		ns.AwaitRun(name, state.Destroy)
	})

	It("destroys from a copy of the state alone, if it claims that", func() {
		build()
		copied := Get[corev1.Secret](ns, state.SecretName(name))
		ns = NewNamespace(ctx, hub)
		copied.ObjectMeta = metav1.ObjectMeta{Namespace: ns.Name, Name: copied.Name, Labels: copied.Labels}
		apply = ns.Apply(name, "none")
		apply.Annotations, apply.Finalizers = map[string]string{infrav1.HasStateAnnotation: name}, []string{infrav1.ApplyFinalizer}
		ns.Create(ctx, copied, apply)
		ns.Delete(ctx, apply)
		Expect(ns.AwaitRun(name, state.Destroy).Config.Module).To(Equal(spec.ForProvider.Module))
	})

	It("waits for those that were built on it", func() {
		build()
		above := ns.Apply("above", "vpc")
		above.Spec.WaitForWorkspaces = []infrav1.Reference{{Name: name}}
		ns.Create(ctx, above)
		ns.AwaitRun("above", state.Apply).Succeed(nil)
		Eventually(Live[infrav1.WorkspaceTemplateApply](ns, "above")).Should(HaveField("Status.Applied", true))
		ns.Delete(ctx, apply)
		ns.Delete(ctx, above)
		Eventually(liveApply).Should(HaveCondition(synced, "False", infrav1.ReasonWaitingForDependents, "above"))
		ns.AwaitRun("above", state.Destroy).Succeed(nil)
		ns.AwaitRun(name, state.Destroy)
	})

	It("in a terminating namespace keeps the state, and says how to get out", func() {
		build()
		ns.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ns.Name}})
		Eventually(func() error { return hub.Client.Create(ctx, &corev1.ConfigMap{ObjectMeta: ns.Meta("probe")}) }).Should(MatchError(ContainSubstring("terminated")))
		ns.Delete(ctx, ns.StateSecret(name))
		ns.Delete(ctx, apply)
		Eventually(liveApply).Should(HaveCondition(synced, "False", infrav1.ReasonNamespaceTerminating, "retainWorkspaceOnDelete"))
		mgr.AwaitIdle(ns)
		ns.Patch(ctx, apply, `{"spec": {"retainWorkspaceOnDelete": true}}`)
		Eventually(ns.Exists(apply)).Should(BeFalse())
		Expect(Get[corev1.Secret](ns, state.SecretName(name)).Data).To(HaveKey(state.TofuKey))
	})
})

var _ = Describe("State", func() {
	missing := HaveCondition(synced, "False", infrav1.ReasonStateMissing, "tfstate-net.1")

	It("survives its Secret's deletion, with a warning", func() {
		build()
		ns.Delete(ctx, ns.StateSecret(name))
		Eventually(liveApply).Should(And(HaveCondition(infrav1.StateAtRiskCondition, "True", infrav1.ReasonStateSecretDeleted), HaveCondition(ready, "True", infrav1.ReasonReady)))
		ns.Delete(ctx, apply)
		ns.AwaitRun(name, state.Destroy).Succeed(nil)
		Eventually(ns.Exists(apply)).Should(BeFalse())
		Expect(ns.Exists(ns.StateSecret(name))()).To(BeFalse())
	})

	It("is said to be near its limit before it gets there", func() {
		build()
		secret := Get[corev1.Secret](ns, state.SecretName(name))
		secret.Data["padding"] = make([]byte, 800<<10)
		Expect(rand.Read(secret.Data["padding"])).Error().NotTo(HaveOccurred())
		Expect(hub.Client.Update(ctx, secret)).To(Succeed())
		Eventually(ns.EventReasons(name)).Should(ContainElement(infrav1.ReasonStateNearLimit))
	})

	It("that was taken out of its Secret is missing", func() {
		build()
		ns.Patch(ctx, ns.StateSecret(name), `{"data": {"tfstate.gz": null}}`)
		Eventually(liveApply).Should(missing)
	})

	It("is missing from a copy that was taken before the first apply", func() {
		ns.Create(ctx, template, apply)
		run := ns.AwaitRun(name, state.Apply)
		early := Get[corev1.Secret](ns, state.SecretName(name))
		run.Succeed(nil)
		Eventually(liveApply).Should(HaveField("Status.Applied", true))
		early.ResourceVersion = ""
		Expect(hub.Client.Update(ctx, early)).To(Succeed())
		Eventually(liveApply).Should(missing)
	})

	It("that cannot be read stops everything", func() {
		build()
		ns.Patch(ctx, ns.StateSecret(name), `{"stringData": {"tfstate.gz": "this is not gzip"}}`)
		ns.Delete(ctx, apply)
		Eventually(liveApply).Should(HaveCondition(synced, "False", infrav1.ReasonStateUnreadable, "tfstate.gz"))
		expectNoRun()
	})

	It("is missing for an apply that was restored without it, which can then only be given up", func() {
		apply.Annotations = map[string]string{infrav1.HasStateAnnotation: name}
		ns.Create(ctx, template, apply)
		Eventually(liveApply).Should(missing)
		ns.Delete(ctx, apply)
		mgr.AwaitReconciled(ns)
		Expect(liveApply()).To(missing)
		ns.Patch(ctx, apply, `{"spec": {"retainWorkspaceOnDelete": true}}`)
		Eventually(ns.Exists(apply)).Should(BeFalse())
		Expect(ns.Jobs()()).To(BeEmpty())
	})

	It("is missing for an apply that CAPT ran, until it is put in a labelled Secret", func() {
		mgr.Stop()
		ns.Create(ctx, template, apply)
		apply.Status.Applied = true
		Expect(hub.Client.Status().Update(ctx, apply)).To(Succeed())
		mgr.Start()
		Eventually(liveApply).Should(missing)

		imported := ns.StateSecret(name)
		state.WriteTofuText(imported, []byte(`{"version": 4, "resources": [{"mode": "managed", "type": "a", "name": "b", "instances": [{}]}]}`))
		ns.Create(ctx, imported)
		Eventually(liveApply).Should(HaveCondition(synced, "False", infrav1.ReasonChildNotOwned, infrav1.ApplyLabel))
		ns.Kubectl(ctx, "label", "secret", imported.Name, infrav1.ApplyLabel+"="+name)
		Eventually(liveApply).Should(HaveCondition(synced, "False", infrav1.ReasonRunning))
		Expect(ns.AwaitRun(name, state.Apply).Policy).To(Equal(infrav1.ApplyPolicyManual))
		Expect(Get[corev1.Secret](ns, imported.Name)).To(And(HaveField("Finalizers", ConsistOf(infrav1.StateFinalizer)), HaveField("OwnerReferences", BeEmpty())))
		Expect(ns.Kubectl(ctx, "get", "secrets", "-o=name", "-l", "app.kubernetes.io/component=state")).To(ContainSubstring(imported.Name))
	})
})
