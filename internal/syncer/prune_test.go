package syncer_test

import (
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	applying "github.com/sluice-fleet/sluice/internal/syncer/apply"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	. "github.com/sluice-fleet/sluice/test/harness"
)

func annotated(document, choice string) string {
	return with("fleet.sluice.dev/prune: "+choice, document)
}

func claim(name string) string {
	return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: " + name +
		"}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
}

func storedInventory() *corev1.ConfigMap {
	stored := &corev1.ConfigMap{}
	stored.Namespace, stored.Name = inventory.Namespace, names.Inventory(shop.Namespace, shop.Name)
	return stored
}

var _ = Describe("Pruning", func() {
	It("deletes what a release dropped, and not what merely carries its labels", func() {
		Expect(apply(configMap("dropped", "x"), configMap("kept", "x"))).To(Succeed())
		original := Get[corev1.ConfigMap](ns, "dropped")
		copied := &corev1.ConfigMap{ObjectMeta: ns.Meta("copied")}
		copied.Labels, copied.Annotations = original.Labels, original.Annotations
		ns.Create(ctx, copied)

		Expect(apply(configMap("kept", "x"))).To(Succeed())
		Expect(hasConfigMap("dropped")).To(BeFalse())
		Expect(hasConfigMap("kept")).To(BeTrue())
		Expect(hasConfigMap("copied")).To(BeTrue())
	})

	It("leaves a copy that has taken the place of its own object", func() {
		Expect(apply(configMap("a", "x"))).To(Succeed())
		original := Get[corev1.ConfigMap](ns, "a")
		copied := &corev1.ConfigMap{ObjectMeta: ns.Meta("a")}
		copied.Labels, copied.Annotations = original.Labels, original.Annotations
		ns.Delete(ctx, original)
		ns.Create(ctx, copied)
		Expect(apply(configMap("b", "x"))).To(Succeed())
		Expect(hasConfigMap("a")).To(BeTrue())
	})

	It("leaves an object that is adopted between its read and its delete", func() {
		Expect(apply(configMap("a", "x"))).To(Succeed())
		spy.beforeWrite.Store(http.MethodDelete, func() {
			defer GinkgoRecover()
			Expect(applyAs(member.Owner{Namespace: ns.Name, Name: "other"}, fleetv1.AdoptionPolicyAlways, configMap("a", "theirs"))).To(Succeed())
		})
		Expect(apply(configMap("b", "x"))).To(Succeed())
		Expect(valueOf("a")).To(Equal("theirs"))
	})

	It("finds an object whose API version has gone", func() {
		Expect(apply(crd("v1"), widget("v1"))).To(Succeed())
		kubectlApply(crd("v2"))
		widgets := func() (string, error) {
			return server.Kubectl(ctx, "", "get", "--raw", "/apis/"+ns.Name+".example.com/v2/widgets")
		}
		Eventually(widgets).Should(ContainSubstring(`"name":"w"`))
		Expect(apply(configMap("a", "x"))).To(Succeed())
		Expect(widgets()).NotTo(ContainSubstring(`"name":"w"`))
	})

	It("leaves a definition annotated enabled that another Placement uses", func() {
		Expect(apply(annotated(crd("v1"), "enabled"), widget("v1"))).To(Succeed())
		Expect(applyAs(member.Owner{Namespace: ns.Name, Name: "other"}, fleetv1.AdoptionPolicyNever,
			strings.Replace(widget("v1"), "name: w", "name: theirs", 1))).To(Succeed())
		Expect(cluster.Remove(ctx, requests[shop])).To(Succeed())
		Expect(ns.Kubectl(ctx, "get", "crd", "widgets."+ns.Name+".example.com", "-o=jsonpath={.metadata.deletionTimestamp}")).To(BeEmpty())
	})

	It("keeps an operator until its resources are gone", func() {
		Expect(apply(crd("v1"), deployment("operator"), strings.Replace(widget("v1"), "name: w", "name: w, finalizers: [example.com/clean]", 1))).To(Succeed())
		Expect(apply(crd("v1"))).To(MatchError(applying.ErrPrune))
		operator := ns.Exists(&appsv1.Deployment{ObjectMeta: ns.Meta("web")})
		Expect(operator()).To(BeTrue())
		ns.Kubectl(ctx, "patch", "widgets."+ns.Name+".example.com", "w", "--type=merge", "-p", `{"metadata":{"finalizers":null}}`)
		Expect(cluster.Prune(ctx, requests[shop])).To(Succeed())
		Expect(operator()).To(BeFalse())
	})

	It("goes on while an APIService is down, and does not take its objects for gone", func() {
		const down = `{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.UNIQUE.example.com}, spec: {group: UNIQUE.example.com,
  version: v1, groupPriorityMinimum: 1, versionPriority: 1, insecureSkipTLSVerify: true, service: {namespace: UNIQUE, name: absent}}}`
		kubectlApply(down)
		DeferCleanup(func() { ns.Kubectl(ctx, "delete", "apiservice", "v1."+ns.Name+".example.com") })
		Eventually(func() error {
			_, err := server.Kubectl(ctx, "", "get", "--raw", "/apis/"+ns.Name+".example.com/v1")
			return err
		}).Should(MatchError(ContainSubstring("ServiceUnavailable")))
		Expect(apply(configMap("a", "x"))).To(Succeed())
		Expect(apply(configMap("b", "x"))).To(Succeed())
		Expect(hasConfigMap("a")).To(BeFalse())

		stored := Get[corev1.ConfigMap](Namespace{Name: inventory.Namespace, Cluster: server}, storedInventory().Name)
		stored.Data["inventory.json"] = strings.Replace(stored.Data["inventory.json"], `"objects":[`,
			`"objects":[{"group":"`+ns.Name+`.example.com","version":"v1","kind":"Widget","name":"w","uid":"c0ffee"},`, 1)
		Expect(server.Client.Update(ctx, stored)).To(Succeed())
		Expect(apply(configMap("c", "x"))).To(And(MatchError(applying.ErrPrune), MatchError(ContainSubstring("Widget w"))))
		Expect(hasConfigMap("b")).To(BeFalse())
		Expect(hasConfigMap("c")).To(BeTrue())
	})

	It("finds what a failed release left behind", func() {
		Expect(apply(configMap("a", "x"), clashingServices())).NotTo(Succeed())
		Expect(hasConfigMap("a")).To(BeTrue())
		connect()
		Expect(apply(configMap("c", "x"))).To(Succeed())
		Expect(hasConfigMap("a")).To(BeFalse())
	})

	It("leaves data, and whatever is annotated so, unless told otherwise", func() {
		Expect(apply(claim("data"), annotated(claim("scratch"), "enabled"),
			annotated(configMap("pinned", "x"), "disabled"), annotated(configMap("typo", "x"), "disable"),
			with("helm.sh/resource-policy: keep", configMap("helm", "x")))).To(Succeed())
		Expect(apply(configMap("other", "x"))).To(Succeed())
		Expect(Get[corev1.PersistentVolumeClaim](ns, "data").DeletionTimestamp).To(BeNil())
		Expect(Get[corev1.PersistentVolumeClaim](ns, "scratch").DeletionTimestamp).NotTo(BeNil())
		Expect(hasConfigMap("pinned")).To(BeTrue())
		Expect(hasConfigMap("typo")).To(BeTrue())
		Expect(hasConfigMap("helm")).To(BeTrue())
	})

	DescribeTable("treats a Namespace annotated enabled by what is in it", func(before, after, others, phase string) {
		Expect(apply(annotated("{apiVersion: v1, kind: Namespace, metadata: {name: UNIQUE}}", "enabled"), before)).To(Succeed())
		if others != "" {
			Expect(applyAs(member.Owner{Namespace: ns.Name, Name: "other"}, fleetv1.AdoptionPolicyNever, others)).To(Succeed())
		}
		Expect(apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: UNIQUE, namespace: default}}", after)).To(Succeed())
		Expect(ns.Kubectl(ctx, "get", "namespace", ns.Name, "-o=jsonpath={.status.phase}")).To(Equal(phase))
	},
		Entry("nothing that stays", configMap("a", "x"), "", "", "Terminating"),
		Entry("an object of the release", configMap("a", "x"), configMap("a", "x"), "", "Active"),
		Entry("a claim that was just spared", claim("data"), "", "", "Active"),
		Entry("another Placement's object", configMap("a", "x"), "", configMap("b", "x"), "Active"),
	)

	It("still leaves the Namespace of a spared claim when the prune takes two tries", func() {
		Expect(apply(annotated("{apiVersion: v1, kind: Namespace, metadata: {name: UNIQUE}}", "enabled"), claim("data"), configMap("held", "x"))).To(Succeed())
		held := &corev1.ConfigMap{ObjectMeta: ns.Meta("held")}
		ns.Patch(ctx, held, `{"metadata":{"finalizers":["example.com/hold"]}}`)
		Expect(cluster.Remove(ctx, requests[shop])).To(MatchError(applying.ErrPrune))
		ns.Patch(ctx, held, `{"metadata":{"finalizers":null}}`)
		connect()
		Expect(cluster.Remove(ctx, requests[shop])).To(Succeed())
		Expect(ns.Kubectl(ctx, "get", "namespace", ns.Name, "-o=jsonpath={.status.phase}")).To(Equal("Active"))
		Expect(ns.Exists(storedInventory())()).To(BeFalse())
	})

	It("removes nothing for a SyncTarget that another has replaced", func() {
		Expect(apply(configMap("a", "x"))).To(Succeed())
		old := cluster
		connectAs("renamed")
		Expect(apply(configMap("a", "x"))).To(Succeed())
		Expect(old.Remove(ctx, requests[shop])).To(Succeed())
		Expect(hasConfigMap("a")).To(BeTrue())
	})

	It("keeps a refused delete in the inventory, and does it later", func() {
		Expect(apply(configMap("old", "x"))).To(Succeed())
		allow := ns.DenyDeletes(ctx, "configmaps", Get[corev1.ConfigMap](ns, "old"))
		Expect(apply(configMap("new", "x"))).To(And(MatchError(applying.ErrPrune), beProblem("")))
		allow()
		connect()
		Eventually(func() error { return cluster.Prune(ctx, requests[shop]) }).Should(Succeed())
		Expect(hasConfigMap("new")).To(BeTrue())
		Expect(hasConfigMap("old")).To(BeFalse())
	})

	It("is not done removing until the objects are gone, and then leaves no inventory", func() {
		Expect(apply(configMap("held", "x"), configMap("free", "x"))).To(Succeed())
		held := &corev1.ConfigMap{ObjectMeta: ns.Meta("held")}
		ns.Patch(ctx, held, `{"metadata":{"finalizers":["example.com/hold"]}}`)
		Expect(cluster.Remove(ctx, requests[shop])).To(MatchError(applying.ErrPrune))
		Expect(hasConfigMap("free")).To(BeFalse())
		Expect(ns.Exists(storedInventory())()).To(BeTrue())

		ns.Patch(ctx, held, `{"metadata":{"finalizers":null}}`)
		Expect(cluster.Remove(ctx, requests[shop])).To(Succeed())
		Expect(ns.Exists(storedInventory())()).To(BeFalse())
	})

	// The text is an inventory as version 1 stores it. Every later release must open it.
	It("opens version 1 of the inventory, and deletes nothing on one that it does not know", func() {
		Expect(apply(configMap("old", "x"))).To(Succeed())
		store := func(version string) {
			stored := storedInventory()
			stored.Data = map[string]string{"inventory.json": `{"version":` + version + `,"target":"edge","objects":[{"kind":"ConfigMap","namespace":"` +
				ns.Name + `","name":"old","version":"v1","uid":"c0ffee","ownedFields":"00112233445566778899"}]}`}
			Expect(server.Client.Update(ctx, stored)).To(Succeed())
		}
		store("99")
		DeferCleanup(func() error { return client.IgnoreNotFound(server.Client.Delete(ctx, storedInventory())) })
		Expect(cluster.Remove(ctx, requests[shop])).To(beProblem(fleetv1.ReasonInvalidInventory))
		Expect(hasConfigMap("old")).To(BeTrue())

		store("1")
		Expect(cluster.Remove(ctx, requests[shop])).To(Succeed())
		Expect(hasConfigMap("old")).To(BeFalse())
	})
})
