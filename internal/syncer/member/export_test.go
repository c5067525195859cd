package member

import "context"

// CaughtUp reports whether the watches show the owner's objects as they are.
func (c *Cluster) CaughtUp(ctx context.Context, owner Owner) (bool, error) {
	entries := c.held(owner).inventory.Objects
	stores := c.openAll(ctx, owner, entries)
	for _, e := range entries {
		object, err := c.get(ctx, e)
		if err != nil {
			return false, err
		}
		seen, _ := stores[scopeOf(e)].get(e.Name)
		if object == nil || !c.sight(object).watched {
			if seen != nil {
				return false, nil
			}
		} else if seen == nil || seen.resourceVersion != object.GetResourceVersion() {
			return false, nil
		}
	}
	return true, nil
}
