package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-fleet/sluice/internal/runview"
)

// tableGap is kubectl's.
const tableGap = 3

// stateSign is how a state looks in a table that has no room for words.
type stateSign struct {
	state runview.DeliveryState
	sign  string
	style style
}

var stateSigns = []stateSign{
	{runview.DeliveryHealthy, ".", green}, {runview.DeliveryProgressing, ">", cyan}, {runview.DeliveryRemoving, "<", cyan},
	{runview.DeliveryDrifted, "~", yellow}, {runview.DeliveryUnhealthy, "!", yellow}, {runview.DeliveryUnknown, "?", yellow},
	{runview.DeliveryNotApplied, "#", red}, {runview.DeliveryFailed, "X", red}, {runview.DeliveryMissing, "0", yellow}, {runview.DeliveryNotSelected, "-", faint},
}

func signOf(state runview.DeliveryState) stateSign {
	return stateSigns[slices.IndexFunc(stateSigns, func(s stateSign) bool { return s.state == state })]
}

// Fleet lays out targets against Placements: in words if they fit in columns, and otherwise in signs.
func Fleet(fleet runview.Fleet, columns int) []Line {
	rows := [][]span{cells("TARGET", "STATUS")}
	for _, placement := range fleet.Placements {
		rows[0] = append(rows[0], styled(plain, placement.Name))
	}
	for _, target := range fleet.Rows {
		row := []span{styled(plain, target.Name), targetStatus(target)}
		for _, cell := range target.Cells {
			row = append(row, fleetCell(cell))
		}
		rows = append(rows, row)
	}
	if lines := table(rows, tableGap); lines[0].width()-tableGap <= columns || len(fleet.Placements) < 2 {
		return lines
	}
	return compactFleet(fleet, max(columns, minColumns))
}

func targetStatus(target runview.FleetRow) span {
	status := styled(red, cmp.Or(string(target.Ready.Reason), "Unknown"))
	if target.Ready.IsTrue() {
		status = styled(green, "Ready")
	}
	if target.Unschedulable {
		status.text += ",Unschedulable"
	}
	if target.Suspended {
		status.text += ",Suspended"
	}
	return status
}

func fleetCell(cell runview.FleetCell) span {
	const maxVersion = 24
	look := signOf(cell.State)
	switch release := cell.String(); {
	case cell.State == runview.DeliveryNotSelected:
		return styled(look.style, look.sign)
	case cell.State == runview.DeliveryMissing:
		return styled(look.style, string(cell.State))
	case release != "":
		return styled(look.style, fmt.Sprintf("%d %s (%s)", cell.Snapshot, cell.State, shorten(release, maxVersion)))
	}
	return styled(look.style, fmt.Sprintf("%d %s", cell.Snapshot, cell.State))
}

// compactFleet gives each Placement a letter, and begins another table when the letters or the room run out.
func compactFleet(fleet runview.Fleet, columns int) []Line {
	const letters, maxName, statusWidth = "abcdefghijklmnopqrstuvwxyz", 18, len("Suspended")
	nameWidth := len("TARGET")
	for _, target := range fleet.Rows {
		nameWidth = max(nameWidth, min(len(target.Name), maxName))
	}
	perTable := min(len(letters), (columns-nameWidth-1-statusWidth)/2)
	var blocks [][]Line
	for from := 0; from < len(fleet.Placements); from += perTable {
		to := min(from+perTable, len(fleet.Placements))
		var key [][]span
		grid := [][]span{cells("TARGET", "STATUS")}
		for i := range to - from {
			placement := &fleet.Placements[from+i]
			release := runview.ReleaseOf(placement.Status.Version, placement.Status.Sources)
			grid[0] = append(grid[0], styled(bold, letters[i:i+1]))
			key = append(key, []span{
				styled(bold, letters[i:i+1]), styled(plain, shorten(placement.Name, columns/3)), styled(plain, shorten(cmp.Or(release.String(), "-"), columns/5)),
				styled(plain, cmp.Or(placement.Status.UpToDate, "-")), upToDateWord(placement),
			})
		}
		for _, target := range fleet.Rows {
			row := []span{styled(plain, shortenMiddle(target.Name, maxName)), shortStatus(target)}
			for _, cell := range target.Cells[from:to] {
				row = append(row, styled(signOf(cell.State).style, signOf(cell.State).sign))
			}
			grid = append(grid, row)
		}
		blocks = append(blocks, table(key, 1), table(grid, 1))
	}
	var meanings []string
	for _, look := range stateSigns {
		meanings = append(meanings, look.sign+"="+cmp.Or(string(look.state), "NotSelected"))
	}
	var legend []Line
	for _, text := range wrap(strings.Join(meanings, " "), columns, len(meanings)) {
		legend = append(legend, Line{styled(faint, text)})
	}
	return paragraphs(append(blocks, legend)...)
}

func shortStatus(target runview.FleetRow) span {
	switch {
	case !target.Ready.IsTrue():
		return styled(red, "NotReady")
	case target.Suspended:
		return styled(yellow, "Suspended")
	case target.Unschedulable:
		return styled(yellow, "Unsched.")
	}
	return styled(green, "Ready")
}

// shortenMiddle keeps the end of a name, where clusters tend to differ. Names are ASCII.
func shortenMiddle(name string, columns int) string {
	if len(name) <= columns {
		return name
	}
	head := (columns - 2) / 2
	return name[:head] + ".." + name[len(name)-(columns-2-head):]
}

// Problems lays out what needs a person.
func Problems(problems []runview.Problem, columns int) (lines []Line) {
	const indent, messageRows, maxNameColumns = len("Unhealthy  "), 4, 100
	if len(problems) == 0 {
		return []Line{Text("Nothing needs a person.")}
	}
	columns = max(columns, minColumns) - indent
	for _, problem := range problems {
		subject := cmp.Or(problem.Placement, problem.Apply)
		if len(problem.Clusters) > 0 {
			if subject != "" {
				subject += " on "
			}
			subject += listNames(problem.Clusters, min(columns, maxNameColumns)-len(subject))
		}
		color := yellow
		if problem.Kind == runview.ProblemFailed || problem.Kind == runview.ProblemNotReady {
			color = red
		}
		lines = append(lines, Line{styled(color, fmt.Sprintf("%-*s", indent, problem.Kind)), styled(bold, shorten(subject, columns))})
		for _, text := range wrap(problem.Message, columns, messageRows) {
			lines = append(lines, Text("%*s%s", indent, "", text))
		}
	}
	return lines
}
