package runview

import (
	"iter"
	"strings"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// DeliveryState is the state of a Placement on one cluster.
type DeliveryState string

// The states.
const (
	// DeliveryNotSelected and DeliveryMissing are clusters that do not have the Placement.
	DeliveryNotSelected DeliveryState = ""
	DeliveryMissing     DeliveryState = "Missing"
	// DeliveryDrifted is healthy, and differs from what was applied.
	DeliveryDrifted     DeliveryState = "Drifted"
	DeliveryHealthy     DeliveryState = "Healthy"
	DeliveryProgressing DeliveryState = "Progressing"
	DeliveryRemoving    DeliveryState = "Removing"
	DeliveryNotApplied  DeliveryState = "NotApplied"
	DeliveryFailed      DeliveryState = "Failed"
	// DeliveryUnhealthy is content that was healthy before.
	DeliveryUnhealthy DeliveryState = "Unhealthy"
	// DeliveryUnknown is a cluster that is not Ready, whose last report may be of any age.
	DeliveryUnknown DeliveryState = "Unknown"
)

// Fleet sets clusters against Placements.
type Fleet struct {
	Placements []fleetv1.Placement
	Rows       []FleetRow
	Runs       []fleetv1.UpdateRun
	// Applies are for the caller to set, if their held plans are to be among the Problems.
	Applies []infrav1.WorkspaceTemplateApply
}

// FleetRow is one cluster.
type FleetRow struct {
	rollout.Target

	// Cells has one for each Placement that was asked for.
	Cells []FleetCell
}

// FleetCell is the snapshot of one Placement that a cluster was given.
type FleetCell struct {
	State    DeliveryState
	Snapshot int32
	// Version and Commit are the snapshot's, while a run or the Placement remembers them.
	Release
	// Delivery may be nil.
	Delivery *fleetv1.Delivery
}

// Release names a snapshot for people. Either field may be empty.
type Release struct{ Version, Commit string }

// ReleaseOf takes the first commit among the sources, unless the version is the start of it.
func ReleaseOf(version string, sources []fleetv1.SourceRevision) Release {
	const shortCommit = 7
	for _, source := range sources {
		// A digest has its algorithm before a colon.
		if len(source.Revision) >= shortCommit && !strings.Contains(source.Revision, ":") && (version == "" || !strings.HasPrefix(source.Revision, version)) {
			return Release{version, source.Revision[:shortCommit]}
		}
	}
	return Release{Version: version}
}

func (r Release) String() string {
	if r.Version != "" && r.Commit != "" {
		return r.Version + "@" + r.Commit
	}
	return r.Version + r.Commit
}

// NewFleet keeps the order of the targets and of the Placements.
func NewFleet(targets []fleetv1.SyncTarget, placements []fleetv1.Placement, deliveries []fleetv1.Delivery, runs []fleetv1.UpdateRun) Fleet {
	type key struct{ target, placement string }
	byKey := make(map[key]*fleetv1.Delivery, len(deliveries))
	for i := range deliveries {
		byKey[key{deliveries[i].Spec.TargetName, deliveries[i].Spec.PlacementName}] = &deliveries[i]
	}
	rows := make([]FleetRow, len(targets))
	for i := range rows {
		rows[i].Target, _ = rollout.TargetOf(&targets[i])
	}
	for i := range placements {
		placement := &placements[i]
		selector, err := placement.Spec.TargetSelector.AsSelector()
		releases := releasesOf(placement, runs)
		for i := range rows {
			var cell FleetCell
			if cell.Delivery = byKey[key{rows[i].Name, placement.Name}]; cell.Delivery != nil && !rollout.Uninstalled(cell.Delivery) {
				spec := &cell.Delivery.Spec
				cell.State, cell.Snapshot, cell.Release = deliveryState(cell.Delivery, rows[i].Ready.IsTrue()), spec.ResourceSnapshotIndex, releases[spec.ResourceSnapshotDigest]
			} else if err == nil && selector.Matches(rows[i].Labels) {
				cell.State = DeliveryMissing
			}
			rows[i].Cells = append(rows[i].Cells, cell)
		}
	}
	return Fleet{Placements: placements, Rows: rows, Runs: runs}
}

// releasesOf returns them by the snapshot's digest.
func releasesOf(placement *fleetv1.Placement, runs []fleetv1.UpdateRun) map[string]Release {
	releases := map[string]Release{}
	for i := range runs {
		if status := &runs[i].Status; runs[i].Spec.PlacementName == placement.Name {
			releases[status.ResourceSnapshotDigestUsed] = ReleaseOf(status.VersionUsed, status.SourcesUsed)
		}
	}
	if last := placement.Status.LastRelease; last != nil {
		releases[last.ResourceSnapshotDigest] = ReleaseOf(last.Version, last.Sources)
	}
	delete(releases, "")
	return releases
}

// Deliveries are those of the fleet's cells.
func (f Fleet) Deliveries() iter.Seq[*fleetv1.Delivery] {
	return func(yield func(*fleetv1.Delivery) bool) {
		for _, row := range f.Rows {
			for _, cell := range row.Cells {
				if cell.Delivery != nil && !yield(cell.Delivery) {
					return
				}
			}
		}
	}
}

func deliveryState(delivery *fleetv1.Delivery, targetReady bool) DeliveryState {
	report := func(t conditions.Type) conditions.State {
		return conditions.GetAt(delivery.Status.Conditions, t, delivery.Generation)
	}
	switch {
	case !targetReady:
		return DeliveryUnknown
	case delivery.Spec.State == fleetv1.DeliveryAbsent:
		return DeliveryRemoving
	case report(fleetv1.DeliveryConditionReady).IsTrue() && report(fleetv1.DeliveryConditionDrifted).IsTrue():
		return DeliveryDrifted
	case report(fleetv1.DeliveryConditionReady).IsTrue():
		return DeliveryHealthy
	case report(fleetv1.DeliveryConditionApplied).IsFalse():
		return DeliveryNotApplied
	case report(fleetv1.DeliveryConditionStalled).IsTrue():
		return DeliveryFailed
	case delivery.Status.LastHealthyGeneration == delivery.Generation:
		return DeliveryUnhealthy
	}
	return DeliveryProgressing
}

// ClustersOnSnapshot counts the clusters that have a run's snapshot now. It compares digests too,
// since a Placement that was created again numbers its snapshots from 1.
func ClustersOnSnapshot(run *fleetv1.UpdateRun, deliveries []fleetv1.Delivery) (count int) {
	for i := range deliveries {
		spec := &deliveries[i].Spec
		if spec.State != fleetv1.DeliveryAbsent && spec.ResourceSnapshotIndex == run.Status.ResourceSnapshotIndexUsed &&
			(spec.ResourceSnapshotDigest == "" || spec.ResourceSnapshotDigest == run.Status.ResourceSnapshotDigestUsed) {
			count++
		}
	}
	return count
}
