package view

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// History lays out a Placement's runs, with the number of clusters that hold the snapshot of each.
func History(runs []fleetv1.UpdateRun, deliveries []fleetv1.Delivery, now time.Time, columns int) []Line {
	const minMessage = 20
	live := map[int32]int{}
	for _, delivery := range deliveries {
		if delivery.Spec.State != fleetv1.DeliveryAbsent {
			live[delivery.Spec.ResourceSnapshotIndex]++
		}
	}
	rows := [][]span{cells("RUN", "SNAPSHOT", "HELD BY", "PHASE", "UPDATED", "AGE")}
	messages := []string{"MESSAGE"}
	for _, run := range runs {
		snapshot, heldBy, phase := "-", "-", cmp.Or(run.Status.Phase, fleetv1.RunPending)
		if index := run.Status.ResourceSnapshotIndexUsed; index > 0 {
			snapshot, heldBy = fmt.Sprint(index), fmt.Sprint(live[index])
		}
		row := cells(run.Name, snapshot, heldBy, string(phase), cmp.Or(run.Status.Progress, "-"), duration.HumanDuration(now.Sub(run.CreationTimestamp.Time)))
		row[3].style = phaseStyle(phase)
		rows, messages = append(rows, row), append(messages, printable(run.Status.Message))
	}
	lines := table(rows, tableGap)
	for i, line := range lines {
		lines[i] = append(line, styled(plain, shorten(messages[i], max(columns-line.width(), minMessage))))
	}
	return lines
}
