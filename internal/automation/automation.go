// Package automation decides which runs the manager makes for a Placement, and says whether its clusters
// are up to date. It has no client and no clock: the reconciler gathers the facts, and writes what [Next] returns.
package automation

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/dependency"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/window"
)

// Facts are everything that the decisions depend on. None of it is changed.
type Facts struct {
	Placement *fleetv1.Placement
	// Runs are the Placement's, in any order.
	Runs    []fleetv1.UpdateRun
	Targets map[string]rollout.Target
	// Deliveries are the Placement's, by cluster name.
	Deliveries map[string]*fleetv1.Delivery
	Fleet      *dependency.Fleet
	// Windows may be nil.
	Windows *window.Set
	// ReadRelease returns what is needed to ship a release. It is called only if a cluster lacks that.
	ReadRelease func(*fleetv1.Release) (Shippable, error)
	Now         time.Time
}

// Shippable is a release's snapshot, without its content, and the strategy to ship it with.
type Shippable struct {
	Snapshot *fleetv1.ResourceSnapshotSpec
	Strategy fleetv1.UpdateStrategySpec
}

// Step is what to do next, in this order.
type Step struct {
	Status fleetv1.PlacementStatus
	// Create is a run without a name, or nil. It must be created only if the API server has no run that Facts lack.
	Create *fleetv1.UpdateRun
	// Delete are runs of the manager's that have not begun, and are out of date. Delete them only if they are unchanged.
	Delete []*fleetv1.UpdateRun
	// Deadline is when to look again if nothing happens. It is zero when there is no need.
	Deadline time.Time
}

// CatchesUp reports whether the manager makes catch-up runs for a Placement.
func CatchesUp(spec *fleetv1.PlacementSpec) bool {
	return spec.NewTargetPolicy == fleetv1.NewTargetPolicyCatchUp || spec.NewTargetPolicy == "" && MakesRuns(spec)
}

// MakesRuns reports whether the manager makes a run for each change of a Placement.
func MakesRuns(spec *fleetv1.PlacementSpec) bool {
	return spec.RunPolicy == fleetv1.RunPolicyAutomatic || spec.RunPolicy == fleetv1.RunPolicyPropose
}

// requeueAt makes sure of a step at a time, unless that is zero.
func (d *decider) requeueAt(deadline time.Time) {
	if !deadline.IsZero() && (d.step.Deadline.IsZero() || deadline.Before(d.step.Deadline)) {
		d.step.Deadline = deadline
	}
}

// decider works out one Step.
type decider struct {
	Facts

	step Step
	// runs are oldest first, without those of an earlier Placement of this name.
	runs []*fleetv1.UpdateRun
	// selected are by name.
	selected []rollout.Target
	// content is nil while it is not known what the sources have.
	content *fleetv1.SourceContent
	changes []targetChange
	lacking []lackingTarget
}

func newDecider(facts Facts) *decider {
	placement := facts.Placement
	d := &decider{Facts: facts, step: Step{Status: *placement.Status.DeepCopy()}}
	for i := range facts.Runs {
		if run := &facts.Runs[i]; isOf(run, placement) && run.DeletionTimestamp.IsZero() {
			d.runs = append(d.runs, run)
		}
	}
	slices.SortFunc(d.runs, func(a, b *fleetv1.UpdateRun) int {
		return rollout.InitializedTime(a).Compare(rollout.InitializedTime(b).Time)
	})
	if selector, err := placement.Spec.TargetSelector.AsSelector(); err == nil {
		for _, target := range facts.Targets {
			if selector.Matches(target.Labels) {
				d.selected = append(d.selected, target)
			}
		}
	}
	slices.SortFunc(d.selected, func(a, b rollout.Target) int { return strings.Compare(a.Name, b.Name) })
	if d.sourcesReady().IsTrue() {
		d.content = placement.Status.Content
	}
	d.recordRelease()
	d.changes = d.targetChanges()
	d.recordAttempt()
	return d
}

func isOf(run *fleetv1.UpdateRun, placement *fleetv1.Placement) bool {
	if uid := run.Status.PlacementUID; uid != "" {
		return uid == placement.UID
	}
	return !rollout.Initialized(run) && !rollout.Finished(run) || !rollout.InitializedTime(run).Time.Before(placement.CreationTimestamp.Time)
}

func (d *decider) sourcesReady() conditions.State {
	return conditions.GetAt(d.Placement.Status.Conditions, fleetv1.PlacementConditionSourcesReady, d.Placement.Generation)
}

// Next decides. Its only errors are those of ReadRelease that are no [conditions.Problem].
func Next(facts Facts) (Step, error) {
	d := newDecider(facts)
	spec := &facts.Placement.Spec
	if MakesRuns(spec) && !spec.Suspend && d.content != nil {
		d.makeRun()
	}
	if CatchesUp(spec) {
		plan, err := d.planCatchUp()
		if err != nil && !conditions.IsProblem(err) {
			return Step{}, err
		}
		if len(plan.StagesStatus) > 0 && d.step.Create == nil && !spec.Suspend && d.mayCatchUp() {
			d.step.Create = &fleetv1.UpdateRun{Spec: fleetv1.UpdateRunSpec{CatchUp: true, Started: new(true)}}
		}
	}
	d.describe()
	return d.step, nil
}

// isForChange reports whether the manager has made a run for a change.
func isForChange(run *fleetv1.UpdateRun) bool {
	return run.Annotations[fleetv1.ContentAnnotation] != "" && !run.Spec.CatchUp
}

// isProposal is true of one that nobody has started or stopped.
func isProposal(run *fleetv1.UpdateRun) bool {
	return isForChange(run) && run.Spec.Started == nil && !hasBegun(run)
}

func hasBegun(run *fleetv1.UpdateRun) bool {
	return run.Status.Phase != "" && run.Status.Phase != fleetv1.RunPending && run.Status.Phase != fleetv1.RunInitialized
}

// isStopped is true of a run that a person has stopped. It holds back every other.
func isStopped(run *fleetv1.UpdateRun) bool {
	return !rollout.Finished(run) && !rollout.Started(run) && (hasBegun(run) || run.Spec.Started != nil && (isForChange(run) || run.Spec.CatchUp))
}

// isUnderWay is true of a run that is started, and is not stuck before its plan.
func isUnderWay(run *fleetv1.UpdateRun) bool {
	return rollout.Started(run) && (rollout.Active(run) || run.Status.Phase == "")
}

// makeRun makes the one run of a change.
func (d *decider) makeRun() {
	isBusy := d.Placement.Status.ActiveRun != "" || slices.ContainsFunc(d.runs, func(run *fleetv1.UpdateRun) bool {
		return isStopped(run) || isUnderWay(run) && !run.Spec.CatchUp
	})
	if isBusy {
		return
	}
	var current *fleetv1.UpdateRun
	for _, run := range slices.Backward(d.runs) {
		switch {
		case !isForChange(run) || rollout.Finished(run) || rollout.Initialized(run) && !isProposal(run):
		case current == nil && d.isCurrent(run):
			current = run
		default:
			d.step.Delete = append(d.step.Delete, run)
		}
	}
	if current != nil {
		return
	}
	// The change of a proposal that is replaced has not had its run.
	if attempt := d.step.Status.LastAttempt; attempt != nil && slices.ContainsFunc(d.step.Delete, func(run *fleetv1.UpdateRun) bool { return run.Name == attempt.RunName }) {
		attempt.Digest, attempt.TargetChanges = "", nil
	}
	if isDue, skip := d.dueChange(); isDue {
		d.step.Create = d.newRun(skip)
	}
}

// isCurrent reports whether a run of the manager's that has not begun is still the one to make.
func (d *decider) isCurrent(run *fleetv1.UpdateRun) bool {
	if run.Annotations[fleetv1.ContentAnnotation] != d.content.Digest || isProposal(run) && d.Placement.Spec.RunPolicy == fleetv1.RunPolicyAutomatic {
		return false
	}
	if !rollout.Initialized(run) {
		isDue, _ := d.dueChange() // A person's run may have come first.
		return isDue
	}
	return d.step.Status.LastAttempt.RunName == run.Name && slices.Equal(hashesOf(d.changes), listIn(run, fleetv1.TargetChangesAnnotation))
}

// dueChange reports whether there is a change that has not had its run, and which clusters that run must skip.
func (d *decider) dueChange() (isDue bool, skip []string) {
	attempt, release := d.step.Status.LastAttempt, d.step.Status.LastRelease
	isNew := attempt == nil || attempt.Digest != d.content.Digest
	switch {
	case !slices.ContainsFunc(d.selected, func(target rollout.Target) bool { return target.Ready.IsTrue() && !target.Unschedulable }):
		return false, nil // The change's one run would only time out.
	case release == nil || release.ResourceSnapshotDigest != d.content.Digest:
		return isNew, nil
	case !isNew && attempt.IsRollback:
		return false, nil
	case attempt != nil && isNew:
		// The sources are back at the last release. If no cluster has left that, there is nothing to run.
		if attempt.TargetChanges = nil; len(d.changes) == 0 {
			attempt.Digest, attempt.IsRollback = d.content.Digest, false
		}
	}
	held := sets.New(release.ExcludedTargets...)
	for _, change := range d.changes {
		switch {
		case !d.wasAttempted(change):
			held.Delete(change.cluster)
			isDue = isDue || !d.Targets[change.cluster].Blocker().IsPresent()
		case !d.hasPassed(change):
			held.Insert(change.cluster)
		}
	}
	return isDue, sets.List(held)
}

func (d *decider) newRun(skip []string) *fleetv1.UpdateRun {
	run := &fleetv1.UpdateRun{Spec: fleetv1.UpdateRunSpec{SkipTargets: skip}}
	run.Annotations = map[string]string{fleetv1.ContentAnnotation: d.content.Digest}
	if len(d.changes) > 0 {
		run.Annotations[fleetv1.TargetChangesAnnotation] = strings.Join(hashesOf(d.changes), ",")
	}
	if d.Placement.Spec.RunPolicy == fleetv1.RunPolicyAutomatic {
		run.Spec.Started = new(true)
	}
	return run
}

func listIn(run *fleetv1.UpdateRun, annotation string) []string {
	return strings.FieldsFunc(run.Annotations[annotation], func(r rune) bool { return r == ',' })
}
