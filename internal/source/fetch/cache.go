package fetch

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"time"

	"github.com/sluice-fleet/sluice/internal/bytelru"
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
	*bytelru.Cache[string, result[T]]

	// loading lets one caller load a key while the others wait for its result.
	loading keylimit.PerKey
}

func newCache[T any](maxBytes int) *cache[T] {
	return &cache[T]{bytelru.New[string, result[T]](maxBytes), keylimit.PerKey{Limit: 1}}
}

// get returns a key's result, from load unless the stored one is usable. load is given the stored value.
func (c *cache[T]) get(ctx context.Context, key string, usable func(result[T]) bool, load func(stored T) result[T]) result[T] {
	// A usable result does not wait behind another caller, for whom it is too old.
	if stored, found := c.Get(key); found && usable(stored) {
		return stored
	}
	release, err := c.loading.Acquire(ctx, key)
	if err != nil {
		return result[T]{err: err}
	}
	defer release()
	stored, found := c.Get(key)
	if found && usable(stored) {
		return stored
	}
	loaded := load(stored.value)
	// Any other error is the caller's own, such as that it was cancelled.
	if loaded.err == nil || conditions.IsProblem(loaded.err) {
		const overhead = 2 << 10
		c.Put(key, loaded, loaded.bytes+overhead)
	}
	return loaded
}

// keyOf hashes its parts, which may be credentials.
func keyOf(parts ...any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(parts) // They are strings, numbers and structs of those.
	return string(hash.Sum(nil))
}
