package snapshot

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/keys"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/names"
)

// Input is what a snapshot is built from.
type Input struct {
	Placement *fleetv1.Placement
	Files     []manifest.File
	Charts    []manifest.Chart
	// Cache may be nil.
	Cache *manifest.Cache
	// Sources are for the record. They have no part in the digest.
	Sources []fleetv1.SourceRevision
	// Targets are those that the result is tried for.
	Targets []*fleetv1.SyncTarget
	// Newest is the Placement's newest snapshot, or nil.
	Newest *fleetv1.ResourceSnapshot
}

// Built is a snapshot that is packed, and not yet stored.
type Built struct {
	fleetv1.ResourceSnapshotSpec
	// Charts has the bundle's charts and overrides, and no objects.
	Charts manifest.Bundle

	needsEncryption bool
}

// Build packs the files and the charts, with the Placement's overrides and rules.
func Build(ctx context.Context, limits manifest.Limits, in Input) (built Built, err error) {
	placement := &in.Placement.Spec
	bundle, err := in.Cache.Read(ctx, limits, in.Files, placement.DefaultNamespace, in.Charts...)
	if err != nil {
		return built, err
	}
	bundle.Overrides, bundle.HealthRules, bundle.IgnoreFields = placement.Overrides, placement.HealthRules, placement.IgnoreFields
	built.ResourceSnapshotSpec, err = packFor(ctx, limits, bundle, in)
	built.Charts, built.needsEncryption = manifest.Bundle{Charts: bundle.Charts, Overrides: bundle.Overrides}, bundle.NeedsEncryption() && built.FormatVersion >= formatV3
	built.Version, built.Sources = VersionOf(in.Placement, in.Sources), in.Sources
	return built, err
}

// VersionOf returns what people call the release of some sources.
func VersionOf(placement *fleetv1.Placement, sources []fleetv1.SourceRevision) string {
	if placement.Spec.Version != "" || len(sources) == 0 {
		return placement.Spec.Version
	}
	return sources[0].Version
}

func packFor(ctx context.Context, limits manifest.Limits, bundle manifest.Bundle, in Input) (fleetv1.ResourceSnapshotSpec, error) {
	spec, err := Pack(ctx, limits, bundle)
	if err == nil && len(spec.Overrides)+len(spec.Variables) > 0 {
		err = bundle.CheckTargets(ctx, limits, spec.Overrides, in.Targets)
	}
	if err != nil || in.Newest == nil || in.Newest.Spec.FormatVersion >= spec.FormatVersion || willBeDeleted(in.Newest, in.Placement) {
		return spec, err
	}
	// An unchanged Placement keeps a snapshot of an earlier format, which syncers of that release can
	// read, as long as that gives the same objects. To encrypt what is already stored would hide nothing.
	bundle.HasV1Patches = in.Newest.Spec.FormatVersion == formatV1 && len(bundle.Overrides) > 0
	old, err := pack(ctx, limits, bundle, false)
	if err == nil && old.Digest == in.Newest.Spec.Digest && (!bundle.HasV1Patches || bundle.PatchesAgree(ctx, limits, spec.Overrides, in.Targets)) {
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

// Take stores what was built as the Placement's next snapshot, unless its newest has the same content.
// Calls for one Placement must not overlap, from the reading of Newest on.
func Take(ctx context.Context, live client.Reader, writer client.Writer, in Input, built Built) (*fleetv1.ResourceSnapshot, error) {
	spec := built.ResourceSnapshotSpec
	if built.needsEncryption {
		key, err := keys.Ensure(ctx, live, writer, keys.OfPlacement(in.Placement.Namespace, in.Placement.Name))
		if err != nil {
			return nil, explainRefusal(err)
		}
		spec = encrypt(spec, key)
	}
	var newest int32
	if in.Newest != nil {
		if in.Newest.Spec.Digest == spec.Digest && !willBeDeleted(in.Newest, in.Placement) {
			// A crash may have left it without its parts.
			if _, err := joinParts(ctx, live, in.Newest); !conditions.IsProblem(err) {
				return in.Newest, err
			}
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
	parts := split(snapshot)
	switch err := writer.Create(ctx, snapshot); {
	case apierrors.IsAlreadyExists(err):
		return nil, conditions.Problemf(fleetv1.ReasonSnapshotNotOwned,
			"ResourceSnapshot %s exists without the label %s=%s; label it, or delete it", snapshot.Name, fleetv1.PlacementLabel, placement.Name)
	case err != nil:
		return nil, fmt.Errorf("creating a snapshot: %w", explainRefusal(err))
	}
	return snapshot, explainRefusal(createParts(ctx, writer, snapshot, parts))
}

// explainRefusal makes a [conditions.Problem] of what a quota or a policy says.
func explainRefusal(err error) error {
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) {
		return conditions.Problemf(fleetv1.ReasonSnapshotRefused, "%v", err)
	}
	return err
}
