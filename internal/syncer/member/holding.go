package member

import (
	"context"
	"slices"
	"time"

	"golang.org/x/time/rate"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/health"
)

// recheckInterval is how long to leave what no watch will tell of.
const recheckInterval = 15 * time.Second

// holding is what a Cluster remembers of one owner between calls. All of it can be lost.
type holding struct {
	inventory *inventory
	// unsaved says that the inventory has notes which could not be stored.
	unsaved bool
	// progressed says that it has notes on health, which can wait until all is healthy.
	progressed bool
	wakeAt     time.Time
	// rules are compiled from ruleSource.
	rules      health.Rules
	ruleSource []fleetv1.HealthRule
	// findings keep an edited object from being looked into again until it changes.
	findings map[ref]finding
	// corrections ration how often each object is put back.
	corrections map[ref]*rate.Limiter
}

// hold starts afresh from an inventory.
func (c *Cluster) hold(owner Owner, inv *inventory) (*holding, error) {
	h := &holding{inventory: inv, ruleSource: inv.HealthRules, findings: map[ref]finding{}, corrections: map[ref]*rate.Limiter{}}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	// Sightings that were judged by the same compiled rule stay good.
	if last := c.holdings[owner]; last != nil && slices.Equal(last.ruleSource, h.ruleSource) {
		h.rules = last.rules
	} else {
		var err error
		if h.rules, err = health.Compile(h.ruleSource); err != nil {
			return nil, conditions.Problemf(fleetv1.ReasonInvalidSnapshot, "%v", err)
		}
	}
	c.holdings[owner] = h
	return h, nil
}

func (c *Cluster) held(owner Owner) *holding {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.holdings[owner]
}

func (c *Cluster) rulesOf(owner Owner) health.Rules {
	if h := c.held(owner); h != nil {
		return h.rules
	}
	return nil
}

// Forget stops watching an owner's objects. It leaves them on the member.
func (c *Cluster) Forget(owner Owner) {
	c.watches.retain(owner, nil)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	delete(c.holdings, owner)
}

// commit stores an inventory, and watches no more than what it lists.
func (c *Cluster) commit(ctx context.Context, owner Owner, inv *inventory) error {
	err := c.saveInventory(ctx, inv)
	if len(inv.Objects) == 0 {
		c.Forget(owner)
		return err
	}
	c.watches.retain(owner, inv.Objects)
	if h := c.held(owner); h == nil || h.inventory != inv {
		if _, err := c.hold(owner, inv); err != nil {
			return err
		}
	}
	return err
}

// reload replaces what is held if the stored inventory has changed, as another SyncTarget's apply does.
func (c *Cluster) reload(ctx context.Context, owner Owner) (*holding, error) {
	inv, err := c.loadInventory(ctx, owner)
	if err != nil {
		return nil, err
	}
	if h := c.held(owner); h != nil && h.inventory.meta.ResourceVersion == inv.meta.ResourceVersion {
		return h, nil
	}
	c.watches.retain(owner, inv.Objects)
	return c.hold(owner, inv)
}

// remember stores what has been noted in the entries since they were applied. A failure is tried
// again, and is no reason to withhold a report or a correction.
func (c *Cluster) remember(ctx context.Context, owner Owner, h *holding) {
	if h.inventory.Target != c.target {
		return
	}
	err := c.saveInventory(ctx, h.inventory)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		_, err = c.reload(ctx, owner)
		c.changed(owner)
	}
	if h.unsaved = err != nil; h.unsaved {
		log.FromContext(ctx).Error(err, "Cannot keep notes on the member")
		c.wakeAfter(owner, h, recheckInterval)
	}
}

// wakeAfter asks for another look, unless one is due sooner.
func (c *Cluster) wakeAfter(owner Owner, h *holding, delay time.Duration) {
	if now := time.Now(); !h.wakeAt.After(now) || h.wakeAt.After(now.Add(delay)) {
		h.wakeAt = now.Add(delay)
		time.AfterFunc(delay, func() { c.changed(owner) })
	}
}
