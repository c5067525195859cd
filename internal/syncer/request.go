package syncer

import (
	"context"
	"fmt"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/syncer/apply"
	"github.com/sluice-fleet/sluice/internal/syncer/charts"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// Request is what one generation of a Delivery asks of a member.
type Request struct {
	Delivery *fleetv1.Delivery
	// IsApplied says that every object of the Delivery's content was written.
	IsApplied bool
	// Render returns the objects of the Delivery's content, or of an earlier one.
	Render func(context.Context, fleetv1.DeliveryContent) (manifest.Bundle, error)
	// Unpack and Renderer give the objects of the Delivery's content if Render returns errNotRendered.
	Unpack   func(context.Context) (manifest.Bundle, error)
	Renderer *charts.Renderer
}

func (r Request) owner() member.Owner { return ownerOf(r.Delivery) }

func (r Request) content() fleetv1.DeliveryContent { return r.Delivery.Spec.DeliveryContent }

func (r Request) lastHealthy() *fleetv1.DeliveryContent { return rollout.LastHealthy(r.Delivery) }

// attempt is the same for the retries of one request, and differs for the next request.
func (r Request) attempt() string { return fmt.Sprintf("%s/%d", r.Delivery.UID, r.Delivery.Generation) }

// release is the request with its objects. inv is the owner's inventory, before the apply.
func (r Request) release(ctx context.Context, bundle manifest.Bundle, inv *inventory.Inventory) apply.Release {
	spec := r.Delivery.Spec
	return apply.Release{
		Bundle: bundle, Adoption: spec.AdoptionPolicy, Attempt: r.attempt(), Rollback: spec.Rollback, Earlier: r.bundles(ctx, r.earlierContents(inv)...),
	}
}

// earlierContents are those that the member may still have objects of, likeliest first.
func (r Request) earlierContents(inv *inventory.Inventory) (contents []fleetv1.DeliveryContent) {
	if inv.Content != nil && !inv.Content.Is(r.content()) {
		contents = append(contents, inv.Content.DeliveryContent)
	}
	if last := r.lastHealthy(); last != nil && !inv.Content.Is(*last) && !manifest.SameContent(*last, r.content()) {
		contents = append(contents, *last)
	}
	return contents
}

// liveContents are those that the member's objects may be of, likeliest first.
func (r Request) liveContents(inv *inventory.Inventory) []fleetv1.DeliveryContent {
	contents := []fleetv1.DeliveryContent{r.content()}
	if r.IsApplied {
		return contents
	}
	return append(contents, r.earlierContents(inv)...)
}

func (r Request) bundles(ctx context.Context, contents ...fleetv1.DeliveryContent) apply.Bundles {
	return func(yield func(manifest.Bundle, error) bool) {
		for _, content := range contents {
			if !yield(r.Render(ctx, content)) {
				return
			}
		}
	}
}

// recordIn makes the request an inventory's content. The same content again changes nothing, so that
// a second run writes nothing.
func (r Request) recordIn(inv *inventory.Inventory) {
	if !inv.Content.Is(r.content()) {
		inv.LastHealthy = r.lastHealthy()
		inv.Content = &inventory.Content{
			DeliveryContent: r.content(), RunUID: r.Delivery.Spec.RunUID, DeliveryUID: r.Delivery.UID, Generation: r.Delivery.Generation,
		}
	}
}

// isOlderThan reports whether the member has taken a later request than this one, as it has after
// the hub is restored from a backup. content may be nil.
func (r Request) isOlderThan(content *inventory.Content) bool {
	switch {
	case content == nil:
		return false
	case content.DeliveryUID == r.Delivery.UID:
		return content.Generation > r.Delivery.Generation
	}
	return content.ResourceSnapshotIndex > r.Delivery.Spec.ResourceSnapshotIndex && !r.Delivery.Spec.Rollback
}

// recordDeleteHooksIn notes where a removal finds its hooks, which saves any other from needing a snapshot.
func (r Request) recordDeleteHooksIn(inv *inventory.Inventory, bundle manifest.Bundle) {
	if inv.DeleteHooksOf = nil; bundle.HasHooksFor(manifest.Delete) {
		inv.DeleteHooksOf = new(inv.Content.DeliveryContent)
	}
}
