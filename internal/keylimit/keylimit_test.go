package keylimit_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/sluice-fleet/sluice/internal/keylimit"
)

func TestKeysTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, fair, order := NewWithT(t), keylimit.NewFair(1, 1), ""
		var waiters sync.WaitGroup
		for _, key := range "aaaabbc" {
			waiters.Go(func() {
				release, err := fair.Acquire(t.Context(), string(key))
				g.Expect(err).NotTo(HaveOccurred())
				defer release()
				order += string(key)
				time.Sleep(time.Second)
			})
			synctest.Wait()
		}
		waiters.Wait()
		g.Expect(order).To(Equal("abcabaa"))
	})
}

func TestACancelledWaitTakesNoSlot(t *testing.T) {
	g, limit := NewWithT(t), keylimit.PerKey{Limit: 1}
	release := limit.TryAcquire("a")
	g.Expect(limit.TryAcquire("a")).To(BeNil())
	g.Expect(limit.TryAcquire("b")).NotTo(BeNil())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	g.Expect(limit.Acquire(ctx, "a")).Error().To(MatchError(context.Canceled))
	release()
	g.Expect(limit.TryAcquire("a")).NotTo(BeNil())
}
