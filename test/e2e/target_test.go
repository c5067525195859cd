package e2e_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var _ = Describe("A syncer", func() {
	It("runs the manager's image in a restricted namespace, with a token that is refused all but its own work", func() {
		register("a", "b")
		Expect(Get[corev1.Namespace](Namespace{Cluster: cluster}, hub.Name).Labels).To(HaveKeyWithValue("pod-security.kubernetes.io/enforce", "restricted"))
		Expect(syncerPod("b").Spec.Containers).To(ConsistOf(HaveField("Image", *image)))
		release("one", healthy())
		awaitPhase("one", fleetv1.RunSucceeded)

		syncer := client.NewDryRunClient(withToken(kubectl("-n", hub.Name, "create", "token", "synctarget-a")))
		deliveryTo := func(target string) *fleetv1.Delivery {
			return Get[fleetv1.Delivery](hub, names.Delivery("shop", target))
		}
		Eventually(func() error { return syncer.Status().Update(ctx, deliveryTo("a")) }).Should(Succeed())
		for attempt, err := range map[string]error{
			"read its own kubeconfig":   syncer.Get(ctx, hub.Key("a-kubeconfig"), &corev1.Secret{}),
			"list Secrets":              syncer.List(ctx, &corev1.SecretList{}, client.InNamespace(hub.Name)),
			"change its own Delivery":   syncer.Update(ctx, deliveryTo("a")),
			"delete its own Delivery":   syncer.Delete(ctx, deliveryTo("a")),
			"report for another target": syncer.Status().Update(ctx, deliveryTo("b")),
			"renew another's Lease":     syncer.Update(ctx, Get[coordinationv1.Lease](hub, "synctarget-b")),
			"change its SyncTarget":     syncer.Update(ctx, Get[fleetv1.SyncTarget](hub, "a")),
			"look in another namespace": syncer.List(ctx, &fleetv1.DeliveryList{}, client.InNamespace(member.Name)),
		} {
			Expect(err).To(MatchError(apierrors.IsForbidden, "IsForbidden"), attempt)
		}
	})

	It("keeps reporting when its kubeconfig is rotated and the old token is revoked", func() {
		register("a")
		release("one", healthy())
		awaitPhase("one", fleetv1.RunSucceeded)
		pod := syncerPod("a")
		revoked := Get[corev1.Secret](Namespace{Name: "sluice-inventory", Cluster: cluster}, hub.Name+"-first")
		old := withToken(string(revoked.Data["token"]))
		useOld := func() error { return old.Get(ctx, member.Key("web"), &appsv1.Deployment{}) }
		Expect(useOld()).To(Succeed())

		hub.Patch(ctx, &corev1.Secret{ObjectMeta: hub.Meta("a-kubeconfig")}, fmt.Sprintf(`{"stringData":{"value":%q}}`, kubeconfig("second")))
		hub.Delete(ctx, revoked)
		Eventually(useOld).Should(MatchError(apierrors.IsUnauthorized, "IsUnauthorized"))
		// Any change to a pod has the kubelet refresh its volumes now, rather than within a minute.
		kubectl("-n", hub.Name, "annotate", "pod", pod.Name, "example.com/refresh=now")

		release("two", healthy())
		awaitPhase("two", fleetv1.RunSucceeded)
		expectRunning("two")
		await(hub.Name, "synctarget/a", "condition=Ready")
		Expect(syncerPod("a")).To(And(HaveField("UID", pod.UID), HaveField("Status.ContainerStatuses", ConsistOf(HaveField("RestartCount", BeZero())))))
	})
})

var _ = Describe("A SyncTarget with deletionPolicy Delete", func() {
	var web func() (bool, error)
	BeforeEach(func() {
		register("a")
		hub.Patch(ctx, &fleetv1.SyncTarget{ObjectMeta: hub.Meta("a")}, `{"spec":{"deletionPolicy":"Delete"}}`)
		release("one", healthy())
		awaitPhase("one", fleetv1.RunSucceeded)
		web = member.Exists(&appsv1.Deployment{ObjectMeta: member.Meta("web")})
	})

	It("is deleted in the foreground, and takes its app and its syncer along", func() {
		kubectl("-n", hub.Name, "delete", "synctarget/a", "--cascade=foreground", "--timeout", timeout.String())
		Expect(kubectl("-n", hub.Name, "get", "deliveries,deployments,serviceaccounts,roles,rolebindings,leases",
			"--selector", fleetv1.TargetLabel, "--output=name")).To(BeEmpty())
		Expect(web()).To(BeFalse())
		Eventually(pods(hub.Name, fleetv1.TargetLabel+"=a")).Should(BeEmpty())
	})

	It("lets its namespace be deleted, and leaves its app", func() {
		kubectl("delete", "namespace", hub.Name, "--timeout", timeout.String())
		Expect(web()).To(BeTrue())
		expectRunning("one")
	})
})

// withToken returns a client with no other credentials.
func withToken(token string) client.Client {
	GinkgoHelper()
	config := rest.AnonymousClientConfig(cluster.Config)
	config.BearerToken = strings.TrimSpace(token)
	c, err := client.New(config, client.Options{Scheme: controlplane.Scheme()})
	Expect(err).NotTo(HaveOccurred())
	return c
}
