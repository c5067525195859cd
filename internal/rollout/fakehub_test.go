package rollout_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/check"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/window"
)

const (
	pending    = fleetv1.ClusterPending
	updating   = fleetv1.ClusterUpdating
	succeeded  = fleetv1.ClusterSucceeded
	failed     = fleetv1.ClusterFailed
	skipped    = fleetv1.ClusterSkipped
	rolledBack = fleetv1.ClusterRolledBack
)

var (
	noon     = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	ready    = conditions.True(fleetv1.ReasonReady, "")
	notReady = conditions.False(fleetv1.ReasonUnreachable, "no answer")
	// selected is the Placement's selector. A target with the label "leaving" is outside it.
	selected = fleetv1.LabelSelector{MatchExpressions: []fleetv1.LabelRequirement{{Key: "leaving", Operator: metav1.LabelSelectorOpDoesNotExist}}}
)

// fakeHub stands in for the API server, the reconciler and the syncers, for the runs of one
// Placement. Facts.Run is the run that its methods act on.
type fakeHub struct {
	rollout.Facts

	g         Gomega
	strategy  fleetv1.UpdateStrategySpec
	placement fleetv1.Placement
	runs      []*fleetv1.UpdateRun
	// checks are by run.
	checks   map[string]map[check.Key]*fleetv1.Check
	windows  []fleetv1.UpdateWindow
	deadline time.Time
}

func newFakeHub(g Gomega, strategy fleetv1.UpdateStrategySpec, targets ...string) *fakeHub {
	w := &fakeHub{g: g, strategy: strategy, checks: map[string]map[check.Key]*fleetv1.Check{}, Facts: rollout.Facts{
		Now: noon, ManagerStart: noon,
		Targets: map[string]rollout.Target{}, Deliveries: map[string]*fleetv1.Delivery{}, Approvals: map[string]fleetv1.ApprovalRequestSpec{},
	}}
	w.Selector, _ = selected.AsSelector()
	w.Resolve = func(cluster string) (fleetv1.DeliveryContent, error) {
		if w.Targets[cluster].Labels.Has("misfit") {
			return fleetv1.DeliveryContent{}, conditions.Problemf(fleetv1.ReasonUndefinedVariable, "no such variable")
		}
		return content(w.Run.Status.ResourceSnapshotIndexUsed, cluster), nil
	}
	for _, target := range fleetOf(g, targets...) {
		target.Ready, target.Object = ready, &fleetv1.SyncTarget{ObjectMeta: metav1.ObjectMeta{Name: target.Name, Labels: target.Labels}}
		w.Targets[target.Name] = target
	}
	return w
}

// content differs by cluster, as it does with variables.
func content(index int32, cluster string) fleetv1.DeliveryContent {
	return fleetv1.DeliveryContent{ResourceSnapshotIndex: index, Variables: map[string]fleetv1.VariableValue{"name": fleetv1.VariableValue(cluster)}}
}

// withSnapshot makes clusters healthy on a snapshot from some earlier run.
func (h *fakeHub) withSnapshot(index int32, clusters ...string) *fakeHub {
	for _, cluster := range clusters {
		h.deliver(fleetv1.DeliverySpec{TargetName: cluster, State: fleetv1.DeliveryPresent, DeliveryContent: content(index, cluster), RunUID: "earlier"})
		h.report(cluster, fleetv1.DeliveryConditionReady)
	}
	return h
}

// create initializes a run, and makes it the current one. It fails if the fleet has no plan.
func (h *fakeHub) create(name string, index int32) error {
	targets := slices.Collect(maps.Values(h.Targets))
	stages, err := rollout.Plan(selected, h.strategy, targets, nil)
	if err != nil {
		return err
	}
	var deliveries []fleetv1.Delivery
	for _, delivery := range h.Deliveries {
		deliveries = append(deliveries, *delivery)
	}
	deletion, err := rollout.PlanDeletion(selected, targets, deliveries)
	h.g.Expect(err).NotTo(HaveOccurred())

	h.Run = &fleetv1.UpdateRun{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Generation: 1}}
	h.Run.Status = rollout.InitialStatus(h.Run, fleetv1.UpdateRunStatus{
		InitializedTime:           new(metav1.NewMicroTime(h.Now.Add(time.Duration(len(h.runs)) * time.Microsecond))),
		ResourceSnapshotIndexUsed: index, StrategyUsed: &h.strategy, StagesStatus: stages, DeletionStageStatus: deletion,
	}, h.Now)
	h.runs, h.checks[name] = append(h.runs, h.Run), map[check.Key]*fleetv1.Check{}
	return nil
}

// start creates a run of snapshot 2, and starts it.
func (h *fakeHub) start(name string) *fakeHub {
	h.g.Expect(h.create(name, 2)).To(Succeed())
	h.setStarted(new(true))
	return h
}

// writes returns the writes of one reconcile, in order. Each is made only when it is called, and
// later ones are known only then.
func (h *fakeHub) writes(yield func(write func()) bool) {
	if rollout.Finished(h.Run) {
		if rollout.HoldsLock(h.Run, &h.placement) {
			yield(func() { h.placement.Status.ActiveRun = "" })
		}
		return
	}
	var peers []fleetv1.UpdateRun
	for _, run := range h.runs {
		peers = append(peers, *run)
	}
	if h.Lock = rollout.LockFor(&h.placement, h.Run, peers); h.Lock.State == rollout.LockAvailable {
		if !yield(func() { rollout.TakeLock(&h.placement, h.Run) }) {
			return
		}
		h.Lock.State = rollout.LockHeld
	}
	step := h.next()
	if !yield(func() { h.Run.Status, h.deadline = step.Status, step.Deadline }) {
		return
	}
	for _, spec := range step.Deliveries {
		if !yield(func() { h.deliver(spec) }) {
			return
		}
	}
	for _, spec := range step.Checks {
		if !yield(func() { h.checks[h.Run.Name][check.KeyOf(&spec)] = &fleetv1.Check{Spec: spec} }) {
			return
		}
	}
	for name, spec := range step.ApprovalRequests {
		yield(func() { h.Approvals[name] = spec })
	}
}

func (h *fakeHub) next() rollout.Step {
	var all []fleetv1.Check
	for _, checks := range h.checks {
		for _, c := range checks {
			all = append(all, *c)
		}
	}
	h.Checks, h.Unproven = rollout.SortChecks(h.Run, all)
	h.Windows = window.For(&h.placement, h.windows, h.Now)
	return rollout.Next(h.Facts)
}

// reconcile goes on for as long as the run's own writes would enqueue it.
func (h *fakeHub) reconcile() {
	for range 3 {
		for write := range h.writes {
			write()
		}
	}
}

// decide stores the next status, and returns the Deliveries that are still to be written.
func (h *fakeHub) decide() []fleetv1.DeliverySpec {
	h.Lock.State = rollout.LockHeld
	step := h.next()
	h.Run.Status, h.deadline = step.Status, step.Deadline
	return step.Deliveries
}

func (h *fakeHub) deliver(spec fleetv1.DeliverySpec) {
	cluster := spec.TargetName
	if h.Deliveries[cluster] == nil {
		h.Deliveries[cluster] = &fleetv1.Delivery{}
	}
	rollout.SetDeliverySpec(h.Deliveries[cluster], spec)
	h.Deliveries[cluster].Generation++
}

// report has a syncer say that t is True, and nothing else.
func (h *fakeHub) report(cluster string, t conditions.Type) {
	delivery := h.Deliveries[cluster]
	delivery.Status.Conditions = nil
	conditions.For(&delivery.Status.Conditions, delivery.Generation, h.Now).Set(t, conditions.True("Reported", "as reported"))
	if t == fleetv1.DeliveryConditionReady {
		delivery.Status.LastHealthyGeneration = delivery.Generation
	}
}

// finish reports clusters healthy, each after a reconcile.
func (h *fakeHub) finish(clusters ...string) {
	for _, cluster := range clusters {
		h.reconcile()
		h.report(cluster, fleetv1.DeliveryConditionReady)
	}
	h.reconcile()
}

func (h *fakeHub) fail(cluster string) {
	h.reconcile()
	h.report(cluster, fleetv1.DeliveryConditionStalled)
	h.reconcile()
}

// answer decides the run's open ApprovalRequest, and returns false if there is none.
func (h *fakeHub) answer(decision fleetv1.Decision) bool {
	for _, name := range rollout.PendingApprovals(&h.Run.Status) {
		if request, exists := h.Approvals[name]; exists && request.Decision == "" {
			request.Decision = decision
			h.Approvals[name] = request
			return true
		}
	}
	return false
}

// openChecks returns the run's undecided Checks, in a fixed order.
func (h *fakeHub) openChecks() (open []*fleetv1.Check) {
	for _, c := range h.checks[h.Run.Name] {
		if check.ResultOf(c) == check.Undecided {
			open = append(open, c)
		}
	}
	slices.SortFunc(open, func(a, b *fleetv1.Check) int {
		return strings.Compare(fmt.Sprint(check.KeyOf(&a.Spec)), fmt.Sprint(check.KeyOf(&b.Spec)))
	})
	return open
}

func (h *fakeHub) reportCheck(c *fleetv1.Check, state conditions.State) {
	conditions.For(&c.Status.Conditions, 1, h.Now).Set(fleetv1.CheckConditionPassed, state)
}

// freeze closes every cluster from now on, for some time.
func (h *fakeHub) freeze(d time.Duration) {
	from := metav1.NewTime(h.Now).Rfc3339Copy()
	h.windows = append(h.windows, fleetv1.UpdateWindow{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("freeze-", len(h.windows))},
		Spec:       fleetv1.UpdateWindowSpec{Freezes: []fleetv1.Freeze{{From: from, Until: metav1.NewTime(from.Add(d))}}},
	})
}

func (h *fakeHub) setStarted(started *bool) {
	h.Run.Spec.Started = started
	h.Run.Generation++
}

func (h *fakeHub) setReady(cluster string, state conditions.State) {
	if target, exists := h.Targets[cluster]; exists {
		target.Ready = state
		h.Targets[cluster] = target
	}
}

func (h *fakeHub) relabel(cluster string, set labels.Set) {
	target := h.Targets[cluster]
	target.Labels = set
	h.Targets[cluster] = target
}

func (h *fakeHub) pass(d time.Duration) { h.Now = h.Now.Add(d) }

func (h *fakeHub) delivered() []string { return slices.Sorted(maps.Keys(h.Deliveries)) }

func (h *fakeHub) phases() (phases []fleetv1.ClusterPhase) {
	for _, stage := range allStages(&h.Run.Status) {
		for _, cluster := range stage.Clusters {
			phases = append(phases, cluster.Phase)
		}
	}
	return phases
}

// reason is why the run ended or, if it has not, what it is doing.
func (h *fakeHub) reason() string {
	if outcome := conditions.Get(h.Run.Status.Conditions, fleetv1.StagedUpdateRunConditionSucceeded); outcome.IsPresent() {
		return string(outcome.Reason)
	}
	return string(conditions.Get(h.Run.Status.Conditions, fleetv1.StagedUpdateRunConditionProgressing).Reason)
}

func allStages(status *fleetv1.UpdateRunStatus) []fleetv1.StageStatus {
	if status.DeletionStageStatus == nil {
		return status.StagesStatus
	}
	return append(slices.Clone(status.StagesStatus), *status.DeletionStageStatus)
}
