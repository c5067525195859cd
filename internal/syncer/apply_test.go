package syncer_test

import (
	"fmt"
	"maps"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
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
  - {name: v1, served: %t, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
  - {name: v2, served: %t, storage: false, schema: {openAPIV3Schema: {type: object}}}`, version == "v1", version == "v2")
}

func widget(version string) string {
	return "{apiVersion: UNIQUE.example.com/" + version + ", kind: Widget, metadata: {name: w}}"
}

const service = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: http, port: 80}]}}"

var _ = Describe("Applying", func() {
	It("creates the default namespace, and gives it only to namespaced objects", func() {
		ns.Name += "-new"
		Expect(apply(configMap("a", "one"), "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: UNIQUE}}")).To(Succeed())
		Expect(valueOf("a")).To(Equal("one"))
		Expect(health()).To(HaveField("Message", "2 objects healthy"))
	})

	It("takes definitions first, and follows an object to a new API version", func() {
		Expect(apply(widget("v1"), crd("v1"))).To(Succeed())
		uid := ns.Kubectl(ctx, "get", "widgets.v1."+ns.Name+".example.com", "w", "-o=jsonpath={.metadata.uid}")
		Expect(apply(widget("v2"), crd("v2"))).To(Succeed())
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

	DescribeTable("delivers a character that YAML would refuse or fold", func(escaped, want string) {
		Expect(apply(configMap("a", `"x`+escaped+`y"`))).To(Succeed())
		Expect(valueOf("a")).To(Equal("x" + want + "y"))
	},
		Entry("a next line", `\u0085`, "\u0085"),
		Entry("controls and non-characters", `\u007f\u009b\ufffe\uffff\\\u0080`, "\u007f\u009b\ufffe\uffff\\\u0080"),
		Entry("others", `\u2028\ufeff\U0001F600`, "\u2028\ufeff\U0001F600"),
	)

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
		Entry("a version that Kubernetes has removed", "{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: a}}", "policy/v1beta1"),
		Entry("a malformed quantity", strings.Replace(deployment("web:1"), "name: web, image", "resources: {limits: {memory: 1GB}}, name: web, image", 1), "quantities"),
		Entry("plain text in a Secret's data", "{apiVersion: v1, kind: Secret, metadata: {name: s}, data: {pin: pin-31337}}", "base64"),
		Entry("a number in a Secret, without showing it", "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {pin: 31337}}", "stringData.pin"),
	)

	It("asks for a retry when a kind is not served yet", func() {
		Expect(apply(widget("v1"), deployment("its-operator"))).To(And(MatchError(ContainSubstring("Widget w")), beProblem("")))
		Expect(Get[appsv1.Deployment](ns, "web")).NotTo(BeNil())
	})

	It("does not roll a workload whose settings were refused", func() {
		Expect(apply(deployment("web:1"), configMap("Not_Valid", "x"))).To(beProblem(fleetv1.ReasonInvalidObject))
		Expect(ns.Exists(&appsv1.Deployment{ObjectMeta: ns.Meta("web")})()).To(BeFalse())
	})

	It("takes what kubectl exported from another cluster", func() {
		kubectlApply(job + "\n---\n" + service + "\n---\n" + deployment("web:1"))
		exported := ns.Kubectl(ctx, "get", "job,service,deployment", "-o=yaml")
		Expect(apply(strings.ReplaceAll(exported, ns.Name, ns.Name+"-copy"), "{apiVersion: v1, kind: Namespace, metadata: {name: UNIQUE-copy}}")).To(Succeed())
	})

	It("applies more objects than a plain inventory could list, through one watch", func() {
		documents := make([]string, 400)
		for i := range documents {
			documents[i] = configMap(fmt.Sprintf("%s-%d", strings.Repeat("long", 60), i), "x")
		}
		Expect(apply(documents...)).To(Succeed())
		Expect(Get[corev1.ConfigMap](Namespace{Name: inventory.Namespace, Cluster: server}, storedInventory().Name).BinaryData).NotTo(BeEmpty())
		connect()
		Expect(health()).To(HaveField("Message", "400 objects healthy"))
		Eventually(func() map[any]any { return maps.Collect(spy.watched.Range) }).Should(
			Equal(map[any]any{"/api/v1/namespaces/" + ns.Name + "/configmaps": "fleet.sluice.dev/managed=true"}))
	})

	Describe("a change to an immutable field", func() {
		const recreate = "fleet.sluice.dev/recreate: enabled"
		changedJob := strings.Replace(job, "image: migrate", "image: 'migrate:2'", 1)

		It("fails, and re-creates the object only where that is allowed", func() {
			Expect(apply(job)).To(Succeed())
			uid := Get[batchv1.Job](ns, "migrate").UID
			Expect(apply(changedJob)).To(And(beProblem(fleetv1.ReasonImmutableField), MatchError(MatchRegexp("Job .*/migrate: .*spec.template.*recreate"))))
			Expect(Get[batchv1.Job](ns, "migrate").UID).To(Equal(uid))
			Expect(apply(with(recreate, changedJob))).To(Succeed())
			Expect(Get[batchv1.Job](ns, "migrate")).To(And(HaveField("UID", Not(Equal(uid))), HaveField("Spec.Template.Spec.Containers", ConsistOf(HaveField("Image", "migrate:2")))))
		})

		DescribeTable("is told from other refusals", func(document, from, to string) {
			Expect(apply(document)).To(Succeed())
			changed := strings.ReplaceAll(document, from, to)
			Expect(apply(changed)).To(beProblem(fleetv1.ReasonImmutableField))
			Expect(apply(with(recreate, changed))).To(Succeed())
		},
			Entry("for a Deployment", deployment("web:1"), "app: web", "app: other"),
			Entry("for a StatefulSet", strings.Replace(deployment("web:1"), "Deployment", "StatefulSet", 1), "app: web", "app: other"),
			Entry("for a ConfigMap", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, immutable: true, data: {a: one}}", "one", "two"),
			Entry("for a Secret", "{apiVersion: v1, kind: Secret, metadata: {name: a}, type: one}", "one", "two"),
			Entry("for a Service", service, "spec: {", "spec: {clusterIP: None, "),
			Entry("for a RoleBinding", "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: a}, "+
				"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}}", "view", "edit"),
			Entry("for a StorageClass", "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: UNIQUE}, provisioner: a, parameters: {a: slow}}", "slow", "fast"),
		)

		DescribeTable("deletes nothing that could not be created again", func(from, to string) {
			Expect(apply(with(recreate, claim("data")))).To(Succeed())
			Expect(apply(with(recreate, strings.Replace(claim("data"), from, to, 1)))).To(beProblem(fleetv1.ReasonInvalidObject))
			Expect(Get[corev1.PersistentVolumeClaim](ns, "data").DeletionTimestamp).To(BeNil())
		},
			Entry("an invalid value", "ReadWriteOnce", "ReadWriteTwice"),
			Entry("an invalid value beside a valid change", "1Gi}}", "-1Gi}}, storageClassName: fast"),
			Entry("an unknown field", "accessModes", "acessModes"),
		)
	})

	Describe("beside an autoscaler", func() {
		const autoscaler = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`
		replicas := func() int32 { return *Get[appsv1.Deployment](ns, "web").Spec.Replicas }

		DescribeTable("keeps its replicas through a release, and sees no drift", func(own string) {
			Expect(apply(replicated("web:1", 2), own)).To(Succeed())
			if own == "" {
				kubectlApply(autoscaler)
			}
			awaitEvent(func() { scale(5) })
			Expect(correctDrift()).To(haveReason(fleetv1.ReasonNoDrift))
			Expect(apply(replicated("web:2", 2), own)).To(Succeed())
			Expect(Get[appsv1.Deployment](ns, "web").Spec.Template.Spec.Containers[0].Image).To(Equal("web:2"))
			connect()
			Expect(reportDrift()).To(haveReason(fleetv1.ReasonNoDrift))
			Expect(apply(replicated("web:2", 2), own)).To(Succeed())
			Expect(spy.writes.Load()).To(BeZero())
			Expect(replicas()).To(BeEquivalentTo(5))
		},
			Entry("of the release", autoscaler),
			Entry("that someone else made", ""),
		)

		It("leaves replicas to KEDA, which has no HorizontalPodAutoscaler while it is paused", func() {
			kubectlApply(strings.NewReplacer("UNIQUE.example.com", "keda.sh", "widgets", "scaledobjects", "Widget", "ScaledObject", "name: v1,", "name: v1alpha1,").Replace(crd("v1")))
			ns.Kubectl(ctx, "wait", "--for=condition=Established", "crd/scaledobjects.keda.sh")
			kubectlApply("{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: web}, spec: {scaleTargetRef: {name: web}}}")
			Expect(apply(replicated("web:1", 2))).To(Succeed())
			awaitEvent(func() { scale(0) })
			Expect(correctDrift()).To(haveReason(fleetv1.ReasonNoDrift))
			Expect(apply(replicated("web:2", 2))).To(Succeed())
			Expect(replicas()).To(BeZero())
		})

		It("hands replicas over without a dip, and takes them back", func() {
			Expect(apply(replicated("web:1", 4))).To(Succeed())
			Expect(apply(deployment("web:1"), autoscaler)).To(Succeed())
			Expect(replicas()).To(BeEquivalentTo(4))
			scale(5)
			Expect(apply(replicated("web:1", 3))).To(Succeed())
			Expect(replicas()).To(BeEquivalentTo(3))
		})

		It("does not undo scaling that comes between its read and its write", func() {
			Expect(apply(replicated("web:1", 2), autoscaler)).To(Succeed())
			spy.beforeWrite.Store(http.MethodPatch, func() { defer GinkgoRecover(); scale(5) })
			Expect(apply(replicated("web:2", 2), autoscaler)).To(Succeed())
			Expect(replicas()).To(BeEquivalentTo(5))
		})
	})

	Describe("ownership", func() {
		var other member.Owner
		BeforeEach(func() { other = member.Owner{Namespace: ns.Name, Name: "other"} })

		It("leaves someone else's object, and the rest of the release, untouched", func() {
			ns.Create(ctx, &corev1.ConfigMap{ObjectMeta: ns.Meta("theirs")})
			Expect(apply(configMap("a", "x"), configMap("theirs", "x"))).To(beProblem(fleetv1.ReasonOwnershipConflict))
			Expect(spy.writes.Load()).To(BeZero())
		})

		It("leaves an object that appears between its read and its write", func() {
			spy.beforeWrite.Store(http.MethodPatch, func() { defer GinkgoRecover(); kubectlApply(configMap("a", "theirs")) })
			Expect(apply(configMap("a", "ours"))).To(beProblem(fleetv1.ReasonOwnershipConflict))
			Expect(apply(configMap("b", "ours"))).To(Succeed())
			Expect(valueOf("a")).To(Equal("theirs"))
		})

		It("removes what the manifests drop from an object that it adopts from kubectl, and nothing else", func() {
			kubectlApply(configMap("a", "x, now: x, later: x"))
			ns.Patch(ctx, &corev1.ConfigMap{ObjectMeta: ns.Meta("a")}, `{"data":{"theirs":"x"}}`)
			Expect(adopt(configMap("a", "x, later: x"))).To(Succeed())
			Expect(Get[corev1.ConfigMap](ns, "a").Annotations).NotTo(HaveKey(corev1.LastAppliedConfigAnnotation))
			Expect(apply(configMap("a", "x"))).To(Succeed())
			Expect(Get[corev1.ConfigMap](ns, "a").Data).To(Equal(map[string]string{"value": "x", "theirs": "x"}))
		})

		It("names the other Placement, which does not prune what it loses to an adoption", func() {
			Expect(applyAs(other, fleetv1.AdoptionPolicyNever, configMap("a", "theirs"))).To(Succeed())
			uid := Get[corev1.ConfigMap](ns, "a").UID
			Expect(apply(configMap("a", "ours"))).To(And(beProblem(fleetv1.ReasonOwnershipConflict), MatchError(ContainSubstring(other.String()))))
			Expect(applyAs(shop, fleetv1.AdoptionPolicyAlways, configMap("a", "ours"))).To(Succeed())
			Expect(cluster.Remove(ctx, requests[other])).To(Succeed())
			Expect(Get[corev1.ConfigMap](ns, "a")).To(And(HaveField("UID", uid), HaveField("Data", HaveKeyWithValue("value", "ours"))))
		})

		It("shares a Namespace, which neither may then delete", func() {
			const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: UNIQUE, labels: {%s: x}, annotations: {fleet.sluice.dev/prune: enabled}}}"
			Expect(apply(fmt.Sprintf(namespace, "first"))).To(Succeed())
			Expect(applyAs(other, fleetv1.AdoptionPolicyNever, fmt.Sprintf(namespace, "second"))).To(Succeed())
			Expect(cluster.Remove(ctx, requests[shop])).To(Succeed())
			live := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ns.Name}}
			Expect(server.Client.Get(ctx, client.ObjectKeyFromObject(live), live)).To(Succeed())
			Expect(live).To(And(HaveField("Labels", And(HaveKey("first"), HaveKey("second"))), HaveField("DeletionTimestamp", BeNil())))
		})
	})
})
