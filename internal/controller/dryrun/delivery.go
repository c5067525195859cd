package dryrun

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/snapshot"
)

// delivery returns what the run would write if it admitted the cluster now.
func (r *Reconciler) delivery(ctx context.Context, dryRun *fleetv1.DryRun) (*fleetv1.DeliverySpec, error) {
	run, err := r.run(ctx, client.ObjectKey{Namespace: dryRun.Namespace, Name: dryRun.Spec.RunName})
	if err != nil {
		return nil, err
	}
	stage, found := rollout.StageOf(&run.Status, dryRun.Spec.TargetName)
	if !found {
		return nil, conditions.Problemf(fleetv1.ReasonTargetNotInRun, "no stage of run %s has %s", run.Name, dryRun.Spec.TargetName)
	}
	target, err := r.readyTarget(ctx, client.ObjectKey{Namespace: dryRun.Namespace, Name: dryRun.Spec.TargetName})
	if err != nil {
		return nil, err
	}
	var content fleetv1.DeliveryContent
	if !stage.IsDeletion {
		if content, err = r.content(ctx, run, target); err != nil {
			return nil, err
		}
	}
	// What the cluster has now decides whether this is a rollback.
	spec, current := stage.DeliverySpec(run, target.Name, content), &fleetv1.Delivery{}
	err = r.Live.Get(ctx, client.ObjectKey{Namespace: run.Namespace, Name: names.Delivery(spec.PlacementName, target.Name)}, current)
	current.Spec.RunUID = "" // Also if this run has written it.
	rollout.SetDeliverySpec(current, spec)
	return &current.Spec, client.IgnoreNotFound(err)
}

// content has the snapshot's key, without which the syncer could not compare.
func (r *Reconciler) content(ctx context.Context, run *fleetv1.UpdateRun, target *fleetv1.SyncTarget) (content fleetv1.DeliveryContent, _ error) {
	used, err := snapshot.Get(ctx, r.Live, snapshot.UsedBy(run))
	if err != nil {
		return content, err
	}
	if content, err = manifest.Resolve(&used.Spec, target); err != nil || used.Spec.KeyID == "" {
		return content, err
	}
	key, err := snapshot.Key(ctx, r.Live, run.Namespace, &used.Spec)
	if err == nil {
		content.SnapshotKey, err = snapshot.KeyFor(ctx, r.Live, r.Client, client.ObjectKeyFromObject(target), key)
	}
	return content, err
}

// run prefers the cache, since a large run would otherwise be fetched once for each of its clusters.
func (r *Reconciler) run(ctx context.Context, key client.ObjectKey) (*fleetv1.UpdateRun, error) {
	if cached := (&fleetv1.UpdateRun{}); r.Client.Get(ctx, key, cached) == nil && rollout.Initialized(cached) {
		return cached, nil
	}
	run := &fleetv1.UpdateRun{}
	switch err := r.Live.Get(ctx, key, run); {
	case apierrors.IsNotFound(err):
		return nil, conditions.Problemf(fleetv1.ReasonRunNotFound, "UpdateRun %s does not exist", key.Name)
	case err != nil:
		return nil, err
	case !rollout.Initialized(run):
		return nil, conditions.Problemf(fleetv1.ReasonRunNotInitialized, "run %s has not initialized; ask again once it has", key.Name)
	}
	return run, nil
}

// readyTarget fails for a target that is not Ready, so that nobody waits for its syncer.
func (r *Reconciler) readyTarget(ctx context.Context, key client.ObjectKey) (*fleetv1.SyncTarget, error) {
	target := &fleetv1.SyncTarget{}
	if err := r.Live.Get(ctx, key, target); apierrors.IsNotFound(err) {
		return nil, conditions.Problemf(fleetv1.ReasonTargetNotReady, "its SyncTarget does not exist")
	} else if err != nil {
		return nil, err
	}
	if ready := conditions.Get(target.Status.Conditions, fleetv1.SyncTargetConditionReady); ready.IsPresent() && !ready.IsTrue() {
		return nil, conditions.Problemf(fleetv1.ReasonTargetNotReady, "not Ready: %s", ready.Message)
	}
	return target, nil
}
