package automation

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// Catch-up runs are at least minGap apart. While a crowd of clusters is still joining, the gap grows
// with the time that this has taken, so that they share a few runs.
const (
	minGap, maxGap = time.Second, 2 * time.Minute
	crowd          = 10
	joiningTime    = 10 * time.Minute
)

// lackingTarget is a selected cluster that lacks the last release.
type lackingTarget struct {
	rollout.Target
	// obstacle says why it cannot catch up now. It is empty if it can.
	obstacle string
}

// PlanCatchUp returns the plan of a catch-up run, without its initializedTime. It may have no stages.
func PlanCatchUp(facts Facts) (fleetv1.UpdateRunStatus, error) {
	d := newDecider(facts)
	return d.planCatchUp()
}

func (d *decider) planCatchUp() (plan fleetv1.UpdateRunStatus, _ error) {
	release := d.step.Status.LastRelease
	if release == nil {
		return plan, conditions.Problemf(fleetv1.ReasonNoRelease, "no run of Placement %s has succeeded, so there is nothing to catch up to", d.Placement.Name)
	}
	plan = fleetv1.UpdateRunStatus{
		CatchUp:                   &fleetv1.CatchUpStatus{ReleaseTime: release.InitializedTime},
		ResourceSnapshotIndexUsed: release.ResourceSnapshotIndex, ResourceSnapshotDigestUsed: release.ResourceSnapshotDigest,
		VersionUsed: release.Version, SourcesUsed: release.Sources, AdoptionPolicyUsed: release.AdoptionPolicy, DriftPolicyUsed: release.DriftPolicy,
	}
	if last := d.Placement.Status.LastRun; last != nil {
		plan.CatchUp.LastRunUID = last.UID
	}
	if d.findLacking(release); len(d.lacking) == 0 {
		return plan, nil
	}
	shippable, err := d.ReadRelease(release)
	if err == nil {
		wanted := d.findObstacles(release, shippable.Snapshot)
		plan.StrategyUsed, plan.StagesStatus, err = rollout.PlanCatchUp(shippable.Strategy, d.selected, wanted.Has)
	}
	planned := rollout.Phases(&plan)
	for i := range d.lacking {
		if target := &d.lacking[i]; err != nil {
			target.obstacle = err.Error()
		} else if target.obstacle == "" && planned[target.Name] == "" {
			target.obstacle = "no stage of the strategy takes it"
		}
	}
	return plan, err
}

func (d *decider) findLacking(release *fleetv1.Release) {
	passed := sets.New[string]()
	for _, change := range d.changes {
		if d.hasPassed(change) {
			passed.Insert(change.cluster)
		}
	}
	excluded := sets.New(release.ExcludedTargets...)
	for _, target := range d.selected {
		if !target.Unschedulable && !excluded.Has(target.Name) && (passed.Has(target.Name) || lacks(d.Deliveries[target.Name], release)) {
			d.lacking = append(d.lacking, lackingTarget{Target: target})
		}
	}
}

// lacks takes a Delivery that may be nil.
func lacks(delivery *fleetv1.Delivery, release *fleetv1.Release) bool {
	switch {
	case delivery == nil || delivery.Spec.State == fleetv1.DeliveryAbsent || isRebuilt(delivery):
		return true
	case isAhead(delivery, release):
		return false
	}
	return delivery.Spec.ResourceSnapshotDigest != release.ResourceSnapshotDigest ||
		conditions.GetAt(delivery.Status.Conditions, fleetv1.DeliveryConditionApplied, delivery.Generation).Reason == fleetv1.ReasonDeadlinePassed
}

func isRebuilt(delivery *fleetv1.Delivery) bool {
	return conditions.GetAt(delivery.Status.Conditions, fleetv1.DeliveryConditionRebuilt, delivery.Generation).IsTrue()
}

// findObstacles returns the clusters that have none.
func (d *decider) findObstacles(release *fleetv1.Release, snapshot *fleetv1.ResourceSnapshotSpec) sets.Set[string] {
	holder := d.Placement.Status.ActiveRun
	i := slices.IndexFunc(d.runs, func(run *fleetv1.UpdateRun) bool { return !run.Spec.CatchUp && rollout.HoldsLock(run, d.Placement) })
	// A release that is being rolled back goes to no further cluster.
	takesAll := holder != "" && (i < 0 || d.runs[i].Status.ResourceSnapshotIndexUsed < release.ResourceSnapshotIndex)
	var listed map[string]fleetv1.ClusterPhase
	if i >= 0 {
		listed = rollout.Phases(&d.runs[i].Status)
	}
	free, dependencies := sets.New[string](), d.Fleet.Blockers(d.Placement.Name, d.Targets)
	for i := range d.lacking {
		target := &d.lacking[i]
		if takesAll || listed[target.Name] != "" {
			target.obstacle = "it waits for run " + holder
		} else if windows := d.Windows.Of(target.Object); !windows.IsOpen() {
			target.obstacle = windows.Why
			d.requeueAt(windows.Opens)
		} else if blocker := target.Blocker(); blocker.IsPresent() {
			target.obstacle = blocker.Message
		} else if _, err := manifest.Resolve(snapshot, target.Object); err != nil {
			target.obstacle = err.Error()
		} else if blocker := dependencies(target.Name, fleetv1.DeliveryPresent); blocker.DelaysCatchUp() {
			target.obstacle = blocker.Message
		} else {
			free.Insert(target.Name)
		}
	}
	return free
}

// mayCatchUp reports whether this is the time for a catch-up run.
func (d *decider) mayCatchUp() bool {
	var last time.Time
	for _, run := range d.runs {
		// One that is about to take the Placement would make it Stale.
		if isStopped(run) || isUnderWay(run) && d.Placement.Status.ActiveRun == "" || run.Spec.CatchUp && !rollout.Finished(run) && rollout.Started(run) {
			return false
		}
		if run.Spec.CatchUp {
			last = rollout.InitializedTime(run).Time
		}
	}
	joining, first := 0, last
	for _, target := range d.lacking {
		if target.obstacle != "" && d.Now.Sub(target.Created) < joiningTime {
			if joining++; target.Created.Before(first) {
				first = target.Created
			}
		}
	}
	gap := minGap
	if joining >= crowd {
		gap = min(max(2*last.Sub(first), minGap), maxGap)
	}
	if due := last.Add(gap); d.Now.Before(due) {
		d.requeueAt(due)
		return false
	}
	return d.Placement.Status.CatchUpRun == nil
}
