// Package monitor computes the health and the drift of one Placement's objects on a member. It
// returns the inventory entries that have changed, and stores none.
package monitor

import (
	"context"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice-fleet/sluice/internal/syncer/apply"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/livecache"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// RecheckInterval is how often to look at what no watch reports on.
const RecheckInterval = 15 * time.Second

// Monitor looks at one owner's objects. It is not safe for concurrent use.
type Monitor struct {
	member *member.Client
	cache  *livecache.Cache
	owner  member.Owner

	// knownDrift keeps an edited object from being compared again until it changes.
	knownDrift map[member.Ref]driftAt
	// limiters bound how often each object is corrected.
	limiters map[member.Ref]*rate.Limiter
}

// New returns a Monitor that remembers nothing. Each apply needs a new one.
func New(client *member.Client, cache *livecache.Cache, owner member.Owner) *Monitor {
	return &Monitor{member: client, cache: cache, owner: owner, knownDrift: map[member.Ref]driftAt{}, limiters: map[member.Ref]*rate.Limiter{}}
}

// Observation is the owner's objects as they are now.
type Observation struct {
	// Changed are the entries of the objects that were adopted, and of the Jobs that ended.
	Changed []inventory.Entry
	// RecheckAfter is set when an object has lost the label that watches select by.
	RecheckAfter time.Duration

	objects []*observedObject
}

// IsEmpty reports whether the inventory lists no applied object.
func (o *Observation) IsEmpty() bool { return len(o.objects) == 0 }

type observedObject struct {
	inventory.Entry

	// live is nil for an object that is gone, or could not be read.
	live *livecache.Object
	// expired says that it is a Job that a TTL has removed, or is removing.
	expired bool
	// err says why it could not be read, and watchErr why it cannot be watched.
	err, watchErr error
}

// Observe looks at the entries that were applied and are still wanted. It answers from watches,
// and asks the member only for what they lack.
func (m *Monitor) Observe(ctx context.Context, entries []inventory.Entry) *Observation {
	observation := &Observation{}
	for _, entry := range entries {
		if !entry.Dropped && entry.UID != "" {
			observation.objects = append(observation.objects, &observedObject{Entry: entry})
		}
	}
	stores, rules := m.watchAll(ctx, observation.objects), m.cache.Rules(m.owner)
	var uncached []*observedObject
	for _, o := range observation.objects {
		if store := stores[livecache.ScopeOf(o.Entry)]; store != nil {
			o.live, o.watchErr = store.Get(o.Name)
		}
		if o.live == nil && o.Job.Outcome == "" || o.watchErr != nil || o.live != nil && o.live.Rule != rules[o.GroupKind()] {
			uncached = append(uncached, o)
		}
	}
	member.InParallel(uncached, func(o *observedObject) {
		o.live = nil
		object, err := m.member.Get(ctx, o.Ref, o.Version)
		if o.err = err; object != nil {
			o.live = livecache.NewObject(object, rules[o.GroupKind()])
			if store := stores[livecache.ScopeOf(o.Entry)]; store != nil {
				store.Put(o.live)
			}
		}
	})

	for _, o := range observation.objects {
		if m.updateEntry(o) {
			observation.Changed = append(observation.Changed, o.Entry)
		}
		if o.live != nil && !o.live.Watched {
			observation.RecheckAfter = RecheckInterval
		}
	}
	return observation
}

// watchAll leaves out a kind that cannot be looked up. Reading its objects then fails with the cause.
func (m *Monitor) watchAll(ctx context.Context, objects []*observedObject) map[livecache.Scope]*livecache.Store {
	stores := map[livecache.Scope]*livecache.Store{}
	for _, o := range objects {
		scope := livecache.ScopeOf(o.Entry)
		if _, tried := stores[scope]; tried {
			continue
		}
		if stores[scope] = m.cache.Find(m.owner, scope); stores[scope] == nil {
			if at, err := m.member.Kinds.Lookup(ctx, scope.Kind); err == nil {
				stores[scope] = m.cache.Watch(m.owner, scope, at)
			}
		}
	}
	return stores
}

// updateEntry records what must still be known once the object is deleted, and reports whether
// that changed the entry.
func (m *Monitor) updateEntry(o *observedObject) bool {
	before := o.Entry
	if o.live != nil && o.live.Owner() != "" && !apply.IsShared(o.Ref) {
		if o.AdoptedBy = o.live.Owner(); o.AdoptedBy == m.owner.String() {
			o.AdoptedBy = ""
		}
	}
	if o.Job.IsSet() && o.err == nil {
		deleted := m.cache.DeletedJob(m.owner, o.Entry)
		o.Job.RecordOutcome(deleted.HealthOf(o.UID))
		o.Job.RecordOutcome(o.live.HealthOf(o.UID))
		// A TTL deletes only finished Jobs, so one that was seen deleted unfinished has not expired.
		o.expired = o.live == nil && deleted == nil || o.Job.Outcome != "" && (o.live == nil || o.live.Terminating)
	}
	return o.Entry != before
}
