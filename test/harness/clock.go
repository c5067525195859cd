package harness

import (
	"sync/atomic"
	"time"
)

// offsetClock runs with the real clock, ahead of it by an offset. It is not a stopped clock, because
// the API server's timestamps move on, and runs are ordered by when they initialized.
type offsetClock struct{ nanoseconds atomic.Int64 }

func (c *offsetClock) offset() time.Duration { return time.Duration(c.nanoseconds.Load()) }

func (c *offsetClock) Now() time.Time { return time.Now().Add(c.offset()) }

func (c *offsetClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }
