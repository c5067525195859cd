package snapshot

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/names"
)

// Ref names one snapshot of a Placement.
type Ref struct {
	Placement client.ObjectKey
	Index     int32
	// Digest, unless it is empty, tells the snapshot from another at the same index. A Placement
	// that is created again numbers its snapshots from 1.
	Digest string
}

// UsedBy names the snapshot that a run initialized with.
func UsedBy(run *fleetv1.UpdateRun) Ref {
	placement := client.ObjectKey{Namespace: run.Namespace, Name: run.Spec.PlacementName}
	return Ref{placement, run.Status.ResourceSnapshotIndexUsed, run.Status.ResourceSnapshotDigestUsed}
}

// Get reads a snapshot. It is a [conditions.Problem] if there is none, or if that has another digest.
func Get(ctx context.Context, hub client.Reader, ref Ref) (*fleetv1.ResourceSnapshot, error) {
	name, snapshot := names.Snapshot(ref.Placement.Name, ref.Index), &fleetv1.ResourceSnapshot{}
	switch err := hub.Get(ctx, client.ObjectKey{Namespace: ref.Placement.Namespace, Name: name}, snapshot); {
	case kubeapi.IsObjectNotFound(err) && ref.Digest == "":
		return nil, conditions.Problemf(fleetv1.ReasonSnapshotNotFound, "ResourceSnapshot %s does not exist in namespace %s", name, ref.Placement.Namespace)
	case kubeapi.IsObjectNotFound(err):
		return nil, conditions.Problemf(fleetv1.ReasonSnapshotNotFound, "ResourceSnapshot %s does not exist; create a new run", name)
	case err != nil:
		return nil, fmt.Errorf("reading ResourceSnapshot %s: %w", name, err)
	case ref.Digest != "" && ref.Digest != snapshot.Spec.Digest:
		return nil, conditions.Problemf(fleetv1.ReasonSnapshotNotFound, "ResourceSnapshot %s was replaced by other content; create a new run", name)
	}
	return snapshot, nil
}

// List returns the metadata of a Placement's snapshots, which the caller must not change.
func List(ctx context.Context, hub client.Reader, placement *fleetv1.Placement) ([]metav1.PartialObjectMetadata, error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(fleetv1.GroupVersion.WithKind("ResourceSnapshotList"))
	err := hub.List(ctx, list, client.InNamespace(placement.Namespace), client.MatchingLabels{fleetv1.PlacementLabel: placement.Name}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, fmt.Errorf("listing snapshots: %w", err)
	}
	return list.Items, nil
}
