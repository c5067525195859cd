package syncer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/snapshot"
	"github.com/sluice-fleet/sluice/internal/syncer/apply"
	"github.com/sluice-fleet/sluice/internal/syncer/charts"
	"github.com/sluice-fleet/sluice/internal/syncer/hooks"
	"github.com/sluice-fleet/sluice/internal/syncer/hub"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	"github.com/sluice-fleet/sluice/internal/syncer/monitor"
	"github.com/sluice-fleet/sluice/internal/syncer/offline"
)

// Every report is a write to the hub, so Healthy=False changes only its message once in
// messageInterval. It is refreshed finalUpdateLead before the deadline, when the run will quote it.
const (
	messageInterval = 30 * time.Second
	finalUpdateLead = time.Second
)

// waitInterval is how often a wait for a hook or a wave is looked at, if no event comes.
const waitInterval = 5 * time.Second

// progressTimeout keeps a member that is frozen from delaying the report of a deadline.
const progressTimeout = 2 * time.Second

// isApplied reports whether a release is applied, with at most something left to prune.
func isApplied(applied conditions.State) bool {
	return applied.IsTrue() || applied.Reason == fleetv1.ReasonPruneFailed
}

// deliverySync is one reconcile of one Delivery.
type deliverySync struct {
	*deliveryCache
	deliveryStates

	// hub is nil without a connection, and copies is nil in Push mode.
	hub       *hub.Client
	copies    *offline.Copies
	owner     member.Owner
	delivery  *fleetv1.Delivery
	cluster   *Cluster
	connected conditions.State
	memory    reservation
	renderer  *charts.Renderer
	// lastHealthy is for the status.
	lastHealthy *fleetv1.DeliveryContent
	// recheck is how soon to look again, if no event comes first.
	recheck time.Duration
}

// readDelivery leaves s.delivery nil if there is none.
func (s *deliverySync) readDelivery(ctx context.Context, target string) error {
	if s.hub == nil {
		err := s.loadCopy(ctx)
		s.delivery = s.copied
		return err
	}
	delivery := &fleetv1.Delivery{}
	if err := s.hub.Get(ctx, client.ObjectKey{Namespace: s.owner.Namespace, Name: names.Delivery(s.owner.Name, target)}, delivery); err != nil {
		return client.IgnoreNotFound(err)
	}
	if s.delivery = delivery; s.writtenTo != s.hub {
		s.written, s.writtenTo = nil, nil
	} else {
		if order, err := resourceversion.CompareResourceVersion(s.written.ResourceVersion, delivery.ResourceVersion); err == nil && order > 0 {
			s.delivery = s.written.DeepCopy()
		}
	}
	return nil
}

func (s *deliverySync) now() time.Time {
	if s.hub == nil {
		return time.Now()
	}
	return s.hub.Clock.Now()
}

func (s *deliverySync) reader() *contentReader {
	delivery := *s.delivery
	delivery.Status.LastHealthy = s.lastHealthy
	return &contentReader{hub: s.hub, copies: s.copies, delivery: &delivery, cluster: s.cluster, renderer: s.renderer, memory: &s.memory, own: &s.snapshot}
}

func (s *deliverySync) request() Request { return s.reader().request(isApplied(s.applied)) }

func (s *deliverySync) reported(condition conditions.Type) conditions.State {
	return conditions.GetAt(s.delivery.Status.Conditions, condition, s.delivery.Generation)
}

// run applies each generation until that succeeds or cannot. From then on it watches, and
// writes only to correct drift. An error asks for a retry.
func (s *deliverySync) run(ctx context.Context) error {
	s.healthy = conditions.Unknown(fleetv1.ReasonNotApplied, "health is not checked until the apply has succeeded")
	if spec := s.delivery.Spec; spec.LastHealthy == nil && spec.State != fleetv1.DeliveryAbsent {
		s.lastHealthy = s.delivery.Status.LastHealthy
	}
	if err := checkSupported(&s.delivery.Spec); err != nil {
		return s.recordFailure(err)
	}
	err := s.applyOrPrune(ctx)
	if s.delivery.Spec.State == fleetv1.DeliveryAbsent {
		if s.applied.IsTrue() {
			s.healthy = s.applied
		}
		return err
	}
	// Drift first, so that what is put back at once is never reported missing.
	if isApplied(s.applied) || s.stalled.IsTrue() {
		err = errors.Join(err, s.checkDrift(ctx))
	}
	if isApplied(s.applied) {
		err = errors.Join(err, s.checkHealth(ctx))
	}
	return err
}

// applyOrPrune sets applied, and stalled if the apply is given up.
func (s *deliverySync) applyOrPrune(ctx context.Context) error {
	deadline := s.delivery.Spec.ApplyDeadline
	isLate := func() bool { return deadline != nil && !s.now().Before(deadline.Time) }
	switch s.applied = s.reported(fleetv1.DeliveryConditionApplied); {
	case s.applied.IsTrue():
		return nil
	// This syncer may be a later one than that which was too old.
	case !isApplied(s.applied) && s.applied.Reason != fleetv1.ReasonSyncerTooOld && s.reported(fleetv1.DeliveryConditionStalled).IsTrue():
		s.stalled = s.reported(fleetv1.DeliveryConditionStalled)
		return nil
	case isLate():
		s.recordDeadline(ctx, "the syncer had not begun")
		return nil
	case !s.connected.IsTrue():
		if !isApplied(s.applied) || s.delivery.Spec.State == fleetv1.DeliveryAbsent {
			s.applied = conditions.False(fleetv1.ReasonMemberUnreachable, "%s", s.connected.Message)
		}
		return nil
	}

	writing := ctx
	if deadline != nil {
		var cancel context.CancelFunc
		writing, cancel = context.WithTimeout(ctx, deadline.Sub(s.now()))
		defer cancel()
	}
	done, err := s.write(writing)
	switch wait, isWait := errors.AsType[*hooks.Wait](err); {
	case err == nil:
		s.applied = done
	case isWait && !isLate():
		s.recordWait(ctx, wait)
	case isLate() && !conditions.IsProblem(err):
		s.recordDeadline(ctx, "the cluster was too slow: "+err.Error())
	default:
		return s.recordFailure(err)
	}
	return nil
}

// write carries the Delivery out, and returns the Applied condition for its success.
func (s *deliverySync) write(ctx context.Context) (conditions.State, error) {
	// Or, without the hub, an older copy would have what is deleted here put back.
	if err := s.saveCopy(ctx, s.delivery); err != nil && !isApplied(s.applied) {
		return conditions.State{}, err
	}
	switch done := s.appliedState(); {
	case s.delivery.Spec.State == fleetv1.DeliveryAbsent:
		return conditions.True(fleetv1.ReasonRemoved, "the objects are removed"), s.cluster.Remove(ctx, s.request())
	case isApplied(s.applied):
		// Whatever goes wrong, it must not come to applying again: that could adopt, outside any run.
		err := s.cluster.Prune(ctx, s.request())
		if err != nil && !errors.Is(err, apply.ErrPrune) && !errors.Is(err, errInventoryLost) {
			err = fmt.Errorf("%w what was dropped: %s", apply.ErrPrune, err.Error())
		}
		return done, err
	default:
		if err := s.findLastHealthy(ctx); err != nil {
			return done, err
		}
		handedBack, err := s.cluster.Apply(ctx, s.request())
		var left []string
		for _, ref := range handedBack {
			left = append(left, ref.String())
		}
		if len(left) > 0 {
			done.Message += "; left as the release made it, since it was there before: " + conditions.Names(left)
		}
		return done, err
	}
}

func (s *deliverySync) appliedState() conditions.State {
	return conditions.True(fleetv1.ReasonApplied, "snapshot %d is applied", s.delivery.Spec.ResourceSnapshotIndex)
}

// findLastHealthy asks the member for what a Delivery that was deleted would have carried over.
func (s *deliverySync) findLastHealthy(ctx context.Context) error {
	if s.request().lastHealthy() != nil {
		return nil
	}
	content, err := s.cluster.LastHealthy(ctx, s.request())
	if content == nil || err != nil {
		return err
	}
	// It may be of an earlier Placement of this name.
	if _, err = snapshot.Get(ctx, s.hub.Live, snapshotOf(s.owner, *content)); err == nil {
		s.lastHealthy = content
	} else if !conditions.IsProblem(err) {
		return err
	}
	return nil
}

// recordDeadline gives up on what is not done. The cause is for when no other has been reported.
func (s *deliverySync) recordDeadline(ctx context.Context, cause string) {
	removing := s.delivery.Spec.State == fleetv1.DeliveryAbsent
	// Bringing the deadline forward makes a new generation, for which nothing has been reported.
	if !removing && !isApplied(s.applied) && s.connected.IsTrue() {
		ctx, cancel := context.WithTimeout(ctx, progressTimeout)
		defer cancel()
		if applied, pruned, _ := s.cluster.Progress(ctx, s.request()); pruned {
			s.applied = s.appliedState()
			return
		} else if applied {
			s.applied = conditions.False(fleetv1.ReasonPruneFailed, "what the release drops was not deleted")
		}
	}
	const gaveUp = "before the run timed out, skipped the cluster or ended"
	switch cause = cmp.Or(s.applied.Message, cause); {
	case removing:
		s.applied = conditions.False(fleetv1.ReasonDeadlinePassed, "not removed %s: %s", gaveUp, cause)
	case isApplied(s.applied):
		s.stalled = conditions.True(fleetv1.ReasonDeadlinePassed, "not pruned %s: %s", gaveUp, cause)
		return
	default:
		s.applied = conditions.False(fleetv1.ReasonDeadlinePassed, "not applied %s: %s", gaveUp, cause)
	}
	s.stalled = conditions.True(s.applied.Reason, "%s", s.applied.Message)
}

func (s *deliverySync) recordWait(ctx context.Context, wait *hooks.Wait) {
	if !s.keepsMessage(strings.HasPrefix(s.applied.Message, wait.Message)) {
		s.applied = conditions.False(wait.Reason, "%s%s", wait.Message, wait.Detail(ctx))
	}
	s.recheck = min(cmp.Or(s.recheck, waitInterval), waitInterval)
	if deadline := s.delivery.Spec.ApplyDeadline; deadline != nil {
		s.recheck = min(s.recheck, max(deadline.Sub(s.now()), time.Millisecond))
	}
}

func (s *deliverySync) recordFailure(err error) error {
	if problem, isProblem := conditions.FromProblem(err); isProblem {
		s.applied, s.stalled = problem, conditions.True(problem.Reason, "%s", problem.Message)
		return nil
	}
	s.applied = conditions.False(fleetv1.ReasonApplyFailed, "%v", err)
	if errors.Is(err, apply.ErrPrune) {
		s.applied.Reason = fleetv1.ReasonPruneFailed
	}
	return err
}

func (s *deliverySync) checkDrift(ctx context.Context) (err error) {
	switch policy := s.delivery.Spec.DriftPolicy; {
	case policy == fleetv1.DriftPolicyIgnore:
	case !s.connected.IsTrue():
		s.drifted = conditions.Unknown(fleetv1.ReasonMemberUnreachable, "%s", s.connected.Message)
	default:
		var drift Drift
		drift, err = s.cluster.Drift(ctx, s.request())
		s.drifted, s.unreported = drift.State, addCorrections(s.unreported, describeCorrections(drift.Corrections, s.now()))
	}
	return err
}

func (s *deliverySync) checkHealth(ctx context.Context) error {
	s.rebuilt = s.reported(fleetv1.DeliveryConditionRebuilt)
	if !s.connected.IsTrue() {
		s.healthy = conditions.Unknown(fleetv1.ReasonMemberUnreachable, "%s", s.connected.Message)
		return nil
	}
	health, err := s.cluster.Health(ctx, s.request())
	switch {
	case err != nil:
		s.healthy = conditions.Unknown(fleetv1.ReasonHealthUnknown, "%v", err)
	case health.IsTrue():
		s.healthy = health.State
	default:
		s.healthy = s.throttleMessage(ctx, health)
	}
	if health.Rebuilt {
		s.rebuilt = conditions.True(fleetv1.ReasonClusterRebuilt, "the cluster has lost this Placement, as a rebuilt one does; it needs a run")
	} else if err == nil {
		s.rebuilt = conditions.State{}
	}
	if s.healthy.Reason == fleetv1.ReasonObjectFailed {
		s.stalled = conditions.True(s.healthy.Reason, "%s", s.healthy.Message)
	}
	return err
}

// throttleMessage returns the Healthy condition to report for objects that are not healthy.
func (s *deliverySync) throttleMessage(ctx context.Context, health monitor.Health) conditions.State {
	if last := s.reported(fleetv1.DeliveryConditionHealthy); s.keepsMessage(last.Reason == health.Reason) {
		return last
	}
	return s.cluster.Explain(ctx, health)
}

// keepsMessage reports whether the last message is recent enough, if its cause is the same. It sets
// recheck for when the next is due.
func (s *deliverySync) keepsMessage(sameCause bool) bool {
	now := s.now()
	if sameCause && now.Before(s.nextMessageAt) {
		s.recheck = s.nextMessageAt.Sub(now)
		return true
	}
	s.nextMessageAt = now.Add(messageInterval)
	// While the run waits, a pod can fail without any event on their workload.
	if deadline := s.delivery.Spec.ApplyDeadline; deadline != nil && deadline.Sub(now) > finalUpdateLead {
		s.recheck = min(messageInterval, deadline.Sub(now)-finalUpdateLead)
		s.nextMessageAt = now.Add(s.recheck)
	}
	return false
}
