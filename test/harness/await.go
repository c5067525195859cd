package harness

import (
	"context"
	"maps"
	"time"

	controlplanev1 "github.com/sluice-fleet/sluice/api/controlplane/v1beta1"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/controller/notifier"
	"github.com/sluice-fleet/sluice/internal/controller/sourcestatus"
	"github.com/sluice-fleet/sluice/internal/controller/suspension"
	"github.com/sluice-fleet/sluice/internal/controller/updaterun"
)

// reconciledKinds has the kind that each controller reconciles.
var reconciledKinds = map[string]schema.GroupVersionKind{
	"captcluster":             infrav1.GroupVersion.WithKind("CAPTCluster"),
	"captcontrolplane":        controlplanev1.GroupVersion.WithKind("CAPTControlPlane"),
	"check":                   fleetv1.GroupVersion.WithKind("Check"),
	"notifier":                fleetv1.GroupVersion.WithKind("Notifier"),
	notifier.SenderName:       fleetv1.GroupVersion.WithKind("Notifier"),
	"updatewindow":            fleetv1.GroupVersion.WithKind("UpdateWindow"),
	"dryrun":                  fleetv1.GroupVersion.WithKind("DryRun"),
	"placement":               fleetv1.GroupVersion.WithKind("Placement"),
	sourcestatus.Name:         fleetv1.GroupVersion.WithKind("Placement"),
	suspension.Name:           fleetv1.GroupVersion.WithKind("Delivery"),
	"registration":            fleetv1.GroupVersion.WithKind("SyncTarget"),
	"synctarget":              fleetv1.GroupVersion.WithKind("SyncTarget"),
	"updaterun":               fleetv1.GroupVersion.WithKind("UpdateRun"),
	updaterun.InitializerName: fleetv1.GroupVersion.WithKind("UpdateRun"),
	"workspace":               infrav1.GroupVersion.WithKind("WorkspaceTemplateApply"),
}

// AwaitReconciled returns once every controller has reconciled every object in the namespace, from a
// current cache, and changed nothing. What has not happened by then does not happen, until an object
// changes or time passes. It enqueues the objects itself, so it cannot show that a watch works.
func (m *Manager) AwaitReconciled(n Namespace) {
	GinkgoHelper()
	Expect(m.stop).NotTo(BeNil(), "the manager is not running")
	Eventually(m.queues.started).Should(HaveLen(len(m.queues.controllers)))
	Eventually(func(g Gomega) {
		before := m.versions(g, n)
		for controller, queue := range m.queues.started() {
			Expect(reconciledKinds).To(HaveKey(controller))
			var requests []ctrl.Request
			for _, object := range listMetadata(g, n, reconciledKinds[controller]) {
				requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(object)})
			}
			Eventually(queue.reconcile(n.Name, requests)).WithPolling(time.Millisecond).Should(BeTrue(), "a reconcile of %s does not end", controller)
		}
		g.Expect(m.versions(g, n)).To(Equal(before), "objects are still changing")
	}).Should(Succeed())
}

// AwaitIdle is AwaitReconciled, and also expects no poll or retry: nothing is requeued for the next minute.
func (m *Manager) AwaitIdle(n Namespace) {
	GinkgoHelper()
	Eventually(func(g Gomega) {
		m.AwaitReconciled(n)
		for controller, queue := range m.queues.started() {
			for request, state := range queue.inNamespace(n.Name) {
				g.Expect(state.ended).To(Equal(state.begun), "%s is reconciling %s", controller, request)
				g.Expect(state.due).To(Or(BeZero(), BeTemporally(">", m.Now().Add(time.Minute))), "%s has requeued %s", controller, request)
			}
		}
	}).Should(Succeed())
}

// Now is the time on the manager's clock.
func (m *Manager) Now() time.Time { return m.clock.Now() }

// Advance waits until the namespace is reconciled, and moves the manager's clock forward. Only the
// requeues that fall due are reconciled. At the end of the spec the manager stops, and its clock is reset.
// The API server's clock does not move, so an object that is created afterwards looks that much older.
func (m *Manager) Advance(n Namespace, by time.Duration) {
	GinkgoHelper()
	m.AwaitReconciled(n)
	m.clock.nanoseconds.Add(int64(by))
	for _, queue := range m.queues.started() {
		queue.retime(n.Name)
	}
	DeferCleanup(func() {
		m.Stop()
		m.clock.nanoseconds.Store(0)
	})
}

// versions includes Secrets, which the manager reads and writes without a cache.
func (m *Manager) versions(g Gomega, n Namespace) versions {
	found, err := m.informers.current(context.Background(), n.Name)
	g.Expect(err).NotTo(HaveOccurred())
	maps.Copy(found, versionsIn(n.Name, listMetadata(g, n, corev1.SchemeGroupVersion.WithKind("Secret"))))
	return found
}

func listMetadata(g Gomega, n Namespace, kind schema.GroupVersionKind) (objects []client.Object) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	g.Expect(n.Cluster.Client.List(context.Background(), list, client.InNamespace(n.Name))).To(Succeed())
	for i := range list.Items {
		objects = append(objects, &list.Items[i])
	}
	return objects
}
