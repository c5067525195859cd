package view

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/escape"
	"github.com/sluice-fleet/sluice/internal/runview"
)

// History lays out a Placement's runs, with the number of clusters that have the snapshot of each.
func History(runs []fleetv1.UpdateRun, deliveries []fleetv1.Delivery, now time.Time, columns int) []Line {
	const minMessage, maxVersion, noteRows = 20, 24, 3
	rows := [][]span{cells("RUN", "SNAPSHOT", "HELD BY", "PHASE", "UPDATED", "AGE")}
	messages := []string{"MESSAGE"}
	for _, run := range runs {
		snapshot, heldBy, phase := "-", "-", runview.PhaseOf(&run)
		if index := run.Status.ResourceSnapshotIndexUsed; index > 0 {
			snapshot, heldBy = fmt.Sprint(index), fmt.Sprint(runview.ClustersOnSnapshot(&run, deliveries))
		}
		if version := run.Status.VersionUsed; version != "" {
			snapshot += " (" + shorten(escape.Line(version), maxVersion) + ")"
		}
		row := cells(run.Name, snapshot, heldBy, string(phase), cmp.Or(run.Status.Progress, "-"), duration.HumanDuration(now.Sub(run.CreationTimestamp.Time)))
		row[3].style = phaseStyle(phase)
		rows, messages = append(rows, row), append(messages, escape.Line(run.Status.Message))
	}
	var lines []Line
	for i, line := range table(rows, tableGap) {
		if lines = append(lines, append(line, styled(plain, shorten(messages[i], max(columns-line.width(), minMessage))))); i == 0 {
			continue
		}
		if notes := strings.Join(runview.NotesOn(&runs[i-1]), "; "); notes != "" {
			for _, text := range wrap(notes, max(columns, minColumns)-2, noteRows) {
				lines = append(lines, Line{styled(faint, "  "+text)})
			}
		}
	}
	return lines
}
