package syncer_test

import (
	"context"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/syncer"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/standin"
)

var _ = Describe("A member that is restored from a backup", func() {
	It("is judged against the Delivery's content, with no restart of the syncer", func() {
		makeHealthy := func() {
			Expect(standin.Report(ctx, server.Client, Get[appsv1.Deployment](ns, "web"), standin.Done)).To(Succeed())
			Eventually(health).Should(haveReason(fleetv1.ReasonHealthy))
		}
		Expect(apply(deployment("web:1"), configMap("a", "one"), configMap("dropped", "x"))).To(Succeed())
		makeHealthy()
		backup := GinkgoT().TempDir()
		Expect(server.BackUp(backup)).To(Succeed())
		for i := range 300 {
			ns.Patch(ctx, &corev1.ConfigMap{ObjectMeta: ns.Meta("dropped")}, `{"data":{"writes":"`+strings.Repeat("x", i)+`"}}`)
		}
		Eventually(apply).WithArguments(deployment("web:2"), configMap("a", "two"), configMap("new", "x")).Should(Succeed())
		makeHealthy()
		Eventually(func() (bool, error) { return cluster.CaughtUp(ctx, shop) }).Should(BeTrue())

		Expect(server.Restore(backup)).To(Succeed())
		ns.Kubectl(ctx, "delete", "deployment/web")
		Eventually(health).Should(And(haveReason(fleetv1.ReasonObjectMissing), HaveField("Message", And(ContainSubstring("/web"), ContainSubstring("/new")))))
		Expect(driftUnder(fleetv1.DriftPolicyCorrect)).To(And(
			HaveField("Message", HaveSuffix("/dropped is left from other content, and the next run prunes it")), HaveField("Corrections", HaveLen(3))))
		Expect([]string{valueOf("a"), valueOf("new"), webPod().Containers[0].Image}).To(Equal([]string{"two", "x", "web:2"}))

		By("watching again")
		makeHealthy()
		Expect(apply(deployment("web:2"), configMap("a", "two"), configMap("new", "x"))).To(Succeed())
		Expect(hasConfigMap("dropped")).To(BeFalse())
		Eventually(func() (bool, error) { return cluster.CaughtUp(ctx, shop) }).Should(BeTrue())
		expectAtRest()
	})
})

var _ = Describe("A hub that is restored from a backup", func() {
	It("does not take the member back outside a run", func() {
		Expect(apply(configMap("a", "one"))).To(Succeed())
		old, newer := requests[shop], requestFor(shop, configMap("a", "two"))
		newer.Delivery.Generation++
		Expect(send(ctx, newer)).To(Succeed())
		Expect(cluster.Drift(ctx, old)).To(And(haveReason(fleetv1.ReasonDriftUnknown), HaveField("Message", ContainSubstring("snapshot 2"))))
		Expect(valueOf("a")).To(Equal("two"))
	})
})

var _ = Describe("A lost inventory", func() {
	lose := func() {
		GinkgoHelper()
		Expect(server.Client.Delete(ctx, storedInventory())).To(Succeed())
		connect()
	}
	// forbidSearch makes the credentials good for one namespace.
	forbidSearch := func() {
		spy.refuse.Store(new(func(r *http.Request) bool {
			return r.URL.Query().Has("labelSelector") && !strings.Contains(r.URL.Path, "/namespaces/")
		}))
	}
	withoutOldSnapshots := func(request syncer.Request, newest int32) syncer.Request {
		render := request.Render
		request.Render = func(ctx context.Context, content fleetv1.DeliveryContent) (manifest.Bundle, error) {
			if content.ResourceSnapshotIndex < newest {
				return manifest.Bundle{}, conditions.Problemf(fleetv1.ReasonSnapshotNotFound, "it was deleted")
			}
			return render(ctx, content)
		}
		return request
	}
	BeforeEach(func() { Expect(apply(configMap("a", "x"), configMap("old", "x"), service)).To(Succeed()) })

	It("is rebuilt from the annotations, without what only copies them", func() {
		copied := &corev1.ConfigMap{ObjectMeta: ns.Meta("copied")}
		copied.Labels, copied.Annotations = Get[corev1.ConfigMap](ns, "a").Labels, Get[corev1.ConfigMap](ns, "a").Annotations
		ns.Create(ctx, copied)
		Expect(applyAs(member.Owner{Namespace: ns.Name, Name: "other"}, fleetv1.AdoptionPolicyNever, configMap("others", "x"))).To(Succeed())
		lose()
		Expect(send(ctx, withoutOldSnapshots(requestFor(shop, configMap("b", "x")), 3))).To(Succeed())
		Expect(jsonPath("configmaps,services", ".items[*].metadata.name")).To(Equal("b copied others"))
	})

	It("is rebuilt from the last snapshot where no search is allowed", func() {
		lose()
		forbidSearch()
		Expect(apply(configMap("a", "x"))).To(Succeed())
		Expect(jsonPath("configmaps,services", ".items[*].metadata.name")).To(Equal("a"))
	})

	It("fails one release, or the removal, where neither can be done", func() {
		lose()
		forbidSearch()
		Expect(cluster.Remove(ctx, withoutOldSnapshots(requests[shop], 2))).To(beProblem(fleetv1.ReasonInventoryLost))
		Expect(send(ctx, withoutOldSnapshots(requestFor(shop, configMap("a", "two")), 2))).To(beProblem(fleetv1.ReasonInventoryLost))
		Expect(valueOf("a")).To(Equal("two"))
		Expect(apply(configMap("a", "two"))).To(Succeed())
	})

	It("does not keep a removal from deleting", func() {
		lose()
		Expect(cluster.Remove(ctx, requests[shop])).To(Succeed())
		Expect(jsonPath("configmaps,services", ".items[*].metadata.name")).To(BeEmpty())
	})

	It("is rebuilt between runs, and drift is corrected again", func() {
		lose()
		ns.Kubectl(ctx, "delete", "configmap/old")
		Expect(driftUnder(fleetv1.DriftPolicyCorrect)).To(And(haveReason(fleetv1.ReasonNoDrift), HaveField("Corrections", ConsistOf(HaveField("Created", true)))))
		Expect(health()).To(HaveField("Message", "3 objects healthy"))
		expectAtRest()
	})
})

var _ = Describe("An invalid inventory", func() {
	It("holds up no other Placement's prune, which still spares its objects", func() {
		other := member.Owner{Namespace: ns.Name, Name: "other"}
		namespace := func(name string) string {
			return annotated("{apiVersion: v1, kind: Namespace, metadata: {name: UNIQUE-"+name+"}}", "enabled")
		}
		Expect(applyAs(other, fleetv1.AdoptionPolicyNever, namespace("used"), namespace("empty"))).To(Succeed())
		Expect(apply(configMap("a, namespace: UNIQUE-used", "x"))).To(Succeed())
		stored := storedInventory()
		Namespace{Name: stored.Namespace, Cluster: server}.Patch(ctx, stored, `{"data":{"inventory.json":"{"}}`)
		DeferCleanup(func() error { return server.Client.Delete(ctx, stored) })

		Expect(applyAs(other, fleetv1.AdoptionPolicyNever, configMap("b", "x"))).To(Succeed())
		Expect(jsonPath("namespace/"+ns.Name+"-used", ".status.phase")).To(Equal("Active"))
		Expect(jsonPath("namespace/"+ns.Name+"-empty", ".status.phase")).To(Equal("Terminating"))
	})
})
