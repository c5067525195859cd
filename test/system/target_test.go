package system_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/sandbox"
)

var _ = Describe("A syncer on the hub", func() {
	var target *fleetv1.SyncTarget
	BeforeEach(func() {
		target = &fleetv1.SyncTarget{ObjectMeta: hub.Meta("edge")}
		hub.Create(ctx, target)
	})
	store := func(kubeconfig []byte) {
		secret := &corev1.Secret{ObjectMeta: hub.Meta("edge-kubeconfig")}
		Expect(controllerutil.CreateOrUpdate(ctx, box.Hub.Client, secret, func() error {
			secret.Data = map[string][]byte{"value": kubeconfig}
			return nil
		})).Error().NotTo(HaveOccurred())
	}
	use := func(config *rest.Config) {
		secret, err := sandbox.KubeconfigSecret(hub.Name, target.Name, config)
		Expect(err).NotTo(HaveOccurred())
		store(secret.Data["value"])
	}
	becomes := func(status metav1.ConditionStatus, reason string, parts ...string) {
		GinkgoHelper()
		Eventually(Live[fleetv1.SyncTarget](hub, "edge")).Should(HaveCondition(fleetv1.SyncTargetConditionReady, status, reason, parts...))
	}

	It("says what is wrong with each kubeconfig, and connects once it is fixed", func() {
		becomes("False", fleetv1.ReasonKubeconfigNotFound, "edge-kubeconfig")
		store([]byte("{apiVersion: v1, kind: Config, users: [{name: u, user: {exec: {command: 'true'}}}]}"))
		becomes("False", fleetv1.ReasonKubeconfigInvalid, "exec")
		use(&rest.Config{Host: "https://127.0.0.1:1"})
		becomes("False", fleetv1.ReasonUnreachable)
		wrong := rest.AnonymousClientConfig(first.Cluster.Config)
		wrong.BearerToken = "wrong"
		use(wrong)
		becomes("False", fleetv1.ReasonUnauthorized)
		use(first.Cluster.Config)
		becomes("True", fleetv1.ReasonReady)
		Expect(Get[fleetv1.SyncTarget](hub, "edge").Status.KubernetesVersion).To(HavePrefix("v1."))
	})

	It("moves its watches to a new kubeconfig", func() {
		use(first.Cluster.Config)
		release("one", app("web:1", "0s"))
		awaitPhase("one", fleetv1.RunSucceeded)

		// Another cluster shows, as no second token could, that nothing of the old connection is used.
		use(second.Cluster.Config)
		Eventually(Live[fleetv1.Delivery](hub, names.Delivery("shop", "edge"))).Should(
			HaveCondition(fleetv1.DeliveryConditionReady, "False", fleetv1.ReasonObjectMissing))
		release("two", app("web:2", "1h"))
		makeAvailable(second)
		awaitPhase("two", fleetv1.RunSucceeded)
		Expect(imageOn(first)()).To(Equal("web:1"))
	})
})

var _ = Describe("A syncer", Label("pull"), func() {
	DescribeTable("has nothing on the hub after its target is deleted", func(policy, cascade, imageLeft string) {
		if cascade != "background" {
			needControllerManager()
		}
		Expect(box.RegisterFirst(ctx, hub.Name, 1)).To(Succeed())
		hub.Patch(ctx, &fleetv1.SyncTarget{ObjectMeta: hub.Meta("member-1")}, `{"spec":{"deletionPolicy":"`+policy+`"}}`)
		release("one", app("web:1", "0s"))
		awaitPhase("one", fleetv1.RunSucceeded)

		if cascade == "namespace" {
			hub.Kubectl(ctx, "delete", "namespace", hub.Name, "--timeout=90s")
		} else {
			hub.Kubectl(ctx, "delete", "synctarget", "member-1", "--cascade="+cascade, "--timeout=60s")
		}
		Expect(hub.Kubectl(ctx, "get", "synctargets,deliveries,deployments,serviceaccounts,roles,rolebindings,leases", "-o=name",
			"--field-selector=metadata.name!=default")).To(BeEmpty())
		Expect(imageOn(first)()).To(Equal(imageLeft))
	},
		Entry("leaving the app with Orphan", "Orphan", "background", "web:1"),
		Entry("removing the app with Delete", "Delete", "background", ""),
		Entry("removing it in the foreground too", "Delete", "foreground", ""),
		Entry("removing it with --cascade=orphan too", "Delete", "orphan", ""),
		Entry("leaving it when the whole namespace goes", "Delete", "namespace", "web:1"),
	)
})
