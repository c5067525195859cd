// Package monitor computes the health and the drift of one Placement's objects on a member. It
// returns the inventory entries that have changed, and stores none.
package monitor

import (
	"context"
	"slices"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"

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
	// corrects says whether knownDrift was found while correcting.
	corrects bool
	// limiters bound how often each object is corrected.
	limiters map[member.Ref]*correctionLimit
	// delayedClasses are the StorageClasses that are known to bind a claim only once a pod needs it.
	delayedClasses sets.Set[string]
}

// New returns a Monitor that remembers nothing. Each apply needs a new one.
func New(client *member.Client, cache *livecache.Cache, owner member.Owner) *Monitor {
	return &Monitor{
		member: client, cache: cache, owner: owner,
		knownDrift: map[member.Ref]driftAt{}, limiters: map[member.Ref]*correctionLimit{}, delayedClasses: sets.New[string](),
	}
}

// Observation is the owner's objects as they are now.
type Observation struct {
	// Changed are the entries of the objects that were adopted, and of the Jobs that ended.
	Changed []inventory.Entry
	// RecheckAfter is set when an object has lost the label that watches select by, or depends on one that is not watched.
	RecheckAfter time.Duration

	objects []*observedObject
	// unexpected count as drift, and not for health.
	unexpected []*observedObject
}

// IsEmpty reports whether the inventory lists no applied object.
func (o *Observation) IsEmpty() bool { return len(o.objects) == 0 }

type observedObject struct {
	inventory.Entry

	// live is nil for an object that is gone, or could not be read.
	live *livecache.Object
	// expired says that it is a Job that a TTL has removed, or is removing.
	expired bool
	// waitsForConsumer says that it is a claim which is meant to be pending.
	waitsForConsumer bool
	// err says why it could not be read, and watchErr why it cannot be watched.
	err, watchErr error
}

// Observe looks at the entries that were applied and are still wanted. It answers from watches,
// and asks the member only for what they lack.
func (m *Monitor) Observe(ctx context.Context, entries []inventory.Entry) *Observation {
	observation := &Observation{}
	for _, entry := range entries {
		if entry.Unexpected {
			observation.unexpected = append(observation.unexpected, &observedObject{Entry: entry})
		} else if !entry.Dropped && (entry.UID != "" || entry.Digest != "") {
			observation.objects = append(observation.objects, &observedObject{Entry: entry})
		}
	}
	m.read(ctx, slices.Concat(observation.objects, observation.unexpected))
	for _, o := range observation.objects {
		if m.updateEntry(o) {
			observation.Changed = append(observation.Changed, o.Entry)
		}
		if o.live != nil && (!o.live.Watched || !m.checkClaim(ctx, o)) {
			observation.RecheckAfter = RecheckInterval
		}
	}
	return observation
}

// checkClaim sets waitsForConsumer. It reports false if the claim's StorageClass cannot be read yet.
func (m *Monitor) checkClaim(ctx context.Context, o *observedObject) bool {
	name := o.live.UnusedClaimClass
	if name != "" && o.live.Rule == nil && !m.delayedClasses.Has(name) {
		class, _ := m.member.Get(ctx, member.Ref{Group: storagev1.GroupName, Kind: "StorageClass", Name: name}, "v1")
		if class == nil {
			return false
		}
		if class.Object["volumeBindingMode"] == string(storagev1.VolumeBindingWaitForFirstConsumer) {
			m.delayedClasses.Insert(name)
		}
	}
	o.waitsForConsumer = o.live.Rule == nil && m.delayedClasses.Has(name)
	return true
}

// read sets the live object of each, or its error.
func (m *Monitor) read(ctx context.Context, objects []*observedObject) {
	stores, rules := m.watchAll(ctx, objects), m.cache.Rules(m.owner)
	var uncached []*observedObject
	for _, o := range objects {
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
	if o.live != nil && o.live.Owner() != "" && apply.MayBeAdopted(o.Entry) {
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
