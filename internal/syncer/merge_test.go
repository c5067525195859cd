package syncer_test

import (
	"fmt"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	. "github.com/sluice-fleet/sluice/test/harness"
)

// webWith is the Deployment web, with more fields in its pod and in its container.
func webWith(pod, container string) string {
	return strings.Replace(deployment("web:1"), "containers: [{", pod+" containers: [{"+container+" ", 1)
}

func webPod() corev1.PodSpec { return Get[appsv1.Deployment](ns, "web").Spec.Template.Spec }

func jsonPath(object, path string) string {
	GinkgoHelper()
	return ns.Kubectl(ctx, "get", object, "-o=jsonpath={"+path+"}")
}

// expectAtRest expects no drift, and no write for the same release, also after a restart.
func expectAtRest() {
	GinkgoHelper()
	connect()
	Expect(correctDrift()).To(haveReason(fleetv1.ReasonNoDrift))
	Expect(cluster.Apply(ctx, requests[shop])).Error().NotTo(HaveOccurred())
	Expect(spy.writes.Load()).To(BeZero())
}

// These are where kubectl apply fails too, or gives a wrong result.
var _ = Describe("A field that is not Sluice's", func() {
	patchWeb := func(container string) {
		GinkgoHelper()
		ns.Kubectl(ctx, "patch", "deployment/web", "-p", `{"spec":{"template":{"spec":{"containers":[{"name":"web",`+container+`}]}}}}`)
	}

	It("gives way in the same write if it clashes, and otherwise stays", func() {
		Expect(apply(deployment("web:1"))).To(Succeed())
		patchWeb(`"env":[{"name":"TOKEN","value":"x"},{"name":"DEBUG","value":"1"}],"resources":{"limits":{"cpu":"100m","memory":"1Gi"}},` +
			`"livenessProbe":{"httpGet":{"port":80},"periodSeconds":7}`)
		generation := Get[appsv1.Deployment](ns, "web").Generation
		Expect(apply(webWith("", "env: [{name: TOKEN, valueFrom: {secretKeyRef: {name: s, key: k}}}], resources: {requests: {cpu: 1}}, "+
			"livenessProbe: {exec: {command: [ok]}},"))).To(Succeed())
		Expect(webPod().Containers[0]).To(And(
			HaveField("Env", HaveExactElements(HaveField("ValueFrom", Not(BeNil())), HaveField("Name", "DEBUG"))),
			HaveField("Resources.Limits", And(HaveLen(1), HaveKey(corev1.ResourceMemory))),
			HaveField("LivenessProbe", And(HaveField("HTTPGet", BeNil()), HaveField("PeriodSeconds", BeEquivalentTo(7))))))
		Expect(Get[appsv1.Deployment](ns, "web").Generation).To(Equal(generation + 1))
		expectAtRest()
	})

	It("gives way as a whole item, when it is Helm's", func() {
		Expect(server.Kubectl(ctx, "---\n"+strings.Replace(service, "80}", "80}, {name: metrics, port: 90}", 1), "-n", ns.Name, "create", "--field-manager=helm", "-f", "-")).Error().NotTo(HaveOccurred())
		Expect(adopt(strings.Replace(service, "80", "8080", 1))).To(Succeed())
		Expect(jsonPath("service/web", ".spec.ports[*].port")).To(Equal("8080 90"))
		expectAtRest()
	})

	It("stays when the manifest is invalid by itself", func() {
		Expect(apply(deployment("web:1"))).To(Succeed())
		patchWeb(`"env":[{"name":"DEBUG","value":"1"}]`)
		before := Get[appsv1.Deployment](ns, "web").ResourceVersion
		Expect(apply(webWith("", "env: [{name: A, value: a, valueFrom: {secretKeyRef: {name: s, key: k}}}],"))).To(
			And(beProblem(fleetv1.ReasonInvalidObject), MatchError(ContainSubstring("valueFrom"))))
		Expect(Get[appsv1.Deployment](ns, "web").ResourceVersion).To(Equal(before))
	})
})

var _ = Describe("A field that a release drops", func() {
	DescribeTable("does not come back through its alias", func(before, after, want string) {
		Expect(apply(webWith(before, ""))).To(Succeed())
		Expect(apply(webWith(after, ""))).To(Succeed())
		Expect(webPod()).To(And(HaveField("ServiceAccountName", want), HaveField("DeprecatedServiceAccount", want)))
		expectAtRest()
	},
		Entry("the name", "serviceAccountName: a,", "", ""),
		Entry("the name, by null", "serviceAccountName: a,", "serviceAccountName: null,", ""),
		Entry("the name, by an empty one", "serviceAccountName: a,", "serviceAccountName: '',", ""),
		Entry("the deprecated field", "serviceAccount: a,", "", ""),
		Entry("for a new value in the deprecated field", "serviceAccount: a,", "serviceAccount: b,", "b"),
		Entry("for the other field", "serviceAccount: a,", "serviceAccountName: a,", "a"),
	)

	It("goes though an edit shares it, and leaves the editor's own", func() {
		Expect(apply(deployment("web:1"))).To(Succeed())
		ns.Kubectl(ctx, "set", "env", "deployment/web", "SHIPPED=1", "THEIRS=1")
		Expect(apply(webWith("", "env: [{name: SHIPPED, value: '1'}],"))).To(Succeed())
		Expect(apply(deployment("web:1"))).To(Succeed())
		Expect(webPod().Containers[0].Env).To(HaveExactElements(HaveField("Name", "THEIRS")))
	})

	It("goes from one port of two with the same number", func() {
		const ports = "ports: [{containerPort: 53%s}, {containerPort: 53, protocol: UDP, name: udp}],"
		kubectlApply(webWith("", fmt.Sprintf(ports, ", name: tcp")))
		Expect(adopt(webWith("", fmt.Sprintf(ports, "")))).To(Succeed())
		Expect(jsonPath("deployment/web", "..ports[*]['name','protocol']")).To(Equal("udp TCP UDP"))
		expectAtRest()
	})

	DescribeTable("goes from a custom resource that moves to another version", func(oldIsServed bool) {
		definition := func(served bool) string {
			const schema = "schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {a: {type: string}, b: {type: string}%s}}}}}"
			return strings.Split(crd("v1"), "  - {name")[0] + fmt.Sprintf("  - {name: v1, served: %t, storage: false, "+schema+"}\n  - {name: v2, served: true, storage: true, "+schema+"}",
				served, "", ", mode: {type: string, default: deny}")
		}
		withSpec := func(version, spec string) string {
			return strings.TrimSuffix(widget(version), "}") + ", spec: {" + spec + "}}"
		}
		Expect(apply(definition(true), withSpec("v1", "a: x, b: x"))).To(Succeed())
		Expect(apply(definition(oldIsServed), withSpec("v2", "a: x"))).To(Succeed())
		object := "widgets.v2." + ns.Name + ".example.com/w"
		Expect(jsonPath(object, ".spec")).To(Equal(`{"a":"x","mode":"deny"}`))
		Expect(apply(definition(oldIsServed), withSpec("v2", "b: z"))).To(Succeed())
		Expect(jsonPath(object, ".spec")).To(Equal(`{"b":"z","mode":"deny"}`))
		Expect(jsonPath(object, ".metadata.managedFields[*].apiVersion")).To(HaveSuffix("/v2"))
		expectAtRest()
	}, Entry("while the old one is served", true), Entry("once it is not", false))
})

var _ = Describe("A repeated env name", func() {
	It("ships as it is written, is corrected, and can be dropped", func() {
		values := func() string { return jsonPath("deployment/web", "..env[*].value") }
		Expect(apply(webWith("", "env: [{name: A, value: chart}, {name: B, value: b}, {name: A, value: mine}],"))).To(Succeed())
		Expect(values()).To(Equal("chart b mine"))
		expectAtRest()
		awaitEvent(func() {
			ns.Kubectl(ctx, "patch", "deployment/web", "--type=json", "-p", `[{"op":"replace","path":"/spec/template/spec/containers/0/env/2/value","value":"x"}]`)
		})
		Expect(correctDrift()).To(haveReason(fleetv1.ReasonNoDrift))
		Expect(values()).To(Equal("chart b mine"))

		Expect(apply(webWith("", "env: [{name: A, value: one}],"))).To(Succeed())
		Expect(values()).To(Equal("one"))
		Expect(apply(webWith("", "env: [{name: A, value: one}, {name: A, value: two}],"))).To(Succeed())
		Expect(values()).To(Equal("one two"))
		Expect(apply(deployment("web:1"))).To(Succeed())
		Expect(values()).To(BeEmpty())
	})

	It("does not hide a mistyped field", func() {
		Expect(apply(deployment("web:1"))).To(Succeed())
		Expect(apply(webWith("", "env: [{name: A}, {name: A}], imagePulPolicy: Always,"))).To(
			And(beProblem(fleetv1.ReasonInvalidObject), MatchError(ContainSubstring("imagePulPolicy"))))
	})
})

var _ = Describe("An adoption that was cut short", func() {
	It("is finished by the retry", func() {
		Expect(server.Kubectl(ctx, "---\n"+configMap("a", "x"), "-n", ns.Name, "create", "--field-manager=helm", "-f", "-")).Error().NotTo(HaveOccurred())
		patches := 0
		spy.refuse.Store(new(func(r *http.Request) bool {
			if r.Method == http.MethodPatch {
				patches++
			}
			return patches > 1
		}))
		Expect(adopt(configMap("a", "x"))).NotTo(Succeed())
		connect()
		Expect(adopt(configMap("a", "x"))).To(Succeed())
		Expect(Get[corev1.ConfigMap](ns, "a")).To(And(
			HaveField("ManagedFields", ConsistOf(And(HaveField("Manager", "sluice"), HaveField("Operation", metav1.ManagedFieldsOperationApply)))),
			HaveField("Annotations", HaveKeyWithValue(fleetv1.AdoptedFromAnnotation, fleetv1.AdoptedFromNone))))
	})
})
