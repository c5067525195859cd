package placement_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
)

// These specs stand in for the syncers and the SyncTarget controller, by writing their statuses.
func TestPlacement(t *testing.T) { RunSuite(t, "Placement") }

var (
	hub *controlplane.Cluster
	mgr *Manager
	ns  Namespace
	ctx = context.Background()
)

var _ = BeforeSuite(func() {
	hub = StartHub(ctx)
	mgr = StartManager(hub, "--controllers=placement,updaterun")
})

var _ = BeforeEach(func() {
	ns = NewNamespace(ctx, hub)
	target := &fleetv1.SyncTarget{ObjectMeta: ns.Meta("a")}
	ns.Create(ctx, target)
	conditions.For(&target.Status.Conditions, 1, time.Now()).Set(fleetv1.SyncTargetConditionReady, conditions.True(fleetv1.ReasonReady, ""))
	Expect(hub.Client.Status().Update(ctx, target)).To(Succeed())

	shop := placement()
	shop.Spec.Sources = []fleetv1.Source{{Inline: "{}"}}
	ns.Create(ctx, shop)
	Eventually(livePlacement()).Should(HaveCondition(fleetv1.PlacementConditionReady, "True", fleetv1.ReasonReady))
})

func placement() *fleetv1.Placement { return &fleetv1.Placement{ObjectMeta: ns.Meta("shop")} }

func livePlacement() func() (*fleetv1.Placement, error) { return Live[fleetv1.Placement](ns, "shop") }

func delivery() *fleetv1.Delivery {
	return &fleetv1.Delivery{ObjectMeta: ns.Meta(names.Delivery("shop", "a"))}
}

func liveDelivery() func() (*fleetv1.Delivery, error) {
	return Live[fleetv1.Delivery](ns, delivery().Name)
}

// prepare initializes a run of new content, and so makes the next snapshot.
func prepare(name string) *fleetv1.UpdateRun {
	GinkgoHelper()
	text := fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {version: %s}}", name)
	ns.Patch(ctx, placement(), fmt.Sprintf(`{"spec":{"sources":[{"inline":%q}]}}`, text))
	run := &fleetv1.UpdateRun{ObjectMeta: ns.Meta(name), Spec: fleetv1.UpdateRunSpec{PlacementName: "shop"}}
	ns.Create(ctx, run)
	Eventually(Live[fleetv1.UpdateRun](ns, name)).Should(HaveField("Status.Phase", fleetv1.RunInitialized))
	return run
}

func begin(name string) {
	GinkgoHelper()
	ns.Patch(ctx, prepare(name), `{"spec":{"started":true}}`)
	Eventually(liveDelivery()).Should(HaveField("Spec.RunName", name))
}

func release(name string) {
	GinkgoHelper()
	begin(name)
	reportReady()
	Eventually(Live[fleetv1.UpdateRun](ns, name)).Should(HaveField("Status.Phase", fleetv1.RunSucceeded))
}

func reportReady() {
	GinkgoHelper()
	d := Get[fleetv1.Delivery](ns, delivery().Name)
	conditions.For(&d.Status.Conditions, d.Generation, time.Now()).Set(fleetv1.DeliveryConditionReady, conditions.True(fleetv1.ReasonReady, ""))
	Expect(hub.Client.Status().Update(ctx, d)).To(Succeed())
}

func snapshots() (string, error) {
	list := &fleetv1.ResourceSnapshotList{}
	err := hub.Client.List(ctx, list, client.InNamespace(ns.Name))
	var indexes []string
	for _, snapshot := range list.Items {
		indexes = append(indexes, fmt.Sprint(snapshot.Spec.Index))
	}
	return strings.Join(indexes, " "), err
}

var _ = Describe("The snapshot history", func() {
	It("keeps the newest, and whatever a cluster, a rollback or an unfinished run needs", func() {
		release("v1")
		release("v2")
		release("v3")
		waiting := prepare("v4")
		ns.Delete(ctx, prepare("v5"))
		ns.Delete(ctx, prepare("v6"))
		mgr.AwaitReconciled(ns)
		Expect(snapshots()).To(Equal("1 2 3 4 5 6"))

		ns.Patch(ctx, placement(), `{"spec":{"revisionHistoryLimit":1}}`)
		Eventually(snapshots).Should(Equal("2 3 4 6"))
		ns.Delete(ctx, waiting)
		Eventually(snapshots).Should(Equal("2 3 6"))
		release("v7")
		Eventually(snapshots).Should(Equal("3 7"))
	})
})

var _ = Describe("A Delivery that has been uninstalled", func() {
	It("is collected, but not before", func() {
		release("v1")
		ns.Patch(ctx, delivery(), `{"spec":{"state":"Absent"}}`)
		mgr.AwaitReconciled(ns)
		Expect(ns.Exists(delivery())()).To(BeTrue())
		reportReady()
		Eventually(ns.Exists(delivery())).Should(BeFalse())
	})
})

var _ = Describe("Deleting a Placement", func() {
	// leavesTheObjects expects that no syncer is told to uninstall, since none answers here.
	leavesTheObjects := func() {
		GinkgoHelper()
		Eventually(ns.Exists(placement())).Should(BeFalse())
		Expect(ns.Exists(delivery())()).To(BeFalse())
		Expect(snapshots()).To(BeEmpty())
	}

	It("leaves its objects by default, and ends its run", func() {
		begin("v1")
		ns.Delete(ctx, placement())
		leavesTheObjects()
		Expect(Get[fleetv1.UpdateRun](ns, "v1").Status.Phase).To(Equal(fleetv1.RunFailed))
	})

	Context("with deletionPolicy Delete", func() {
		BeforeEach(func() {
			ns.Patch(ctx, placement(), `{"spec":{"deletionPolicy":"Delete"}}`)
			release("v1")
		})
		removing := func() {
			GinkgoHelper()
			Eventually(livePlacement()).Should(HaveCondition(fleetv1.PlacementConditionReady, "False", fleetv1.ReasonRemovingObjects, "from a"))
			mgr.AwaitReconciled(ns)
			Expect(liveDelivery()()).To(HaveField("Spec.State", fleetv1.DeliveryAbsent))
		}

		It("waits until the syncers have removed them, also in the foreground", func() {
			Expect(Get[fleetv1.Delivery](ns, delivery().Name).OwnerReferences).To(BeEmpty(), "or the garbage collector would take it first")
			ns.Patch(ctx, placement(), fmt.Sprintf(`{"metadata":{"finalizers":[%q,"example.com/hold"]}}`, fleetv1.PlacementFinalizer))
			ns.Delete(ctx, placement(), client.PropagationPolicy(metav1.DeletePropagationForeground))
			removing()
			reportReady()
			Eventually(livePlacement()).Should(HaveField("Finalizers", Not(ContainElement(fleetv1.PlacementFinalizer))))
			Expect(ns.Exists(delivery())()).To(BeFalse())
		})

		It("can be unblocked by changing the policy", func() {
			ns.Delete(ctx, placement())
			removing()
			ns.Patch(ctx, placement(), `{"spec":{"deletionPolicy":"Orphan"}}`)
			leavesTheObjects()
		})

		It("does not wait for a cluster that is no longer registered", func() {
			ns.Delete(ctx, placement())
			removing()
			ns.Delete(ctx, &fleetv1.SyncTarget{ObjectMeta: ns.Meta("a")})
			leavesTheObjects()
		})

		It("leaves them in a terminating namespace", func() {
			ns.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ns.Name}})
			ns.Delete(ctx, placement())
			leavesTheObjects()
		})
	})
})
