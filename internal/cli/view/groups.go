package view

import (
	"fmt"
	"slices"
)

// groupLines would rather show a few reasons whole than many cut short, since the cause tends to
// come last. And many failures must not push the clusters in flight off the screen.
func (s Status) groupLines(groups []*group, size Size) (lines []Line) {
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
			return append(lines, Line{styled(faint, shorten("  and "+tally(groups[i:]), size.Columns))})
		}
		lines = append(lines, block...)
	}
	return lines
}

// merged keeps the first groups of each standing, and joins its others in one that gives no reason.
func merged(groups []*group, kept int) (result []*group) {
	nth := 0
	for i, g := range groups {
		if nth++; i == 0 || groups[i-1].standing != g.standing {
			nth = 1
		}
		switch {
		case nth <= kept:
			result = append(result, g)
		case nth == kept+1:
			result = append(result, &group{finding: finding{standing: g.standing}, names: slices.Clone(g.names), deadline: g.deadline})
		default:
			rest := result[len(result)-1]
			rest.names = append(rest.names, g.names...)
			rest.endsBy(g.deadline)
		}
	}
	return result
}

func (s Status) groupBlock(g *group, columns, whyRows int) []Line {
	const indent, maxNameColumns = len("  Unhealthy  "), 100
	columns -= indent
	deadline := ""
	if !g.deadline.IsZero() {
		deadline = "  times out in " + s.left(g.deadline)
	}
	room := min(columns, maxNameColumns) - len(deadline)
	block := []Line{{
		styled(g.standing.style(), fmt.Sprintf("  %-*s", indent-2, g.standing)),
		styled(plain, shorten(listNames(g.names, room), room)), styled(faint, deadline),
	}}
	if g.why != "" {
		for _, text := range wrap(g.why, columns, whyRows) {
			block = append(block, Text("%*s%s", indent, "", text))
		}
	}
	return block
}

// tally returns, for example, "3 more Failed, 240 more Updating". Groups are in order of standing.
func tally(groups []*group) (text string) {
	count := 0
	for i, g := range groups {
		count += len(g.names)
		if i == len(groups)-1 {
			text += fmt.Sprintf("%d more %s", count, g.standing)
		} else if groups[i+1].standing != g.standing {
			text, count = text+fmt.Sprintf("%d more %s, ", count, g.standing), 0
		}
	}
	return text
}
