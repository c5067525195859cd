package hub

import (
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestClockFollowsTheHubAndErrsAhead(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 1))
	clock := NewClock()
	local := time.Now()
	for _, offset := range []time.Duration{time.Hour, -time.Hour, 5 * time.Second} {
		for range 100 {
			there, back := time.Duration(random.Int64N(int64(time.Second))), time.Duration(random.Int64N(int64(time.Second)))
			received := local.Add(there + back)
			clock.Observe(local, received, local.Add(there+offset).Round(0).Truncate(time.Second))
			ahead := clock.at(received).Sub(received.Round(0).Add(offset))
			g.Expect(ahead).To(And(BeNumerically(">=", -time.Millisecond), BeNumerically("<=", time.Second+there+time.Millisecond)))
			local = received.Add(time.Duration(random.Int64N(int64(time.Minute))))
		}
	}
}

func TestClockThatIsRightStaysAsItIs(t *testing.T) {
	clock, sent := NewClock(), time.Now()
	clock.Observe(sent, time.Now(), sent.Truncate(time.Second))
	NewWithT(t).Expect(clock.Now()).To(BeTemporally("~", time.Now(), 100*time.Millisecond))
}
