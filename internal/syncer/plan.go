package syncer

import (
	"context"
	"errors"
	"slices"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/syncer/apply"
	"github.com/sluice-fleet/sluice/internal/syncer/charts"
	"github.com/sluice-fleet/sluice/internal/syncer/hooks"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
)

// update is one call of Apply, or its dry run.
type update struct {
	*ownerState
	request Request
	// inv is the inventory as the call leaves it.
	inv     *inventory.Inventory
	release apply.Release
	plan    *apply.Plan
	hooks   *hooks.Runner
	// isNewlyRendered says that the release has charts, and that the member does not have the result yet.
	isNewlyRendered bool
}

// newUpdate loads the inventory, or rebuilds a lost one, and works out what a request would write. It
// writes nothing, and changes nothing in s.
func (s *ownerState) newUpdate(ctx context.Context, r Request) (*update, error) {
	inv, err := s.inventories.Load(ctx, s.owner)
	if err != nil {
		return nil, err
	}
	u := &update{ownerState: s, request: r, inv: inv}
	inv.Revision = inv.NextRevision(r.content(), r.Delivery.Spec.Rollback)
	if err := u.render(ctx); err != nil {
		return nil, err
	}
	if !inv.IsStored() {
		if err := u.findInstallation(ctx); err != nil {
			return nil, err
		}
	}
	u.hooks = s.hookRunner(r, u.release, inv)
	u.hooks.Ordinary = u.plan.Refs()
	return u, u.hooks.Prepare(ctx)
}

// render sets the release and its plan.
func (u *update) render(ctx context.Context) error {
	bundle, err := u.request.Render(ctx, u.request.content())
	if u.isNewlyRendered = errors.Is(err, errNotRendered); u.isNewlyRendered {
		bundle, err = u.renderCharts(ctx)
	}
	if err != nil {
		return err
	}
	u.release, u.inv.HealthRules = u.request.release(ctx, bundle, u.inv), bundle.HealthRules
	release := u.release
	release.TrustsWatches = u.mayTrustWatches()
	u.plan = u.applier().Plan(ctx, release, u.inv.Objects)
	return nil
}

// mayTrustWatches is true for new content on a member that is as this process left it. A watch can still be a moment
// behind, and the edit that it then brings must count as drift. The same content again is how a person asks for a full comparison.
func (u *update) mayTrustWatches() bool {
	last := u.inventory
	return last != nil && last.IsStoredAs(u.inv) && last.IsApplied() && !last.Content.Is(u.request.content()) &&
		u.request.Delivery.Spec.DriftPolicy != fleetv1.DriftPolicyIgnore
}

// replan reads every object.
func (u *update) replan(ctx context.Context) {
	u.plan = u.applier().Plan(ctx, u.release, u.inv.Objects)
}

func (u *update) renderCharts(ctx context.Context) (manifest.Bundle, error) {
	bundle, err := u.request.Unpack(ctx)
	if err != nil {
		return bundle, err
	}
	if !u.inv.IsStored() {
		// With Helm's own number, a chart that puts it in its pods' template restarts none.
		if number, err := charts.HelmRevision(ctx, u.member, bundle); err != nil {
			return bundle, err
		} else if number > 0 {
			u.inv.Revision = inventory.Revision{Number: number, Operation: manifest.Upgrade}
		}
	}
	return u.request.Renderer.Render(ctx, u.member, bundle, u.request.content(), u.inv.Revision)
}

// findInstallation is for a member without an inventory. That may be lost, or another tool may have
// installed the release, which is then no install.
func (u *update) findInstallation(ctx context.Context) error {
	r, inv := u.request, u.inv
	hasOwn := u.plan.HasOwnObjects()
	// A first release is not worth a search of every kind.
	if isLost := r.lastHealthy() != nil || hasOwn; isLost || r.Delivery.Generation > 1 {
		complete, err := u.findObjects(ctx, r, r.lastHealthy(), inv)
		if err != nil {
			return err
		}
		if inv.Incomplete = isLost && !complete; len(inv.Objects) > 0 {
			u.replan(ctx)
		}
	}
	// A Namespace or a CRD outlives a removal, and so is no sign of an installation.
	hasOwn = hasOwn || slices.ContainsFunc(inv.Objects, func(entry inventory.Entry) bool {
		return apply.IsPrunable(entry.GroupKind(), nil) && !u.plan.Refs().Has(entry.Ref)
	})
	if inv.Revision.Operation != manifest.Install || !hasOwn && !u.plan.FindsWorkload() {
		return nil
	}
	if last := r.lastHealthy(); hasOwn && last != nil && manifest.ContentID(*last) == manifest.ContentID(r.content()) {
		inv.Revision.Operation = "" // Its hooks have run.
	} else {
		inv.Revision.Operation = manifest.Upgrade
	}
	if u.isNewlyRendered {
		return u.render(ctx)
	}
	return nil
}

// drop marks what the release no longer has.
func (u *update) drop() {
	u.inv.Set(u.plan.Entries())
	u.inv.DropAllBut(u.plan.Refs())
	// After a rollback, someone may want to look at the hook that has failed.
	if !u.release.Rollback {
		u.inv.DropHooks(u.hooks.IsDropped)
	}
}

func (u *update) dryRun(ctx context.Context) []fleetv1.ObjectChange {
	writes := u.plan.DryRun(ctx)
	u.drop()
	return slices.Concat(writes, u.hooks.DryRun(), u.pruner(u.request).DryRun(ctx, u.inv.Objects, u.plan.LiveUIDs()...))
}
