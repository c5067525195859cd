package rollout

import (
	"path"
	"slices"
	"time"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// Reasons of Events that no condition shares.
const (
	EventResumed         = "Resumed"
	EventStageStarted    = "StageStarted"
	EventStageSucceeded  = "StageSucceeded"
	EventClusterFailed   = "ClusterFailed"
	EventClusterStranded = "ClusterStranded"
	EventApproved        = "Approved"
)

// maxFailureEvents bounds the Events of one step, in which a whole stage may fail.
const maxFailureEvents = 5

// Changes are the transitions between two statuses of a run. Reporting them only after the
// second is stored reports each at most once, across conflicts and restarts.
type Changes struct {
	Started, Stopped bool
	Events           []Event
	// Updates are the clusters that left Updating.
	Updates []Update
}

// Event is a transition that is recorded as a Kubernetes Event.
type Event struct {
	Warning bool
	Reason  conditions.Reason
	// Subject is the stage or cluster that the event is about, if any.
	Subject string
	Message string
}

// Update is one cluster's time in flight.
type Update struct {
	Result fleetv1.ClusterPhase
	Took   time.Duration
}

// Compare returns what happened between before and after.
func Compare(before, after *fleetv1.UpdateRunStatus, now time.Time) Changes {
	var c Changes
	if is := condition(after, fleetv1.StagedUpdateRunConditionInitialized); is != condition(before, fleetv1.StagedUpdateRunConditionInitialized) {
		c.addEvent(is, !is.IsTrue())
	}

	was, is := condition(before, fleetv1.StagedUpdateRunConditionStarted), condition(after, fleetv1.StagedUpdateRunConditionStarted)
	c.Started = was.IsFalse() && is.IsTrue()
	c.Stopped = !was.IsFalse() && is.IsFalse() && is.Reason != fleetv1.ReasonNotStarted
	switch {
	case c.Started && was.Reason != fleetv1.ReasonNotStarted:
		c.Events = append(c.Events, Event{Reason: EventResumed, Message: is.Message})
	case is.IsTrue() && !was.IsTrue():
		c.addEvent(is, false)
	}

	stagesBefore, stagesAfter := Stages(before), Stages(after)
	for i := range min(len(stagesBefore), len(stagesAfter)) {
		c.compareStage(stagesBefore[i].StageStatus, stagesAfter[i].StageStatus, now)
	}

	progress := condition(after, fleetv1.StagedUpdateRunConditionProgressing)
	if after.Phase == before.Phase && progress.Reason == condition(before, fleetv1.StagedUpdateRunConditionProgressing).Reason &&
		slices.Equal(PendingApprovals(before), PendingApprovals(after)) {
		return c
	}
	if outcome := condition(after, fleetv1.StagedUpdateRunConditionSucceeded); outcome.IsPresent() {
		c.addEvent(outcome, !outcome.IsTrue())
	} else if progress.IsPresent() && after.Phase != fleetv1.RunRunning {
		c.addEvent(progress, progress.Reason == fleetv1.ReasonRollingBack || progress.Reason == fleetv1.ReasonWaitingForHealth)
	}
	return c
}

func (c *Changes) addEvent(state conditions.State, warning bool) {
	c.Events = append(c.Events, Event{Warning: warning, Reason: state.Reason, Message: state.Message})
}

func (c *Changes) compareStage(before, after *fleetv1.StageStatus, now time.Time) {
	name := after.StageName
	if before.StartTime == nil && after.StartTime != nil && len(after.Clusters) > 0 {
		c.Events = append(c.Events, Event{Reason: EventStageStarted, Subject: name,
			Message: StageTitle(name) + " begins, with " + conditions.Count(len(after.Clusters), "cluster")})
	}
	c.compareTasks(name, fleetv1.SideBefore, before.BeforeStageTaskStatus, after.BeforeStageTaskStatus)
	c.compareClusters(before.Clusters, after.Clusters, now)
	c.compareTasks(name, fleetv1.SideAfter, before.AfterStageTaskStatus, after.AfterStageTaskStatus)
	if outcome := conditions.Get(after.Conditions, fleetv1.StagedUpdateRunConditionSucceeded); before.EndTime == nil && outcome.IsTrue() {
		c.Events = append(c.Events, Event{Reason: EventStageSucceeded, Subject: name, Message: StageTitle(name) + ": " + outcome.Message})
	}
}

func (c *Changes) compareTasks(stage string, side fleetv1.StageSide, before, after []fleetv1.TaskStatus) {
	for i := range min(len(before), len(after)) {
		if task := after[i]; task.Type == fleetv1.TaskApproval && task.State == fleetv1.TaskPassed && before[i].State != task.State {
			c.Events = append(c.Events, Event{Reason: EventApproved, Subject: path.Join(stage, string(side)),
				Message: "approved " + gateText(stage, side, task)})
		}
	}
}

func (c *Changes) compareClusters(before, after []fleetv1.ClusterStatus, now time.Time) {
	warnings := 0
	for i := range min(len(before), len(after)) {
		was, is := &before[i], &after[i]
		if was.Phase != is.Phase && was.StartTime != nil {
			c.Updates = append(c.Updates, Update{Result: is.Phase, Took: now.Sub(was.StartTime.Time)})
		}
		var reason conditions.Reason
		switch {
		case is.Stranded && !was.Stranded:
			reason = EventClusterStranded
		case is.Phase == fleetv1.ClusterFailed && was.Phase != is.Phase:
			reason = EventClusterFailed
		default:
			continue
		}
		if warnings++; warnings <= maxFailureEvents {
			c.Events = append(c.Events, Event{Warning: true, Reason: reason, Subject: is.ClusterName, Message: is.ClusterName + ": " + is.Message})
		}
	}
}
