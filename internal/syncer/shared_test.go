package syncer_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	. "github.com/sluice-fleet/sluice/test/harness"
)

func inMode(mode fleetv1.ApplyMode, document string) string {
	return with(fleetv1.ApplyAnnotation+": "+string(mode), document)
}

// controllerPatches changes an object as a controller would, and waits for the watch.
func controllerPatches(object, patchType, patch string) {
	GinkgoHelper()
	awaitEvent(func() {
		ns.Kubectl(ctx, "patch", object, "--field-manager=a-controller", "--type="+patchType, "-p", patch)
	})
}

func expectNoCorrection() {
	GinkgoHelper()
	Expect(reportDrift()).To(haveReason(fleetv1.ReasonNoDrift))
	connect()
	Expect(driftUnder(fleetv1.DriftPolicyCorrect)).To(And(haveReason(fleetv1.ReasonNoDrift), HaveField("Corrections", BeEmpty())))
}

var _ = Describe("An ignored field", func() {
	ignore := func(paths ...fleetv1.FieldPath) { ignored = []fleetv1.IgnoreRule{{Paths: paths}} }

	DescribeTable("is set once, and is then neither corrected nor overwritten", func(path fleetv1.FieldPath, edit, query, want string) {
		ignore(path)
		manifest := func(version int) string {
			return webWith(fmt.Sprintf("tolerations: [{key: k%d, value: v%[1]d}], nodeSelector: {a: v%[1]d, b: v%[1]d},", version), fmt.Sprintf("workingDir: /v%d,", version))
		}
		Expect(apply(with("a.test/b: v1", manifest(1)))).To(Succeed())
		controllerPatches("deployment/web", "json", edit)
		expectNoCorrection()
		Expect(apply(with("a.test/b: v2", manifest(2)))).To(Succeed())
		Expect(jsonPath("deployment/web", query)).To(Equal(want))
		expectAtRest()
	},
		Entry("in each item", fleetv1.FieldPath("/spec/template/spec/containers/*/workingDir"),
			`[{"op":"add","path":"/spec/template/spec/containers/0/workingDir","value":"/theirs"}]`, "..workingDir", "/theirs"),
		Entry("when it was removed", fleetv1.FieldPath("/spec/template/spec/containers/0/workingDir"),
			`[{"op":"remove","path":"/spec/template/spec/containers/0/workingDir"}]`, "..workingDir", ""),
		Entry("when nobody has changed it", fleetv1.FieldPath("/spec/template/spec/containers/*/workingDir"),
			`[{"op":"add","path":"/spec/paused","value":true}]`, "..workingDir", "/v1"),
		Entry("in a list that is replaced as a whole", fleetv1.FieldPath("/spec/template/spec/tolerations/*/value"),
			`[{"op":"add","path":"/spec/template/spec/tolerations/0/value","value":"theirs"}]`, "..tolerations[0]", `{"key":"k2","value":"theirs"}`),
		Entry("in such a map", fleetv1.FieldPath("/spec/template/spec/nodeSelector/a"),
			`[{"op":"add","path":"/spec/template/spec/nodeSelector/a","value":"theirs"}]`, "..nodeSelector", `{"a":"theirs","b":"v2"}`),
		Entry("under a key with a slash", fleetv1.FieldPath("/metadata/annotations/a.test~1b"),
			`[{"op":"add","path":"/metadata/annotations/a.test~1b","value":"theirs"}]`, `.metadata.annotations.a\.test/b`, "theirs"),
		Entry("with all annotations but Sluice's", fleetv1.FieldPath("/metadata/annotations"),
			`[{"op":"add","path":"/metadata/annotations/a.test~1b","value":"theirs"}]`, `.metadata.annotations.a\.test/b`, "theirs"),
	)

	It("is written again by a release that no longer ignores it", func() {
		ignore("/spec/replicas")
		Expect(apply(replicated("web:1", 2))).To(Succeed())
		awaitEvent(func() { scale(5) })
		expectNoCorrection()
		ignored = nil
		Expect(apply(replicated("web:1", 2))).To(Succeed())
		Expect(Get[appsv1.Deployment](ns, "web").Spec.Replicas).To(HaveValue(BeEquivalentTo(2)))
	})
})

var _ = Describe("A placeholder", func() {
	const hook = `{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: UNIQUE}, webhooks: [{name: a.b.test,
  sideEffects: None, admissionReviewVersions: [v1], timeoutSeconds: %d, clientConfig: {url: 'https://127.0.0.1:1', caBundle: %s}}]}`

	DescribeTable("never overwrites a CA", func(placeholder string) {
		object := "mutatingwebhookconfiguration/" + ns.Name
		Expect(apply(fmt.Sprintf(hook, 1, placeholder))).To(Succeed())
		controllerPatches(object, "json", `[{"op":"add","path":"/webhooks/0/clientConfig/caBundle","value":"Y2E="}]`)
		Expect(apply(fmt.Sprintf(hook, 2, placeholder))).To(Succeed())
		expectNoCorrection()
		Expect(jsonPath(object, "..caBundle")).To(Equal("Y2E="))
	}, Entry("a line end", "Cg=="), Entry("empty", "''"), Entry("null", "null"))

	It("leaves what a controller has put in a Secret, and blanks what a release had", func() {
		const secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {theirs: '', ours: '%s'}}"
		Expect(apply(fmt.Sprintf(secret, "x"))).To(Succeed())
		controllerPatches("secret/s", "merge", `{"stringData":{"theirs":"x"}}`)
		expectNoCorrection()
		Expect(apply(fmt.Sprintf(secret, ""))).To(Succeed())
		Expect(Get[corev1.Secret](ns, "s").Data).To(And(HaveKeyWithValue("theirs", []byte("x")), HaveKeyWithValue("ours", BeEmpty())))
	})
})

var _ = Describe("An object that is create-only", func() {
	It("is created when it is missing, and never changed", func() {
		Expect(apply(inMode(fleetv1.ApplyCreateOnly, configMap("a", "one")))).To(Succeed())
		Expect(apply(inMode(fleetv1.ApplyCreateOnly, configMap("a", "two")))).To(Succeed())
		Expect(valueOf("a")).To(Equal("one"))
		controllerPatches("configmap/a", "merge", `{"data":{"value":"theirs"}}`)
		expectAtRest()
		awaitEvent(func() { ns.Kubectl(ctx, "delete", "configmap/a") })
		Expect(correctDrift()).To(haveReason(fleetv1.ReasonNoDrift))
		Expect(valueOf("a")).To(Equal("two"))
	})

	It("is neither adopted nor pruned if it was there, and is spared by a later annotation", func() {
		kubectlApply(configMap("theirs", "theirs"))
		theirs := inMode(fleetv1.ApplyCreateOnly, configMap("theirs", "x"))
		Expect(apply(theirs, inMode(fleetv1.ApplyCreateOnly, configMap("ours", "x")))).To(Succeed())
		Expect(apply(configMap("theirs", "x"))).To(beProblem(fleetv1.ReasonOwnershipConflict))
		Expect(apply(theirs, with("fleet.sluice.dev/apply: create-only, fleet.sluice.dev/prune: disabled", configMap("ours", "x")))).To(Succeed())
		Expect(cluster.Remove(ctx, requests[shop])).To(Succeed())
		Expect([]string{valueOf("theirs"), valueOf("ours")}).To(Equal([]string{"theirs", "x"}))
	})
})

var _ = Describe("An object that is merged into", func() {
	part := func(data string) string {
		return inMode(fleetv1.ApplyMerge, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {"+data+"}}")
	}
	data := func() map[string]string { return Get[corev1.ConfigMap](ns, "a").Data }

	It("gets each Placement's fields, keeps them, and is left as it was", func() {
		other := member.Owner{Namespace: ns.Name, Name: "other"}
		Expect(apply(part("ours: x"))).To(And(MatchError(ContainSubstring("does not exist")), beProblem("")))
		kubectlApply(configMap("a", "theirs"))
		before := Get[corev1.ConfigMap](ns, "a")
		Expect(apply(part("ours: x"))).To(Succeed())
		Expect(applyAs(other, fleetv1.AdoptionPolicyNever, part("other: x"))).To(Succeed())
		controllerPatches("configmap/a", "merge", `{"data":{"ours":null}}`)
		Expect(correctDrift()).To(haveReason(fleetv1.ReasonNoDrift))
		Expect(data()).To(Equal(map[string]string{"value": "theirs", "ours": "x", "other": "x"}))
		expectAtRest()
		Expect(apply(configMap("a", "x"))).To(beProblem(fleetv1.ReasonOwnershipConflict))

		Expect(apply(configMap("b", "x"))).To(Succeed())
		Expect(data()).To(Equal(map[string]string{"value": "theirs", "other": "x"}))
		Expect(cluster.Remove(ctx, requests[other])).To(Succeed())
		Expect(Get[corev1.ConfigMap](ns, "a")).To(And(HaveField("Data", before.Data), HaveField("Labels", BeEmpty()), HaveField("Annotations", before.Annotations)))
	})

	It("keeps a field that it cannot do without", func() {
		kubectlApply(deployment("web:1"))
		Expect(apply(inMode(fleetv1.ApplyMerge,
			"{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: [{name: web, image: 'web:2'}]}}}}"))).To(Succeed())
		Expect(cluster.Remove(ctx, requests[shop])).To(Succeed())
		Expect(webPod().Containers[0].Image).To(Equal("web:2"))
		Expect(Get[appsv1.Deployment](ns, "web").Labels).To(BeEmpty())
	})

	It("is no longer deleted once its manifest says so", func() {
		Expect(apply(configMap("a", "x"))).To(Succeed())
		Expect(apply(part("ours: x"))).To(Succeed())
		expectAtRest()
		Expect(cluster.Remove(ctx, requests[shop])).To(Succeed())
		Expect(Get[corev1.ConfigMap](ns, "a")).To(And(HaveField("Data", HaveLen(1)), HaveField("Annotations", BeEmpty())))
	})
})

var _ = Describe("The default ServiceAccount", func() {
	It("needs no adoption, and loses only the release's fields", func() {
		ns.Create(ctx, &corev1.ServiceAccount{ObjectMeta: ns.Meta("default")})
		Expect(apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, automountServiceAccountToken: false}")).To(Succeed())
		Expect(Get[corev1.ServiceAccount](ns, "default").AutomountServiceAccountToken).To(HaveValue(BeFalse()))
		Expect(cluster.Remove(ctx, requests[shop])).To(Succeed())
		Expect(Get[corev1.ServiceAccount](ns, "default").AutomountServiceAccountToken).To(BeNil())
	})
})
