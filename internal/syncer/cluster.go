package syncer

import (
	"cmp"
	"context"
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

// Apply gives the member a release, and removes what the owner applied before and no longer
// lists. It writes nothing when the member already has it. An error that a retry cannot cure is a
// [conditions.Problem].
func (c *Cluster) Apply(ctx context.Context, owner member.Owner, release apply.Release) error {
	state := c.lock(owner)
	defer state.unlock()
	inv, err := c.inventories.Load(ctx, owner)
	if err != nil {
		return err
	}
	plan := c.applier(owner).Plan(ctx, release, inv.Objects)
	if err := plan.Err(); err != nil {
		return err
	}

	// Recorded first, so that no crash leaves an object that nothing lists.
	inv.Target, inv.HealthRules = c.target, release.HealthRules
	inv.Set(plan.Entries())
	if err := state.saveInventory(ctx, inv); err != nil {
		return err
	}
	if err := state.useInventory(inv); err != nil {
		return err
	}

	err = plan.Apply(ctx)
	inv.Set(plan.Entries())
	if err != nil {
		// Also after an error, so that a retry does not write again what is done.
		return cmp.Or(state.finishWrite(ctx, inv), err)
	}
	inv.DropAllBut(plan.Refs())
	return state.prune(ctx, inv, c.pruner(owner))
}

// Prune tries again to delete what the last Apply could not, and writes no other object.
func (c *Cluster) Prune(ctx context.Context, owner member.Owner) error {
	return c.pruneStored(ctx, owner, false)
}

// Remove deletes the owner's objects, unless another SyncTarget has applied them since. It fails
// until they are really gone.
func (c *Cluster) Remove(ctx context.Context, owner member.Owner) error {
	return c.pruneStored(ctx, owner, true)
}

func (c *Cluster) pruneStored(ctx context.Context, owner member.Owner, everything bool) error {
	state := c.lock(owner)
	defer state.unlock()
	inv, err := c.inventories.Load(ctx, owner)
	if err != nil {
		return err
	}
	if inv.Target != c.target {
		state.reset()
		return nil
	}
	pruner := c.pruner(owner)
	if pruner.WaitForFinalizers = everything; everything {
		inv.DropAllBut(nil)
	}
	return state.prune(ctx, inv, pruner)
}

// Health returns the health of the objects that the owner has applied.
func (c *Cluster) Health(ctx context.Context, owner member.Owner) (monitor.Health, error) {
	state := c.lock(owner)
	defer state.unlock()
	observation, err := state.observe(ctx)
	if err != nil {
		return monitor.Health{}, err
	}
	health, changed, err := observation.Health()
	state.recordHealth(ctx, changed, health.IsTrue())
	return health, err
}

// Explain adds to health what keeps pods from running. Pods are not watched, so this costs requests.
func (c *Cluster) Explain(ctx context.Context, health monitor.Health) conditions.State {
	return health.WithPodProblems(ctx, c.member)
}

// Drift compares the owner's objects with what was applied to them, and puts them back if correct
// is set. While nothing differs, it sends no request and reads no bundle. An error asks for a
// retry, and comes with a state.
func (c *Cluster) Drift(ctx context.Context, owner member.Owner, correct bool, bundles monitor.Bundles) (conditions.State, error) {
	state := c.lock(owner)
	defer state.unlock()
	for {
		observation, err := state.observe(ctx)
		switch {
		case err != nil:
			return conditions.Unknown(fleetv1.ReasonDriftUnknown, "%v", err), err
		case observation.IsEmpty():
			return conditions.Unknown(fleetv1.ReasonDriftUnknown, "the cluster has no record of these objects"), nil
		case state.inventory.Target != c.target:
			return conditions.Unknown(fleetv1.ReasonDriftUnknown, "SyncTarget %s has applied to this cluster since", state.inventory.Target), nil
		}
		check := state.monitor.CheckDrift(ctx, observation, correct)
		if check.NeedsManifests() {
			// What looks like an edit may be another SyncTarget's release.
			if replaced, err := state.reloadInventory(ctx); err != nil {
				return conditions.Unknown(fleetv1.ReasonDriftUnknown, "%v", err), err
			} else if replaced {
				continue
			}
			check.Resolve(ctx, bundles)
		}
		state.record(ctx, check.Changed)
		state.recheckAfter(check.RecheckAfter)
		return check.State(), check.Err
	}
}

// DryRunApply returns what Apply would do. It makes Apply's own decisions, and writes nothing.
func (c *Cluster) DryRunApply(ctx context.Context, owner member.Owner, release apply.Release) ([]fleetv1.ObjectChange, error) {
	inv, err := c.inventories.Load(ctx, owner)
	if err != nil {
		return nil, err
	}
	plan := c.applier(owner).Plan(ctx, release, inv.Objects)
	writes := plan.DryRun(ctx)
	inv.Set(plan.Entries())
	inv.DropAllBut(plan.Refs())
	return append(writes, c.pruner(owner).DryRun(ctx, inv.Objects, plan.LiveUIDs()...)...), ctx.Err()
}

// DryRunRemove returns what Remove would do.
func (c *Cluster) DryRunRemove(ctx context.Context, owner member.Owner) ([]fleetv1.ObjectChange, error) {
	inv, err := c.inventories.Load(ctx, owner)
	if err != nil || inv.Target != c.target {
		return nil, err
	}
	inv.DropAllBut(nil)
	return c.pruner(owner).DryRun(ctx, inv.Objects), ctx.Err()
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

// lock is the only way to an owner's state.
func (c *Cluster) lock(owner member.Owner) *ownerState {
	for {
		c.mutex.Lock()
		state := c.owners[owner]
		if state == nil {
			state = &ownerState{
				owner: owner, target: c.target, member: c.member, cache: c.cache, inventories: c.inventories, enqueue: func() { c.changed(owner) },
			}
			c.owners[owner] = state
		}
		c.mutex.Unlock()
		if state.mutex.Lock(); !state.forgotten {
			return state
		}
		state.unlock()
	}
}

func (c *Cluster) applier(owner member.Owner) apply.Applier {
	return apply.Applier{Member: c.member, Cache: c.cache, Owner: owner}
}

func (c *Cluster) pruner(owner member.Owner) apply.Pruner {
	return apply.Pruner{Member: c.member, Owner: owner, OtherEntries: c.inventories.OtherEntries}
}
