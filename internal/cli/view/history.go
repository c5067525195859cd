package view

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/escape"
	"github.com/sluice-fleet/sluice/internal/runview"
)

// History lays out a Placement's runs, with the number of clusters that have the snapshot of each.
func History(runs []fleetv1.UpdateRun, deliveries []fleetv1.Delivery, now time.Time, columns int) []Line {
	const minMessage, maxVersion = 20, 24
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
	lines := table(rows, tableGap)
	for i, line := range lines {
		lines[i] = append(line, styled(plain, shorten(messages[i], max(columns-line.width(), minMessage))))
	}
	return lines
}
