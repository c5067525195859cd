package heartbeat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	// DefaultInterval costs an idle target two writes a minute, and shows a dead syncer in 90 s.
	DefaultInterval = 30 * time.Second

	// A term is this many intervals. A holder that cannot renew gives up half an interval sooner.
	intervalsPerTerm = 3
	retryDelay       = time.Second
	releaseTimeout   = 5 * time.Second
)

// ErrLost means that the syncer must stop, because another may now act for its target.
var ErrLost = errors.New("lost the Lease")

// Holder is the syncer's side. It does not use client-go's leader election, which cannot carry a
// report, and which at this interval would leave a target without a syncer for a minute after
// every restart.
type Holder struct {
	Leases   coordinationclient.LeaseInterface
	Name     string
	Identity string
	Interval time.Duration
	Clock    clock.Clock
	// HubClock, if set, gives the times that are written in the Lease.
	HubClock clock.PassiveClock
	// Report, if set, is written with each renewal.
	Report func() Report
	// Check, if set, comes before each write. An error that wraps ErrLost is not retried.
	Check func(context.Context, *coordinationv1.Lease) error
	// NoRetry has Acquire return any error but a conflict, for a caller that spreads its retries.
	NoRetry bool

	lease   *coordinationv1.Lease
	renewed atomic.Pointer[time.Time]
}

// Term is how long others wait for a holder that has stopped renewing.
func Term(interval time.Duration) time.Duration { return intervalsPerTerm * interval }

// IsHeld reports whether the holder may act. It is safe for concurrent use, and right even in a
// process that has just been unfrozen, before Keep has noticed.
func (h *Holder) IsHeld() bool { return h.Clock.Now().Before(h.giveUpAt()) }

func (h *Holder) giveUpAt() time.Time {
	return ptr.Deref(h.renewed.Load(), time.Time{}).Add(Term(h.Interval) - h.Interval/2)
}

// Acquire returns once the Lease is free, or has gone a whole term without change, and is ours. It fails
// when ctx ends, with an ErrLost from Check, or as NoRetry says.
func (h *Holder) Acquire(ctx context.Context) error {
	var contested string // the resourceVersion that another holder last wrote
	var expiry time.Time
	for ctx.Err() == nil {
		lease, err := h.Leases.Get(ctx, h.Name, metav1.GetOptions{})
		if err == nil && h.heldByAnother(lease) {
			if lease.ResourceVersion != contested {
				contested, expiry = lease.ResourceVersion, h.Clock.Now().Add(termOf(lease))
				log.FromContext(ctx).Info("Waiting for another syncer to stop", "holder", holderOf(lease))
			}
			if h.Clock.Now().Before(expiry) {
				if err = h.awaitChange(ctx, lease, expiry); err == nil {
					continue
				}
			}
		}
		if err == nil {
			err = h.write(ctx, lease)
		}
		if err == nil || ctx.Err() != nil || errors.Is(err, ErrLost) || h.NoRetry && !apierrors.IsConflict(err) {
			return err
		}
		log.FromContext(ctx).Error(err, "Cannot take the Lease yet")
		select {
		case <-ctx.Done():
		case <-h.Clock.After(retryDelay):
		}
	}
	return ctx.Err()
}

func (h *Holder) awaitChange(ctx context.Context, lease *coordinationv1.Lease, until time.Time) error {
	watcher, err := h.Leases.Watch(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("metadata.name", h.Name).String(),
	})
	if err != nil {
		return fmt.Errorf("watching the Lease: %w", err)
	}
	defer watcher.Stop()
	for expired := h.Clock.After(until.Sub(h.Clock.Now())); ; {
		select {
		case <-expired:
			return nil
		case event := <-watcher.ResultChan():
			// A watch without a resourceVersion begins with the current state.
			if seen, ok := event.Object.(*coordinationv1.Lease); !ok || seen.ResourceVersion != lease.ResourceVersion {
				return nil
			}
		}
	}
}

// Keep renews the Lease every interval, and at once when the report has changed. It returns nil when ctx
// ends, and otherwise ErrLost.
func (h *Holder) Keep(ctx context.Context, reportChanged <-chan struct{}) error {
	for delay := h.Interval; ; {
		select {
		case <-ctx.Done():
			return nil
		case <-reportChanged:
		case <-h.Clock.After(delay):
		}
		giveUp := h.giveUpAt()
		switch err := h.renew(ctx, giveUp); {
		case err == nil:
			delay = h.Interval
		case ctx.Err() != nil:
			return nil //nolint:nilerr // The renewal failed because we were told to stop.
		case errors.Is(err, ErrLost):
			return err
		case !h.Clock.Now().Before(giveUp):
			return fmt.Errorf("%w: %w", ErrLost, err)
		default:
			log.FromContext(ctx).Error(err, "Cannot renew the Lease")
			delay = min(retryDelay, giveUp.Sub(h.Clock.Now()))
		}
	}
}

func (h *Holder) renew(ctx context.Context, giveUp time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, giveUp.Sub(h.Clock.Now()))
	defer cancel()
	err := h.write(ctx, h.lease)
	if !apierrors.IsConflict(err) {
		return err
	}
	lease, err := h.Leases.Get(ctx, h.Name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	if h.heldByAnother(lease) {
		return fmt.Errorf("%w to %s", ErrLost, holderOf(lease))
	}
	return h.write(ctx, lease)
}

// Release lets the next syncer begin at once, also if ctx has ended. Call it only after all work has stopped.
func (h *Holder) Release(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	h.renewed.Store(nil)
	lease, err := h.Leases.Get(ctx, h.Name, metav1.GetOptions{})
	if err != nil || holderOf(lease) != h.Identity {
		return err
	}
	lease.Spec.HolderIdentity = nil
	_, err = h.Leases.Update(ctx, lease, metav1.UpdateOptions{})
	return err
}

func (h *Holder) write(ctx context.Context, lease *coordinationv1.Lease) error {
	now := h.Clock.Now()
	if h.Check != nil {
		if err := h.Check(ctx, lease); err != nil {
			return err
		}
	}
	lease, hubTime := lease.DeepCopy(), cmp.Or[clock.PassiveClock](h.HubClock, h.Clock).Now()
	dropOldRefusal(lease, hubTime, holderOf(lease) != h.Identity)
	lease.Spec.HolderIdentity = &h.Identity
	lease.Spec.RenewTime = new(metav1.NewMicroTime(hubTime))
	lease.Spec.LeaseDurationSeconds = new(int32(math.Ceil(Term(h.Interval).Seconds())))
	if h.Report != nil {
		h.Report().writeTo(lease)
	}
	written, err := h.Leases.Update(ctx, lease, metav1.UpdateOptions{})
	if err != nil {
		return err
	}
	h.lease = written
	h.renewed.Store(&now)
	return nil
}

func (h *Holder) heldByAnother(lease *coordinationv1.Lease) bool {
	return holderOf(lease) != "" && holderOf(lease) != h.Identity
}
