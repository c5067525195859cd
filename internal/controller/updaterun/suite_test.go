package updaterun_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
)

// These specs stand in for the syncers and the SyncTarget controller, by writing their statuses.
// That lets each decide when a cluster finishes. test/system has the real ones.
func TestUpdateRun(t *testing.T) { RunSuite(t, "UpdateRun") }

var (
	hub *controlplane.Cluster
	mgr *Manager
	ns  Namespace
	ctx = context.Background()
)

var _ = BeforeSuite(func() {
	hub = StartHub(ctx)
	mgr = StartManager(hub, "--controllers=updaterun")
})

var _ = BeforeEach(func() {
	mgr.Start()
	ns = NewNamespace(ctx, hub)
})

const (
	initialized = fleetv1.StagedUpdateRunConditionInitialized
	started     = fleetv1.StagedUpdateRunConditionStarted
	progressing = fleetv1.StagedUpdateRunConditionProgressing
	succeeded   = fleetv1.StagedUpdateRunConditionSucceeded
)

func release(version string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {version: %q}}", version)
}

func placement() *fleetv1.Placement {
	return &fleetv1.Placement{
		ObjectMeta: ns.Meta("shop"),
		Spec:       fleetv1.PlacementSpec{StrategyName: "stages", Sources: []fleetv1.Source{{Inline: release("v1")}}},
	}
}

func editSource(text string) {
	ns.Patch(ctx, placement(), fmt.Sprintf(`{"spec":{"sources":[{"inline":%q}]}}`, text))
}

// givenFleet makes the Placement shop and its strategy. Each argument is a stage's clusters.
func givenFleet(concurrency int32, stages ...string) {
	GinkgoHelper()
	strategy := &fleetv1.UpdateStrategy{ObjectMeta: ns.Meta("stages")}
	for i, clusters := range stages {
		name := fmt.Sprint("stage-", i+1)
		strategy.Spec.Stages = append(strategy.Spec.Stages, fleetv1.Stage{
			Name: name, MaxConcurrency: new(intstr.FromInt32(concurrency)),
			LabelSelector: fleetv1.LabelSelector{MatchLabels: map[string]fleetv1.LabelValue{"stage": fleetv1.LabelValue(name)}},
		})
		for cluster := range strings.FieldsSeq(clusters) {
			givenTarget(cluster, name)
		}
	}
	ns.Create(ctx, strategy, placement())
}

func editStrategy(edit func(*fleetv1.UpdateStrategySpec)) {
	GinkgoHelper()
	strategy := Get[fleetv1.UpdateStrategy](ns, "stages")
	edit(&strategy.Spec)
	Expect(hub.Client.Update(ctx, strategy)).To(Succeed())
}

func givenTimeout(timeout time.Duration) {
	GinkgoHelper()
	editStrategy(func(spec *fleetv1.UpdateStrategySpec) { spec.Stages[0].Timeout = &metav1.Duration{Duration: timeout} })
}

func givenTarget(name, stage string) {
	GinkgoHelper()
	target := &fleetv1.SyncTarget{ObjectMeta: ns.Meta(name)}
	target.Labels = map[string]string{"stage": stage}
	ns.Create(ctx, target)
	setReady(name, conditions.True(fleetv1.ReasonReady, ""))
}

func setReady(name string, state conditions.State) {
	GinkgoHelper()
	target := Get[fleetv1.SyncTarget](ns, name)
	conditions.For(&target.Status.Conditions, target.Generation, time.Now()).Set(fleetv1.SyncTargetConditionReady, state)
	Expect(hub.Client.Status().Update(ctx, target)).To(Succeed())
}

// run is an UpdateRun of the Placement shop, by name.
type run string

func (r run) object() *fleetv1.UpdateRun {
	return &fleetv1.UpdateRun{ObjectMeta: ns.Meta(string(r)), Spec: fleetv1.UpdateRunSpec{PlacementName: "shop"}}
}

func (r run) live() (*fleetv1.UpdateRun, error) { return Live[fleetv1.UpdateRun](ns, string(r))() }

func (r run) get() *fleetv1.UpdateRun { return Get[fleetv1.UpdateRun](ns, string(r)) }

func (r run) create() run {
	ns.Create(ctx, r.object())
	return r
}

func (r run) initialize() run {
	GinkgoHelper()
	r.create().reaches(fleetv1.RunInitialized)
	return r
}

func (r run) patch(spec string) run {
	ns.Patch(ctx, r.object(), `{"spec":`+spec+`}`)
	return r
}

func (r run) start() run { return r.patch(`{"started":true}`) }
func (r run) stop() run  { return r.patch(`{"started":false}`) }

// reaches waits until the run has seen its spec, is in phase, and has its clusters as given.
func (r run) reaches(phase fleetv1.RunPhase, clusters ...string) *fleetv1.UpdateRun {
	GinkgoHelper()
	Eventually(r.live).Should(beIn(phase, clusters...))
	return r.get()
}

func (r run) stays(phase fleetv1.RunPhase, clusters ...string) {
	GinkgoHelper()
	r.reaches(phase, clusters...)
	mgr.AwaitReconciled(ns)
	Expect(r.live()).To(beIn(phase, clusters...))
}

func beIn(phase fleetv1.RunPhase, clusters ...string) types.GomegaMatcher {
	return WithTransform(func(r *fleetv1.UpdateRun) string {
		words := []string{string(r.Status.Phase)}
		if r.Status.ObservedGeneration != r.Generation {
			return "an outdated status"
		}
		for _, stage := range r.Status.StagesStatus {
			for _, cluster := range stage.Clusters {
				words = append(words, string(cluster.Phase))
			}
		}
		if len(clusters) == 0 {
			return words[0]
		}
		return strings.Join(words, " ")
	}, Equal(strings.Join(append([]string{string(phase)}, clusters...), " ")))
}

// delivered waits until the run has written the cluster's Delivery.
func (r run) delivered(cluster string) *fleetv1.Delivery {
	GinkgoHelper()
	Eventually(Live[fleetv1.Delivery](ns, names.Delivery("shop", cluster))).Should(HaveField("Spec.RunUID", r.get().UID))
	return Get[fleetv1.Delivery](ns, names.Delivery("shop", cluster))
}

// finish reports each cluster healthy, once the run has delivered to it.
func (r run) finish(clusters ...string) {
	GinkgoHelper()
	for _, cluster := range clusters {
		report(r.delivered(cluster), fleetv1.DeliveryConditionReady, conditions.True(fleetv1.ReasonReady, ""))
	}
}

func report(delivery *fleetv1.Delivery, t conditions.Type, state conditions.State) {
	GinkgoHelper()
	delivery.Status = fleetv1.DeliveryStatus{ObservedGeneration: delivery.Generation}
	conditions.For(&delivery.Status.Conditions, delivery.Generation, time.Now()).Set(t, state)
	Expect(hub.Client.Status().Update(ctx, delivery)).To(Succeed())
}

// writes maps each cluster that has a Delivery to how often it was written.
type writes map[string]int64

func deliveries() (writes, error) {
	list := &fleetv1.DeliveryList{}
	err := hub.Client.List(ctx, list, client.InNamespace(ns.Name))
	found := writes{}
	for _, delivery := range list.Items {
		found[delivery.Spec.TargetName] = delivery.Generation
	}
	return found, err
}
