package syncer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/syncer/apply"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	"github.com/sluice-fleet/sluice/internal/syncer/monitor"
)

// Every report is a write to the hub, so Healthy=False changes only its message once in
// messageInterval. It is refreshed finalUpdateLead before the deadline, when the run will quote it.
const (
	messageInterval = 30 * time.Second
	finalUpdateLead = time.Second
)

// deliveryStates are the conditions of one generation of a Delivery.
type deliveryStates struct {
	applied, healthy, drifted conditions.State
	// stalled is present when a retry cannot help.
	stalled conditions.State
}

func (d deliveryStates) ready() conditions.State {
	return conditions.Summarize(conditions.True(fleetv1.ReasonReady, "%s", d.healthy.Message), d.applied, d.healthy)
}

func (d deliveryStates) status(delivery *fleetv1.Delivery, now time.Time) fleetv1.DeliveryStatus {
	status := *delivery.Status.DeepCopy()
	status.ObservedGeneration = delivery.Generation
	if d.ready().IsTrue() {
		status.LastHealthyGeneration = delivery.Generation
	}
	w := conditions.For(&status.Conditions, delivery.Generation, now)
	w.Set(fleetv1.DeliveryConditionApplied, d.applied)
	w.Set(fleetv1.DeliveryConditionHealthy, d.healthy)
	w.Set(fleetv1.DeliveryConditionReady, d.ready())
	w.Set(fleetv1.DeliveryConditionStalled, d.stalled)
	w.Set(fleetv1.DeliveryConditionDrifted, d.drifted)
	return status
}

// isApplied reports whether a release is applied, with at most something left to prune.
func isApplied(applied conditions.State) bool {
	return applied.IsTrue() || applied.Reason == fleetv1.ReasonPruneFailed
}

// deliverySync is one reconcile of one Delivery.
type deliverySync struct {
	*deliveryCache
	deliveryStates

	hub       client.Reader
	owner     member.Owner
	delivery  *fleetv1.Delivery
	cluster   *Cluster
	connected conditions.State
	// recheck is how soon to look again, if no event comes first.
	recheck time.Duration
}

func (s *deliverySync) reported(condition conditions.Type) conditions.State {
	return conditions.GetAt(s.delivery.Status.Conditions, condition, s.delivery.Generation)
}

// run applies each generation until that succeeds or cannot. From then on it watches, and
// writes only to correct drift. An error asks for a retry.
func (s *deliverySync) run(ctx context.Context) error {
	s.healthy = conditions.Unknown(fleetv1.ReasonNotApplied, "health is not checked until the apply has succeeded")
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
	spec := s.delivery.Spec
	switch s.applied = s.reported(fleetv1.DeliveryConditionApplied); {
	case s.applied.IsTrue():
		return nil
	case !isApplied(s.applied) && s.reported(fleetv1.DeliveryConditionStalled).IsTrue():
		s.stalled = s.reported(fleetv1.DeliveryConditionStalled)
		return nil
	case !isApplied(s.applied) && spec.ApplyDeadline != nil && time.Now().After(spec.ApplyDeadline.Time):
		return s.recordFailure(conditions.Problemf(fleetv1.ReasonDeadlinePassed,
			"not applied within the stage's timeout: %s", cmp.Or(s.applied.Message, "the syncer was not running")))
	case !s.connected.IsTrue():
		if !isApplied(s.applied) || spec.State == fleetv1.DeliveryAbsent {
			s.applied = conditions.False(fleetv1.ReasonMemberUnreachable, "%s", s.connected.Message)
		}
		return nil
	}

	done := conditions.True(fleetv1.ReasonApplied, "snapshot %d is applied", spec.ResourceSnapshotIndex)
	var err error
	switch {
	case spec.State == fleetv1.DeliveryAbsent:
		done, err = conditions.True(fleetv1.ReasonRemoved, "the objects are removed"), s.cluster.Remove(ctx, s.owner)
	case isApplied(s.applied):
		// Whatever goes wrong, it must not come to applying again: that could adopt, outside any run.
		if err = s.cluster.Prune(ctx, s.owner); err != nil {
			s.applied = conditions.False(fleetv1.ReasonPruneFailed, "%v", err)
			return err
		}
	default:
		err = s.apply(ctx)
	}
	if err != nil {
		return s.recordFailure(err)
	}
	s.applied = done
	return nil
}

func (s *deliverySync) apply(ctx context.Context) error {
	bundle, err := s.bundle(ctx, s.delivery.Spec.DeliveryContent)
	if err != nil {
		return err
	}
	return s.cluster.Apply(ctx, s.owner, apply.Release{
		Bundle: bundle, Adoption: s.delivery.Spec.AdoptionPolicy, Attempt: fmt.Sprintf("%s/%d", s.delivery.UID, s.delivery.Generation),
	})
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
		s.drifted, err = s.cluster.Drift(ctx, s.owner, policy != fleetv1.DriftPolicyReport, s.bundles(ctx, isApplied(s.applied)))
	}
	return err
}

func (s *deliverySync) checkHealth(ctx context.Context) error {
	if !s.connected.IsTrue() {
		s.healthy = conditions.Unknown(fleetv1.ReasonMemberUnreachable, "%s", s.connected.Message)
		return nil
	}
	health, err := s.cluster.Health(ctx, s.owner)
	switch {
	case err != nil:
		s.healthy = conditions.Unknown(fleetv1.ReasonHealthUnknown, "%v", err)
	case health.IsTrue():
		s.healthy = health.State
	default:
		s.healthy = s.throttleMessage(ctx, health)
	}
	if s.healthy.Reason == fleetv1.ReasonObjectFailed {
		s.stalled = conditions.True(s.healthy.Reason, "%s", s.healthy.Message)
	}
	return err
}

// throttleMessage returns the Healthy condition to report for objects that are not healthy.
func (s *deliverySync) throttleMessage(ctx context.Context, health monitor.Health) conditions.State {
	now := time.Now()
	if last := s.reported(fleetv1.DeliveryConditionHealthy); last.Reason == health.Reason && now.Before(s.nextMessageAt) {
		s.recheck = s.nextMessageAt.Sub(now)
		return last
	}
	s.nextMessageAt = now.Add(messageInterval)
	// While the run waits, a pod can fail without any event on their workload.
	if deadline := s.delivery.Spec.ApplyDeadline; deadline != nil && deadline.Sub(now) > finalUpdateLead {
		s.recheck = min(messageInterval, deadline.Sub(now)-finalUpdateLead)
		s.nextMessageAt = now.Add(s.recheck)
	}
	return s.cluster.Explain(ctx, health)
}
