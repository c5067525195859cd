package syncer

import (
	"cmp"
	"context"

	"golang.org/x/sync/semaphore"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/gzipped"
	"github.com/sluice-fleet/sluice/internal/keys"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/snapshot"
	"github.com/sluice-fleet/sluice/internal/syncer/charts"
	"github.com/sluice-fleet/sluice/internal/syncer/hub"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	"github.com/sluice-fleet/sluice/internal/syncer/offline"
)

// The large snapshots that are in use at once share renderBudget, which the largest fills. A small
// one never waits.
const (
	renderBudget       = 2 * manifest.MaxTextBytes
	smallSnapshotBytes = 256 << 10
)

// errNotRendered is for a content with charts. Only a run renders those, since the objects may come out otherwise.
var errNotRendered = conditions.Problemf(fleetv1.ReasonInventoryLost, "the cluster no longer has what the chart rendered; create a new run")

func snapshotOf(owner member.Owner, content fleetv1.DeliveryContent) snapshot.Ref {
	return snapshot.Ref{Placement: owner, Index: content.ResourceSnapshotIndex, Digest: content.ResourceSnapshotDigest}
}

// contentReader gets the objects of one Delivery's contents.
type contentReader struct {
	// hub is nil without a connection, and copies is nil in Push mode.
	hub      *hub.Client
	copies   *offline.Copies
	delivery *fleetv1.Delivery
	cluster  *Cluster
	renderer *charts.Renderer
	memory   *reservation
	// own is the Delivery's own snapshot. It is kept so that neither a retry nor a correction needs the hub.
	own *offline.Snapshot
}

func (c *contentReader) request(isApplied bool) Request {
	return Request{Delivery: c.delivery, IsApplied: isApplied, Render: c.render, Unpack: c.unpack, Renderer: c.renderer}
}

func (c *contentReader) open(ctx context.Context, content fleetv1.DeliveryContent) (offline.Snapshot, error) {
	if c.isOpen(content) {
		return *c.own, nil
	}
	opened, err := c.read(ctx, content)
	if err == nil && opened.Digest == c.delivery.Spec.ResourceSnapshotDigest {
		*c.own = opened
	}
	return opened, err
}

// read prefers the member's copy, since a hub that has gone silent takes a while to be noticed.
func (c *contentReader) read(ctx context.Context, content fleetv1.DeliveryContent) (offline.Snapshot, error) {
	if c.copies != nil {
		if copied, err := c.copies.Snapshot(ctx, c.delivery.Spec.PlacementName, content.ResourceSnapshotDigest); copied != nil || err != nil {
			return ptr.Deref(copied, offline.Snapshot{}), err
		}
	}
	if c.hub == nil {
		return offline.Snapshot{}, conditions.Problemf(fleetv1.ReasonSnapshotNotFound, "the cluster has no copy of snapshot %d, and the hub is away", content.ResourceSnapshotIndex)
	}
	stored, err := snapshot.Get(ctx, c.hub.Live, snapshotOf(ownerOf(c.delivery), content))
	if err != nil {
		return offline.Snapshot{}, err
	}
	var key keys.Key
	if stored.Spec.KeyID != "" {
		target := client.ObjectKey{Namespace: c.delivery.Namespace, Name: c.delivery.Spec.TargetName}
		if key, err = snapshot.KeyFrom(ctx, c.hub.Live, target, content.SnapshotKey); err != nil {
			return offline.Snapshot{}, err
		}
	}
	opened, err := snapshot.Open(ctx, c.hub.Live, stored, key)
	return offline.Snapshot{Name: stored.Name, Digest: stored.Spec.Digest, Content: opened}, err
}

func (c *contentReader) isOpen(content fleetv1.DeliveryContent) bool {
	return c.own.Digest != "" && c.own.Digest == content.ResourceSnapshotDigest
}

func (c *contentReader) unpackOpened(ctx context.Context, opened offline.Snapshot) (manifest.Bundle, error) {
	if err := c.memory.reserve(ctx, opened.Content.UnpackedBytes()); err != nil {
		return manifest.Bundle{}, err
	}
	bundle, err := opened.Content.Unpack()
	return bundle, invalidSnapshot(ctx, opened.Name, err)
}

func invalidSnapshot(ctx context.Context, name string, err error) error {
	if err != nil && ctx.Err() == nil {
		return conditions.Problemf(fleetv1.ReasonInvalidSnapshot, "ResourceSnapshot %s: %v", name, err)
	}
	return err
}

func (c *contentReader) unpack(ctx context.Context) (manifest.Bundle, error) {
	opened, err := c.open(ctx, c.delivery.Spec.DeliveryContent)
	if err != nil {
		return manifest.Bundle{}, err
	}
	return c.unpackOpened(ctx, opened)
}

func (c *contentReader) render(ctx context.Context, content fleetv1.DeliveryContent) (manifest.Bundle, error) {
	// Only an encrypted snapshot can have charts. What they rendered needs neither the hub nor a key.
	var stored charts.Stored
	var storeErr error
	if content.SnapshotKey != nil && (!c.isOpen(content) || c.own.Content.HasCharts()) {
		stored, storeErr = charts.Store{Member: c.cluster.member, Owner: ownerOf(c.delivery)}.Load(ctx, content)
	}
	if stored != nil {
		if err := c.memory.reserve(ctx, gzipped.Size(stored)); err != nil {
			return manifest.Bundle{}, err
		}
		return stored.Bundle()
	}
	opened, err := c.open(ctx, content)
	if err != nil {
		return manifest.Bundle{}, err
	} else if opened.Content.HasCharts() {
		return manifest.Bundle{}, cmp.Or(storeErr, errNotRendered)
	}
	bundle, err := c.unpackOpened(ctx, opened)
	if err != nil {
		return manifest.Bundle{}, err
	}
	bundle, err = bundle.Render(ctx, content)
	return bundle, invalidSnapshot(ctx, opened.Name, err)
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
