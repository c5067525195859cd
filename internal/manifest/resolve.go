package manifest

import (
	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// Resolve fixes what a snapshot means for one cluster. It is cheap, and does not read the
// snapshot's Content. Every error is a [conditions.Problem].
func Resolve(snapshot *fleetv1.ResourceSnapshotSpec, _ *fleetv1.SyncTarget) (fleetv1.DeliveryContent, error) {
	return fleetv1.DeliveryContent{ResourceSnapshotIndex: snapshot.Index, ResourceSnapshotDigest: snapshot.Digest}, nil
}
