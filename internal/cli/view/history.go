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
	rows := [][]span{cells("RUN", "SNAPSHOT", "HELD BY", "PHASE", "UPDATED", "AGE")}
	messages := []string{"MESSAGE"}
	for _, run := range runs {
		snapshot, heldBy, phase := "-", "-", cmp.Or(run.Status.Phase, fleetv1.RunPending)
		if index := run.Status.ResourceSnapshotIndexUsed; index > 0 {
			snapshot, heldBy = fmt.Sprint(index), fmt.Sprint(holders(&run.Status, deliveries))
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

// holders compares digests too, since a Placement that was re-created numbers its snapshots afresh.
func holders(run *fleetv1.UpdateRunStatus, deliveries []fleetv1.Delivery) (count int) {
	for i := range deliveries {
		spec := &deliveries[i].Spec
		if spec.State != fleetv1.DeliveryAbsent && spec.ResourceSnapshotIndex == run.ResourceSnapshotIndexUsed &&
			(spec.ResourceSnapshotDigest == "" || spec.ResourceSnapshotDigest == run.ResourceSnapshotDigestUsed) {
			count++
		}
	}
	return count
}
