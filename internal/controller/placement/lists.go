package placement

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/index"
)

// The lists here work on the cache and on the API server alike. Their items must not be changed.

func listDeliveries(ctx context.Context, reader client.Reader, placement *fleetv1.Placement) ([]fleetv1.Delivery, error) {
	list := &fleetv1.DeliveryList{}
	err := reader.List(ctx, list, client.InNamespace(placement.Namespace), index.OfPlacement(placement.Name), client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, fmt.Errorf("listing Deliveries: %w", err)
	}
	return list.Items, nil
}

func listRuns(ctx context.Context, reader client.Reader, namespace string, which client.ListOption) ([]fleetv1.UpdateRun, error) {
	list := &fleetv1.UpdateRunList{}
	err := reader.List(ctx, list, client.InNamespace(namespace), which, client.UnsafeDisableDeepCopy)
	if err != nil {
		return nil, fmt.Errorf("listing runs: %w", err)
	}
	return list.Items, nil
}
