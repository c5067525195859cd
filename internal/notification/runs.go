package notification

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// maxCacheLag is how long after a run's end the cache is taken to show it.
const maxCacheLag = 10 * time.Minute

// Observe returns how a run stands. It is zero for one that has not begun.
func Observe(run *fleetv1.UpdateRun) (observed fleetv1.ObservedRun) {
	switch started := conditions.Get(run.Status.Conditions, fleetv1.StagedUpdateRunConditionStarted); {
	case run.Status.Phase == fleetv1.RunSucceeded:
		observed.Event = fleetv1.NotifyRunSucceeded
	case run.Status.Phase == fleetv1.RunFailed:
		observed.Event = fleetv1.NotifyRunFailed
	case started.IsTrue():
		observed.Event = fleetv1.NotifyRunStarted
	case started.IsFalse() && started.Reason != fleetv1.ReasonNotStarted:
		observed.Event = fleetv1.NotifyRunStopped
	}
	_, observed.ApprovalRequestName, _ = rollout.OpenApproval(run)
	return observed
}

// observeRuns records those of every Placement, so that a change of the selector or of a label brings no old news.
func (o *observer) observeRuns() {
	since := cmp.Or(o.observed.Since, &o.Notifier.CreationTimestamp).Time
	placementLabels := map[string]labels.Set{}
	for i := range o.Placements {
		placementLabels[o.Placements[i].Name] = o.Placements[i].Labels
	}
	runs := make([]*fleetv1.UpdateRun, len(o.Runs))
	for i := range o.Runs {
		runs[i] = &o.Runs[i]
	}
	slices.SortFunc(runs, func(a, b *fleetv1.UpdateRun) int {
		return cmp.Or(rollout.InitializedTime(a).Compare(rollout.InitializedTime(b).Time), cmp.Compare(a.Name, b.Name))
	})
	seen := map[types.UID]fleetv1.ObservedRun{}
	for _, run := range runs {
		was, is := o.observed.Runs[run.UID], Observe(run)
		isOld := rollout.Finished(run) && endTime(run).Time.Before(since) && (was.Event == "" || was == is)
		switch {
		case isOld || is.Event == "":
		case was == is || o.isFull():
			if was.Event != "" {
				seen[run.UID] = was
			}
		default:
			if seen[run.UID] = is; o.selector.Matches(placementLabels[run.Spec.PlacementName]) {
				o.reportRun(run, was, is, since)
			}
		}
	}
	// Only with a write that is due anyway.
	if later := timestamp(o.Now.Add(-maxCacheLag)); !o.isFull() && later.After(since) && !maps.Equal(seen, o.observed.Runs) {
		o.observed.Since = &later
		for _, run := range runs {
			if rollout.Finished(run) && endTime(run).Time.Before(later.Time) {
				delete(seen, run.UID)
			}
		}
	}
	o.observed.Runs = seen
}

func (o *observer) reportRun(run *fleetv1.UpdateRun, was, is fleetv1.ObservedRun, since time.Time) {
	add := func(event fleetv1.NotificationEvent, at metav1.Time, cause string) {
		o.add(fleetv1.Notification{
			Event: event, Time: at, PlacementName: run.Spec.PlacementName, RunName: run.Name, Cause: cause,
			Version: cmp.Or(run.Status.VersionUsed, fmt.Sprint("snapshot ", run.Status.ResourceSnapshotIndexUsed)),
		})
	}
	// A run may have started and ended since the last look.
	if started := meta.FindStatusCondition(run.Status.Conditions, fleetv1.StagedUpdateRunConditionStarted); started != nil &&
		(was.Event != "" || !started.LastTransitionTime.Time.Before(since)) {
		if started.Status == metav1.ConditionTrue && was.Event != fleetv1.NotifyRunStarted {
			add(fleetv1.NotifyRunStarted, started.LastTransitionTime, startCause(run, was))
		} else if is.Event == fleetv1.NotifyRunStopped && was.Event != is.Event {
			add(is.Event, started.LastTransitionTime, "no further cluster will begin; "+run.Status.Progress+" are updated")
		}
	}
	if stage, request, open := rollout.OpenApproval(run); open && request != was.ApprovalRequestName {
		add(fleetv1.NotifyApprovalNeeded, timestamp(o.Now), fmt.Sprintf("%s needs an approval, with %s clusters updated", rollout.StageTitle(stage), run.Status.Progress))
	}
	if rollout.Finished(run) && was.Event != is.Event {
		add(is.Event, endTime(run), run.Status.Message)
	}
}

func startCause(run *fleetv1.UpdateRun, was fleetv1.ObservedRun) string {
	cause := "started"
	if was.Event == fleetv1.NotifyRunStopped {
		cause = "resumed"
	}
	switch user := run.Annotations[fleetv1.StartedByAnnotation]; {
	case run.Spec.CatchUp:
		cause += " to catch clusters up"
	case run.Annotations[fleetv1.ContentAnnotation] != "" && strings.HasPrefix(user, "system:"):
		cause += " for a change"
	case user != "":
		cause += " by " + user
	}
	return cause + "; " + conditions.Get(run.Status.Conditions, fleetv1.StagedUpdateRunConditionInitialized).Message
}

// endTime is for a run that has finished.
func endTime(run *fleetv1.UpdateRun) metav1.Time {
	return meta.FindStatusCondition(run.Status.Conditions, fleetv1.StagedUpdateRunConditionSucceeded).LastTransitionTime
}
