package view

import (
	"cmp"
	"fmt"

	"github.com/sluice-fleet/sluice/internal/runview"
)

// tableGap is kubectl's.
const tableGap = 3

// Fleet lays out targets against Placements.
func Fleet(placements []string, fleet []runview.FleetRow) []Line {
	rows := [][]span{cells(append([]string{"TARGET", "STATUS"}, placements...)...)}
	for _, target := range fleet {
		status := styled(red, cmp.Or(string(target.Ready.Reason), "Unknown"))
		if target.Ready.IsTrue() {
			status = styled(green, "Ready")
		}
		if target.Unschedulable {
			status.text += ",Unschedulable"
		}
		row := []span{styled(plain, target.Name), status}
		for _, cell := range target.Cells {
			row = append(row, fleetCell(cell))
		}
		rows = append(rows, row)
	}
	return table(rows, tableGap)
}

func fleetCell(cell runview.FleetCell) span {
	color := cyan
	switch cell.State {
	case runview.DeliveryNone:
		return styled(faint, "-")
	case runview.DeliveryHealthy:
		color = green
	case runview.DeliveryUnknown, runview.DeliveryUnhealthy:
		color = yellow
	case runview.DeliveryNotApplied, runview.DeliveryFailed:
		color = red
	case runview.DeliveryProgressing, runview.DeliveryRemoving:
	}
	return styled(color, fmt.Sprintf("%d %s", cell.Snapshot, cell.State))
}
