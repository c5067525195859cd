package syncer

import (
	"context"

	"golang.org/x/sync/semaphore"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/snapshot"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// The large snapshots that are in use at once share renderBudget, which the largest fills. A small
// one never waits.
const (
	renderBudget       = 2 * manifest.MaxTextBytes
	smallSnapshotBytes = 256 << 10
)

func snapshotOf(owner member.Owner, content fleetv1.DeliveryContent) snapshot.Ref {
	return snapshot.Ref{Placement: owner, Index: content.ResourceSnapshotIndex, Digest: content.ResourceSnapshotDigest}
}

// render returns the objects that content, whose snapshot is stored, stands for.
func render(ctx context.Context, stored *fleetv1.ResourceSnapshot, content fleetv1.DeliveryContent) (manifest.Bundle, error) {
	bundle, err := snapshot.Render(ctx, stored.Spec, content)
	if err != nil && ctx.Err() == nil {
		return manifest.Bundle{}, conditions.Problemf(fleetv1.ReasonInvalidSnapshot, "ResourceSnapshot %s: %v", stored.Name, err)
	}
	return bundle, err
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
	if err := s.memory.reserve(ctx, snapshot.UnpackedBytes(stored.Spec)); err != nil {
		return manifest.Bundle{}, err
	}
	return render(ctx, stored, content)
}

// reservation is one reconcile's share of the renderBudget.
type reservation struct {
	budget *semaphore.Weighted
	bytes  int64
}

// reserve takes a share only once, since two reconciles that each waited for a second would deadlock.
func (r *reservation) reserve(ctx context.Context, bytes int64) error {
	if bytes = min(bytes, renderBudget); r.bytes > 0 || bytes <= smallSnapshotBytes {
		return nil
	}
	if err := r.budget.Acquire(ctx, bytes); err != nil {
		return err
	}
	r.bytes = bytes
	return nil
}

func (r *reservation) release() { r.budget.Release(r.bytes) }
