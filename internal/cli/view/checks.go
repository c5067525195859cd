package view

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/escape"
	"github.com/sluice-fleet/sluice/internal/runview"
)

// checkLines leaves out the details, and then the earliest checks, when there is no room for all.
func checkLines(rows []runview.CheckRow, size Size) (lines []Line) {
	for detailRows := 2; detailRows >= 0; detailRows-- {
		lines = nil
		for _, row := range rows {
			lines = append(lines, checkBlock(row, size.Columns, detailRows)...)
		}
		if len(lines) <= size.Rows {
			return lines
		}
	}
	if size.Rows <= 0 {
		return nil
	}
	hidden := len(lines) - size.Rows + 1
	return append([]Line{{styled(faint, "  "+conditions.Count(hidden, "earlier check"))}}, lines[hidden:]...)
}

func checkBlock(row runview.CheckRow, columns, detailRows int) []Line {
	const indent = len("  Cancelled  ")
	text := row.Name
	if row.Thresholds != "" {
		text += fmt.Sprintf(" = %s (%s)", cmp.Or(row.Value, "none"), row.Thresholds)
	}
	text = strings.TrimSpace(fmt.Sprintf("%s on %s, %s %s %s", text, row.Cluster, strings.ToLower(string(row.Side)), row.Stage, row.Series))
	block := []Line{{styled(checkStyle(row.State), fmt.Sprintf("  %-*s", indent-2, row.State)), styled(plain, shorten(escape.Line(text), columns-indent))}}
	if detailRows > 0 {
		for _, text := range wrap(row.Detail, columns-indent, detailRows) {
			block = append(block, Line{styled(faint, strings.Repeat(" ", indent)+text)})
		}
	}
	return block
}

func checkStyle(state runview.CheckState) style {
	switch state {
	case runview.CheckFailed:
		return red
	case runview.CheckFailing, runview.CheckNoAnswer:
		return yellow
	case runview.CheckPassed:
		return green
	case runview.CheckRunning:
		return cyan
	default:
		return faint
	}
}
