// Package bytelru keeps the values that were used last, up to a number of bytes.
package bytelru

import (
	"sync"

	"k8s.io/utils/lru"
)

// Cache is safe for concurrent use.
type Cache[K comparable, V any] struct {
	maxBytes int

	mutex   sync.Mutex
	entries *lru.Cache
	bytes   int
}

type entry[V any] struct {
	value V
	bytes int
}

// New returns an empty Cache.
func New[K comparable, V any](maxBytes int) *Cache[K, V] {
	c := &Cache[K, V]{maxBytes: maxBytes}
	c.entries = lru.NewWithEvictionFunc(0, func(_ lru.Key, evicted any) { c.bytes -= evicted.(entry[V]).bytes })
	return c
}

// Get counts as a use.
func (c *Cache[K, V]) Get(key K) (V, bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	found, _ := c.entries.Get(key)
	stored, isStored := found.(entry[V])
	return stored.value, isStored
}

// Put keeps the value even if it is larger than the Cache.
func (c *Cache[K, V]) Put(key K, value V, bytes int) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.entries.Remove(key)
	c.entries.Add(key, entry[V]{value, bytes})
	for c.bytes += bytes; c.bytes > c.maxBytes && c.entries.Len() > 1; {
		c.entries.RemoveOldest()
	}
}
