package automation

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// The Placement's status records what its runs have shown, so that deleting a run repeats nothing.

func (d *decider) recordRelease() {
	status := &d.step.Status
	for _, run := range d.runs {
		if last := status.LastRelease; rollout.IsRelease(run) && (last == nil || last.InitializedTime.Before(rollout.InitializedTime(run))) {
			used := &run.Status
			status.LastRelease = &fleetv1.Release{
				RunName: run.Name, InitializedTime: *rollout.InitializedTime(run), StrategyName: run.Spec.StrategyName,
				ResourceSnapshotIndex: used.ResourceSnapshotIndexUsed, ResourceSnapshotDigest: used.ResourceSnapshotDigestUsed,
				Version: used.VersionUsed, Sources: used.SourcesUsed, AdoptionPolicy: used.AdoptionPolicyUsed, DriftPolicy: used.DriftPolicyUsed,
			}
		}
	}
	release := status.LastRelease
	if release == nil {
		return
	}
	excluded := sets.New(release.ExcludedTargets...)
	for _, run := range d.runs {
		if catchUp := run.Status.CatchUp; rollout.InitializedTime(run).Equal(&release.InitializedTime) || catchUp != nil && catchUp.ReleaseTime.Equal(&release.InitializedTime) {
			// A cluster that was registered again under its name is a new one.
			excluded.Insert(slices.DeleteFunc(excludedBy(run), func(name string) bool { return d.Targets[name].Created.After(rollout.InitializedTime(run).Time) })...)
		}
	}
	release.ExcludedTargets = slices.DeleteFunc(sets.List(excluded), func(name string) bool { return d.Targets[name].Name == "" })
}

// excludedBy names the clusters that a person has skipped, and those that have failed on the run's content.
func excludedBy(run *fleetv1.UpdateRun) []string {
	excluded := sets.New(run.Spec.SkipTargets...).Delete(listIn(run, fleetv1.NewTargetsAnnotation)...)
	for _, stage := range run.Status.StagesStatus {
		for _, cluster := range stage.Clusters {
			// A catch-up run skips a cluster that it cannot begin, so any failure there would only repeat.
			if cluster.Phase == fleetv1.ClusterFailed && !cluster.Offline && (!cluster.Untouched || cluster.FailedCheck || run.Spec.CatchUp) {
				excluded.Insert(cluster.ClusterName)
			}
		}
	}
	return excluded.UnsortedList()
}

func (d *decider) recordAttempt() {
	status := &d.step.Status
	for _, run := range d.runs {
		last := status.LastAttempt
		if run.Spec.CatchUp || !rollout.Initialized(run) || !isForChange(run) && !rollout.Started(run) && !hasBegun(run) ||
			last != nil && !last.InitializedTime.Before(rollout.InitializedTime(run)) {
			continue
		}
		attempt := &fleetv1.Attempt{RunName: run.Name, InitializedTime: *rollout.InitializedTime(run), Digest: run.Status.ResourceSnapshotDigestUsed, TargetChanges: hashesOf(d.changes)}
		switch isRetry := last != nil && last.Digest == attempt.Digest; {
		case isForChange(run):
			attempt.TargetChanges = listIn(run, fleetv1.TargetChangesAnnotation)
		case run.Spec.ResourceSnapshotIndex == nil || isRetry:
		case status.Content == nil:
			return // Until the sources are read.
		case status.Content.Digest != attempt.Digest:
			// Also a commit that was still waiting is held back, since it most likely has the same fault.
			attempt.Digest, attempt.IsRollback = status.Content.Digest, true
		}
		status.LastAttempt = attempt
	}
	// A change that is done, or was taken back, is a new one if it comes again.
	if attempt := status.LastAttempt; attempt != nil && d.content != nil && d.Placement.Status.ActiveRun == "" && !slices.ContainsFunc(d.runs, isUnderWay) {
		left := sets.New(hashesOf(d.changes)...)
		attempt.TargetChanges = slices.DeleteFunc(attempt.TargetChanges, func(hash string) bool { return !left.Has(hash) })
	}
}
