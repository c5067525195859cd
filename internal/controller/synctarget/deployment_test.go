package synctarget_test

import (
	"net/http"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/controller/synctarget"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
)

const tuning = `{"spec":{"kubeconfigSecretRef":{"name":"other","key":"config"},"syncer":{
	"nodeSelector":{"pool":"ops"},"tolerations":[{"key":"ops","operator":"Exists"}],"resources":{"limits":{"memory":"0.5Gi"}}}}}`

// expectQuiet expects a reconcile to find nothing to ask or write.
func expectQuiet() {
	GinkgoHelper()
	mgr.AwaitReconciled(ns)
	requests := mgr.Record(ns)
	mgr.AwaitReconciled(ns)
	Expect(requests()).To(BeEmpty())
}

var _ = Describe("A new SyncTarget", func() {
	It("gets its finalizer first, then a syncer that it owns, though there is no Secret", func() {
		var early atomic.Bool
		read := Live[fleetv1.SyncTarget](ns, target.Name)
		mgr.Intercept(ns, func(request Request) error {
			if live, _ := read(); request.Is(http.MethodPatch, child) && len(live.Finalizers) == 0 {
				early.Store(true)
			}
			return nil
		})
		deployment := register()
		Expect(early.Load()).To(BeFalse())
		Expect(liveTarget()).To(HaveField("Finalizers", ConsistOf(fleetv1.SyncTargetFinalizer)))

		for _, object := range synctarget.ChildKinds() {
			Expect(hub.Client.Get(ctx, ns.Key(child), object)).To(Succeed())
			Expect(metav1.IsControlledBy(object, target)).To(BeTrue())
			Expect(object.GetLabels()).To(HaveKeyWithValue(fleetv1.TargetLabel, target.Name))
		}
		pod := deployment.Spec.Template.Spec
		Expect(deployment.Spec.Replicas).To(HaveValue(BeEquivalentTo(1)))
		Expect(pod.Containers).To(ConsistOf(And(HaveField("Image", "sluice:1"), HaveField("Args", ContainElements("syncer", "--target=edge.1")))))
		Expect(pod.Volumes[0].Secret).To(And(HaveField("SecretName", "edge.1-kubeconfig"), HaveField("Items", ConsistOf(HaveField("Key", "value")))))

		By("creating its pod in a restricted namespace")
		ns.Create(ctx, &corev1.Pod{ObjectMeta: ns.Meta("syncer"), Spec: pod})
	})

	It("gives its syncer no more rights than it needs", func() {
		register()
		own, other := deliver(target.Name), deliver("other")
		config, err := hub.As(ctx, ns.Name, child)
		Expect(err).NotTo(HaveOccurred())
		syncer, err := client.New(config, client.Options{Scheme: controlplane.Scheme()})
		Expect(err).NotTo(HaveOccurred())
		forbidden := MatchError(apierrors.IsForbidden, "IsForbidden")

		Eventually(func() error { return syncer.Status().Update(ctx, own) }).Should(Succeed())
		Eventually(func() error { return syncer.Status().Update(ctx, other, client.DryRunAll) }).Should(forbidden)
		Expect(syncer.Update(ctx, own)).To(forbidden)
		question := &fleetv1.DryRun{ObjectMeta: ns.Meta("question"), Spec: fleetv1.DryRunSpec{RunName: "one", TargetName: "other"}}
		ns.Create(ctx, question)
		Expect(syncer.Status().Update(ctx, question)).To(MatchError(ContainSubstring("its own SyncTarget")))
		Expect(syncer.Get(ctx, ns.Key("edge.1-kubeconfig"), &corev1.Secret{})).To(forbidden)
		Expect(syncer.Get(ctx, ns.Key("synctarget-other"), lease())).To(forbidden)

		Expect(syncer.Update(ctx, lease())).To(Succeed())
		held := lease()
		held.Finalizers = []string{"example.com/hold"}
		Eventually(func() error { return syncer.Update(ctx, held, client.DryRunAll) }).Should(forbidden)
		hidden, disowned := lease(), lease()
		hidden.Labels, disowned.OwnerReferences = nil, nil
		byPolicy := MatchError(ContainSubstring("a syncer may not change"))
		Expect(syncer.Update(ctx, hidden)).To(byPolicy)
		// The API server's own check of owner references may come first.
		Expect(syncer.Update(ctx, disowned)).To(forbidden)
	})

	It("reports someone else's object of that name, and neither changes nor deletes it", func() {
		theirs := &corev1.ServiceAccount{ObjectMeta: ns.Meta(child)}
		ns.Create(ctx, theirs, target)
		Eventually(liveTarget).Should(HaveCondition(ready, "False", fleetv1.ReasonChildNotOwned, "ServiceAccount "+child))
		ns.Delete(ctx, target)
		Eventually(ns.Exists(target)).Should(BeFalse())
		Expect(Get[corev1.ServiceAccount](ns, child).ResourceVersion).To(Equal(theirs.ResourceVersion))
	})
})

var _ = Describe("The syncer's Deployment", func() {
	var original *appsv1.Deployment
	BeforeEach(func() { original = register() })

	DescribeTable("is put back after an edit to", func(patch string) {
		ns.Kubectl(ctx, "patch", "deployment", child, "--type=json", "-p", "["+patch+"]")
		Eventually(liveDeployment).Should(And(HaveField("Spec", original.Spec), HaveField("Labels", original.Labels), HaveField("UID", original.UID)))
		expectQuiet()
	},
		Entry("its replicas, from 2 to 1", `{"op":"replace","path":"/spec/replicas","value":2}`),
		Entry("its image", `{"op":"replace","path":"/spec/template/spec/containers/0/image","value":"other"}`),
		Entry("its args", `{"op":"add","path":"/spec/template/spec/containers/0/args/-","value":"--allow-insecure-kubeconfig"}`),
		Entry("its security context", `{"op":"remove","path":"/spec/template/spec/containers/0/securityContext"}`),
		Entry("its strategy", `{"op":"replace","path":"/spec/strategy/type","value":"RollingUpdate"}`),
		Entry("its labels", `{"op":"remove","path":"/metadata/labels"}`),
	)

	It("returns when deleted, as does its Role", func() {
		role := Get[rbacv1.Role](ns, child)
		ns.Delete(ctx, original)
		ns.Delete(ctx, role)
		Eventually(liveDeployment).Should(HaveField("Spec", original.Spec))
		Eventually(Live[rbacv1.Role](ns, child)).Should(HaveField("Rules", role.Rules))
	})

	It("rolls when its ServiceAccount is replaced, which voids the pod's token", func() {
		ns.Delete(ctx, Get[corev1.ServiceAccount](ns, child))
		Eventually(liveDeployment).Should(HaveField("Spec.Template", Not(Equal(original.Spec.Template))))
	})

	It("keeps what others add, with no loop", func() {
		ns.Kubectl(ctx, "rollout", "restart", "deployment", child)
		ns.Kubectl(ctx, "patch", "deployment", child, "-p", `{"spec":{"template":{"spec":{"containers":[{"name":"proxy","image":"proxy"}]}}}}`)
		expectQuiet()
		Expect(liveDeployment()).To(And(HaveField("Generation", original.Generation+2), HaveField("Spec.Template.Spec.Containers", HaveLen(2))))
	})

	It("follows the spec, there and back", func() {
		ns.Patch(ctx, target, tuning)
		Eventually(liveDeployment).Should(HaveField("Spec.Template.Spec", And(
			HaveField("NodeSelector", HaveKeyWithValue("pool", "ops")),
			HaveField("Tolerations", ConsistOf(HaveField("Key", "ops"))),
			HaveField("Volumes", ConsistOf(HaveField("Secret.SecretName", "other"))),
			HaveField("Containers", ConsistOf(HaveField("Resources.Limits", HaveKey(corev1.ResourceMemory)))))))
		expectQuiet()

		ns.Patch(ctx, target, `{"spec":{"kubeconfigSecretRef":null,"syncer":null}}`)
		Eventually(liveDeployment).Should(HaveField("Spec", original.Spec))
	})

	It("follows --syncer-image", func() {
		DeferCleanup(mgr.Stop)
		mgr.Restart("--syncer-image=sluice:2")
		Eventually(liveDeployment).Should(HaveField("Spec.Template.Spec.Containers", ConsistOf(HaveField("Image", "sluice:2"))))
	})

	It("follows the image and the pull secrets of the manager's own Pod", func() {
		pod := original.Spec.Template.Spec.DeepCopy()
		pod.ServiceAccountName, pod.ImagePullSecrets = "sluice-manager", []corev1.LocalObjectReference{{Name: "registry"}}
		pod.Containers = append(pod.Containers, corev1.Container{Name: "manager", Image: "sluice:3", SecurityContext: pod.Containers[0].SecurityContext})
		ns.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "sluice-system", Name: "own"}, Spec: *pod})

		DeferCleanup(mgr.Stop)
		mgr.Restart("--syncer-image=", "--own-pod=sluice-system/own")
		Eventually(liveDeployment).Should(HaveField("Spec.Template.Spec", And(
			HaveField("Containers", ConsistOf(HaveField("Image", "sluice:3"))), HaveField("ImagePullSecrets", pod.ImagePullSecrets))))
		expectQuiet()
	})

	It("stays as it is when the spec asks for what the API server refuses, and says so", func() {
		ns.Patch(ctx, target, `{"spec":{"syncer":{"tolerations":[{"operator":"Sometimes"}]}}}`)
		Eventually(liveTarget).Should(HaveCondition(deploymentReady, "False", fleetv1.ReasonChildRefused, "tolerations"))
		Expect(liveDeployment()).To(HaveField("Spec", original.Spec))
		ns.Delete(ctx, target)
	})
})
