package syncer

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	"github.com/sluice-fleet/sluice/internal/syncer/monitor"
)

// readSnapshot returns the snapshot that content names.
func readSnapshot(ctx context.Context, hub client.Reader, owner member.Owner, content fleetv1.DeliveryContent) (*fleetv1.ResourceSnapshot, error) {
	name := names.Snapshot(owner.Name, content.ResourceSnapshotIndex)
	snapshot := &fleetv1.ResourceSnapshot{}
	switch err := hub.Get(ctx, client.ObjectKey{Namespace: owner.Namespace, Name: name}, snapshot); {
	case apierrors.IsNotFound(err):
		return nil, conditions.Problemf(fleetv1.ReasonSnapshotNotFound, "ResourceSnapshot %s does not exist; create a new run", name)
	case err != nil:
		return nil, fmt.Errorf("reading ResourceSnapshot %s: %w", name, err)
	case content.ResourceSnapshotDigest != "" && content.ResourceSnapshotDigest != snapshot.Spec.Digest:
		return nil, conditions.Problemf(fleetv1.ReasonSnapshotNotFound, "ResourceSnapshot %s was replaced by other content; create a new run", name)
	}
	return snapshot, nil
}

// render returns the objects that content, whose snapshot this is, stands for.
func render(snapshot *fleetv1.ResourceSnapshot, content fleetv1.DeliveryContent) (manifest.Bundle, error) {
	bundle, err := manifest.Render(snapshot.Spec, content)
	if err != nil {
		return manifest.Bundle{}, conditions.Problemf(fleetv1.ReasonInvalidSnapshot, "ResourceSnapshot %s: %v", snapshot.Name, err)
	}
	return bundle, nil
}

// bundle renders content. The Delivery's own snapshot is kept, compressed, so that neither a retry
// nor a correction needs the hub.
func (t *task) bundle(ctx context.Context, content fleetv1.DeliveryContent) (manifest.Bundle, error) {
	snapshot := t.snapshot
	if snapshot == nil || snapshot.Spec.Digest != content.ResourceSnapshotDigest {
		var err error
		if snapshot, err = readSnapshot(ctx, t.hub, t.owner, content); err != nil {
			return manifest.Bundle{}, err
		}
	}
	if snapshot.Spec.Digest == t.delivery.Spec.ResourceSnapshotDigest {
		t.snapshot = snapshot
	}
	return render(snapshot, content)
}

// bundles yields the Delivery's content and, if that is not applied in full, the one before it.
func (t *task) bundles(ctx context.Context, inPlace bool) monitor.Bundles {
	return func(yield func(manifest.Bundle, error) bool) {
		spec := t.delivery.Spec
		if yield(t.bundle(ctx, spec.DeliveryContent)) && !inPlace && spec.LastHealthy != nil {
			yield(t.bundle(ctx, *spec.LastHealthy))
		}
	}
}
