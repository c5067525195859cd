package hub

import (
	"sync"
	"time"
)

// Clock tells the hub's time on a machine whose own may be wrong. It learns it from the Date headers of
// the hub's responses, and counts on with the monotonic clock. If it has had to be corrected it errs ahead, by at
// most a second and one request, so that it takes no deadline for later than it is.
type Clock struct {
	mutex sync.Mutex
	// It was hub on the hub when it was local here.
	local, hub time.Time
}

// NewClock returns one that begins with this machine's time.
func NewClock() *Clock {
	now := time.Now()
	return &Clock{local: now, hub: now.Round(0)}
}

// Now implements clock.PassiveClock.
func (c *Clock) Now() time.Time {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.at(time.Now())
}

// Since implements clock.PassiveClock.
func (c *Clock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// Observe takes the Date of a response, which is in whole seconds, and this machine's times of the request.
func (c *Clock) Observe(sent, received, date time.Time) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if latest := date.Add(time.Second); c.at(received).Before(date) || c.at(sent).After(latest) {
		c.local, c.hub = sent, latest
	}
}

func (c *Clock) at(local time.Time) time.Time { return c.hub.Add(local.Sub(c.local)) }
