package view

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// minColumns is the narrowest layout. A narrower terminal wraps it.
const minColumns = 40

// Status is a run, and what explains it.
type Status struct {
	Run *fleetv1.UpdateRun
	// Deliveries are the Placement's, by their own names.
	Deliveries map[string]*fleetv1.Delivery
	Targets    map[string]*fleetv1.SyncTarget
	Now        time.Time
	Commands   Commands
	// Watching is true when the user is already watching.
	Watching bool
	// Behind is true while the hub is out of reach.
	Behind bool
}

// Frame lays the run out to fit size, however many stages and clusters it has.
func (s Status) Frame(size Size, fancy bool) []Line {
	const gaps, forClusters = 3, 6
	size.Columns = max(size.Columns, minColumns)
	head, next, groups := s.head(size.Columns), s.next(), s.groups()
	room := size.Rows - gaps - len(head)
	for _, line := range next {
		room -= 1 + line.width()/(size.Columns+2)
	}
	stages := s.stageLines(Size{size.Columns, room - min(forClusters, 2*len(groups))}, fancy)
	return paragraphs(head, stages, s.groupLines(groups, Size{size.Columns, room - len(stages)}), next)
}

func (s Status) head(columns int) []Line {
	const messageRows = 3
	status := &s.Run.Status
	title := Line{styled(bold, s.Run.Name), styled(plain, "  "), styled(phaseStyle(s.phase()), string(s.phase()))}
	lines := []Line{title}
	if index := status.ResourceSnapshotIndexUsed; index > 0 {
		about := fmt.Sprintf("snapshot %d of %s, %s updated", index, s.Run.Spec.PlacementName, status.Progress)
		if title.width()+2+len(about) <= columns {
			lines[0] = append(title, styled(plain, "  "+about))
		} else {
			lines = append(lines, Text("%s", shorten(about, columns)))
		}
	}
	if s.Behind {
		return append(lines, Line{styled(red, shorten(behind, columns))})
	}
	if message := s.message(); message != "" {
		for _, text := range wrap(message, columns, messageRows) {
			lines = append(lines, Text("%s", text))
		}
	}
	return lines
}

const behind = "the hub does not answer; trying again"

func (s Status) phase() fleetv1.RunPhase { return cmp.Or(s.Run.Status.Phase, fleetv1.RunPending) }

// message is the run's own, unless the rest of the frame says the same in the plugin's terms.
func (s Status) message() string {
	switch s.progressing().Reason {
	case fleetv1.ReasonUpdating, fleetv1.ReasonWaitingForApproval, fleetv1.ReasonWaitingForTimer:
		return ""
	case fleetv1.ReasonStopped:
		if s.first(fleetv1.ClusterFailed) == "" {
			return ""
		}
	}
	if s.outcome().Reason == fleetv1.ReasonClustersFailed && s.first(fleetv1.ClusterFailed) != "" {
		return ""
	}
	if s.phase() == fleetv1.RunInitialized {
		return "not started; no cluster has changed"
	}
	return cmp.Or(s.Run.Status.Message, "the manager has not seen this run yet")
}

func (s Status) progressing() conditions.State {
	return conditions.Get(s.Run.Status.Conditions, fleetv1.StagedUpdateRunConditionProgressing)
}

func (s Status) outcome() conditions.State {
	return conditions.Get(s.Run.Status.Conditions, fleetv1.StagedUpdateRunConditionSucceeded)
}

// News returns the lines for a log that were not true of before. None counts down, so a run that
// waits prints nothing.
func (s Status) News(before *Status) (lines []Line) {
	old := map[string]bool{}
	if before != nil {
		for _, line := range before.facts() {
			old[line.String()] = true
		}
	}
	for _, line := range s.facts() {
		if !old[line.String()] {
			lines = append(lines, slices.Concat(Text("%s  ", s.Now.Format(time.TimeOnly)), line))
		}
	}
	return lines
}

func (s Status) facts() []Line {
	const maxGroups, nameColumns = 10, 60
	status := &s.Run.Status
	lines := []Line{Text("%s %s  %s", s.phase(), cmp.Or(status.Progress, "0/0"), cmp.Or(s.message(), status.Message))}
	for i, g := range s.groups() {
		// A log is the only record of a failure that a pipeline keeps, so it gets them all.
		if g.why != "" && (i < maxGroups || g.standing <= failed) {
			lines = append(lines, Text("  %s %s: %s", g.standing, listNames(g.names, nameColumns), g.why))
		}
	}
	if s.Behind {
		lines = append(lines, Text(behind))
	}
	if s.phase() == fleetv1.RunRunning {
		return lines
	}
	return append(lines, s.next()...)
}

func (s Status) left(until time.Time) string {
	return duration.HumanDuration(max(until.Sub(s.Now), 0))
}

func phaseStyle(phase fleetv1.RunPhase) style {
	switch phase {
	case fleetv1.RunSucceeded:
		return green
	case fleetv1.RunFailed:
		return red
	case fleetv1.RunRunning, fleetv1.RunInitialized:
		return cyan
	default:
		return yellow
	}
}
