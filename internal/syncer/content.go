package syncer

import (
	"context"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/snapshot"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	"github.com/sluice-fleet/sluice/internal/syncer/monitor"
)

func snapshotOf(owner member.Owner, content fleetv1.DeliveryContent) snapshot.Ref {
	return snapshot.Ref{Placement: owner, Index: content.ResourceSnapshotIndex, Digest: content.ResourceSnapshotDigest}
}

// render returns the objects that content, whose snapshot is stored, stands for.
func render(stored *fleetv1.ResourceSnapshot, content fleetv1.DeliveryContent) (manifest.Bundle, error) {
	bundle, err := snapshot.Render(stored.Spec, content)
	if err != nil {
		return manifest.Bundle{}, conditions.Problemf(fleetv1.ReasonInvalidSnapshot, "ResourceSnapshot %s: %v", stored.Name, err)
	}
	return bundle, nil
}

// bundle renders content. The Delivery's own snapshot is kept, compressed, so that neither a retry
// nor a correction needs the hub.
func (s *deliverySync) bundle(ctx context.Context, content fleetv1.DeliveryContent) (manifest.Bundle, error) {
	stored := s.snapshot
	if stored == nil || stored.Spec.Digest != content.ResourceSnapshotDigest {
		var err error
		if stored, err = snapshot.Get(ctx, s.hub, snapshotOf(s.owner, content)); err != nil {
			return manifest.Bundle{}, err
		}
	}
	if stored.Spec.Digest == s.delivery.Spec.ResourceSnapshotDigest {
		s.snapshot = stored
	}
	return render(stored, content)
}

// bundles yields the Delivery's content and, if that is not applied in full, the one before it.
func (s *deliverySync) bundles(ctx context.Context, isApplied bool) monitor.Bundles {
	return func(yield func(manifest.Bundle, error) bool) {
		spec := s.delivery.Spec
		if yield(s.bundle(ctx, spec.DeliveryContent)) && !isApplied && spec.LastHealthy != nil {
			yield(s.bundle(ctx, *spec.LastHealthy))
		}
	}
}
