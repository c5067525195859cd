package rollout_test

import (
	"maps"
	"slices"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

var (
	noon     = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	ready    = conditions.True(fleetv1.ReasonReady, "")
	notReady = conditions.False(fleetv1.ReasonUnreachable, "no answer")
)

// world stands in for the API server, the reconciler and the syncers, for one run that holds
// its Placement.
type world struct {
	rollout.Facts

	deadline time.Time
}

func newWorld(g Gomega, targets []rollout.Target, stages ...fleetv1.Stage) *world {
	strategy := fleetv1.UpdateStrategySpec{Stages: stages}
	plan, err := rollout.Plan(fleetv1.LabelSelector{}, strategy, targets, nil)
	g.Expect(err).NotTo(HaveOccurred())

	run := &fleetv1.UpdateRun{ObjectMeta: metav1.ObjectMeta{Name: "run", UID: "uid", Generation: 1}}
	run.Status = rollout.Initial(run, fleetv1.UpdateRunStatus{ResourceSnapshotIndexUsed: 2, StrategyUsed: &strategy, StagesStatus: plan}, noon)
	w := &world{Facts: rollout.Facts{Run: run, Now: noon, UpSince: noon, Targets: map[string]rollout.Target{}, Deliveries: map[string]*fleetv1.Delivery{}}}
	for _, target := range targets {
		target.Ready = ready
		w.Targets[target.Name] = target
	}
	return w
}

// decide stores the next status, and returns the Deliveries that are still to be written.
func (w *world) decide() []fleetv1.DeliverySpec {
	if rollout.Started(w.Run) {
		w.Claim.Standing = rollout.Held
	}
	step := rollout.Next(w.Facts)
	w.Run.Status, w.deadline = step.Status, step.Deadline
	return step.Deliver
}

func (w *world) reconcile() {
	for _, spec := range w.decide() {
		w.deliver(spec)
	}
}

func (w *world) deliver(spec fleetv1.DeliverySpec) {
	cluster := spec.TargetName
	if w.Deliveries[cluster] == nil {
		w.Deliveries[cluster] = &fleetv1.Delivery{}
	}
	w.Deliveries[cluster].Spec = spec
	w.Deliveries[cluster].Generation++
}

func (w *world) report(cluster string, t conditions.Type) {
	delivery := w.Deliveries[cluster]
	delivery.Status.Conditions = nil
	conditions.For(&delivery.Status.Conditions, delivery.Generation, w.Now).Set(t, conditions.True("Reported", "as reported"))
}

func (w *world) setStarted(started *bool) {
	w.Run.Spec.Started = started
	w.Run.Generation++
}

func (w *world) setReady(cluster string, state conditions.State) {
	if target, exists := w.Targets[cluster]; exists {
		target.Ready = state
		w.Targets[cluster] = target
	}
}

func (w *world) pass(d time.Duration) { w.Now = w.Now.Add(d) }

func (w *world) delivered() []string { return slices.Sorted(maps.Keys(w.Deliveries)) }

func (w *world) phases() (phases []fleetv1.ClusterPhase) {
	for _, stage := range w.Run.Status.StagesStatus {
		for _, cluster := range stage.Clusters {
			phases = append(phases, cluster.Phase)
		}
	}
	return phases
}
