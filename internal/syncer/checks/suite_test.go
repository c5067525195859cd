package checks_test

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	clocktesting "k8s.io/utils/clock/testing"
	ctrl "sigs.k8s.io/controller-runtime"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/check"
	"github.com/sluice-fleet/sluice/internal/syncer/checks"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
)

// These specs call Reconcile themselves, on a clock that they set. One API server is both hub and member.
func TestChecks(t *testing.T) { RunSuite(t, "Checks") }

var (
	cluster    *controlplane.Cluster
	ns         Namespace
	now        *clocktesting.FakePassiveClock
	reconciler *checks.Reconciler
	ctx        = context.Background()
)

const (
	name   = "one"
	passed = fleetv1.CheckConditionPassed
)

var _ = BeforeSuite(func() { cluster = StartHub(ctx) })

var _ = BeforeEach(func() {
	ns, now = NewNamespace(ctx, cluster), clocktesting.NewFakePassiveClock(time.Now())
	restart()
})

// restart makes a new Reconciler, which remembers nothing.
func restart() {
	GinkgoHelper()
	connection, err := member.NewClient(cluster.Config)
	Expect(err).NotTo(HaveOccurred())
	mgr, err := ctrl.NewManager(cluster.Config, ctrl.Options{Metrics: metricsserver.Options{BindAddress: "0"}})
	Expect(err).NotTo(HaveOccurred())
	reconciler = &checks.Reconciler{Hub: cluster.Client, Live: cluster.Client, Member: func() *member.Client { return connection }, Clock: now}
	Expect(reconciler.Controller(ctx, mgr.GetCache())).Error().NotTo(HaveOccurred())
}

// create makes the Check as a run would, for a target whose variable team has what PromQL must escape.
func create(task fleetv1.StageTask) {
	GinkgoHelper()
	target := &fleetv1.SyncTarget{ObjectMeta: ns.Meta("edge"), Spec: fleetv1.SyncTargetSpec{Vars: map[string]fleetv1.VariableValue{"team": oddTeam}}}
	task, err := check.Resolve(task, target)
	Expect(err).NotTo(HaveOccurred())
	ns.Create(ctx, &fleetv1.Check{ObjectMeta: ns.Meta(name), Spec: fleetv1.CheckSpec{
		RunName: "run", RunUID: "uid", StageName: "canary", Side: fleetv1.SideAfter, TargetName: target.Name,
		Type: task.Type, Metric: task.Metric, Job: task.Job, AllowInsecureAddresses: true,
	}})
}

func tryReconcile() error {
	limited, cancel := context.WithCancel(ctx)
	defer cancel() // It ends the watch on a Job.
	_, err := reconciler.Reconcile(limited, ctrl.Request{NamespacedName: ns.Key(name)})
	return err
}

// after lets time pass, and reconciles once.
func after(d time.Duration) *fleetv1.Check {
	GinkgoHelper()
	now.SetTime(now.Now().Add(d))
	Expect(tryReconcile()).To(Succeed())
	return Get[fleetv1.Check](ns, name)
}
