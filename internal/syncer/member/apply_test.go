package member_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	. "github.com/sluice-fleet/sluice/test/harness"
)

func crd(version string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.UNIQUE.example.com}
spec:
  group: UNIQUE.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: %t, storage: true, schema: {openAPIV3Schema: {type: object}}}
  - {name: v2, served: %t, storage: false, schema: {openAPIV3Schema: {type: object}}}`, version == "v1", version == "v2")
}

func widget(version string) string {
	return "{apiVersion: UNIQUE.example.com/" + version + ", kind: Widget, metadata: {name: w}}"
}

var _ = Describe("Applying", func() {
	It("creates the default namespace, and gives it only to namespaced objects", func() {
		bundle, err := manifest.Read([]manifest.File{{Data: []byte(configMap("a", "one") +
			"\n---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: " + ns.Name + "}}")}}, ns.Name+"-new")
		Expect(err).NotTo(HaveOccurred())
		Expect(cluster.Apply(ctx, shop, bundle, fleetv1.AdoptionPolicyNever)).To(Succeed())
		ns.Name += "-new"
		Expect(valueOf("a")).To(Equal("one"))
		Expect(health()).To(HaveField("Message", "2 objects healthy"))
	})

	It("takes definitions first, and follows an object to a new API version", func() {
		Eventually(func() error { return apply(widget("v1"), crd("v1")) }).Should(Succeed())
		uid := ns.Kubectl(ctx, "get", "widgets.v1."+ns.Name+".example.com", "w", "-o=jsonpath={.metadata.uid}")
		Eventually(func() error { return apply(widget("v2"), crd("v2")) }).Should(Succeed())
		Expect(ns.Kubectl(ctx, "get", "--raw", fmt.Sprintf("/apis/%s.example.com/v2/namespaces/%[1]s/widgets/w", ns.Name))).To(ContainSubstring(uid))
		Eventually(health).Should(HaveField("IsTrue()", true))
	})

	It("writes nothing when the member already holds the content, also after a restart", func() {
		content := []string{configMap("a", "one"), deployment("web:1"), "{apiVersion: v1, kind: Namespace, metadata: {name: UNIQUE}}"}
		Expect(apply(content...)).To(Succeed())
		ns.Kubectl(ctx, "annotate", "deployment", "web", "added=by-someone-else")
		connect()
		Expect(apply(content...)).To(Succeed())
		Expect(spy.writes.Load()).To(BeZero())
	})

	It("puts back what was edited or deleted since", func() {
		content := []string{configMap("edited", "one"), configMap("deleted", "one")}
		Expect(apply(content...)).To(Succeed())
		ns.Patch(ctx, &corev1.ConfigMap{ObjectMeta: ns.Meta("edited")}, `{"data":{"value":"mine"}}`)
		ns.Delete(ctx, &corev1.ConfigMap{ObjectMeta: ns.Meta("deleted")})
		Expect(apply(content...)).To(Succeed())
		Expect([]string{valueOf("edited"), valueOf("deleted")}).To(HaveEach("one"))
	})

	It("removes a key that a Secret's stringData drops", func() {
		const secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, data: null, stringData: {%s}}"
		Expect(apply(fmt.Sprintf(secret, "kept: a, dropped: b"))).To(Succeed())
		Expect(apply(fmt.Sprintf(secret, "kept: a"))).To(Succeed())
		Expect(Get[corev1.Secret](ns, "s").Data).To(Equal(map[string][]byte{"kept": []byte("a")}))
	})

	DescribeTable("gives up at once on", func(document, field string) {
		Expect(apply(deployment("web:1"))).To(Succeed())
		Expect(apply(document)).To(And(
			beProblem(fleetv1.ReasonInvalidObject), MatchError(ContainSubstring(field)), MatchError(Not(ContainSubstring("31337")))))
	},
		Entry("an unknown field", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, dta: {}}", ".dta"),
		Entry("an invalid name", configMap("Not_Valid", "x"), "metadata.name"),
		Entry("a name that is no path segment", configMap("a/b", "x"), "a/b"),
		Entry("an immutable field", strings.ReplaceAll(deployment("web:1"), "app: web", "app: other"), "immutable"),
		Entry("a malformed quantity", strings.Replace(deployment("web:1"), "name: web, image", "resources: {limits: {memory: 1GB}}, name: web, image", 1), "quantities"),
		Entry("plain text in a Secret's data", "{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {pin: pin-31337}}", "base64"),
		Entry("a number in a Secret, without showing it", "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {pin: 31337}}", "stringData.pin"),
	)

	It("asks for a retry when a kind is not served yet", func() {
		Expect(apply(widget("v1"))).To(And(MatchError(ContainSubstring("Widget w")), beProblem("")))
	})

	Describe("ownership", func() {
		var other member.Owner
		BeforeEach(func() { other = member.Owner{Namespace: ns.Name, Name: "other"} })

		It("leaves someone else's object, and the rest of the release, untouched", func() {
			ns.Create(ctx, &corev1.ConfigMap{ObjectMeta: ns.Meta("theirs")})
			Expect(apply(configMap("a", "x"), configMap("theirs", "x"))).To(beProblem(fleetv1.ReasonOwnershipConflict))
			Expect(spy.writes.Load()).To(BeZero())
		})

		It("names the other Placement, which does not prune what it loses to an adoption", func() {
			Expect(applyAs(other, fleetv1.AdoptionPolicyNever, configMap("a", "theirs"))).To(Succeed())
			Expect(apply(configMap("a", "ours"))).To(And(beProblem(fleetv1.ReasonOwnershipConflict), MatchError(ContainSubstring(other.String()))))
			Expect(applyAs(shop, fleetv1.AdoptionPolicyAlways, configMap("a", "ours"))).To(Succeed())
			Expect(cluster.Remove(ctx, other)).To(Succeed())
			Expect(valueOf("a")).To(Equal("ours"))
		})

		It("shares a Namespace, which neither may then delete", func() {
			const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: UNIQUE, labels: {%s: x}, annotations: {fleet.sluice.dev/prune: enabled}}}"
			Expect(apply(fmt.Sprintf(namespace, "first"))).To(Succeed())
			Expect(applyAs(other, fleetv1.AdoptionPolicyNever, fmt.Sprintf(namespace, "second"))).To(Succeed())
			Expect(cluster.Remove(ctx, shop)).To(Succeed())
			live := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ns.Name}}
			Expect(server.Client.Get(ctx, client.ObjectKeyFromObject(live), live)).To(Succeed())
			Expect(live).To(And(HaveField("Labels", And(HaveKey("first"), HaveKey("second"))), HaveField("DeletionTimestamp", BeNil())))
		})
	})
})
