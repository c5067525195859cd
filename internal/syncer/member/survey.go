package member

import "context"

// observation is an applied object as it is now.
type observation struct {
	*entry

	// live is nil for an object that is gone, or could not be read.
	live *sighting
	// expired says that it is a Job that a TTL has removed, or is removing.
	expired bool
	// err says why it could not be read, and watchErr why it cannot be watched.
	err, watchErr error
}

// survey looks at the objects that the owner has applied and still wants. It answers from
// watches, and asks the member only for what they lack.
func (c *Cluster) survey(ctx context.Context, owner Owner) (*holding, []*observation, error) {
	h := c.held(owner)
	if h == nil || len(h.inventory.Objects) == 0 {
		var err error
		if h, err = c.reload(ctx, owner); err != nil {
			return nil, nil, err
		}
	}
	var observations, unknown []*observation
	stores := c.openAll(ctx, owner, h.inventory.Objects)
	for i := range h.inventory.Objects {
		o := &observation{entry: &h.inventory.Objects[i]}
		if o.Dropped || o.UID == "" {
			continue
		}
		observations = append(observations, o)
		if store := stores[scopeOf(*o.entry)]; store != nil {
			o.live, o.watchErr = store.get(o.Name)
		}
		if o.live == nil && o.Job.Outcome == "" || o.watchErr != nil || o.live != nil && o.live.rule != h.rules[o.groupKind()] {
			unknown = append(unknown, o)
		}
	}
	inParallel(unknown, func(o *observation) {
		o.live = nil
		object, err := c.get(ctx, *o.entry)
		if o.err = err; object != nil {
			o.live = newSighting(object, h.rules[o.groupKind()])
			if store := stores[scopeOf(*o.entry)]; store != nil {
				store.put(o.live)
			}
		}
	})

	news := false
	for _, o := range observations {
		news = c.note(owner, o) || news
		if o.live != nil && !o.live.watched {
			c.wakeAfter(owner, h, recheckInterval)
		}
	}
	if news || h.unsaved {
		c.remember(ctx, owner, h)
	}
	return h, observations, nil
}

// openAll leaves out a kind that cannot be looked up. Reading its objects then fails with the cause.
func (c *Cluster) openAll(ctx context.Context, owner Owner, entries []entry) map[scope]*store {
	stores := map[scope]*store{}
	for _, e := range entries {
		s := scopeOf(e)
		if _, tried := stores[s]; tried || e.Dropped || e.UID == "" {
			continue
		}
		if stores[s] = c.watches.find(owner, s); stores[s] == nil {
			if at, err := c.kinds.lookup(ctx, s.kind); err == nil {
				stores[s] = c.watches.open(owner, s, at)
			}
		}
	}
	return stores
}

// note records in an entry what must outlast the object, and reports whether that was news.
func (c *Cluster) note(owner Owner, o *observation) bool {
	lostTo, outcome := o.LostTo, o.Job.Outcome
	if o.live != nil && o.live.owner() != "" && !shared(o.ref) {
		if o.LostTo = o.live.owner(); o.LostTo == owner.String() {
			o.LostTo = ""
		}
	}
	if o.Job.exists() && o.err == nil {
		last := c.expired(owner, *o.entry)
		o.Job.note(last)
		o.Job.note(ifUID(o.live, o.UID))
		// One that was seen to go unfinished was deleted by someone.
		o.expired = o.live == nil && last == nil || o.Job.Outcome != "" && (o.live == nil || o.live.terminating)
	}
	return o.LostTo != lostTo || o.Job.Outcome != outcome
}
