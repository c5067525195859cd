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

// Input is what a snapshot is built from.
type Input struct {
	Placement *fleetv1.Placement
	Files     []manifest.File
	// Targets are those that the result is tried for.
	Targets []*fleetv1.SyncTarget
	// Newest is the Placement's newest snapshot, or nil.
	Newest *fleetv1.ResourceSnapshot
}

// Build packs the files, with the Placement's overrides and rules.
func Build(ctx context.Context, limits manifest.Limits, in Input) (spec fleetv1.ResourceSnapshotSpec, err error) {
	placement := &in.Placement.Spec
	bundle, err := manifest.Read(ctx, limits, in.Files, placement.DefaultNamespace)
	if err != nil {
		return spec, err
	}
	bundle.Overrides, bundle.HealthRules, bundle.IgnoreFields = placement.Overrides, placement.HealthRules, placement.IgnoreFields
	if spec, err = Pack(ctx, limits, bundle); err != nil || len(spec.Overrides)+len(spec.Variables) == 0 {
		return spec, err
	}
	if err := bundle.CheckTargets(ctx, limits, spec.Overrides, in.Targets); err != nil {
		return spec, err
	}
	if in.Newest == nil || in.Newest.Spec.FormatVersion != formatV1 || spec.FormatVersion == formatV1 {
		return spec, nil
	}
	// An unchanged Placement keeps its snapshot in format 1, as long as that gives the same objects.
	bundle.HasV1Patches = true
	if old, err := Pack(ctx, limits, bundle); err == nil && old.Digest == in.Newest.Spec.Digest && bundle.PatchesAgree(ctx, limits, spec.Overrides, in.Targets) {
		return old, nil
	}
	return spec, ctx.Err()
}

// Newest returns the Placement's snapshot with the highest index, or nil. live must read from the API server.
func Newest(ctx context.Context, live client.Reader, placement *fleetv1.Placement) (*fleetv1.ResourceSnapshot, error) {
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
	if newest == 0 {
		return nil, nil
	}
	snapshot := &fleetv1.ResourceSnapshot{}
	if err := live.Get(ctx, client.ObjectKey{Namespace: placement.Namespace, Name: names.Snapshot(placement.Name, newest)}, snapshot); err != nil {
		return nil, fmt.Errorf("reading the newest snapshot: %w", err)
	}
	return snapshot, nil
}

// Take stores spec as the Placement's next snapshot, unless its newest has the same content. Calls
// for one Placement must not overlap, from the reading of Newest on.
func Take(ctx context.Context, writer client.Writer, in Input, spec fleetv1.ResourceSnapshotSpec) (*fleetv1.ResourceSnapshot, error) {
	var newest int32
	if in.Newest != nil {
		if in.Newest.Spec.Digest == spec.Digest && !willBeDeleted(in.Newest, in.Placement) {
			return in.Newest, nil
		}
		newest, _ = names.SnapshotIndex(in.Placement.Name, in.Newest.Name)
	}
	spec.PlacementName, spec.Index = in.Placement.Name, newest+1
	return create(ctx, writer, in.Placement, spec)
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
