package automation

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// needsPerson are the reasons that waiting, or applying the rest of a commit, does not cure.
var needsPerson = sets.New[conditions.Reason](
	fleetv1.ReasonRunFailed, fleetv1.ReasonRolledBack, fleetv1.ReasonTargetsFailed, fleetv1.ReasonDependencyCycle,
	fleetv1.ReasonInvalidSource, fleetv1.ReasonInvalidManifests, fleetv1.ReasonInvalidValues, fleetv1.ReasonInvalidVariable, fleetv1.ReasonInvalidSelector,
	fleetv1.ReasonSourceUnauthorized, fleetv1.ReasonUnknownHostKey, fleetv1.ReasonAddressRefused,
)

// HasFailed reports whether UpToDate stays False until a person does something.
func HasFailed(upToDate conditions.State) bool { return needsPerson.Has(upToDate.Reason) }

func (d *decider) describe() {
	status, upToDate := &d.step.Status, d.upToDate()
	ready, stalled := conditions.True(fleetv1.ReasonReady, ""), conditions.State{}
	if d.Placement.Spec.RunPolicy == fleetv1.RunPolicyAutomatic {
		if ready = upToDate; HasFailed(upToDate) {
			stalled = conditions.True(upToDate.Reason, "%s", upToDate.Message)
		}
	}
	status.ObservedGeneration = d.Placement.Generation
	w := conditions.For(&status.Conditions, d.Placement.Generation, d.Now)
	w.Set(fleetv1.PlacementConditionReady, ready)
	w.Set(fleetv1.PlacementConditionUpToDate, upToDate)
	w.Set(fleetv1.PlacementConditionStalled, stalled)
}

func (d *decider) upToDate() conditions.State {
	if sources := d.sourcesReady(); sources.IsFalse() {
		return sources
	} else if d.content == nil {
		return conditions.Unknown(fleetv1.ReasonReadingSources, "the sources are being read")
	}
	if _, err := d.Placement.Spec.TargetSelector.AsSelector(); err != nil {
		return conditions.False(fleetv1.ReasonInvalidSelector, "the targetSelector is invalid: %v", err)
	}
	if problem, isProblem := conditions.FromProblem(d.Fleet.Check(d.Placement.Name)); isProblem {
		return problem
	}
	behind, holding := d.count()
	d.step.Status.UpToDate = fmt.Sprintf("%d/%d", holding, len(d.selected))
	// A run may still roll back from its last gate.
	mayGoBack := !d.isReleased() && d.Placement.Status.ActiveRun != ""
	switch leaving := d.leaving(); {
	case len(d.selected) == 0 && len(leaving) > 0:
		return conditions.False(fleetv1.ReasonNoTargets, "it is left on %s, since a run needs a selected cluster; to remove it, delete the Placement", conditions.Names(leaving))
	case len(d.selected) == 0:
		return conditions.True(fleetv1.ReasonNoTargets, "the targetSelector matches no SyncTarget")
	case len(behind)+len(leaving) == 0 && !mayGoBack && !d.failedOnCheck():
		return conditions.True(fleetv1.ReasonUpToDate, "%s of %d up to date", conditions.Count(holding, "cluster"), len(d.selected))
	case d.Placement.Spec.Suspend:
		return conditions.False(fleetv1.ReasonSuspended, "the Placement is suspended")
	}
	return cmp.Or(d.describeRuns(), d.describeLastAttempt(), d.describeTargets(behind))
}

func (d *decider) isReleased() bool {
	release := d.step.Status.LastRelease
	return release != nil && release.ResourceSnapshotDigest == d.content.Digest
}

// failedOnCheck reports whether the sources' content is known not to have passed, however healthy its pods are.
func (d *decider) failedOnCheck() bool {
	return !d.isReleased() && slices.ContainsFunc(d.runs, func(run *fleetv1.UpdateRun) bool {
		return run.Status.ResourceSnapshotDigestUsed == d.content.Digest && rollout.FailedOnCheck(run)
	})
}

// count returns the schedulable clusters that do not hold the sources' content, and how many do hold it.
func (d *decider) count() (behind []rollout.Target, holding int) {
	for _, target := range d.selected {
		delivery := d.Deliveries[target.Name]
		if wanted, err := d.wanted(target); err == nil && holds(delivery, wanted) && rollout.WasHealthy(delivery) && !isRebuilt(delivery) {
			holding++
		} else if !target.Unschedulable {
			behind = append(behind, target)
		}
	}
	return behind, holding
}

// describeRuns is about the run that matters most of those that have not ended, if there is one.
func (d *decider) describeRuns() conditions.State {
	if run := d.step.Create; run != nil && !run.Spec.CatchUp {
		return conditions.False(fleetv1.ReasonCreatingRun, "a run is being created")
	}
	for _, matters := range []func(*fleetv1.UpdateRun) bool{
		func(run *fleetv1.UpdateRun) bool { return !run.Spec.CatchUp && rollout.HoldsLock(run, d.Placement) },
		isStopped,
		func(run *fleetv1.UpdateRun) bool { return !run.Spec.CatchUp && (isUnderWay(run) || isForChange(run)) },
	} {
		for _, run := range slices.Backward(d.runs) {
			if !rollout.Finished(run) && matters(run) && !slices.Contains(d.step.Delete, run) {
				return describeRun(run)
			}
		}
	}
	if holder := d.Placement.Status.ActiveRun; holder != "" {
		return conditions.False(fleetv1.ReasonUpdating, "run %s is under way", holder)
	}
	return conditions.State{}
}

func describeRun(run *fleetv1.UpdateRun) conditions.State {
	switch phase := run.Status.Phase; {
	case isStopped(run):
		return conditions.False(fleetv1.ReasonStopped, "run %s is stopped, and no other is made until it is resumed or deleted", run.Name)
	case phase == "":
		return conditions.False(fleetv1.ReasonCreatingRun, "a run is being created")
	case phase == fleetv1.RunPending || phase == fleetv1.RunWaiting:
		return conditions.False(rollout.Cause(run).Reason, "run %s: %s", run.Name, run.Status.Message)
	case !rollout.Started(run):
		return conditions.False(fleetv1.ReasonNotStarted, "run %s waits to be started", run.Name)
	}
	return conditions.False(fleetv1.ReasonUpdating, "run %s is under way", run.Name)
}

// describeLastAttempt says why the sources' content, or a change to a cluster, has not been released.
func (d *decider) describeLastAttempt() conditions.State {
	attempt := d.step.Status.LastAttempt
	if attempt == nil || attempt.Digest != d.content.Digest {
		return conditions.State{}
	}
	const cure = "change the sources, or create a run"
	if attempt.IsRollback {
		return conditions.False(fleetv1.ReasonRolledBack, "run %s rolled back to an earlier snapshot; to go forward again, %s", attempt.RunName, cure)
	}
	if d.isReleased() && (len(attempt.TargetChanges) == 0 || attempt.InitializedTime.Equal(&d.step.Status.LastRelease.InitializedTime)) {
		return conditions.State{}
	}
	how := "it was deleted before it succeeded"
	if i := slices.IndexFunc(d.runs, func(run *fleetv1.UpdateRun) bool { return rollout.InitializedTime(run).Equal(&attempt.InitializedTime) }); i >= 0 {
		how = d.runs[i].Status.Message
	}
	return conditions.False(fleetv1.ReasonRunFailed, "run %s has not released this, and is not repeated; %s (%s)", attempt.RunName, cure, how)
}

func (d *decider) describeTargets(behind []rollout.Target) conditions.State {
	var excluded, others []string
	for _, target := range behind {
		if release := d.step.Status.LastRelease; d.isReleased() && slices.Contains(release.ExcludedTargets, target.Name) {
			excluded = append(excluded, target.Name)
		} else {
			others = append(others, target.Name)
		}
	}
	var stuck []string
	var obstacle string
	for _, target := range d.lacking {
		if obstacle = cmp.Or(obstacle, target.obstacle); obstacle != "" && obstacle == target.obstacle {
			stuck = append(stuck, target.Name)
		}
	}
	isCatchingUp := d.Placement.Status.CatchUpRun != nil || slices.ContainsFunc(d.lacking, func(target lackingTarget) bool { return target.obstacle == "" })
	switch spec := &d.Placement.Spec; {
	case !d.isReleased() && !MakesRuns(spec):
		return conditions.False(fleetv1.ReasonNeedsRun, "no run has released what the sources have; create one")
	case !d.isReleased():
		return conditions.False(fleetv1.ReasonWaitingForTargets, "a run is made once a selected cluster is Ready")
	case isCatchingUp:
		return conditions.False(fleetv1.ReasonCatchingUp, "clusters are catching up to the last release")
	case len(excluded) > 0:
		return conditions.False(fleetv1.ReasonTargetsFailed, "%s failed on this release, or was skipped; create a run to try again", conditions.Names(excluded))
	case len(stuck) > 0:
		return conditions.False(fleetv1.ReasonTargetsBehind, "%s cannot catch up: %s", conditions.Names(stuck), obstacle)
	}
	for _, target := range behind {
		if _, err := d.wanted(target); err != nil {
			return conditions.False(fleetv1.ReasonTargetsBehind, "%v", err)
		}
	}
	return conditions.False(fleetv1.ReasonTargetsBehind, "waiting for a run on %s, or for its health", conditions.Names(append(others, d.leaving()...)))
}
