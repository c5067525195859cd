package syncer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// findings are what there is to say about one generation of a Delivery.
type findings struct {
	applied, healthy conditions.State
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
	return status
}

// carryOut writes to the member once per generation, until that succeeds or cannot. From then on
// it only watches, so a member changes in a run and at no other time. An error asks for a retry.
func (r *reconciler) carryOut(ctx context.Context, delivery *fleetv1.Delivery, cluster *member.Cluster, connected conditions.State) (f findings, err error) {
	f.applied = conditions.GetAt(delivery.Status.Conditions, fleetv1.DeliveryConditionApplied, delivery.Generation)
	f.healthy = conditions.Unknown(fleetv1.ReasonNotApplied, "nothing is judged until the apply has succeeded")
	if !f.applied.IsTrue() {
		if f.stalled = conditions.GetAt(delivery.Status.Conditions, fleetv1.DeliveryConditionStalled, delivery.Generation); f.stalled.IsTrue() {
			return f, nil
		}
		if overdue(delivery, f.applied, time.Now()) {
			return f.failed(conditions.Problemf(fleetv1.ReasonDeadlinePassed,
				"not applied within the stage's timeout: %s", cmp.Or(f.applied.Message, "the syncer was not running")))
		}
		if !connected.IsTrue() {
			f.applied = conditions.False(fleetv1.ReasonMemberUnreachable, "%s", connected.Message)
			return f, nil
		}
		if f.applied, err = r.apply(ctx, delivery, cluster); err != nil {
			return f.failed(err)
		}
	}

	switch {
	case delivery.Spec.State == fleetv1.DeliveryAbsent:
		f.healthy = f.applied
	case !connected.IsTrue():
		f.healthy = conditions.Unknown(fleetv1.ReasonMemberUnreachable, "%s", connected.Message)
	default:
		if f.healthy, err = cluster.Health(ctx, ownerOf(delivery)); err != nil {
			f.healthy = conditions.Unknown(fleetv1.ReasonHealthUnknown, "%v", err)
		} else if f.healthy.Reason == fleetv1.ReasonObjectFailed {
			f.stalled = conditions.True(f.healthy.Reason, "%s", f.healthy.Message)
		}
	}
	return f, err
}

// overdue does not hold for a release that is in place, and only has something left to prune.
func overdue(delivery *fleetv1.Delivery, applied conditions.State, now time.Time) bool {
	deadline := delivery.Spec.ApplyDeadline
	return delivery.Spec.State == fleetv1.DeliveryPresent && applied.Reason != fleetv1.ReasonPruneFailed &&
		deadline != nil && now.After(deadline.Time)
}

func (f findings) failed(err error) (findings, error) {
	if problem, isProblem := conditions.FromProblem(err); isProblem {
		f.applied, f.stalled = problem, conditions.True(problem.Reason, "%s", problem.Message)
		return f, nil
	}
	f.applied = conditions.False(fleetv1.ReasonApplyFailed, "%v", err)
	if errors.Is(err, member.ErrPrune) {
		f.applied.Reason = fleetv1.ReasonPruneFailed
	}
	return f, err
}

func (r *reconciler) apply(ctx context.Context, delivery *fleetv1.Delivery, cluster *member.Cluster) (conditions.State, error) {
	if delivery.Spec.State == fleetv1.DeliveryAbsent {
		return conditions.True(fleetv1.ReasonRemoved, "the objects are removed"), cluster.Remove(ctx, ownerOf(delivery))
	}
	bundle, err := r.bundle(ctx, delivery)
	if err != nil {
		return conditions.State{}, err
	}
	return conditions.True(fleetv1.ReasonApplied, "snapshot %d is applied", delivery.Spec.ResourceSnapshotIndex),
		cluster.Apply(ctx, ownerOf(delivery), bundle, delivery.Spec.AdoptionPolicy)
}

func (r *reconciler) bundle(ctx context.Context, delivery *fleetv1.Delivery) (manifest.Bundle, error) {
	name := names.Snapshot(delivery.Spec.PlacementName, delivery.Spec.ResourceSnapshotIndex)
	snapshot := &fleetv1.ResourceSnapshot{}
	switch err := r.live.Get(ctx, client.ObjectKey{Namespace: delivery.Namespace, Name: name}, snapshot); {
	case apierrors.IsNotFound(err):
		return manifest.Bundle{}, conditions.Problemf(fleetv1.ReasonSnapshotNotFound, "ResourceSnapshot %s does not exist; create a new run", name)
	case err != nil:
		return manifest.Bundle{}, fmt.Errorf("reading ResourceSnapshot %s: %w", name, err)
	case delivery.Spec.ResourceSnapshotDigest != "" && delivery.Spec.ResourceSnapshotDigest != snapshot.Spec.Digest:
		return manifest.Bundle{}, conditions.Problemf(fleetv1.ReasonSnapshotNotFound, "ResourceSnapshot %s was replaced by other content; create a new run", name)
	}
	bundle, err := manifest.Render(snapshot.Spec, delivery.Spec.DeliveryContent)
	if err != nil {
		return manifest.Bundle{}, conditions.Problemf(fleetv1.ReasonInvalidSnapshot, "ResourceSnapshot %s: %v", name, err)
	}
	return bundle, nil
}
