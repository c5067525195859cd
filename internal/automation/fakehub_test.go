package automation_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/automation"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/dependency"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// fakeHub stands in for the API server, the reconcilers and the syncers of one namespace.
type fakeHub struct {
	g         Gomega
	now       time.Time
	strategy  fleetv1.UpdateStrategySpec
	apps      []*app
	targets   []fleetv1.SyncTarget
	approvals map[string]fleetv1.ApprovalRequestSpec
	// deadline is the earliest that a reconcile has asked for.
	deadline time.Time
	created  int
}

// app is a Placement, and all that belongs to it.
type app struct {
	fleetv1.Placement

	// head is the digest of what the sources have. It is empty while they are broken.
	head       string
	snapshots  []string
	runs       []*fleetv1.UpdateRun
	deliveries map[string]*fleetv1.Delivery
}

// writes are those of one reconcile, in order. Each is made only when it is called.
type writes func(yield func(write func()) bool)

var variables = []string{"vars.size"}

func (a *app) snapshot(index int32) *fleetv1.ResourceSnapshotSpec {
	return &fleetv1.ResourceSnapshotSpec{Index: index, Digest: a.snapshots[index-1], Variables: variables}
}

func (a *app) runValues() (runs []fleetv1.UpdateRun) {
	for _, run := range a.runs {
		runs = append(runs, *run)
	}
	return runs
}

func (a *app) upToDate() conditions.State {
	return conditions.GetAt(a.Status.Conditions, fleetv1.PlacementConditionUpToDate, a.Generation)
}

func (h *fakeHub) app(name string) *app {
	return h.apps[slices.IndexFunc(h.apps, func(a *app) bool { return a.Name == name })]
}

func (h *fakeHub) fleet() *dependency.Fleet {
	fleet := &dependency.Fleet{Graph: dependency.Graph{}, Delivery: func(name, cluster string) *fleetv1.Delivery { return h.app(name).deliveries[cluster] }}
	for _, a := range h.apps {
		fleet.Graph[a.Name], fleet.Runs = &a.Placement, append(fleet.Runs, a.runValues()...)
	}
	return fleet
}

func (h *fakeHub) facts(a *app) automation.Facts {
	return automation.Facts{
		Placement: &a.Placement, Runs: a.runValues(), Targets: rollout.TargetsByName(h.targets), Deliveries: a.deliveries, Fleet: h.fleet(), Now: h.now,
		ReadRelease: func(release *fleetv1.Release) (automation.Shippable, error) {
			return automation.Shippable{Snapshot: a.snapshot(release.ResourceSnapshotIndex), Strategy: h.strategy}, nil
		},
	}
}

func (h *fakeHub) requeueAt(deadline time.Time) {
	if !deadline.IsZero() && (h.deadline.IsZero() || deadline.Before(h.deadline)) {
		h.deadline = deadline
	}
}

// store yields a write only if it changes something, and returns false once the reconcile must end.
func store[T any](yield func(func()) bool, stored *T, value T) bool {
	return equality.Semantic.DeepEqual(*stored, value) || yield(func() { *stored = value })
}

func (h *fakeHub) readSources(a *app) writes {
	return func(yield func(func()) bool) {
		status, ready := a.Status.DeepCopy(), conditions.False(fleetv1.ReasonInvalidManifests, "not YAML")
		if a.head != "" {
			status.Content, ready = &fleetv1.SourceContent{Digest: a.head, Variables: variables}, conditions.True(fleetv1.ReasonFetched, "")
		}
		conditions.For(&status.Conditions, a.Generation, h.now).Set(fleetv1.PlacementConditionSourcesReady, ready)
		store(yield, &a.Status, *status)
	}
}

func (h *fakeHub) automate(a *app) writes {
	return func(yield func(func()) bool) {
		step, err := automation.Next(h.facts(a))
		h.g.Expect(err).NotTo(HaveOccurred())
		if h.requeueAt(step.Deadline); !store(yield, &a.Status, step.Status) {
			return
		}
		for _, run := range step.Delete {
			if !yield(func() { a.deleteRun(run.Name) }) {
				return
			}
		}
		if step.Create != nil {
			yield(func() { h.create(a, step.Create) })
		}
	}
}

func (h *fakeHub) create(a *app, run *fleetv1.UpdateRun) {
	h.created++
	run.Name, run.Spec.PlacementName = fmt.Sprint(a.Name, "-", h.created), a.Name
	run.UID, run.Generation, run.CreationTimestamp = types.UID(run.Name), 1, metav1.NewTime(h.now)
	a.runs = append(a.runs, run)
}

// deleteRun also releases the run's lock, as its last reconcile does.
func (a *app) deleteRun(name string) {
	a.runs = slices.DeleteFunc(a.runs, func(run *fleetv1.UpdateRun) bool { return run.Name == name })
	rollout.ReleaseLock(&a.Placement, name)
}

func (h *fakeHub) plan(a *app, run *fleetv1.UpdateRun) (plan fleetv1.UpdateRunStatus, err error) {
	index, wanted := run.Spec.ResourceSnapshotIndex, run.Annotations[fleetv1.ContentAnnotation]
	switch {
	case run.Spec.CatchUp:
		return automation.PlanCatchUp(h.facts(a))
	case index == nil && (a.head == "" || wanted != "" && wanted != a.head):
		return plan, conditions.Problemf(fleetv1.ReasonSourcesChanged, "the sources have changed")
	}
	targets := slices.Collect(maps.Values(rollout.TargetsByName(h.targets)))
	if plan.StagesStatus, err = rollout.Plan(a.Spec.TargetSelector, h.strategy, targets, run.Spec.SkipTargets); err != nil {
		return plan, err
	}
	var deliveries []fleetv1.Delivery
	for _, delivery := range a.deliveries {
		deliveries = append(deliveries, *delivery)
	}
	if index == nil {
		a.snapshots = slices.Compact(append(a.snapshots, a.head))
		index = new(int32(len(a.snapshots)))
	}
	plan.StrategyUsed, plan.ResourceSnapshotIndexUsed, plan.ResourceSnapshotDigestUsed = &h.strategy, *index, a.snapshot(*index).Digest
	plan.DeletionStageStatus, err = rollout.PlanDeletion(a.Spec.TargetSelector, targets, deliveries)
	return plan, err
}

func (h *fakeHub) reconcileRun(a *app, run *fleetv1.UpdateRun) writes {
	return func(yield func(func()) bool) {
		switch {
		case rollout.Active(run):
			h.execute(a, run, yield)
		case !rollout.Finished(run):
			plan, err := h.plan(a, run)
			if why, isProblem := conditions.FromProblem(err); isProblem {
				store(yield, &run.Status, rollout.PendingStatus(run, why, h.now))
				return
			}
			h.g.Expect(err).NotTo(HaveOccurred())
			h.now = h.now.Add(time.Millisecond)
			plan.PlacementUID, plan.InitializedTime = a.UID, new(metav1.NewMicroTime(h.now))
			store(yield, &run.Status, rollout.InitialStatus(run, plan, h.now))
		case rollout.HoldsLock(run, &a.Placement):
			yield(func() { rollout.ReleaseLock(&a.Placement, run.Name) })
		}
	}
}

func (h *fakeHub) execute(a *app, run *fleetv1.UpdateRun, yield func(func()) bool) {
	facts := rollout.Facts{
		Run: run, Lock: rollout.LockFor(&a.Placement, run, a.runValues()), Suspended: a.Spec.Suspend, Now: h.now,
		Targets: rollout.TargetsByName(h.targets), Deliveries: a.deliveries, Approvals: h.approvals,
	}
	if facts.Lock.State == rollout.LockAvailable {
		if facts.Lock.State = rollout.LockHeld; !yield(func() { rollout.TakeLock(&a.Placement, run) }) {
			return
		}
	}
	facts.Selector, _ = a.Spec.TargetSelector.AsSelector()
	facts.Dependencies = h.fleet().Blockers(a.Name, facts.Targets)
	facts.Resolve = func(cluster string) (fleetv1.DeliveryContent, error) {
		return manifest.Resolve(a.snapshot(run.Status.ResourceSnapshotIndexUsed), facts.Targets[cluster].Object)
	}
	step := rollout.Next(facts)
	if h.requeueAt(step.Deadline); !store(yield, &run.Status, step.Status) {
		return
	}
	for _, spec := range step.Deliveries {
		if !yield(func() { a.deliver(spec) }) {
			return
		}
	}
	for name, spec := range step.ApprovalRequests {
		yield(func() { h.approvals[name] = spec })
	}
}

func (a *app) deliver(spec fleetv1.DeliverySpec) {
	if a.deliveries[spec.TargetName] == nil {
		a.deliveries[spec.TargetName] = &fleetv1.Delivery{}
	}
	rollout.SetDeliverySpec(a.deliveries[spec.TargetName], spec)
	a.deliveries[spec.TargetName].Generation++
}

// sync has a syncer report once on each generation. Content fails if its digest or its variable says so.
func (h *fakeHub) sync(a *app, target *fleetv1.SyncTarget) writes {
	return func(yield func(func()) bool) {
		delivery := a.deliveries[target.Name]
		if delivery == nil || !isReady(target) || delivery.Status.ObservedGeneration == delivery.Generation {
			return
		}
		spec, status := &delivery.Spec, fleetv1.DeliveryStatus{ObservedGeneration: delivery.Generation}
		switch w := conditions.For(&status.Conditions, delivery.Generation, h.now); {
		case spec.ApplyDeadline != nil && !spec.ApplyDeadline.After(h.now):
			w.Set(fleetv1.DeliveryConditionApplied, conditions.False(fleetv1.ReasonDeadlinePassed, "too late"))
			w.Set(fleetv1.DeliveryConditionStalled, conditions.True(fleetv1.ReasonDeadlinePassed, "too late"))
		case spec.State == fleetv1.DeliveryPresent && isBad(spec.DeliveryContent):
			w.Set(fleetv1.DeliveryConditionStalled, conditions.True(fleetv1.ReasonObjectFailed, "it crashes"))
		default:
			w.Set(fleetv1.DeliveryConditionReady, conditions.True(fleetv1.ReasonReady, ""))
			status.LastHealthyGeneration = delivery.Generation
		}
		store(yield, &delivery.Status, status)
	}
}

func isBad(content fleetv1.DeliveryContent) bool {
	return strings.HasPrefix(content.ResourceSnapshotDigest, "bad") || content.Variables[variables[0]] == "bad"
}

func isReady(target *fleetv1.SyncTarget) bool {
	return conditions.Get(target.Status.Conditions, fleetv1.SyncTargetConditionReady).IsTrue()
}

func setReady(target *fleetv1.SyncTarget, ready bool) {
	state := conditions.False(fleetv1.ReasonUnreachable, "no answer")
	if ready {
		state = conditions.True(fleetv1.ReasonReady, "")
	}
	conditions.For(&target.Status.Conditions, 0, time.Time{}).Set(fleetv1.SyncTargetConditionReady, state)
}

// reconciles returns one for every object.
func (h *fakeHub) reconciles() (all []writes) {
	for _, a := range h.apps {
		all = append(all, h.readSources(a), h.automate(a))
		for _, run := range a.runs {
			if !rollout.Finished(run) || rollout.HoldsLock(run, &a.Placement) {
				all = append(all, func(yield func(func()) bool) {
					if slices.Contains(a.runs, run) {
						h.reconcileRun(a, run)(yield)
					}
				})
			}
		}
		for i := range h.targets {
			if delivery := a.deliveries[h.targets[i].Name]; delivery != nil && delivery.Status.ObservedGeneration != delivery.Generation {
				all = append(all, h.sync(a, &h.targets[i]))
			}
		}
	}
	return all
}

// decide answers one open request, and returns false if there is none.
func (h *fakeHub) decide(decision fleetv1.Decision) bool {
	for _, name := range slices.Sorted(maps.Keys(h.approvals)) {
		if request := h.approvals[name]; request.Decision == "" {
			request.Decision = decision
			h.approvals[name] = request
			return true
		}
	}
	return false
}
