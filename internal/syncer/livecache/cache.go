// Package livecache watches the applied objects on a member, and keeps a small summary of each.
package livecache

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/health"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// Cache keeps one watch for each kind and namespace that has an applied object. They select by
// label, so the size of the member does not matter.
type Cache struct {
	ctx     context.Context //nolint:containedctx // Watches outlive the calls that start them.
	member  *member.Client
	changed func(member.Owner)

	relists atomic.Int64

	mutex   sync.Mutex
	watches map[Scope]*scopeWatch
	rules   map[member.Owner]healthRules
}

// Scope is what one watch covers.
type Scope struct {
	Kind      schema.GroupVersionKind
	Namespace string
}

// ScopeOf returns the scope that an applied object is watched in.
func ScopeOf(entry inventory.Entry) Scope {
	return Scope{entry.GroupKind().WithVersion(entry.Version), entry.Namespace}
}

type scopeWatch struct {
	store  *Store
	stop   func()
	owners sets.Set[member.Owner]
}

type healthRules struct {
	source   []fleetv1.HealthRule
	compiled health.Rules
}

// New returns a Cache whose watches end with ctx. It calls changed after each event in a scope
// that the owner watches.
func New(ctx context.Context, client *member.Client, changed func(member.Owner)) *Cache {
	return &Cache{ctx: ctx, member: client, changed: changed, watches: map[Scope]*scopeWatch{}, rules: map[member.Owner]healthRules{}}
}

// SetRules sets the health rules for an owner's objects. Unchanged rules are not compiled again,
// so that the Objects computed with them stay valid.
func (c *Cache) SetRules(owner member.Owner, source []fleetv1.HealthRule) error {
	c.mutex.Lock()
	unchanged := slices.Equal(c.rules[owner].source, source)
	c.mutex.Unlock()
	if unchanged {
		return nil
	}
	compiled, err := health.Compile(source)
	if err != nil {
		return conditions.Problemf(fleetv1.ReasonInvalidSnapshot, "%v", err)
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.rules[owner] = healthRules{source, compiled}
	return nil
}

// Rules returns an owner's health rules.
func (c *Cache) Rules(owner member.Owner) health.Rules {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.rules[owner].compiled
}

// Summarize is NewObject with the rules of the Placement that the object names as its owner.
func (c *Cache) Summarize(object *unstructured.Unstructured) *Object {
	owner, _ := fieldAt(object.Object, "metadata", "annotations", fleetv1.OwnerAnnotation).(string)
	return NewObject(object, c.Rules(member.ParseOwner(owner))[object.GroupVersionKind().GroupKind()])
}

// Watch returns a scope's Store, which is kept current from now on.
func (c *Cache) Watch(owner member.Owner, scope Scope, at member.Endpoint) *Store {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.watches[scope] == nil {
		c.watches[scope] = c.start(c.member.Watcher(at, scope.Namespace))
	}
	c.watches[scope].owners.Insert(owner)
	return c.watches[scope].store
}

// Relists counts the times that a watch has ended, and has listed its objects again.
func (c *Cache) Relists() int64 { return c.relists.Load() }

// Find returns nil for a scope that the owner does not watch.
func (c *Cache) Find(owner member.Owner, scope Scope) *Store {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if running := c.watches[scope]; running != nil && running.owners.Has(owner) {
		return running.store
	}
	return nil
}

// Current returns an applied object as a working watch last saw it, or nil. It never waits.
func (c *Cache) Current(owner member.Owner, entry inventory.Entry) *Object {
	if store := c.Find(owner, ScopeOf(entry)); store != nil {
		return store.current(entry.Name)
	}
	return nil
}

// DeletedJob returns a Job with a TTL as it was when the watch saw its deletion, or nil.
func (c *Cache) DeletedJob(owner member.Owner, entry inventory.Entry) *Object {
	if store := c.Find(owner, ScopeOf(entry)); store != nil {
		return store.deletedJob(entry.UID)
	}
	return nil
}

// Retain ends the owner's watches, except those that entries need.
func (c *Cache) Retain(owner member.Owner, entries []inventory.Entry) {
	needed, uids := sets.New[Scope](), sets.New[types.UID]()
	for _, entry := range entries {
		needed.Insert(ScopeOf(entry))
		uids.Insert(entry.UID)
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	maps.DeleteFunc(c.watches, func(scope Scope, running *scopeWatch) bool {
		running.store.forgetDeletedJobs(func(job *Object) bool { return job.Owner() == owner.String() && !uids.Has(job.UID) })
		if needed.Has(scope) || running.owners.Delete(owner).Len() > 0 {
			return false
		}
		running.stop()
		return true
	})
}

// Forget ends all of the owner's watches, and drops its rules.
func (c *Cache) Forget(owner member.Owner) {
	c.Retain(owner, nil)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	delete(c.rules, owner)
}

func (c *Cache) start(objects dynamic.ResourceInterface) *scopeWatch {
	ctx, stop := context.WithCancel(c.ctx)
	running := &scopeWatch{stop: stop, owners: sets.New[member.Owner]()}
	running.store = newStore(func() { c.notify(running) })
	go c.keepCurrent(ctx, objects, reflectorStore{running.store, c.Summarize})
	return running
}

func (c *Cache) notify(running *scopeWatch) {
	c.mutex.Lock()
	owners := running.owners.UnsortedList()
	c.mutex.Unlock()
	for _, owner := range owners {
		c.changed(owner)
	}
}
