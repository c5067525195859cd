package snapshot

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/names"
)

// Build packs files, with the Placement's overrides and health rules. It tries the overrides for
// each of targets. Every error is a [conditions.Problem].
func Build(placement *fleetv1.Placement, files []manifest.File, targets []*fleetv1.SyncTarget) (spec fleetv1.ResourceSnapshotSpec, err error) {
	bundle, err := manifest.Read(files, placement.Spec.DefaultNamespace)
	if err == nil {
		bundle.Overrides, bundle.HealthRules = placement.Spec.Overrides, placement.Spec.HealthRules
		spec, err = Pack(bundle)
	}
	if err == nil && len(bundle.Overrides) > 0 {
		err = bundle.CheckOverrides(spec.Overrides, targets)
	}
	if err != nil {
		return spec, conditions.Problemf(fleetv1.ReasonInvalidManifests, "Placement %s: %v", placement.Name, err)
	}
	return spec, nil
}

// Take stores spec as the Placement's next snapshot, unless its newest has the same content. live
// must read from the API server, and calls for one Placement must not overlap.
func Take(ctx context.Context, live client.Reader, writer client.Writer, placement *fleetv1.Placement, spec fleetv1.ResourceSnapshotSpec) (*fleetv1.ResourceSnapshot, error) {
	existing, err := List(ctx, live, placement)
	if err != nil {
		return nil, err
	}
	var newest int32
	for _, item := range existing {
		if index, ok := names.SnapshotIndex(placement.Name, item.Name); ok {
			newest = max(newest, index)
		}
	}
	if newest > 0 {
		snapshot := &fleetv1.ResourceSnapshot{}
		if err := live.Get(ctx, client.ObjectKey{Namespace: placement.Namespace, Name: names.Snapshot(placement.Name, newest)}, snapshot); err != nil {
			return nil, fmt.Errorf("reading the newest snapshot: %w", err)
		}
		if snapshot.Spec.Digest == spec.Digest && !willBeDeleted(snapshot, placement) {
			return snapshot, nil
		}
	}
	spec.PlacementName, spec.Index = placement.Name, newest+1
	return create(ctx, writer, placement, spec)
}

// willBeDeleted is true for a snapshot that is terminating, or that an earlier Placement of this name owns.
func willBeDeleted(snapshot *fleetv1.ResourceSnapshot, placement *fleetv1.Placement) bool {
	owner := metav1.GetControllerOf(snapshot)
	return !snapshot.DeletionTimestamp.IsZero() || owner != nil && owner.UID != placement.UID
}

func create(ctx context.Context, writer client.Writer, placement *fleetv1.Placement, spec fleetv1.ResourceSnapshotSpec) (*fleetv1.ResourceSnapshot, error) {
	snapshot := &fleetv1.ResourceSnapshot{Spec: spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: placement.Namespace,
		Name:      names.Snapshot(placement.Name, spec.Index),
		Labels:    map[string]string{fleetv1.PlacementLabel: placement.Name},
		// So that it goes with the Placement even if someone removes that one's finalizer.
		OwnerReferences: []metav1.OwnerReference{{
			APIVersion: fleetv1.GroupVersion.String(), Kind: "Placement", Name: placement.Name, UID: placement.UID, Controller: new(true),
		}},
	}}
	switch err := writer.Create(ctx, snapshot); {
	case apierrors.IsAlreadyExists(err):
		return nil, conditions.Problemf(fleetv1.ReasonSnapshotNotOwned,
			"ResourceSnapshot %s exists without the label %s=%s; label it, or delete it", snapshot.Name, fleetv1.PlacementLabel, placement.Name)
	case apierrors.IsForbidden(err) || apierrors.IsInvalid(err):
		return nil, conditions.Problemf(fleetv1.ReasonSnapshotRefused, "%v", err)
	case err != nil:
		return nil, fmt.Errorf("creating a snapshot: %w", err)
	}
	return snapshot, nil
}
