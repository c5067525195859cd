package dryrun

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// delivery returns what the run would write if it admitted the cluster now.
func (r *Reconciler) delivery(ctx context.Context, dryRun *fleetv1.DryRun) (*fleetv1.DeliverySpec, error) {
	run, err := r.run(ctx, client.ObjectKey{Namespace: dryRun.Namespace, Name: dryRun.Spec.RunName})
	if err != nil {
		return nil, err
	}
	state, found := stateIn(&run.Status, dryRun.Spec.TargetName)
	if !found {
		return nil, conditions.Problemf(fleetv1.ReasonTargetNotInRun, "no stage of run %s has %s", run.Name, dryRun.Spec.TargetName)
	}
	target, err := r.readyTarget(ctx, client.ObjectKey{Namespace: dryRun.Namespace, Name: dryRun.Spec.TargetName})
	if err != nil {
		return nil, err
	}
	spec := &fleetv1.DeliverySpec{
		PlacementName: run.Spec.PlacementName, TargetName: target.Name, State: state, RunName: run.Name, RunUID: run.UID,
		AdoptionPolicy: run.Status.AdoptionPolicyUsed, DriftPolicy: run.Status.DriftPolicyUsed,
	}
	spec.ResourceSnapshotIndex = run.Status.ResourceSnapshotIndexUsed
	if state == fleetv1.DeliveryPresent {
		if spec.DeliveryContent, err = r.content(ctx, run, target); err != nil {
			return nil, err
		}
	}
	return spec, nil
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

func stateIn(status *fleetv1.UpdateRunStatus, target string) (fleetv1.DeliveryState, bool) {
	hasTarget := func(stage fleetv1.StageStatus) bool {
		return slices.ContainsFunc(stage.Clusters, func(c fleetv1.ClusterStatus) bool { return c.ClusterName == target })
	}
	if status.DeletionStageStatus != nil && hasTarget(*status.DeletionStageStatus) {
		return fleetv1.DeliveryAbsent, true
	}
	return fleetv1.DeliveryPresent, slices.ContainsFunc(status.StagesStatus, hasTarget)
}

// readyTarget spares the asker a wait for a syncer that is known to be away.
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

func (r *Reconciler) content(ctx context.Context, run *fleetv1.UpdateRun, target *fleetv1.SyncTarget) (fleetv1.DeliveryContent, error) {
	key := client.ObjectKey{Namespace: run.Namespace, Name: names.Snapshot(run.Spec.PlacementName, run.Status.ResourceSnapshotIndexUsed)}
	snapshot := &fleetv1.ResourceSnapshot{}
	if err := r.Live.Get(ctx, key, snapshot); client.IgnoreNotFound(err) != nil {
		return fleetv1.DeliveryContent{}, err
	} else if err != nil || snapshot.Spec.Digest != run.Status.ResourceSnapshotDigestUsed {
		return fleetv1.DeliveryContent{}, conditions.Problemf(fleetv1.ReasonSnapshotNotFound, "the run's ResourceSnapshot %s is gone; create a new run", key.Name)
	}
	return manifest.Resolve(&snapshot.Spec, target)
}
