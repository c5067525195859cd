package rollout

import (
	"cmp"
	"slices"
	"time"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// Initialized reports whether the run has fixed its plan.
func Initialized(run *fleetv1.UpdateRun) bool {
	return condition(&run.Status, fleetv1.StagedUpdateRunConditionInitialized).IsTrue()
}

// Finished reports whether the run has ended, and so never acts again.
func Finished(run *fleetv1.UpdateRun) bool {
	return condition(&run.Status, fleetv1.StagedUpdateRunConditionSucceeded).IsPresent()
}

// Active reports whether the run has a plan and has not ended.
func Active(run *fleetv1.UpdateRun) bool {
	return Initialized(run) && !Finished(run)
}

// Started reports whether the run may admit clusters.
func Started(run *fleetv1.UpdateRun) bool {
	if run.Spec.Started != nil {
		return *run.Spec.Started
	}
	return startedByDefault(run)
}

// startedByDefault recognizes a run that was executing before spec.started existed. A new run
// cannot qualify: the write that initializes it also sets its Started condition.
func startedByDefault(run *fleetv1.UpdateRun) bool {
	if run.Spec.Started != nil {
		return false
	}
	if started := condition(&run.Status, fleetv1.StagedUpdateRunConditionStarted); started.IsPresent() {
		return started.Reason == fleetv1.ReasonStartedByDefault
	}
	progressing := condition(&run.Status, fleetv1.StagedUpdateRunConditionProgressing)
	if progressing.IsPresent() {
		return progressing.Reason != fleetv1.ReasonStopped && progressing.Reason != fleetv1.ReasonStopping
	}
	counts := countAll(&run.Status)
	return counts.Pending < counts.Total || run.Status.Phase == fleetv1.RunRunning
}

// StatusLost reports whether the run once had a plan, and came back without it. The annotation
// has the name, so that a copy under a new name counts as a new run.
func StatusLost(run *fleetv1.UpdateRun) bool {
	return !Initialized(run) && !Finished(run) && run.Annotations[fleetv1.InitializedAnnotation] == run.Name
}

// PendingStatus returns the status of a run that cannot initialize yet.
func PendingStatus(run *fleetv1.UpdateRun, why conditions.State, now time.Time) fleetv1.UpdateRunStatus {
	status := CurrentStatus(run)
	status.Phase, status.Message = fleetv1.RunPending, conditions.Truncate(why.Message, conditions.MaxMessageBytes)
	conditions.For(&status.Conditions, run.Generation, now).Set(fleetv1.StagedUpdateRunConditionInitialized, why)
	return status
}

// InitialStatus returns the first status of a run whose plan is fixed in plan. It admits nothing, so
// the plan is stored before anything is done about it.
func InitialStatus(run *fleetv1.UpdateRun, plan fleetv1.UpdateRunStatus, now time.Time) fleetv1.UpdateRunStatus {
	status := plan
	status.ObservedGeneration = run.Generation
	recount(&status)
	w := conditions.For(&status.Conditions, run.Generation, now)
	initialized := conditions.True(fleetv1.ReasonInitialized, "snapshot %d goes to %s in %s", status.ResourceSnapshotIndexUsed,
		conditions.Count(countAll(&status).Total, "cluster"), conditions.Count(len(status.StagesStatus), "stage"))
	if deletion := status.DeletionStageStatus; deletion != nil {
		initialized.Message += "; then the Placement is removed from " + conditions.Count(deletion.Counts.Total, "cluster")
	}
	w.Set(fleetv1.StagedUpdateRunConditionInitialized, initialized)
	first := notStarted()
	if Started(run) {
		first.started.Message = "about to begin"
	}
	first.write(&status, w)
	return status
}

// LostStatus returns the last status of a run for which [StatusLost] is true.
func LostStatus(run *fleetv1.UpdateRun, now time.Time) fleetv1.UpdateRunStatus {
	status := CurrentStatus(run)
	ended(conditions.State{}, conditions.False(fleetv1.ReasonStatusLost,
		"this run was restored without its status, so it cannot know what it has done; create a new run"),
	).write(&status, conditions.For(&status.Conditions, run.Generation, now))
	return status
}

// CurrentStatus returns a copy of the run's status with every observedGeneration made current.
func CurrentStatus(run *fleetv1.UpdateRun) fleetv1.UpdateRunStatus {
	status := *run.Status.DeepCopy()
	status.ObservedGeneration = run.Generation
	conditions.For(&status.Conditions, run.Generation, time.Time{}).SetObservedGeneration()
	return status
}

func condition(status *fleetv1.UpdateRunStatus, t conditions.Type) conditions.State {
	return conditions.Get(status.Conditions, t)
}

// IsRelease reports whether a run has taken its content through every gate. One that succeeded only because
// every cluster was skipped or allowed to fail has not.
func IsRelease(run *fleetv1.UpdateRun) bool {
	return run.Status.Phase == fleetv1.RunSucceeded && !run.Spec.CatchUp &&
		slices.ContainsFunc(run.Status.StagesStatus, func(stage fleetv1.StageStatus) bool { return stage.Counts.Succeeded > 0 })
}

// Cause returns the condition that says why a run is where it is.
func Cause(run *fleetv1.UpdateRun) conditions.State {
	if !Initialized(run) && !Finished(run) {
		return condition(&run.Status, fleetv1.StagedUpdateRunConditionInitialized)
	}
	return cmp.Or(condition(&run.Status, fleetv1.StagedUpdateRunConditionSucceeded), condition(&run.Status, fleetv1.StagedUpdateRunConditionProgressing))
}
