// Package harness is what the Ginkgo suites share: a real API server, the manager in process
// under the RBAC that ships, and matchers.
package harness

import (
	"context"
	"os"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apitypes "k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"

	"github.com/sluice-fleet/sluice/test/controlplane"
)

// RunSuite runs the package's specs. The long timeout costs nothing while they pass, and suites
// share two cores.
func RunSuite(t *testing.T, name string) {
	t.Helper()
	logger := zap.New(zap.WriteTo(GinkgoWriter))
	ctrl.SetLogger(logger)
	klog.SetLogger(logger)
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(20 * time.Millisecond)
	EnforceDefaultTimeoutsWhenUsingContexts()
	RunSpecs(t, name)
}

// StartCluster starts an empty cluster, which ends with the spec or suite.
func StartCluster(name string) *controlplane.Cluster {
	GinkgoHelper()
	cluster, err := controlplane.Start(GinkgoT().TempDir(), name)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(cluster.Stop)
	return cluster
}

// StartHub starts a cluster with config/default applied. Nothing runs on it.
func StartHub(ctx context.Context) *controlplane.Cluster {
	GinkgoHelper()
	hub := StartCluster("hub")
	Expect(hub.InstallSluice(ctx)).To(Succeed())
	return hub
}

// StartControllerManager runs kube-controller-manager where there is one. It returns a function for
// the specs that need it, which skips them for those whose Kubernetes lacks it, but not in CI.
func StartControllerManager(cluster *controlplane.Cluster) (need func()) {
	GinkgoHelper()
	_, missing := controlplane.Program("kube-controller-manager")
	if missing == nil {
		Expect(cluster.StartControllerManager()).To(Succeed())
	}
	return func() {
		if missing != nil && os.Getenv("CI") == "" {
			Skip("there is no kube-controller-manager")
		}
		Expect(missing).NotTo(HaveOccurred())
	}
}

// Namespace is one spec's part of a cluster. Its methods fail the spec on an error.
type Namespace struct {
	Name    string
	Cluster *controlplane.Cluster
}

// NewNamespace makes a namespace that enforces the restricted Pod Security level.
func NewNamespace(ctx context.Context, cluster *controlplane.Cluster) Namespace {
	GinkgoHelper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		GenerateName: "test-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}
	Expect(cluster.Client.Create(ctx, namespace)).To(Succeed())
	return Namespace{namespace.Name, cluster}
}

// Meta names an object in the namespace.
func (n Namespace) Meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: n.Name, Name: name}
}

// Key names an object in the namespace.
func (n Namespace) Key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: n.Name, Name: name}
}

// Kubectl runs kubectl in the namespace.
func (n Namespace) Kubectl(ctx context.Context, args ...string) string {
	GinkgoHelper()
	output, err := n.Cluster.Kubectl(ctx, "", append([]string{"--namespace", n.Name}, args...)...)
	Expect(err).NotTo(HaveOccurred())
	return output
}

// Create creates objects.
func (n Namespace) Create(ctx context.Context, objects ...client.Object) {
	GinkgoHelper()
	for _, object := range objects {
		Expect(n.Cluster.Client.Create(ctx, object)).To(Succeed())
	}
}

// Delete deletes an object.
func (n Namespace) Delete(ctx context.Context, object client.Object, options ...client.DeleteOption) {
	GinkgoHelper()
	Expect(n.Cluster.Client.Delete(ctx, object, options...)).To(Succeed())
}

// Patch sends a JSON merge patch.
func (n Namespace) Patch(ctx context.Context, object client.Object, patch string) {
	GinkgoHelper()
	Expect(n.Cluster.Client.Patch(ctx, object, client.RawPatch(apitypes.MergePatchType, []byte(patch)))).To(Succeed())
}

// PatchAndAwait changes an object's spec, and waits until its status has seen that. It shows that a
// manager in another process has reconciled the object since all that came before.
func (n Namespace) PatchAndAwait(ctx context.Context, object client.Object, patch string) {
	GinkgoHelper()
	Expect(n.Cluster.Client.Get(ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
	before := object.GetGeneration()
	n.Patch(ctx, object, patch)
	Expect(object.GetGeneration()).To(BeNumerically(">", before), "the patch must change the spec")
	Eventually(func() (client.Object, error) {
		return object, n.Cluster.Client.Get(ctx, client.ObjectKeyFromObject(object), object)
	}).Should(HaveField("Status.ObservedGeneration", object.GetGeneration()))
}

// Live returns a function for Eventually that reads an object afresh.
func Live[T any, P interface {
	*T
	client.Object
}](n Namespace, name string) func() (P, error) {
	return func() (P, error) {
		object := P(new(T))
		return object, n.Cluster.Client.Get(context.Background(), n.Key(name), object)
	}
}

// Get reads an object that must exist.
func Get[T any, P interface {
	*T
	client.Object
}](n Namespace, name string) P {
	GinkgoHelper()
	object, err := Live[T, P](n, name)()
	Expect(err).NotTo(HaveOccurred())
	return object
}

// Exists returns a function for Eventually that reports whether an object exists.
func (n Namespace) Exists(object client.Object) func() (bool, error) {
	return func() (bool, error) {
		err := n.Cluster.Client.Get(context.Background(), client.ObjectKeyFromObject(object), object.DeepCopyObject().(client.Object))
		return err == nil, client.IgnoreNotFound(err)
	}
}

// EventReasons returns a function for Eventually that lists the reasons of an object's Events.
func (n Namespace) EventReasons(name string) func() ([]string, error) {
	return func() (reasons []string, err error) {
		events := &corev1.EventList{}
		err = n.Cluster.Client.List(context.Background(), events, client.InNamespace(n.Name), client.MatchingFields{"involvedObject.name": name})
		for _, event := range events.Items {
			reasons = append(reasons, event.Reason)
		}
		return reasons, err
	}
}

// HaveCondition matches an object with this condition.
// Each of parts must be in the message.
func HaveCondition(conditionType string, status metav1.ConditionStatus, reason string, parts ...string) types.GomegaMatcher {
	matchers := []types.GomegaMatcher{HaveField("Type", conditionType), HaveField("Status", status), HaveField("Reason", reason)}
	for _, part := range parts {
		matchers = append(matchers, HaveField("Message", ContainSubstring(part)))
	}
	return HaveField("Status.Conditions", ContainElement(And(matchers...)))
}
