package view

import (
	"fmt"
	"slices"

	"github.com/sluice-fleet/sluice/internal/runview"
)

// groupLines would rather show a few reasons whole than many cut short, since the cause tends to
// come last. And many failures must not push the clusters in flight off the screen.
func (s Status) groupLines(groups []*runview.ClusterGroup, size Size) (lines []Line) {
	const maxWhyRows = 4
	whyRows, explained := maxWhyRows, min(len(groups), size.Rows)
	for whyRows > 0 {
		lines = nil
		for _, g := range merged(groups, max(explained, 1)) {
			lines = append(lines, s.groupBlock(g, size.Columns, whyRows)...)
		}
		switch {
		case len(lines) <= size.Rows:
			return lines
		case explained > 1:
			explained--
		default:
			whyRows--
		}
	}

	groups, lines = merged(groups, 1), nil
	for i, g := range groups {
		block := s.groupBlock(g, size.Columns, 1)
		if len(lines)+len(block)+min(len(groups)-i-1, 1) > size.Rows {
			return append(lines, Line{styled(faint, shorten("  and "+countGroups(groups[i:]), size.Columns))})
		}
		lines = append(lines, block...)
	}
	return lines
}

// merged keeps the first groups of each state, and joins its others in one that gives no reason.
func merged(groups []*runview.ClusterGroup, kept int) (result []*runview.ClusterGroup) {
	nth := 0
	for i, g := range groups {
		if nth++; i == 0 || groups[i-1].State != g.State {
			nth = 1
		}
		switch {
		case nth <= kept:
			result = append(result, g)
		case nth == kept+1:
			result = append(result, &runview.ClusterGroup{State: g.State, Names: slices.Clone(g.Names), Deadline: g.Deadline})
		default:
			result[len(result)-1].Add(g.Deadline, g.Names...)
		}
	}
	return result
}

func (s Status) groupBlock(g *runview.ClusterGroup, columns, whyRows int) []Line {
	const indent, maxNameColumns = len("  Unhealthy  "), 100
	columns -= indent
	deadline := ""
	if !g.Deadline.IsZero() {
		deadline = "  times out in " + s.left(g.Deadline)
	}
	room := min(columns, maxNameColumns) - len(deadline)
	block := []Line{{
		styled(clusterStyle(g.State), fmt.Sprintf("  %-*s", indent-2, g.State)),
		styled(plain, shorten(listNames(g.Names, room), room)), styled(faint, deadline),
	}}
	if g.Why != "" {
		for _, text := range wrap(g.Why, columns, whyRows) {
			block = append(block, Text("%*s%s", indent, "", text))
		}
	}
	return block
}

// countGroups returns, for example, "3 more Failed, 240 more Updating". Groups are in order of state.
func countGroups(groups []*runview.ClusterGroup) (text string) {
	count := 0
	for i, g := range groups {
		count += len(g.Names)
		if i == len(groups)-1 {
			text += fmt.Sprintf("%d more %s", count, g.State)
		} else if groups[i+1].State != g.State {
			text, count = text+fmt.Sprintf("%d more %s, ", count, g.State), 0
		}
	}
	return text
}

func clusterStyle(state runview.ClusterState) style {
	switch state {
	case runview.ClusterStranded, runview.ClusterFailed:
		return red
	case runview.ClusterUnhealthy, runview.ClusterNotReady, runview.ClusterWillSkip:
		return yellow
	case runview.ClusterSkipped:
		return faint
	default:
		return cyan
	}
}
