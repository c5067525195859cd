package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/escape"
	"github.com/sluice-fleet/sluice/internal/runview"
)

// minColumns is the narrowest layout. A narrower terminal wraps it.
const minColumns = 40

// Status lays out a run.
type Status struct {
	runview.Status

	Now      time.Time
	Commands Commands
	// Watching is true when the user is already watching.
	Watching bool
	// Stale is true while the hub is out of reach.
	Stale bool
}

// Frame lays the run out to fit size, however many stages and clusters it has.
func (s Status) Frame(size Size, fancy bool) []Line {
	const gaps, forClusters = 3, 6
	size.Columns = max(size.Columns, minColumns)
	head, next, groups := s.head(size.Columns), s.next(), s.ClusterGroups()
	room := size.Rows - gaps - len(head)
	for _, line := range next {
		room -= 1 + line.width()/(size.Columns+2)
	}
	reserved := min(forClusters, 2*len(groups))
	stages := s.stageLines(Size{size.Columns, room - reserved}, fancy)
	room -= len(stages)
	checks := checkLines(s.CheckRows(), Size{size.Columns, room - reserved - 1})
	if len(checks) > 0 {
		room -= len(checks) + 1
	}
	return paragraphs(head, stages, checks, s.groupLines(groups, Size{size.Columns, room}), next)
}

func (s Status) head(columns int) []Line {
	const messageRows = 3
	status := &s.Run.Status
	title := Line{styled(bold, s.Run.Name), styled(plain, "  "), styled(phaseStyle(runview.PhaseOf(s.Run)), string(runview.PhaseOf(s.Run)))}
	lines := []Line{title}
	if index := status.ResourceSnapshotIndexUsed; index > 0 {
		release := strings.TrimSpace(s.Run.Spec.PlacementName + " " + escape.Line(status.VersionUsed))
		about := fmt.Sprintf("snapshot %d of %s, %s updated", index, release, status.Progress)
		if title.width()+2+len(about) <= columns {
			lines[0] = append(title, styled(plain, "  "+about))
		} else {
			lines = append(lines, Text("%s", shorten(about, columns)))
		}
	}
	if s.Stale {
		return append(lines, Line{styled(red, shorten(staleMessage, columns))})
	}
	if message := s.Message(); message != "" {
		for _, text := range wrap(message, columns, messageRows) {
			lines = append(lines, Text("%s", text))
		}
	}
	if s.UpdatesNone() {
		lines = append(lines, Line{styled(yellow, "Warning: this run updates no cluster")})
	}
	return lines
}

const staleMessage = "the hub does not answer; trying again"

// NewLines returns the lines for a log that were not true of before. None counts down, so a run that
// waits prints nothing.
func (s Status) NewLines(before Subject) []Line { return newLines(s, before, s.Now) }

// Subject is what `status` shows: a run or a Placement.
type Subject interface {
	Frame(size Size, fancy bool) []Line
	NewLines(before Subject) []Line
	logLines() []Line
}

func newLines(current, before Subject, now time.Time) (lines []Line) {
	old := map[string]bool{}
	if before != nil {
		for _, line := range before.logLines() {
			old[line.String()] = true
		}
	}
	for _, line := range current.logLines() {
		if !old[line.String()] {
			lines = append(lines, slices.Concat(Text("%s  ", now.Format(time.TimeOnly)), line))
		}
	}
	return lines
}

func (s Status) logLines() []Line {
	const maxGroups, nameColumns = 10, 60
	status := &s.Run.Status
	lines := []Line{Text("%s %s  %s", runview.PhaseOf(s.Run), cmp.Or(status.Progress, "0/0"), cmp.Or(s.Message(), status.Message))}
	for i, g := range s.ClusterGroups() {
		// A log is the only record of a failure that a pipeline keeps, so it gets them all.
		if g.Why != "" && (i < maxGroups || g.State <= runview.ClusterFailed) {
			lines = append(lines, Text("  %s %s: %s", g.State, listNames(g.Names, nameColumns), g.Why))
		}
	}
	if s.Stale {
		lines = append(lines, Text(staleMessage))
	}
	if runview.PhaseOf(s.Run) == fleetv1.RunRunning {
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
