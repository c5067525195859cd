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

// Every report is a write to the hub, so one that only words the same ill health anew waits for
// rewordInterval, or until lastWord before the run gives up and quotes it.
const (
	rewordInterval = 30 * time.Second
	lastWord       = time.Second
)

// findings are what there is to say about one generation of a Delivery.
type findings struct {
	applied, healthy, drifted conditions.State
	// stalled is present when a retry cannot help.
	stalled conditions.State
}

func (f findings) ready() conditions.State {
	return conditions.Summarize(conditions.True(fleetv1.ReasonReady, "%s", f.healthy.Message), f.applied, f.healthy)
}

func (f findings) status(delivery *fleetv1.Delivery, now time.Time) fleetv1.DeliveryStatus {
	status := *delivery.Status.DeepCopy()
	status.ObservedGeneration = delivery.Generation
	if f.ready().IsTrue() {
		status.LastHealthyGeneration = delivery.Generation
	}
	w := conditions.For(&status.Conditions, delivery.Generation, now)
	w.Set(fleetv1.DeliveryConditionApplied, f.applied)
	w.Set(fleetv1.DeliveryConditionHealthy, f.healthy)
	w.Set(fleetv1.DeliveryConditionReady, f.ready())
	w.Set(fleetv1.DeliveryConditionStalled, f.stalled)
	w.Set(fleetv1.DeliveryConditionDrifted, f.drifted)
	return status
}

// inPlace reports whether a release is applied, with at most something left to prune.
func inPlace(applied conditions.State) bool {
	return applied.IsTrue() || applied.Reason == fleetv1.ReasonPruneFailed
}

// task is one look at one Delivery.
type task struct {
	*memory
	findings

	hub       client.Reader
	owner     member.Owner
	delivery  *fleetv1.Delivery
	cluster   *Cluster
	connected conditions.State
	// recheck is how soon to look again, if no event comes first.
	recheck time.Duration
}

func (t *task) reported(condition conditions.Type) conditions.State {
	return conditions.GetAt(t.delivery.Status.Conditions, condition, t.delivery.Generation)
}

// carryOut applies each generation until that succeeds or cannot. From then on it watches, and
// writes only to correct drift. An error asks for a retry.
func (t *task) carryOut(ctx context.Context) error {
	t.healthy = conditions.Unknown(fleetv1.ReasonNotApplied, "nothing is judged until the apply has succeeded")
	err := t.advance(ctx)
	if t.delivery.Spec.State == fleetv1.DeliveryAbsent {
		if t.applied.IsTrue() {
			t.healthy = t.applied
		}
		return err
	}
	// Drift first, so that what is put back at once is never reported missing.
	if inPlace(t.applied) || t.stalled.IsTrue() {
		err = errors.Join(err, t.checkDrift(ctx))
	}
	if inPlace(t.applied) {
		err = errors.Join(err, t.checkHealth(ctx))
	}
	return err
}

// advance sets applied, and stalled if the apply is given up.
func (t *task) advance(ctx context.Context) error {
	spec := t.delivery.Spec
	switch t.applied = t.reported(fleetv1.DeliveryConditionApplied); {
	case t.applied.IsTrue():
		return nil
	case !inPlace(t.applied) && t.reported(fleetv1.DeliveryConditionStalled).IsTrue():
		t.stalled = t.reported(fleetv1.DeliveryConditionStalled)
		return nil
	case !inPlace(t.applied) && spec.ApplyDeadline != nil && time.Now().After(spec.ApplyDeadline.Time):
		return t.failed(conditions.Problemf(fleetv1.ReasonDeadlinePassed,
			"not applied within the stage's timeout: %s", cmp.Or(t.applied.Message, "the syncer was not running")))
	case !t.connected.IsTrue():
		if !inPlace(t.applied) || spec.State == fleetv1.DeliveryAbsent {
			t.applied = conditions.False(fleetv1.ReasonMemberUnreachable, "%s", t.connected.Message)
		}
		return nil
	}

	done := conditions.True(fleetv1.ReasonApplied, "snapshot %d is applied", spec.ResourceSnapshotIndex)
	var err error
	switch {
	case spec.State == fleetv1.DeliveryAbsent:
		done, err = conditions.True(fleetv1.ReasonRemoved, "the objects are removed"), t.cluster.Remove(ctx, t.owner)
	case inPlace(t.applied):
		// Whatever goes wrong, it must not come to applying again: that could adopt, outside any run.
		if err = t.cluster.Prune(ctx, t.owner); err != nil {
			t.applied = conditions.False(fleetv1.ReasonPruneFailed, "%v", err)
			return err
		}
	default:
		err = t.apply(ctx)
	}
	if err != nil {
		return t.failed(err)
	}
	t.applied = done
	return nil
}

func (t *task) apply(ctx context.Context) error {
	bundle, err := t.bundle(ctx, t.delivery.Spec.DeliveryContent)
	if err != nil {
		return err
	}
	return t.cluster.Apply(ctx, t.owner, apply.Release{
		Bundle: bundle, Adoption: t.delivery.Spec.AdoptionPolicy, Attempt: fmt.Sprintf("%s/%d", t.delivery.UID, t.delivery.Generation),
	})
}

func (t *task) failed(err error) error {
	if problem, isProblem := conditions.FromProblem(err); isProblem {
		t.applied, t.stalled = problem, conditions.True(problem.Reason, "%s", problem.Message)
		return nil
	}
	t.applied = conditions.False(fleetv1.ReasonApplyFailed, "%v", err)
	if errors.Is(err, apply.ErrPrune) {
		t.applied.Reason = fleetv1.ReasonPruneFailed
	}
	return err
}

func (t *task) checkDrift(ctx context.Context) (err error) {
	switch policy := t.delivery.Spec.DriftPolicy; {
	case policy == fleetv1.DriftPolicyIgnore:
	case !t.connected.IsTrue():
		t.drifted = conditions.Unknown(fleetv1.ReasonMemberUnreachable, "%s", t.connected.Message)
	default:
		t.drifted, err = t.cluster.Drift(ctx, t.owner, policy != fleetv1.DriftPolicyReport, t.bundles(ctx, inPlace(t.applied)))
	}
	return err
}

func (t *task) checkHealth(ctx context.Context) error {
	if !t.connected.IsTrue() {
		t.healthy = conditions.Unknown(fleetv1.ReasonMemberUnreachable, "%s", t.connected.Message)
		return nil
	}
	verdict, err := t.cluster.Health(ctx, t.owner)
	switch {
	case err != nil:
		t.healthy = conditions.Unknown(fleetv1.ReasonHealthUnknown, "%v", err)
	case verdict.IsTrue():
		t.healthy = verdict.State
	default:
		t.healthy = t.word(ctx, verdict)
	}
	if t.healthy.Reason == fleetv1.ReasonObjectFailed {
		t.stalled = conditions.True(t.healthy.Reason, "%s", t.healthy.Message)
	}
	return err
}

// word returns what to report of ill health now.
func (t *task) word(ctx context.Context, verdict monitor.Health) conditions.State {
	now := time.Now()
	if last := t.reported(fleetv1.DeliveryConditionHealthy); last.Reason == verdict.Reason && now.Before(t.rewordAt) {
		t.recheck = t.rewordAt.Sub(now)
		return last
	}
	t.rewordAt = now.Add(rewordInterval)
	// While the run waits, pods can get into trouble without any event on their workload.
	if deadline := t.delivery.Spec.ApplyDeadline; deadline != nil && deadline.Sub(now) > lastWord {
		t.recheck = min(rewordInterval, deadline.Sub(now)-lastWord)
		t.rewordAt = now.Add(t.recheck)
	}
	return t.cluster.Explain(ctx, verdict)
}
