package syncer

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/syncer/apply"
	"github.com/sluice-fleet/sluice/internal/syncer/charts"
	"github.com/sluice-fleet/sluice/internal/syncer/hooks"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/livecache"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	"github.com/sluice-fleet/sluice/internal/syncer/monitor"
)

const saveTimeout = 10 * time.Second

// ownerState is what a Cluster remembers of one owner between calls, and the only writer of that
// owner's inventory. All of it can be lost: the next call loads the inventory again.
type ownerState struct {
	owner       member.Owner
	target      string
	member      *member.Client
	cache       *livecache.Cache
	inventories inventory.Store
	// enqueue asks for a reconcile of the owner's Delivery.
	enqueue func()

	// mutex guards the fields below, and is locked for the whole of a call.
	mutex sync.Mutex
	// forgotten tells a call that waited for the lock that the Cluster has dropped this state.
	forgotten bool
	// inventory and monitor are nil until an inventory is loaded.
	inventory *inventory.Inventory
	monitor   *monitor.Monitor
	// compared says that the inventory, which does not name its content, was compared with the Delivery's.
	compared bool
	// wasFoundEmpty says that the member had neither the inventory nor any object, and has not been whole since.
	wasFoundEmpty bool
	// relists is the cache's count when the inventory was last read.
	relists int64
	// saveFailed says that the inventory has changes which must be stored at the next chance.
	saveFailed bool
	// healthChanged says that it has changes which can wait until all objects are healthy.
	healthChanged bool
	recheckAt     time.Time
	// wait is what the request of waitingAttempt was last waiting for, or nil.
	wait           *hooks.Wait
	waitingAttempt string
}

func (s *ownerState) unlock() { s.mutex.Unlock() }

func (s *ownerState) applier() apply.Applier {
	return apply.Applier{Member: s.member, Cache: s.cache, Owner: s.owner}
}

func (s *ownerState) pruner(r Request) apply.Pruner {
	spec := r.Delivery.Spec
	return apply.Pruner{Member: s.member, Owner: s.owner, Inventories: s.inventories, Rollback: spec.Rollback && spec.State != fleetv1.DeliveryAbsent}
}

func (s *ownerState) rendered() charts.Store { return charts.Store{Member: s.member, Owner: s.owner} }

// hookRunner returns one for a release, which must then be prepared.
func (s *ownerState) hookRunner(r Request, release apply.Release, inv *inventory.Inventory) *hooks.Runner {
	return &hooks.Runner{
		Applier: s.applier(), Release: release, Inventory: inv, RunUID: r.Delivery.Spec.RunUID,
		Save: func(ctx context.Context) error { return s.saveInventory(ctx, inv) },
	}
}

// resume calls write, unless the request's last call ended in a wait that is not over.
func (s *ownerState) resume(ctx context.Context, r Request, write func() error) error {
	if wait := s.wait; wait != nil && s.waitingAttempt == r.attempt() {
		if isOver, err := wait.IsOver(ctx); err != nil || !isOver {
			return cmp.Or(err, error(wait))
		}
	}
	err := write()
	s.wait, _ = errors.AsType[*hooks.Wait](err)
	s.waitingAttempt = r.attempt()
	return err
}

// saveInventory is the one place that stores an inventory.
func (s *ownerState) saveInventory(ctx context.Context, inv *inventory.Inventory) error {
	return s.inventories.Save(ctx, inv)
}

// useInventory replaces the inventory, and drops what was learned about the one before.
func (s *ownerState) useInventory(inv *inventory.Inventory) error {
	if err := s.cache.SetRules(s.owner, inv.HealthRules); err != nil {
		return err
	}
	s.inventory, s.monitor = inv, monitor.New(s.member, s.cache, s.owner)
	s.compared, s.saveFailed, s.healthChanged = false, false, false
	return nil
}

// reloadInventory takes the stored inventory if someone else has changed it, as another
// SyncTarget's apply or a restore does.
func (s *ownerState) reloadInventory(ctx context.Context) (replaced bool, err error) {
	relists := s.cache.Relists()
	inv, err := s.inventories.Load(ctx, s.owner)
	if err != nil {
		return false, err
	}
	if s.relists = relists; s.inventory != nil && s.inventory.IsStoredAs(inv) {
		return false, nil
	}
	s.cache.Retain(s.owner, inv.Objects)
	return true, s.useInventory(inv)
}

func (s *ownerState) reset() {
	s.cache.Forget(s.owner)
	s.inventory, s.monitor = nil, nil
}

// prune deletes the dropped objects of inv, and stores it without them.
func (s *ownerState) prune(ctx context.Context, inv *inventory.Inventory, pruner apply.Pruner) error {
	err := deleteDropped(ctx, inv, pruner)
	return cmp.Or(s.finishWrite(ctx, inv), err)
}

// deleteDropped is prune, without storing inv.
func deleteDropped(ctx context.Context, inv *inventory.Inventory, pruner apply.Pruner) error {
	done, err := pruner.Prune(ctx, inv.Objects)
	if inv.Remove(done); err == nil && inv.Incomplete {
		inv.Incomplete, err = false, errInventoryLost
	}
	return err
}

// finishWrite stores inv after an apply or a prune, and ends the watches that it no longer needs.
func (s *ownerState) finishWrite(ctx context.Context, inv *inventory.Inventory) error {
	// What was written must be recorded, also after the deadline.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), saveTimeout)
	defer cancel()
	err := s.saveInventory(ctx, inv)
	if inv.IsEmpty() {
		s.reset()
		return err
	}
	s.cache.Retain(s.owner, inv.Watched())
	if s.inventory != inv {
		return cmp.Or(s.useInventory(inv), err)
	}
	return err
}

// observe looks at the objects of s.inventory, which it loads if need be.
func (s *ownerState) observe(ctx context.Context, r Request) (*monitor.Observation, error) {
	// A watch that has had to list again may have found a restored member.
	if s.inventory == nil || len(s.inventory.Objects) == 0 || s.relists != s.cache.Relists() {
		if _, err := s.reloadInventory(ctx); err != nil {
			return nil, err
		}
	}
	for {
		if err := s.rebuildIfStale(ctx, r); err != nil {
			return nil, err
		}
		observed := s.inventory
		observation := s.monitor.Observe(ctx, observed.Objects)
		s.recheckAfter(observation.RecheckAfter)
		// Storing may show that someone else has replaced the inventory.
		if s.record(ctx, observation.Changed); s.inventory == observed {
			return observation, nil
		}
	}
}

// record stores the entries that the monitor has changed.
func (s *ownerState) record(ctx context.Context, changed []inventory.Entry) {
	if s.inventory.Set(changed); len(changed) > 0 || s.saveFailed {
		s.saveOrRetry(ctx)
	}
}

// recordHealth is like record, but waits until all is healthy, so that a rollout of many workloads
// costs one write.
func (s *ownerState) recordHealth(ctx context.Context, changed []inventory.Entry, allHealthy bool) {
	s.inventory.Set(changed)
	if s.healthChanged = s.healthChanged || len(changed) > 0; s.healthChanged && allHealthy {
		s.healthChanged = false
		s.saveOrRetry(ctx)
	}
}

// saveOrRetry returns no error, since a failed write must not delay a report or a correction.
func (s *ownerState) saveOrRetry(ctx context.Context) {
	if s.inventory.Target != s.target {
		return
	}
	err := s.saveInventory(ctx, s.inventory)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		_, err = s.reloadInventory(ctx)
		s.enqueue()
	}
	if s.saveFailed = err != nil; s.saveFailed {
		log.FromContext(ctx).Error(err, "Cannot update the inventory")
		s.recheckAfter(monitor.RecheckInterval)
	}
}

// recheckAfter enqueues the owner after a delay, unless that is 0 or a recheck is due sooner.
func (s *ownerState) recheckAfter(delay time.Duration) {
	if now := time.Now(); delay > 0 && (!s.recheckAt.After(now) || s.recheckAt.After(now.Add(delay))) {
		s.recheckAt = now.Add(delay)
		time.AfterFunc(delay, s.enqueue)
	}
}
