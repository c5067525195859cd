package pull

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sluice-fleet/sluice/internal/heartbeat"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/syncer/hub"
)

// stayConnected follows the hub whenever it can, and otherwise has the worker go on offline. It tries at a random
// time in each heartbeat interval, so that a hub which returns hears from every syncer within one, and not from all at once.
func (s *syncer) stayConnected(ctx context.Context, worker Worker, interval time.Duration) error {
	// So that a new pod's first heartbeat does not make the target unready.
	select {
	case <-ctx.Done():
		return nil
	case <-worker.ReportChanged():
	}
	interval = cmp.Or(interval, heartbeat.DefaultInterval)
	var unauthorizedSince time.Time
	for {
		began := time.Now()
		connected, lost := context.WithCancelCause(ctx)
		c, err := s.dial(connected, lost)
		if err == nil {
			interval = c.interval
			err = s.follow(connected, worker, c)
			err, began = fmt.Errorf("the connection has ended: %w", cmp.Or(context.Cause(connected), err)), time.Now()
			c.transport.closeIdleConnections()
		}
		if lost(nil); ctx.Err() != nil {
			return nil //nolint:nilerr // The connection has ended because we were told to stop.
		}
		// An API server whose storage is failing may refuse a good token for a while.
		if !errors.Is(err, errRevoked) {
			unauthorizedSince = time.Time{}
		} else if unauthorizedSince.IsZero() {
			unauthorizedSince = began
		}
		isDisowned := errors.As(err, &disownedError{}) || !unauthorizedSince.IsZero() && time.Since(unauthorizedSince) > heartbeat.Term(interval)
		log.FromContext(ctx).Info("Cannot use the hub", "cause", err.Error(), "correctsDrift", s.hasClaim.Load() && !isDisowned)
		if s.hasClaim.Load() {
			if isDisowned {
				return errClaimLost
			}
			if err := worker.WorkOffline(ctx); err != nil {
				return err
			}
			s.Ready.Store(true)
		}
		if !sleep(ctx, time.Until(began.Add(rand.N(interval)))) {
			return nil
		}
	}
}

// follow takes the hub's Lease, and works until ctx ends.
func (s *syncer) follow(ctx context.Context, worker Worker, c *connection) error {
	hubClient, err := hub.NewClient(c.config, c.httpClient, s.Target, s.hubClock)
	if err != nil {
		return err
	}
	// Before the Lease, so that a syncer in Push mode which takes that next is sure to find the claim.
	if err := s.claim.Ensure(ctx, c.interval); err != nil {
		return err
	}
	s.hasClaim.Store(true)
	s.Ready.Store(true)
	// A token that is about to expire may not last for the wait on the Lease.
	renewAt := s.renewIfDue(ctx, c)

	holder := &heartbeat.Holder{
		Leases: c.leases, Name: names.Syncer(s.Target.Name), Identity: heartbeat.ClusterIdentity(s.cluster), Interval: c.interval,
		Clock: clock.RealClock{}, HubClock: s.hubClock, NoRetry: true,
		Report: func() heartbeat.Report {
			report := worker.Report()
			report.TokenExpiry = c.transport.token.Load().expires
			return report
		},
		Check: func(_ context.Context, lease *coordinationv1.Lease) error {
			interval, err := heartbeat.Admit(lease, s.cluster)
			if err == nil && interval != c.interval {
				err = errors.New("the hub has changed the heartbeat interval")
			}
			if err != nil {
				return fmt.Errorf("%w: %w", heartbeat.ErrLost, err)
			}
			return nil
		},
	}
	if err := holder.Acquire(ctx); err != nil {
		return err
	}
	log.FromContext(ctx).Info("Connected to the hub", "address", c.config.Host)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return holder.Keep(ctx, worker.ReportChanged()) })
	group.Go(func() error { return worker.Follow(ctx, hubClient) })
	group.Go(func() error {
		// No timer runs for long, since it would not count the time for which the machine sleeps.
		for sleep(ctx, min(renewAt.Sub(s.hubClock.Now()), c.interval)) {
			renewAt = s.renewIfDue(ctx, c)
		}
		return nil
	})
	return group.Wait()
}
