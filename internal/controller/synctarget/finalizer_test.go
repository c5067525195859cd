package synctarget_test

import (
	"net/http"
	"path"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/controller/synctarget"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var _ = Describe("Deleting a SyncTarget", func() {
	var deployment *appsv1.Deployment
	var delivery *fleetv1.Delivery
	BeforeEach(func() {
		deployment = register()
		delivery = deliver(target.Name)
	})
	liveDelivery := func() (*fleetv1.Delivery, error) { return Live[fleetv1.Delivery](ns, delivery.Name)() }
	expectAllGone := func() {
		GinkgoHelper()
		Eventually(ns.Exists(target)).Should(BeFalse())
		for _, object := range synctarget.ChildKinds() {
			object.SetNamespace(ns.Name)
			object.SetName(child)
			Expect(ns.Exists(object)()).To(BeFalse(), "%T", object)
		}
		Expect(ns.Exists(delivery)()).To(BeFalse())
	}

	It("removes its Deliveries, then the Deployment, then the rest, with no garbage collector", func() {
		other := deliver("other")
		requests := mgr.Record(ns)
		ns.Delete(ctx, target)
		expectAllGone()

		var deleted []string
		for _, request := range requests() {
			if request.Method == http.MethodDelete {
				deleted = append(deleted, path.Base(path.Dir(request.Path)))
			}
		}
		Expect(deleted).To(HaveExactElements("deliveries", "deployments", "rolebindings", "roles", "serviceaccounts", "leases", "secrets"))
		Expect(ns.Exists(other)()).To(BeTrue())
	})

	It("for a move to another hub uninstalls nothing, and leaves nothing on this one", func() {
		ns.Patch(ctx, target, `{"spec": {"deletionPolicy": "Delete"}, "metadata": {"annotations": {"clusterctl.cluster.x-k8s.io/delete-for-move": ""}}}`)
		requests := mgr.Record(ns)
		ns.Delete(ctx, target)
		mgr.AwaitReconciled(ns)
		ns.Patch(ctx, target, `{"metadata": {"finalizers": []}}`)
		Eventually(ns.Exists(&coordinationv1.Lease{ObjectMeta: ns.Meta(child)})).Should(BeFalse())
		expectAllGone()
		Expect(requests()).NotTo(ContainElement(And(HaveField("Method", http.MethodPut), HaveField("Path", ContainSubstring("deliveries")))))
	})

	It("waits until the Deployment is really gone", func() {
		ns.Patch(ctx, deployment, `{"metadata":{"finalizers":["example.com/hold"]}}`)
		ns.Delete(ctx, target)
		Eventually(liveTarget).Should(And(
			HaveCondition(deleting, "True", fleetv1.ReasonRemovingSyncer, "Deployment"), HaveCondition(ready, "False", fleetv1.ReasonDeleting)))
		mgr.AwaitReconciled(ns)
		Expect(Live[corev1.ServiceAccount](ns, child)()).NotTo(BeNil())

		ns.Patch(ctx, deployment, `{"metadata":{"finalizers":null}}`)
		expectAllGone()
	})

	It("keeps the finalizer while a delete fails, says why, and retries", func() {
		allow := ns.DenyDeletes(ctx, "deployments", deployment)
		ns.Delete(ctx, target)
		Eventually(liveTarget).Should(HaveCondition(deleting, "True", fleetv1.ReasonDeleteFailed, "Deployment "+child, "frozen"))
		mgr.AwaitReconciled(ns)
		Expect(Live[corev1.ServiceAccount](ns, child)()).NotTo(BeNil())

		allow()
		expectAllGone()
	})

	It("takes a child that is already gone for a success", func() {
		mgr.Stop()
		ns.Delete(ctx, deployment)
		ns.Delete(ctx, target)
		mgr.Start()
		expectAllGone()
	})

	Context("with deletionPolicy Delete", func() {
		BeforeEach(func() { ns.Patch(ctx, target, `{"spec":{"deletionPolicy":"Delete"}}`) })
		reportReady := func() {
			GinkgoHelper()
			live := Get[fleetv1.Delivery](ns, delivery.Name)
			conditions.For(&live.Status.Conditions, live.Generation, time.Now()).Set(fleetv1.DeliveryConditionReady, conditions.True("Done", ""))
			Expect(hub.Client.Status().Update(ctx, live)).To(Succeed())
		}

		It("keeps the syncer, or brings it back, until it has removed the objects", func() {
			keepLease(holder("pod", time.Minute), connectedReport)
			reportReady()
			ns.Delete(ctx, target)
			Eventually(liveDelivery).Should(HaveField("Spec.State", fleetv1.DeliveryAbsent))
			Eventually(liveTarget).Should(HaveCondition(deleting, "True", fleetv1.ReasonRemovingObjects, "shop"))

			ns.Delete(ctx, deployment)
			Eventually(liveDeployment).Should(HaveField("OwnerReferences", BeEmpty()))
			mgr.AwaitReconciled(ns)
			Expect(ns.Exists(delivery)()).To(BeTrue(), "the report from before does not count")

			reportReady()
			expectAllGone()
		})

		It("names the way out when the member is unreachable, and Orphan takes it", func() {
			keepLease(holder("pod", time.Minute), conditions.False(fleetv1.ReasonUnreachable, "no answer"))
			ns.Delete(ctx, target)
			Eventually(liveTarget).Should(HaveCondition(deleting, "True", fleetv1.ReasonMemberUnreachable, "Orphan", "no answer"))
			ns.Patch(ctx, target, `{"spec":{"deletionPolicy":"Orphan"}}`)
			expectAllGone()
		})

		It("withdraws nothing in a terminating namespace", func() {
			ns.Delete(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ns.Name}})
			requests := mgr.Record(ns)
			ns.Delete(ctx, target)
			expectAllGone()
			Expect(requests()).NotTo(ContainElement(And(HaveField("Method", http.MethodPut), HaveField("Path", ContainSubstring("/deliveries/")))))
		})
	})
})
