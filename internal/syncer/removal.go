package syncer

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/syncer/apply"
	"github.com/sluice-fleet/sluice/internal/syncer/hooks"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// removal is one call of Remove, or its dry run.
type removal struct {
	*ownerState
	request Request
	inv     *inventory.Inventory
	hooks   *hooks.Runner
}

// newRemoval loads the inventory, or rebuilds a lost one. It returns nil if the objects are another SyncTarget's.
func (s *ownerState) newRemoval(ctx context.Context, r Request) (*removal, error) {
	inv, err := s.inventories.Load(ctx, s.owner)
	if err != nil {
		return nil, err
	}
	if !inv.IsStored() {
		complete, err := s.findObjects(ctx, r, new(r.content()), inv)
		if err != nil {
			return nil, err
		}
		inv.Target, inv.Incomplete = s.target, !complete
	}
	if inv.Target != s.target {
		return nil, nil
	}
	if inv.Revision.Operation != manifest.Delete {
		inv.Revision = inventory.Revision{Number: inv.Revision.Number + 1, Operation: manifest.Delete}
	}
	var bundle manifest.Bundle
	if inv.DeleteHooksOf != nil {
		if bundle, err = r.Render(ctx, *inv.DeleteHooksOf); err != nil {
			return nil, conditions.Prefix("finding the delete hooks", err)
		}
	}
	runner := s.hookRunner(r, r.release(ctx, bundle, inv), inv)
	runner.Ordinary, runner.RetriesDeleted = sets.New[member.Ref](), r.Delivery.Spec.ApplyDeadline == nil
	for _, entry := range inv.Objects {
		runner.Ordinary.Insert(entry.Ref)
	}
	return &removal{s, r, inv, runner}, runner.Prepare(ctx)
}

// remove goes as far as it can without waiting: the pre hooks, the objects, the post hooks, and what hooks have left.
func (r *removal) remove(ctx context.Context) error {
	inv, pruner := r.inv, r.pruner(r.request)
	pruner.WaitForFinalizers = true
	if err := r.hooks.Run(ctx, manifest.Pre, apply.LastWave); err != nil {
		return err
	}
	inv.Content = nil
	inv.DropAllBut(nil)
	if len(r.hooks.Pending(manifest.Post)) > 0 {
		if err := deleteDropped(ctx, inv, pruner); err != nil {
			return err
		}
		r.hooks.Ordinary = nil
		if err := r.hooks.Run(ctx, manifest.Post, apply.LastWave); err != nil {
			return err
		}
	}
	inv.DeleteHooksOf = nil
	inv.DropHooks(func(*inventory.Hook) bool { return true })
	// Before their objects go, since those would otherwise be created again after a crash.
	if len(r.hooks.Release.Hooks) > 0 {
		if err := r.saveInventory(ctx, inv); err != nil {
			return err
		}
	}
	// A lost inventory may have had some.
	if inv.HasRendered || r.request.content().SnapshotKey != nil {
		if _, err := r.rendered().Trim(ctx); err != nil && inv.HasRendered {
			return err
		}
		inv.HasRendered = false
	}
	return deleteDropped(ctx, inv, pruner)
}

func (r *removal) dryRun(ctx context.Context) []fleetv1.ObjectChange {
	hookRuns := r.hooks.DryRun()
	r.inv.DropAllBut(nil)
	r.inv.DropHooks(func(*inventory.Hook) bool { return true })
	return append(hookRuns, r.pruner(r.request).DryRun(ctx, r.inv.Objects)...)
}
