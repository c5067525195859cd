package fetch

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"sync"
	"time"

	"k8s.io/utils/lru"

	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/keylimit"
)

// result is what one call of a child gave.
type result[T any] struct {
	value T
	err   error
	// at is when the call began.
	at    time.Time
	bytes int
}

// cache keeps the results that were used last, up to a number of bytes.
type cache[T any] struct {
	maxBytes int
	// loading lets one caller load a key while the others wait for its result.
	loading keylimit.PerKey

	mutex   sync.Mutex
	results *lru.Cache
	bytes   int
}

func newCache[T any](maxBytes int) *cache[T] {
	c := &cache[T]{maxBytes: maxBytes, loading: keylimit.PerKey{Limit: 1}}
	c.results = lru.NewWithEvictionFunc(0, func(_ lru.Key, evicted any) { c.bytes -= evicted.(result[T]).bytes })
	return c
}

func (c *cache[T]) peek(key string) (result[T], bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	found, _ := c.results.Get(key)
	stored, isStored := found.(result[T])
	return stored, isStored
}

// get returns a key's result, from load unless the stored one is usable. load is given the stored value.
func (c *cache[T]) get(ctx context.Context, key string, usable func(result[T]) bool, load func(stored T) result[T]) result[T] {
	// A usable result does not wait behind another caller, for whom it is too old.
	if stored, found := c.peek(key); found && usable(stored) {
		return stored
	}
	release, err := c.loading.Acquire(ctx, key)
	if err != nil {
		return result[T]{err: err}
	}
	defer release()
	stored, found := c.peek(key)
	if found && usable(stored) {
		return stored
	}
	loaded := load(stored.value)
	// Any other error is the caller's own, such as that it was cancelled.
	if loaded.err == nil || conditions.IsProblem(loaded.err) {
		c.put(key, loaded)
	}
	return loaded
}

func (c *cache[T]) put(key string, added result[T]) {
	const overhead = 2 << 10
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.results.Remove(key)
	added.bytes += overhead
	c.results.Add(key, added)
	for c.bytes += added.bytes; c.bytes > c.maxBytes && c.results.Len() > 1; {
		c.results.RemoveOldest()
	}
}

// keyOf hashes its parts, which may be credentials.
func keyOf(parts ...any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(parts) // They are strings, numbers and structs of those.
	return string(hash.Sum(nil))
}
