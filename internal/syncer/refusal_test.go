package syncer_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	. "github.com/sluice-fleet/sluice/test/harness"
)

func services() []string { return strings.Fields(jsonPath("services", ".items[*].metadata.name")) }

var _ = Describe("A release", func() {
	DescribeTable("changes nothing if one object is refused", func(reason, refused string) {
		Expect(apply(configMap("a", "one"), configMap("dropped", "x"), job)).To(Succeed())
		before := ns.Kubectl(ctx, "get", "configmaps,jobs", "-o=yaml")
		Expect(apply(configMap("a", "two"), configMap("new", "x"), refused)).To(And(HaveOccurred(), beProblem(reason)))
		Expect(ns.Kubectl(ctx, "get", "configmaps,jobs", "-o=yaml")).To(Equal(before))
	},
		Entry("for a value", fleetv1.ReasonInvalidObject, replicated("web:1", -1)),
		Entry("for an immutable field", fleetv1.ReasonImmutableField, strings.Replace(job, "image: migrate", "image: other", 1)),
		Entry("by admission", "", "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: c}]}}"),
		Entry("in a Namespace that it would create", fleetv1.ReasonInvalidObject,
			"{apiVersion: v1, kind: Namespace, metadata: {name: UNIQUE-new}}\n---\n{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: UNIQUE-new}, dta: {}}"),
	)

	It("is not refused for want of what it brings itself", func() {
		const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: UNIQUE, labels: {pod-security.kubernetes.io/enforce: privileged}}}"
		Expect(apply(configMap("a", "x"))).To(Succeed())
		Eventually(apply).WithArguments(namespace, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: own}}",
			"{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {serviceAccountName: own, containers: [{name: c, image: c}]}}").Should(Succeed())
	})

	It("mends the webhook that guards its other objects", func() {
		Expect(apply(configMap("a", "one"), deployment("web:crashing"))).To(Succeed())
		ns.GuardConfigMaps(ctx, func(context.Context, string) bool { return webPod().Containers[0].Image == "web:mended" })
		Expect(apply(configMap("a", "two"), deployment("web:mended"))).To(Succeed())
		Expect(valueOf("a")).To(Equal("two"))
	})

	It("begins no write once its time is up, and still records what it wrote", func() {
		Expect(apply(configMap("a", "one"), deployment("web:1"), configMap("dropped", "x"))).To(Succeed())
		limited, expire := context.WithCancel(ctx)
		spy.refuse.Store(new(func(r *http.Request) bool {
			if r.Method == http.MethodPatch && !r.URL.Query().Has("dryRun") && strings.Contains(r.URL.Path, "deployments") {
				expire()
			}
			return false
		}))
		Expect(send(limited, requestFor(shop, configMap("a", "two"), deployment("web:2")))).To(MatchError(ContainSubstring("canceled")))
		connect()
		Expect(reportDrift()).To(haveReason(fleetv1.ReasonNoDrift))
		Expect([]string{valueOf("a"), webPod().Containers[0].Image, valueOf("dropped")}).To(Equal([]string{"two", "web:1", "x"}))
	})
})

var _ = Describe("An object that needs what another has", func() {
	It("is created again with its own node port, but not with another's", func() {
		port, taken := nodePort(), nodePort()
		kubectlApply(onNodePort("theirs", taken))
		balanced := func(class string, port int) string {
			return with("fleet.sluice.dev/recreate: enabled", strings.Replace(onNodePort("a", port), "NodePort", "LoadBalancer, loadBalancerClass: a.test/"+class, 1))
		}
		Expect(apply(balanced("one", port))).To(Succeed())
		Expect(apply(balanced("two", taken))).To(beProblem(fleetv1.ReasonInvalidObject))
		Expect(jsonPath("service/a", ".spec.loadBalancerClass")).To(Equal("a.test/one"))
		Expect(apply(balanced("two", port))).To(Succeed())
		Expect(jsonPath("service/a", ".spec.loadBalancerClass")).To(Equal("a.test/two"))
	})

	It("replaces the one that it names, if it is valid, and is replaced on the way back", func() {
		port := nodePort()
		renamed := with("fleet.sluice.dev/replaces: old", onNodePort("new", port))
		Expect(apply(onNodePort("old", port), configMap("a", "one"))).To(Succeed())
		Expect(apply(onNodePort("new", port), configMap("a", "two"))).To(And(beProblem(fleetv1.ReasonInvalidObject), MatchError(HaveSuffix("fleet.sluice.dev/replaces: old"))))
		Expect(apply(strings.Replace(renamed, "port: 80", "port: -1", 1), configMap("a", "one"))).To(beProblem(fleetv1.ReasonInvalidObject))
		Expect(services()).To(ConsistOf("old"))
		Expect(valueOf("a")).To(Equal("one"))

		Expect(apply(renamed, configMap("a", "two"))).To(Succeed())
		Expect(services()).To(ConsistOf("new"))
		Expect(rollBack(onNodePort("old", port), configMap("a", "one"))).To(Succeed())
		Expect(services()).To(ConsistOf("old"))
	})

	It("replaces nothing that is not the Placement's to delete", func() {
		port := nodePort()
		Expect(apply(annotated(onNodePort("old", port), "disabled"))).To(Succeed())
		Expect(apply(with("fleet.sluice.dev/replaces: old", onNodePort("new", port)))).To(beProblem(fleetv1.ReasonInvalidObject))
		Expect(services()).To(ConsistOf("old"))
	})

	It("replaces a default PriorityClass", func() {
		const class = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: UNIQUE-%s}, value: 1, globalDefault: true}"
		Expect(apply(fmt.Sprintf(class, "old"))).To(Succeed())
		DeferCleanup(func() error { return cluster.Remove(ctx, requests[shop]) })
		Eventually(func() error {
			_, err := server.Kubectl(ctx, "", "create", "priorityclass", "probe", "--global-default", "--dry-run=server")
			return err
		}).Should(HaveOccurred())
		Eventually(apply).WithArguments(with("fleet.sluice.dev/replaces: UNIQUE-old", fmt.Sprintf(class, "new")), configMap("a", "x")).Should(Succeed())
	})
})

var _ = Describe("A rollback", func() {
	It("takes back all but what is refused, names that, and keeps what it needs", func() {
		frozen := func(value string) string {
			return strings.Replace(configMap("frozen", value), " data:", " immutable: true, data:", 1)
		}
		good := []string{configMap("frozen", "one"), deployment("web:1")}
		Expect(apply(good...)).To(Succeed())
		Expect(apply(frozen("needed"), deployment("web:2"), configMap("needed", "x"), configMap("new", "x"))).To(Succeed())
		Expect(rollBack(good...)).To(And(beProblem(fleetv1.ReasonImmutableField), MatchError(ContainSubstring("all went back but ConfigMap "+ns.Name+"/frozen"))))
		Expect(webPod().Containers[0].Image).To(Equal("web:1"))
		Expect(hasConfigMap("new")).To(BeFalse())
		Expect(hasConfigMap("needed")).To(BeTrue())
	})

	It("deletes nothing that was adopted, and hands it back", func() {
		other := member.Owner{Namespace: ns.Name, Name: "other"}
		kubectlApply(configMap("theirs", "x"))
		Expect(applyAs(other, fleetv1.AdoptionPolicyNever, configMap("others", "before"))).To(Succeed())
		Expect(apply(configMap("a", "x"))).To(Succeed())
		Expect(adopt(configMap("theirs", "one"), configMap("others", "one"))).To(Succeed())
		Expect(adopt(configMap("theirs", "two"), configMap("others", "two"), configMap("new", "x"))).To(Succeed())

		request := requestFor(shop, configMap("a", "x"))
		request.Delivery.Spec.Rollback = true
		Expect(cluster.Apply(ctx, request)).To(ConsistOf(HaveField("Name", "theirs"), HaveField("Name", "others")))
		Expect(hasConfigMap("new")).To(BeFalse())
		Expect(Get[corev1.ConfigMap](ns, "theirs")).To(And(HaveField("Labels", BeEmpty()), HaveField("Annotations", BeEmpty())))
		Eventually(func(g Gomega) {
			g.Expect(cluster.Drift(ctx, requests[other])).To(haveReason(fleetv1.ReasonNoDrift))
			g.Expect(valueOf("others")).To(Equal("before"))
		}).Should(Succeed())
	})
})
