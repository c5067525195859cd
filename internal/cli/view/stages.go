package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/runview"
)

// stageLines shows the stages around the current one when there is no room for all.
func (s Status) stageLines(size Size, fancy bool) []Line {
	const gap, minRows = 2, 3
	stages := s.Stages()
	from, to := 0, len(stages)
	if rows := max(size.Rows, minRows); len(stages) > rows {
		shown := rows - 2
		from = min(max(runview.CurrentStage(stages)-shown/2, 0), len(stages)-shown)
		to = from + shown
	}

	var rows [][]span
	for _, stage := range stages[from:to] {
		rows = append(rows, cells(shorten(stage.StageName, size.Columns/4), fmt.Sprintf("%d/%d", stage.Counts.Succeeded, stage.Counts.Total)))
	}
	var lines []Line
	if from > 0 {
		lines = append(lines, Line{styled(faint, "  "+conditions.Count(from, "earlier stage"))})
	}
	for i, row := range table(rows, gap) {
		name, count := row[:2], row[2:]
		line := slices.Concat(Text("  "), name, bar(stages[from+i].Counts, min(20, size.Columns/4+1), fancy), Text("  "), count)
		note := s.stageNote(stages[from+i])
		lines = append(lines, append(line, styled(note.style, shorten(note.text, size.Columns-line.width()))))
	}
	if to < len(stages) {
		lines = append(lines, Line{styled(faint, "  "+conditions.Count(len(stages)-to, "later stage"))})
	}
	return lines
}

// bar gives every phase that has a cluster at least one cell, so that one failure in a thousand shows.
func bar(counts fleetv1.ClusterCounts, width int, fancy bool) (line Line) {
	parts := []struct {
		count        int32
		style        style
		block, ascii string
	}{
		{counts.Succeeded, green, "█", "#"},
		{counts.RolledBack, yellow, "█", "<"},
		{counts.Failed, red, "█", "x"},
		{counts.Skipped, faint, "▒", "-"},
		{counts.Updating, cyan, "▓", ">"},
		{counts.Pending, faint, "░", "."},
	}
	widths := make([]int, len(parts))
	spare, largest := width, len(parts)-1
	for i, part := range parts {
		if part.count > 0 {
			widths[i] = max(1, int(part.count)*width/int(max(counts.Total, part.count)))
			spare -= widths[i]
		}
		if part.count > parts[largest].count {
			largest = i
		}
	}
	widths[largest] = max(widths[largest]+spare, 0)
	for i, part := range parts {
		if fancy {
			line = append(line, styled(part.style, strings.Repeat(part.block, widths[i])))
		} else {
			line = append(line, styled(plain, strings.Repeat(part.ascii, widths[i])))
		}
	}
	return line
}

// stageNote says what a stage waits for, and counts its clusters that are neither pending nor done.
func (s Status) stageNote(stage runview.Stage) span {
	notes, color := s.waitNotes(stage), plain
	if len(notes) > 0 {
		color = yellow
	}
	counts := stage.Counts
	for _, part := range []struct {
		count int32
		word  string
	}{{counts.Failed, "failed"}, {counts.Updating, "in flight"}, {counts.RolledBack, "rolled back"}, {counts.Skipped, "skipped"}} {
		if part.count > 0 {
			notes = append(notes, fmt.Sprintf("%d %s", part.count, part.word))
		}
	}
	if took, done := stage.Duration(); done {
		notes = append(notes, "done in "+duration.HumanDuration(took))
	}
	if gates := describeGates(stage); stage.StartTime == nil && gates != "" && rollout.Active(s.Run) && len(notes) == 0 {
		return styled(faint, gates)
	}
	return styled(color, strings.Join(notes, ", "))
}

func (s Status) waitNotes(stage runview.Stage) (notes []string) {
	for _, wait := range stage.Waits {
		switch wait.Kind {
		case runview.WaitRejected:
			notes = append(notes, "rejected")
		case runview.WaitApproval:
			notes = append(notes, "needs approval")
		case runview.WaitTimer:
			if wait.Until.After(s.Now) {
				notes = append(notes, s.left(wait.Until)+" left to wait")
			}
		case runview.WaitTimeout:
			notes = append(notes, "gives up in "+s.left(wait.Until))
		case runview.WaitWindow:
			notes = append(notes, "next window in "+s.left(wait.Until))
		case runview.WaitChecks:
			checks := wait.Task.Checks
			note := fmt.Sprintf("%s %d/%d", strings.ToLower(string(wait.Task.Type)), checks.Passed, checks.Passed+checks.Failed+checks.Waiting)
			if wait.Left >= time.Second {
				note += " (" + duration.HumanDuration(wait.Left) + " left)"
			}
			notes = append(notes, note)
		}
	}
	return notes
}

// describeGates says what a stage that has not begun will wait for.
func describeGates(stage runview.Stage) string {
	var notes []string
	describe := func(format string, tasks []fleetv1.StageTask) {
		var words []string
		for _, task := range tasks {
			if task.WaitTime != nil {
				words = append(words, duration.HumanDuration(task.WaitTime.Duration)+" wait")
			} else {
				words = append(words, strings.ToLower(string(task.Type)))
			}
		}
		if len(words) > 0 {
			notes = append(notes, fmt.Sprintf(format, strings.Join(words, " and ")))
		}
	}
	describe("%s first", stage.BeforeTasks)
	describe("then %s", stage.AfterTasks)
	return strings.Join(notes, ", ")
}
