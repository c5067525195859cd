package synctarget_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
	clocktesting "k8s.io/utils/clock/testing"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/heartbeat"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
)

// No garbage collector and no pod runs here: the specs write the Deployment's status, and hold
// the Lease with the syncer's own code and rights. test/system has the real ones.
func TestSyncTarget(t *testing.T) { RunSuite(t, "SyncTarget") }

const (
	child = "synctarget-edge.1"

	deploymentReady = fleetv1.SyncTargetConditionDeploymentReady
	connected       = fleetv1.SyncTargetConditionConnected
	ready           = fleetv1.SyncTargetConditionReady
	deleting        = fleetv1.SyncTargetConditionDeleting
)

var (
	hub    *controlplane.Cluster
	mgr    *Manager
	ns     Namespace
	target *fleetv1.SyncTarget
	// syncerClock is the Lease holders'. It stands still unless a spec steps it.
	syncerClock *clocktesting.FakeClock
	ctx         = context.Background()
)

var _ = BeforeSuite(func() {
	hub = StartHub(ctx)
	mgr = StartManager(hub, "--controllers=synctarget", "--syncer-image=sluice:1")
})

var _ = BeforeEach(func() {
	mgr.Start()
	ns, syncerClock = NewNamespace(ctx, hub), clocktesting.NewFakeClock(time.Now())
	target = &fleetv1.SyncTarget{ObjectMeta: ns.Meta("edge.1")}
})

func liveTarget() (*fleetv1.SyncTarget, error) { return Live[fleetv1.SyncTarget](ns, target.Name)() }

func liveDeployment() (*appsv1.Deployment, error) { return Live[appsv1.Deployment](ns, child)() }

func register() *appsv1.Deployment {
	GinkgoHelper()
	ns.Create(ctx, target)
	Eventually(liveTarget).Should(HaveCondition(deploymentReady, "False", fleetv1.ReasonDeploymentNotReady))
	return Get[appsv1.Deployment](ns, child)
}

func setAvailable(pods int32) {
	GinkgoHelper()
	setPods(1, pods)
}

func setPods(updated, available int32) {
	GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		deployment := Get[appsv1.Deployment](ns, child)
		deployment.Status = appsv1.DeploymentStatus{
			ObservedGeneration: deployment.Generation, Replicas: 1, UpdatedReplicas: updated, ReadyReplicas: available, AvailableReplicas: available,
		}
		return hub.Client.Status().Update(ctx, deployment)
	})).To(Succeed())
}

func holder(identity string, interval time.Duration) *heartbeat.Holder {
	GinkgoHelper()
	config, err := hub.As(ctx, ns.Name, child)
	Expect(err).NotTo(HaveOccurred())
	leases := kubernetes.NewForConfigOrDie(config).CoordinationV1().Leases(ns.Name)
	return &heartbeat.Holder{Leases: leases, Name: child, Identity: identity, Interval: interval, Clock: syncerClock}
}

// keepLease keeps the Lease until the returned function is called, which is like killing the syncer.
func keepLease(h *heartbeat.Holder, state conditions.State) (kill func() error) {
	GinkgoHelper()
	running, cancel := context.WithTimeout(ctx, 2*time.Minute)
	DeferCleanup(cancel)
	Expect(h.Acquire(running)).To(Succeed())
	ended := make(chan error, 1)
	h.Report = func() heartbeat.Report {
		return heartbeat.Report{Connected: state, KubernetesVersion: "v1.34.0", SyncerVersion: "v9.9.9", TokenExpiry: tokenExpiry}
	}
	// A renewal at the same instant would be no renewal.
	syncerClock.Step(time.Second)
	go func() { ended <- h.Keep(running, changedOnce()) }()
	return func() error {
		cancel()
		return <-ended
	}
}

// tokenExpiry is what keepLease reports.
var tokenExpiry = time.Now().Add(30 * 24 * time.Hour).Truncate(time.Second)

// changedOnce has Keep renew at once.
func changedOnce() <-chan struct{} {
	changed := make(chan struct{}, 1)
	changed <- struct{}{}
	return changed
}

// awaitRenewal steps the holders' clock until the Lease is renewed.
func awaitRenewal() {
	GinkgoHelper()
	before := lease().Spec.RenewTime
	Eventually(func() (*coordinationv1.Lease, error) {
		syncerClock.Step(time.Second)
		return Live[coordinationv1.Lease](ns, child)()
	}).Should(HaveField("Spec.RenewTime", And(Not(BeNil()), Not(Equal(before)))))
}

func lease() *coordinationv1.Lease { return Get[coordinationv1.Lease](ns, child) }

var connectedReport = conditions.True(fleetv1.ReasonConnected, "")

func deliver(to string) *fleetv1.Delivery {
	GinkgoHelper()
	delivery := &fleetv1.Delivery{
		ObjectMeta: ns.Meta(names.Delivery("shop", to)),
		Spec:       fleetv1.DeliverySpec{PlacementName: "shop", TargetName: to, DeliveryContent: fleetv1.DeliveryContent{ResourceSnapshotIndex: 1}},
	}
	delivery.Labels = map[string]string{fleetv1.TargetLabel: to}
	ns.Create(ctx, delivery)
	return delivery
}
