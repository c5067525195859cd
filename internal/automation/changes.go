package automation

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strings"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// targetChange is what one cluster needs a run for though the sources have nothing new: other variables
// or overrides, its removal, or the undoing of content that the sources no longer have.
type targetChange struct {
	cluster string
	hash    string
}

func changeOf(cluster, wanted string) targetChange {
	sum := sha256.Sum256([]byte(cluster + "/" + wanted))
	return targetChange{cluster, hex.EncodeToString(sum[:6])}
}

func hashesOf(changes []targetChange) (hashes []string) {
	for _, change := range changes {
		hashes = append(hashes, change.hash)
	}
	return hashes
}

// wanted returns what the sources' content means for a cluster.
func (d *decider) wanted(target rollout.Target) (fleetv1.DeliveryContent, error) {
	return manifest.Resolve(&fleetv1.ResourceSnapshotSpec{Digest: d.content.Digest, Variables: d.content.Variables, Overrides: d.content.Overrides}, target.Object)
}

// targetChanges are in the order of their hashes.
func (d *decider) targetChanges() (changes []targetChange) {
	if d.content == nil {
		return nil
	}
	release := d.step.Status.LastRelease
	for _, target := range d.selected {
		delivery := d.Deliveries[target.Name]
		if delivery == nil || delivery.Spec.State == fleetv1.DeliveryAbsent || target.Unschedulable {
			continue
		}
		isUndone := release != nil && release.ResourceSnapshotDigest == d.content.Digest && isAhead(delivery, release)
		if !isUndone && delivery.Spec.ResourceSnapshotDigest != d.content.Digest {
			continue
		}
		if wanted, err := d.wanted(target); err == nil && !holds(delivery, wanted) {
			changes = append(changes, changeOf(target.Name, manifest.ContentID(wanted)))
		}
	}
	for _, cluster := range d.leaving() {
		changes = append(changes, changeOf(cluster, string(fleetv1.DeliveryAbsent)))
	}
	slices.SortFunc(changes, func(a, b targetChange) int { return strings.Compare(a.hash, b.hash) })
	return changes
}

// leaving names the clusters that have the Placement, and are no longer selected.
func (d *decider) leaving() (clusters []string) {
	selector, err := d.Placement.Spec.TargetSelector.AsSelector()
	for name, delivery := range d.Deliveries {
		if target, exists := d.Targets[name]; err == nil && exists && !target.Unschedulable && !selector.Matches(target.Labels) && !rollout.Uninstalled(delivery) {
			clusters = append(clusters, name)
		}
	}
	return clusters
}

// holds reports whether a Delivery, which may be nil, asks for some content under any snapshot's index.
func holds(delivery *fleetv1.Delivery, content fleetv1.DeliveryContent) bool {
	if delivery == nil || delivery.Spec.State == fleetv1.DeliveryAbsent {
		return false
	}
	content.ResourceSnapshotIndex = delivery.Spec.ResourceSnapshotIndex
	return manifest.SameContent(delivery.Spec.DeliveryContent, content)
}

// isAhead reports whether a cluster has what a run gave it after a release. To give it the release would
// be a downgrade, or would undo a person's rollback.
func isAhead(delivery *fleetv1.Delivery, release *fleetv1.Release) bool {
	if delivery.Spec.ReleaseTime == nil {
		return delivery.Spec.ResourceSnapshotIndex > release.ResourceSnapshotIndex
	}
	return release.InitializedTime.Before(delivery.Spec.ReleaseTime)
}

func (d *decider) wasAttempted(change targetChange) bool {
	attempt := d.step.Status.LastAttempt
	if attempt == nil {
		return false
	}
	_, found := slices.BinarySearch(attempt.TargetChanges, change.hash)
	return found
}

// hasPassed reports whether the change's run has succeeded without it, as when its cluster was offline.
func (d *decider) hasPassed(change targetChange) bool {
	attempt, release := d.step.Status.LastAttempt, d.step.Status.LastRelease
	return d.wasAttempted(change) && attempt.InitializedTime.Equal(&release.InitializedTime) && !slices.Contains(release.ExcludedTargets, change.cluster)
}
