package syncer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/syncer/apply"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/livecache"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	"github.com/sluice-fleet/sluice/internal/syncer/monitor"
)

// Cluster is a member, reached with one set of credentials. Calls for one owner wait for each
// other. Calls for different owners, and dry runs, do not.
type Cluster struct {
	target      string
	member      *member.Client
	cache       *livecache.Cache
	inventories inventory.Store
	changed     func(member.Owner)
	stopWatches func()

	mutex  sync.Mutex
	owners map[member.Owner]*ownerState
}

// NewCluster returns a SyncTarget's Cluster, which lives until Close, or until ctx ends. It calls
// changed when an owner's health or drift may have changed.
func NewCluster(ctx context.Context, target string, client *member.Client, changed func(member.Owner)) *Cluster {
	ctx, stop := context.WithCancel(ctx)
	return &Cluster{
		target: target, member: client, cache: livecache.New(ctx, client, changed), inventories: inventory.Store{Member: client},
		changed: changed, stopWatches: stop, owners: map[member.Owner]*ownerState{},
	}
}

// Close ends the Cluster's watches.
func (c *Cluster) Close() { c.stopWatches() }

// Apply gives the member the request's content, and removes what the owner applied before and no
// longer lists. It writes nothing when the member already has it, and begins no write to an object
// once ctx has ended. An error that a retry cannot cure is a [conditions.Problem]. After a [hooks.Wait], call it again.
//
// A rollback returns the adopted objects that it has left in place.
func (c *Cluster) Apply(ctx context.Context, r Request) (handedBack []member.Ref, _ error) {
	state := c.lock(r.owner())
	defer state.unlock()
	err := state.resume(ctx, r, func() error {
		u, err := state.newUpdate(ctx, r)
		if err == nil {
			handedBack, err = u.apply(ctx)
		}
		return err
	})
	return handedBack, err
}

// Prune tries again to delete what the last Apply could not, and writes no other object.
func (c *Cluster) Prune(ctx context.Context, r Request) error {
	state := c.lock(r.owner())
	defer state.unlock()
	if _, err := state.reloadInventory(ctx); err != nil {
		return err
	}
	if err := state.rebuildIfStale(ctx, r); err != nil {
		return err
	}
	if state.inventory.Target != c.target {
		state.reset()
		return nil
	}
	return state.prune(ctx, state.inventory, state.pruner(r))
}

// Remove deletes the owner's objects, unless another SyncTarget has applied them since. It fails
// until they are really gone.
func (c *Cluster) Remove(ctx context.Context, r Request) error {
	state := c.lock(r.owner())
	defer state.unlock()
	return state.resume(ctx, r, func() error {
		removal, err := state.newRemoval(ctx, r)
		if err != nil {
			return err
		} else if removal == nil {
			state.reset()
			return nil
		}
		err = removal.remove(ctx)
		return cmp.Or(state.finishWrite(ctx, removal.inv), err)
	})
}

// Progress says how far the member's inventory has come with a request's content.
func (c *Cluster) Progress(ctx context.Context, r Request) (applied, pruned bool, _ error) {
	inv, err := c.inventories.Load(ctx, r.owner())
	if err != nil || inv.Target != c.target || !inv.Content.Is(r.content()) || !inv.IsApplied() {
		return false, false, err
	}
	return true, !slices.ContainsFunc(inv.Objects, func(entry inventory.Entry) bool { return entry.Dropped }), nil
}

// LastHealthy returns the content that was last healthy on the member before the request's run, or nil.
func (c *Cluster) LastHealthy(ctx context.Context, r Request) (*fleetv1.DeliveryContent, error) {
	inv, err := c.inventories.Load(ctx, r.owner())
	if err != nil || inv.Content == nil {
		return nil, err
	}
	if inv.IsApplied() && inv.Content.RunUID != r.Delivery.Spec.RunUID {
		if health, err := c.Health(ctx, r); err == nil && health.IsTrue() {
			return &inv.Content.DeliveryContent, nil
		}
	}
	return inv.LastHealthy, nil
}

// Health returns the health of the objects that the owner has applied.
func (c *Cluster) Health(ctx context.Context, r Request) (monitor.Health, error) {
	state := c.lock(r.owner())
	defer state.unlock()
	observation, err := state.observe(ctx, r)
	if errors.Is(err, errRebuilt) {
		return monitor.Health{State: conditions.False(fleetv1.ReasonObjectMissing, "%v", err), Rebuilt: true}, nil
	} else if err != nil {
		return monitor.Health{}, err
	}
	health, changed, err := observation.Health()
	if err == nil {
		health.Rebuilt = health.Reason == fleetv1.ReasonObjectMissing && (state.wasFoundEmpty || r.reportsRebuilt())
		state.wasFoundEmpty = health.Rebuilt
	}
	state.recordHealth(ctx, changed, health.IsTrue())
	return health, err
}

// Explain adds to health what keeps pods from running. Pods are not watched, so this costs requests.
func (c *Cluster) Explain(ctx context.Context, health monitor.Health) conditions.State {
	return health.WithPodProblems(ctx, c.member)
}

// Drift is the result of comparing an owner's objects with what was applied to them.
type Drift struct {
	conditions.State

	// Corrections are of the objects that were put back.
	Corrections []apply.Correction
}

// Drift compares the owner's objects with what was applied to them, and puts them back unless the
// policy is Report, or the Delivery is suspended. While nothing differs, it sends no request and renders
// nothing. An error asks for a retry, and comes with a state.
func (c *Cluster) Drift(ctx context.Context, r Request) (Drift, error) {
	state := c.lock(r.owner())
	defer state.unlock()
	unknown := func(format string, args ...any) Drift {
		return Drift{State: conditions.Unknown(fleetv1.ReasonDriftUnknown, format, args...)}
	}
	for {
		observation, err := state.observe(ctx, r)
		switch {
		case errors.Is(err, errRebuilt):
			return unknown("%v", err), nil
		case err != nil:
			return unknown("%v", err), err
		case observation.IsEmpty():
			return unknown("the cluster has no record of these objects"), nil
		case state.inventory.Target != c.target:
			return unknown("SyncTarget %s has applied to this cluster since", state.inventory.Target), nil
		case r.IsApplied && !state.inventory.Content.Is(r.content()) && r.isOlderThan(state.inventory.Content):
			return unknown("the cluster has snapshot %d, from a later run than this Delivery's; create a new run", state.inventory.Content.ResourceSnapshotIndex), nil
		}
		check := state.monitor.CheckDrift(ctx, observation, r.Delivery.Spec.DriftPolicy != fleetv1.DriftPolicyReport && !isSuspended(r.Delivery))
		if check.NeedsManifests() {
			// What looks like an edit may be another SyncTarget's release, or a restore.
			if replaced, err := state.reloadInventory(ctx); err != nil {
				return unknown("%v", err), err
			} else if replaced {
				continue
			}
			check.Resolve(ctx, r.bundles(ctx, r.liveContents(state.inventory)...))
		}
		state.record(ctx, check.Changed)
		state.recheckAfter(check.RecheckAfter)
		return Drift{check.State(), check.Corrections}, check.Err
	}
}

// Contents returns those that Drift may have to render.
func (c *Cluster) Contents(ctx context.Context, r Request) (_ []fleetv1.DeliveryContent, err error) {
	inv := &inventory.Inventory{}
	if !r.IsApplied {
		if inv, err = c.inventories.Load(ctx, r.owner()); err != nil {
			return nil, err
		}
	}
	return r.liveContents(inv), nil
}

// DryRunApply returns what Apply would do. It makes Apply's own decisions, and writes nothing.
func (c *Cluster) DryRunApply(ctx context.Context, r Request) ([]fleetv1.ObjectChange, error) {
	u, err := c.newState(r.owner()).newUpdate(ctx, r)
	if err != nil {
		return nil, err
	}
	return u.dryRun(ctx), ctx.Err()
}

// DryRunRemove returns what Remove would do.
func (c *Cluster) DryRunRemove(ctx context.Context, r Request) ([]fleetv1.ObjectChange, error) {
	removal, err := c.newState(r.owner()).newRemoval(ctx, r)
	if err != nil || removal == nil {
		return nil, err
	}
	return removal.dryRun(ctx), ctx.Err()
}

// Forget stops watching an owner's objects. It leaves them on the member.
func (c *Cluster) Forget(owner member.Owner) {
	state := c.lock(owner)
	defer state.unlock()
	state.reset()
	c.mutex.Lock()
	defer c.mutex.Unlock()
	state.forgotten = true
	delete(c.owners, owner)
}

// lock is the only way to the state that an owner's calls share.
func (c *Cluster) lock(owner member.Owner) *ownerState {
	for {
		c.mutex.Lock()
		state := c.owners[owner]
		if state == nil {
			state = c.newState(owner)
			c.owners[owner] = state
		}
		c.mutex.Unlock()
		if state.mutex.Lock(); !state.forgotten {
			return state
		}
		state.unlock()
	}
}

func (c *Cluster) newState(owner member.Owner) *ownerState {
	return &ownerState{owner: owner, target: c.target, member: c.member, cache: c.cache, inventories: c.inventories, enqueue: func() { c.changed(owner) }}
}
