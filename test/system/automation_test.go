package system_test

import (
	"fmt"
	"strings"
	"syscall"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	. "github.com/sluice-fleet/sluice/test/harness"
)

const gatedStrategy = `
apiVersion: fleet.sluice.dev/v1alpha1
kind: UpdateStrategy
metadata: {name: gated}
spec:
  onFailure: Rollback
  stages:
  - {name: canary, labelSelector: {matchLabels: {env: canary}}, afterStageTasks: [{type: Approval}]}
  - {name: prod, labelSelector: {}, allowEmpty: true}`

func apply(manifests string) {
	GinkgoHelper()
	Expect(hub.Cluster.Kubectl(ctx, manifests, "apply", "--namespace", hub.Name, "-f", "-")).Error().NotTo(HaveOccurred())
}

// automatic applies an Automatic Placement for the targets with the label joined. more has further fields of its spec.
func automatic(name, manifests, more string) {
	GinkgoHelper()
	apply(fmt.Sprintf(`{apiVersion: fleet.sluice.dev/v1alpha1, kind: Placement, metadata: {name: %s}, spec: {
  runPolicy: Automatic, defaultNamespace: %s, targetSelector: {matchLabels: {joined: "true"}}, sources: [{inline: %q}], %s}}`, name, hub.Name, manifests, more))
}

func join(target string) { hub.Kubectl(ctx, "label", "synctarget", target, "joined=true") }

func awaitShop(reason string, parts ...string) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		placement := Get[fleetv1.Placement](hub, "shop")
		g.Expect(placement.Status.ObservedGeneration).To(Equal(placement.Generation))
		g.Expect(placement).To(Or(
			HaveCondition(fleetv1.PlacementConditionUpToDate, "True", reason, parts...), HaveCondition(fleetv1.PlacementConditionUpToDate, "False", reason, parts...)))
	}).Should(Succeed())
}

func approve(run string) {
	GinkgoHelper()
	requests := func() string {
		return hub.Kubectl(ctx, "get", "approvalrequests", "-o=name", "-l", fleetv1.RunLabel+"="+run)
	}
	Eventually(requests).ShouldNot(BeEmpty())
	hub.Kubectl(ctx, "patch", strings.TrimSpace(requests()), "--type=merge", "-p", `{"spec":{"decision":"Approved"}}`)
}

// kstatusOfShop is what Flux makes of the Placement.
func kstatusOfShop() status.Status {
	GinkgoHelper()
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(fleetv1.GroupVersion.WithKind("Placement"))
	Expect(hub.Cluster.Client.Get(ctx, hub.Key("shop"), object)).To(Succeed())
	result, err := status.Compute(object)
	Expect(err).NotTo(HaveOccurred())
	return result.Status
}

func runNames() []string {
	return strings.Fields(hub.Kubectl(ctx, "get", "updateruns", "-o=jsonpath={.items[*].metadata.name}"))
}

var _ = Describe("An Automatic Placement", Label("pull"), func() {
	BeforeEach(func() {
		Expect(box.Register(ctx, hub.Name)).To(Succeed())
		join("member-1")
	})

	It("ships each change once, and gives a newcomer the last release while a newer one waits at a gate", func() {
		apply(gatedStrategy)
		ship := func(image string) { automatic("shop", app(image, "0s"), "strategyName: gated") }
		ship("web:1")
		Expect(kstatusOfShop()).To(Equal(status.InProgressStatus))
		awaitShop(fleetv1.ReasonWaitingForApproval)
		Expect(kstatusOfShop()).To(Equal(status.InProgressStatus))
		approve("shop-1")
		awaitShop(fleetv1.ReasonUpToDate)
		Expect(kstatusOfShop()).To(Equal(status.CurrentStatus))

		ship("web:2")
		awaitShop(fleetv1.ReasonWaitingForApproval)
		join("member-2")
		Expect(awaitPhase("shop-3", fleetv1.RunSucceeded).Spec.CatchUp).To(BeTrue())
		Expect(imageOn(second)()).To(Equal("web:1"))
		approve("shop-2")
		awaitShop(fleetv1.ReasonUpToDate)
		Expect(imageOn(second)()).To(Equal("web:2"))

		By("rolling a bad release back, and not trying it again")
		ship("web:broken")
		awaitShop(fleetv1.ReasonRunFailed, "shop-5", "rolled back")
		Expect(kstatusOfShop()).To(Equal(status.FailedStatus))
		hub.Kubectl(ctx, "delete", "updaterun", "shop-5")
		awaitShop(fleetv1.ReasonRunFailed, "it was deleted")

		By("changing no cluster for a source that does not parse")
		automatic("shop", "kind: [", "strategyName: gated")
		awaitShop(fleetv1.ReasonInvalidManifests)
		Expect(kstatusOfShop()).To(Equal(status.FailedStatus))
		ship("web:2")
		awaitShop(fleetv1.ReasonUpToDate)
		Expect(runNames()).To(Equal([]string{"shop-1", "shop-2", "shop-3", "shop-4"}))
		Expect(imageOn(first)()).To(Equal("web:2"))
	})

	It("corrects no drift while it or its cluster is suspended, and fills a rebuilt cluster again", func() {
		automatic("shop", app("web:1", "0s"), "")
		awaitShop(fleetv1.ReasonUpToDate)
		delivery := Live[fleetv1.Delivery](hub, names.Delivery("shop", "member-1"))
		for _, object := range []string{"placement/shop", "synctarget/member-1"} {
			hub.Kubectl(ctx, "patch", object, "--type=merge", "-p", `{"spec":{"suspend":true}}`)
			Eventually(delivery).Should(HaveField("Annotations", HaveKey(fleetv1.SuspendedAnnotation)))
			first.Kubectl(ctx, "set", "image", "deployment/web", "web=web:by-hand")
			Eventually(delivery).Should(HaveField("Status.Conditions", ContainElement(And(
				HaveField("Type", fleetv1.DeliveryConditionDrifted), HaveField("Status", BeEquivalentTo("True"))))))
			Expect(imageOn(first)()).To(Equal("web:by-hand"))
			hub.Kubectl(ctx, "patch", object, "--type=merge", "-p", `{"spec":{"suspend":null}}`)
			Eventually(imageOn(first)).Should(Equal("web:1"))
		}

		By("losing the objects and the inventory, where no correction brings them back")
		automatic("shop", app("web:2", "0s"), "driftPolicy: Report")
		awaitShop(fleetv1.ReasonUpToDate)
		hub.Kubectl(ctx, "patch", "synctarget", "member-1", "--type=merge", "-p", `{"spec":{"suspend":true}}`)
		first.Delete(ctx, &appsv1.Deployment{ObjectMeta: first.Meta("web")})
		Namespace{Name: "sluice-inventory", Cluster: first.Cluster}.Kubectl(ctx, "delete", "configmaps", "--all")
		Expect(box.Syncer(hub.Key("member-1")).Signal(syscall.SIGTERM)).To(Succeed())
		Eventually(delivery).Should(HaveCondition(fleetv1.DeliveryConditionRebuilt, "True", fleetv1.ReasonClusterRebuilt))
		hub.Kubectl(ctx, "patch", "synctarget", "member-1", "--type=merge", "-p", `{"spec":{"suspend":null}}`)
		Eventually(imageOn(first)).Should(Equal("web:2"))
	})

	It("waits for its dependency on each cluster, and leaves before it", func() {
		const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}"
		isInstalled := first.Exists(&corev1.ConfigMap{ObjectMeta: first.Meta("settings")})
		automatic("shop", settings, "dependsOn: [{name: base}], deletionPolicy: Delete")
		awaitShop(fleetv1.ReasonDependencyNotFound, "base")
		automatic("base", app("web:1", "1h"), "dependsOn: [{name: shop}], deletionPolicy: Delete")
		awaitShop(fleetv1.ReasonDependencyCycle, "shop -> base -> shop")
		Expect(imageOn(first)()).To(BeEmpty())

		automatic("base", app("web:1", "1h"), "driftPolicy: Report, deletionPolicy: Delete")
		awaitShop(fleetv1.ReasonWaitingForDependencies, "base", "member-1")
		Expect(isInstalled()).To(BeFalse())
		makeAvailable(first)
		awaitShop(fleetv1.ReasonUpToDate)
		Expect(isInstalled()).To(BeTrue())

		hub.Kubectl(ctx, "delete", "placement", "base", "--wait=false")
		Eventually(Live[fleetv1.Placement](hub, "base")).Should(HaveCondition(fleetv1.PlacementConditionReady, "False", fleetv1.ReasonWaitingForDependents, "shop"))
		Expect(imageOn(first)()).To(Equal("web:1"))
		hub.Kubectl(ctx, "delete", "placement", "shop", "base", "--timeout=1m")
		Expect(imageOn(first)()).To(BeEmpty())
	})
})
