package syncer

import (
	"cmp"
	"context"

	"golang.org/x/sync/semaphore"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/gzipped"
	"github.com/sluice-fleet/sluice/internal/keys"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/snapshot"
	"github.com/sluice-fleet/sluice/internal/syncer/charts"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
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

// openedSnapshot is whole and decrypted, and still compressed.
type openedSnapshot struct {
	snapshot.Opened
	name, digest string
}

// contentReader gets the objects of one Delivery's contents.
type contentReader struct {
	hub      client.Reader
	delivery *fleetv1.Delivery
	cluster  *Cluster
	renderer *charts.Renderer
	memory   *reservation
	// own is the Delivery's own snapshot. It is kept so that neither a retry nor a correction needs the hub.
	own *openedSnapshot
}

func (c *contentReader) request(isApplied bool) Request {
	return Request{Delivery: c.delivery, IsApplied: isApplied, Render: c.render, Unpack: c.unpack, Renderer: c.renderer}
}

func (c *contentReader) open(ctx context.Context, content fleetv1.DeliveryContent) (openedSnapshot, error) {
	if c.isOpen(content) {
		return *c.own, nil
	}
	stored, err := snapshot.Get(ctx, c.hub, snapshotOf(ownerOf(c.delivery), content))
	if err != nil {
		return openedSnapshot{}, err
	}
	var key keys.Key
	if stored.Spec.KeyID != "" {
		target := client.ObjectKey{Namespace: c.delivery.Namespace, Name: c.delivery.Spec.TargetName}
		if key, err = snapshot.KeyFrom(ctx, c.hub, target, content.SnapshotKey); err != nil {
			return openedSnapshot{}, err
		}
	}
	opened := openedSnapshot{name: stored.Name, digest: stored.Spec.Digest}
	if opened.Opened, err = snapshot.Open(ctx, c.hub, stored, key); err == nil && opened.digest == c.delivery.Spec.ResourceSnapshotDigest {
		*c.own = opened
	}
	return opened, err
}

func (c *contentReader) isOpen(content fleetv1.DeliveryContent) bool {
	return c.own.digest != "" && c.own.digest == content.ResourceSnapshotDigest
}

func (c *contentReader) unpackOpened(ctx context.Context, opened openedSnapshot) (manifest.Bundle, error) {
	if err := c.memory.reserve(ctx, opened.UnpackedBytes()); err != nil {
		return manifest.Bundle{}, err
	}
	bundle, err := opened.Unpack()
	return bundle, opened.invalid(ctx, err)
}

func (o openedSnapshot) invalid(ctx context.Context, err error) error {
	if err != nil && ctx.Err() == nil {
		return conditions.Problemf(fleetv1.ReasonInvalidSnapshot, "ResourceSnapshot %s: %v", o.name, err)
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
	if content.SnapshotKey != nil && (!c.isOpen(content) || c.own.HasCharts()) {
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
	} else if opened.HasCharts() {
		return manifest.Bundle{}, cmp.Or(storeErr, errNotRendered)
	}
	bundle, err := c.unpackOpened(ctx, opened)
	if err != nil {
		return manifest.Bundle{}, err
	}
	bundle, err = bundle.Render(ctx, content)
	return bundle, opened.invalid(ctx, err)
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
