// Package pull runs a syncer on its member: it keeps pods apart there, logs in to the hub, and connects again
// when the hub has been away.
package pull

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sluice-fleet/sluice/internal/heartbeat"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/syncer/hub"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	"github.com/sluice-fleet/sluice/internal/syncer/offline"
	"github.com/sluice-fleet/sluice/internal/syncerpod"
)

const retryDelay = time.Second

var errClaimLost = errors.New("another syncer takes over, or the hub has disowned this one")

// Worker is what a syncer does in both modes.
type Worker interface {
	// Run probes the member, and reconciles, until ctx ends. It returns once all work has stopped.
	Run(ctx context.Context) error
	// Follow takes the work from a hub until ctx ends.
	Follow(ctx context.Context, hub *hub.Client) error
	// WorkOffline takes it from the copies on the member, until the next Follow.
	WorkOffline(ctx context.Context) error
	Report() heartbeat.Report
	// ReportChanged first receives when the member has been probed.
	ReportChanged() <-chan struct{}
}

// Options describe a syncer.
type Options struct {
	Target client.ObjectKey
	// Identity is the pod's.
	Identity  string
	NewWorker func(*offline.Copies) Worker
	// Ready is set once the hub has admitted this syncer, or it works offline. A Deployment keeps the pod before it until then.
	Ready *atomic.Bool
}

type syncer struct {
	Options

	cluster     types.UID
	credentials credentials
	hubClock    *hub.Clock
	// podLease is on the member, since two pods must not act at once while the hub is away either.
	podLease *heartbeat.Holder
	copies   *offline.Copies
	claim    offline.Claim
	// hasClaim says that the claim was valid when it was last written or read.
	hasClaim atomic.Bool
}

// Run acts for a SyncTarget until ctx ends. It outlasts the member's API server too, since a restart of its pod would come later each time.
func Run(ctx context.Context, memberConfig *rest.Config, o Options) error {
	leases, err := coordinationclient.NewForConfig(memberConfig)
	if err != nil {
		return err
	}
	name := names.PullSyncer(o.Target.Namespace, o.Target.Name)
	s := &syncer{Options: o, hubClock: hub.NewClock()}
	s.podLease = &heartbeat.Holder{
		Leases: leases.Leases(names.MemberNamespace), Name: name, Identity: o.Identity, Interval: offline.CheckInterval, Clock: clock.RealClock{}, Check: s.checkClaim,
	}
	memberClient, err := member.NewClient(member.GuardWrites(memberConfig, s.podLease.IsHeld))
	if err != nil {
		return err
	}
	s.credentials = credentials{secrets: memberClient.Core.Secrets(names.MemberNamespace), name: name}
	s.copies, s.claim = &offline.Copies{Member: memberClient, Target: o.Target}, offline.Claim{Member: memberClient, Target: o.Target}
	for {
		err := s.takeTurn(ctx)
		if ctx.Err() != nil {
			return s.release(ctx)
		}
		log.FromContext(ctx).Info("Stopped all work, to begin again", "cause", err.Error())
		sleep(ctx, retryDelay)
	}
}

func (s *syncer) release(ctx context.Context) error {
	if !s.podLease.IsHeld() {
		return nil
	}
	return s.podLease.Release(ctx)
}

// takeTurn waits for the Lease on the member, and works until that or the claim is lost.
func (s *syncer) takeTurn(ctx context.Context) error {
	s.hasClaim.Store(false)
	if err := s.acquire(ctx); err != nil {
		return err
	}
	claim, err := s.claim.Get(ctx)
	if err == nil && !claim.IsValid {
		err = s.dropClaim(ctx)
	}
	if err != nil {
		return err
	}
	s.hasClaim.Store(claim.IsValid)

	worker := s.NewWorker(s.copies)
	group, working := errgroup.WithContext(ctx)
	group.Go(func() error { return s.podLease.Keep(working, nil) })
	group.Go(func() error { return worker.Run(working) })
	group.Go(func() error { return s.stayConnected(working, worker, claim.HeartbeatInterval) })
	if err = group.Wait(); errors.Is(err, errClaimLost) {
		return errors.Join(err, s.dropClaim(ctx))
	}
	return err
}

func (s *syncer) acquire(ctx context.Context) error {
	system, err := s.copies.Member.Core.Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("identifying the cluster: %w", err)
	}
	s.cluster = system.UID
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: s.podLease.Name, Labels: syncerpod.PullLabels(s.Target)}}
	if _, err := s.podLease.Leases.Create(ctx, lease, metav1.CreateOptions{}); client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("creating the Lease on the cluster: %w", err)
	}
	var standby sync.WaitGroup
	defer standby.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	standby.Go(func() { s.becomeReady(ctx) })
	return s.podLease.Acquire(ctx)
}

// becomeReady shows that a pod which waits for its turn could do the work, so that the one before it is stopped.
func (s *syncer) becomeReady(ctx context.Context) {
	for delay := retryDelay; !s.Ready.Load() && sleep(ctx, delay); delay = offline.CheckInterval {
		if _, err := s.dial(ctx, func(error) {}); err == nil {
			s.Ready.Store(true)
		} else if ctx.Err() == nil {
			log.FromContext(ctx).Info("Cannot use the hub", "cause", err.Error())
		}
	}
}

// checkClaim comes before each renewal of the Lease on the member, so that a syncer which cannot read its claim stops too.
func (s *syncer) checkClaim(ctx context.Context, _ *coordinationv1.Lease) error {
	if !s.hasClaim.Load() {
		return nil
	}
	claim, err := s.claim.Get(ctx)
	if err == nil && !claim.IsValid {
		return fmt.Errorf("%w: %w", heartbeat.ErrLost, errClaimLost)
	}
	return err
}

// dropClaim is for when all work has stopped. The copies go first, since they may be out of date by the next claim.
func (s *syncer) dropClaim(ctx context.Context) error {
	if err := s.copies.DeleteAll(ctx); err != nil {
		return err
	}
	return s.claim.Delete(ctx)
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, delay time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(delay):
		return true
	}
}
