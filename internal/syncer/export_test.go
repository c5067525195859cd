package syncer

import (
	"context"

	"github.com/sluice-fleet/sluice/internal/syncer/livecache"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// CaughtUp reports whether the watches show the owner's objects as they are.
func (c *Cluster) CaughtUp(ctx context.Context, owner member.Owner) (bool, error) {
	state := c.lock(owner)
	defer state.unlock()
	for _, entry := range state.inventory.Objects {
		object, err := c.member.Get(ctx, entry.Ref, entry.Version)
		if err != nil {
			return false, err
		}
		cached, _ := c.cache.Find(owner, livecache.ScopeOf(entry)).Get(entry.Name)
		if object == nil || !c.cache.Summarize(object).Watched {
			if cached != nil {
				return false, nil
			}
		} else if cached == nil || cached.ResourceVersion != object.GetResourceVersion() {
			return false, nil
		}
	}
	return true, nil
}
