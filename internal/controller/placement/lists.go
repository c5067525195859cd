package placement

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// The lists here work on the cache and on the API server alike. Their items must not be changed.

func childrenOf(placement *fleetv1.Placement) []client.ListOption {
	return []client.ListOption{
		client.InNamespace(placement.Namespace), client.MatchingLabels{fleetv1.PlacementLabel: placement.Name}, client.UnsafeDisableDeepCopy,
	}
}

func listDeliveries(ctx context.Context, reader client.Reader, placement *fleetv1.Placement) ([]fleetv1.Delivery, error) {
	list := &fleetv1.DeliveryList{}
	if err := reader.List(ctx, list, childrenOf(placement)...); err != nil {
		return nil, fmt.Errorf("listing Deliveries: %w", err)
	}
	return list.Items, nil
}

func listSnapshots(ctx context.Context, reader client.Reader, placement *fleetv1.Placement) ([]metav1.PartialObjectMetadata, error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(fleetv1.GroupVersion.WithKind("ResourceSnapshotList"))
	if err := reader.List(ctx, list, childrenOf(placement)...); err != nil {
		return nil, fmt.Errorf("listing snapshots: %w", err)
	}
	return list.Items, nil
}

func listRuns(ctx context.Context, reader client.Reader, placement *fleetv1.Placement) ([]fleetv1.UpdateRun, error) {
	list := &fleetv1.UpdateRunList{}
	err := reader.List(ctx, list, client.InNamespace(placement.Namespace), client.MatchingFields{byPlacement: placement.Name}, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, fmt.Errorf("listing runs: %w", err)
	}
	return list.Items, nil
}
