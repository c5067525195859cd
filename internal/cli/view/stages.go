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
)

// Stages returns a run's stages in order, the deletion stage last.
func Stages(run *fleetv1.UpdateRun) []fleetv1.StageStatus {
	if deletion := run.Status.DeletionStageStatus; deletion != nil {
		return append(slices.Clip(run.Status.StagesStatus), *deletion)
	}
	return run.Status.StagesStatus
}

// OpenApproval returns the stage that waits for a decision, and the name of its ApprovalRequest.
func OpenApproval(run *fleetv1.UpdateRun) (stage, request string, found bool) {
	for _, stage := range Stages(run) {
		for _, task := range slices.Concat(stage.BeforeStageTaskStatus, stage.AfterStageTaskStatus) {
			if task.State == fleetv1.TaskWaiting && task.ApprovalRequestName != "" {
				return stage.StageName, task.ApprovalRequestName, rollout.Active(run) && run.Status.Rollback == nil
			}
		}
	}
	return "", "", false
}

// stageLines shows the stages around the current one when there is no room for all.
func (s Status) stageLines(size Size, fancy bool) []Line {
	const gap, minRows = 2, 3
	stages := Stages(s.Run)
	from, to := 0, len(stages)
	if rows := max(size.Rows, minRows); len(stages) > rows {
		shown := rows - 2
		from = min(max(currentStage(stages)-shown/2, 0), len(stages)-shown)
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
		note := s.stageNote(from+i, stages[from+i])
		lines = append(lines, append(line, styled(note.style, shorten(note.text, size.Columns-line.width()))))
	}
	if to < len(stages) {
		lines = append(lines, Line{styled(faint, "  "+conditions.Count(len(stages)-to, "later stage"))})
	}
	return lines
}

// currentStage is the one with clusters in flight, or else the last that has begun.
func currentStage(stages []fleetv1.StageStatus) (current int) {
	for i, stage := range stages {
		if stage.Counts.Updating > 0 {
			return i
		}
		if stage.StartTime != nil {
			current = i
		}
	}
	return current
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
func (s Status) stageNote(index int, stage fleetv1.StageStatus) span {
	notes, tone := s.waits(index, stage), plain
	if len(notes) > 0 {
		tone = yellow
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
	succeeded := conditions.Get(stage.Conditions, fleetv1.StagedUpdateRunConditionSucceeded).IsTrue()
	if succeeded && counts.RolledBack == 0 && stage.StartTime != nil && stage.EndTime != nil {
		notes = append(notes, "done in "+duration.HumanDuration(stage.EndTime.Sub(stage.StartTime.Time)))
	}
	if gates := s.gates(index); stage.StartTime == nil && gates != "" && rollout.Active(s.Run) && len(notes) == 0 {
		return styled(faint, gates)
	}
	return styled(tone, strings.Join(notes, ", "))
}

func (s Status) waits(index int, stage fleetv1.StageStatus) (notes []string) {
	waiting := rollout.Active(s.Run) && s.Run.Status.Rollback == nil
	for _, task := range slices.Concat(stage.BeforeStageTaskStatus, stage.AfterStageTaskStatus) {
		switch {
		case task.State == fleetv1.TaskRejected:
			notes = append(notes, "rejected")
		case task.State != fleetv1.TaskWaiting || !waiting:
		case task.Until == nil:
			notes = append(notes, "needs approval")
		case task.Until.After(s.Now):
			notes = append(notes, s.left(task.Until.Time)+" left to wait")
		}
	}
	for _, watch := range []*fleetv1.Stopwatch{stage.ReadinessWait, stage.HealthWait} {
		if timeout := s.timeout(index); waiting && watch != nil && watch.Since != nil && timeout > 0 {
			notes = append(notes, "gives up in "+s.left(watch.Since.Add(timeout-time.Duration(watch.ElapsedMilliseconds)*time.Millisecond)))
		}
	}
	return notes
}

// gates says what a stage that has not begun will wait for.
func (s Status) gates(index int) string {
	strategy := s.Run.Status.StrategyUsed
	if strategy == nil {
		return ""
	}
	if index >= len(strategy.Stages) {
		if require := strategy.DeletionStage.RequireApproval; require == nil || *require {
			return "approval first"
		}
		return ""
	}
	var notes []string
	describe := func(format string, tasks []fleetv1.StageTask) {
		var words []string
		for _, task := range tasks {
			if task.WaitTime != nil {
				words = append(words, duration.HumanDuration(task.WaitTime.Duration)+" wait")
			} else {
				words = append(words, "approval")
			}
		}
		if len(words) > 0 {
			notes = append(notes, fmt.Sprintf(format, strings.Join(words, " and ")))
		}
	}
	describe("%s first", strategy.Stages[index].BeforeStageTasks)
	describe("then %s", strategy.Stages[index].AfterStageTasks)
	return strings.Join(notes, ", ")
}

// timeout is 0 when the run does not say. The deletion stage has the last stage's.
func (s Status) timeout(index int) time.Duration {
	if strategy := s.Run.Status.StrategyUsed; strategy != nil && len(strategy.Stages) > 0 {
		if timeout := strategy.Stages[min(index, len(strategy.Stages)-1)].Timeout; timeout != nil {
			return timeout.Duration
		}
	}
	return 0
}
