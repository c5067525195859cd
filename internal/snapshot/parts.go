package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/names"
)

// split moves what does not fit in a snapshot to parts, which it returns and names in the snapshot.
func split(snapshot *fleetv1.ResourceSnapshot) (parts []*fleetv1.ResourceSnapshotPart) {
	spec := &snapshot.Spec
	fits := min(len(spec.Content), roomIn(*spec))
	for content := range slices.Chunk(spec.Content[fits:], maxObjectBytes) {
		part := &fleetv1.ResourceSnapshotPart{Spec: fleetv1.ResourceSnapshotPartSpec{Content: content}}
		part.Namespace, part.Name, part.Labels = snapshot.Namespace, names.SnapshotPart(snapshot.Name, len(parts)+1, content), snapshot.Labels
		parts, spec.Parts = append(parts, part), append(spec.Parts, part.Name)
	}
	spec.Content = spec.Content[:fits]
	return parts
}

// createParts follows the creation of their snapshot, so that no crash leaves a part without an owner.
func createParts(ctx context.Context, writer client.Writer, snapshot *fleetv1.ResourceSnapshot, parts []*fleetv1.ResourceSnapshotPart) error {
	for _, part := range parts {
		part.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: fleetv1.GroupVersion.String(), Kind: "ResourceSnapshot", Name: snapshot.Name, UID: snapshot.UID, Controller: new(true),
		}}
		// One that is left from an earlier snapshot of this name would be collected with that.
		err := client.IgnoreNotFound(writer.Delete(ctx, part))
		if err == nil {
			err = writer.Create(ctx, part)
		}
		if err != nil {
			// Otherwise each retry would leave another snapshot.
			return cmp.Or(writer.Delete(ctx, snapshot, client.Preconditions{UID: &snapshot.UID}), fmt.Errorf("creating ResourceSnapshotPart %s: %w", part.Name, err))
		}
	}
	return nil
}

// joinParts returns a snapshot's whole content. It is a [conditions.Problem] if a part is missing.
func joinParts(ctx context.Context, hub client.Reader, snapshot *fleetv1.ResourceSnapshot) ([]byte, error) {
	content := slices.Clip(snapshot.Spec.Content)
	for _, name := range snapshot.Spec.Parts {
		part := &fleetv1.ResourceSnapshotPart{}
		if err := kubeapi.GetRequired(ctx, hub, client.ObjectKey{Namespace: snapshot.Namespace, Name: name}, part, fleetv1.ReasonSnapshotNotFound); err != nil {
			return nil, err
		}
		content = append(content, part.Spec.Content...)
	}
	return content, nil
}
