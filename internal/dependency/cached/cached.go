// Package cached gathers the facts for package dependency from the manager's cache.
package cached

import (
	"context"
	"errors"
	"fmt"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/dependency"
	"github.com/sluice-fleet/sluice/internal/index"
	"github.com/sluice-fleet/sluice/internal/names"
)

// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=placements;updateruns;deliveries,verbs=list;watch

// Graph returns a namespace's Placements.
func Graph(ctx context.Context, cache client.Reader, namespace string) (dependency.Graph, error) {
	list := &fleetv1.PlacementList{}
	if err := cache.List(ctx, list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing Placements: %w", err)
	}
	graph := make(dependency.Graph, len(list.Items))
	for i := range list.Items {
		graph[list.Items[i].Name] = &list.Items[i]
	}
	return graph, nil
}

// Fleet returns what a Placement's dependencies and dependents are doing. placement replaces the cache's copy.
func Fleet(ctx context.Context, cache client.Reader, placement *fleetv1.Placement) (*dependency.Fleet, error) {
	graph, err := Graph(ctx, cache, placement.Namespace)
	if err != nil {
		return nil, err
	}
	runs := &fleetv1.UpdateRunList{}
	if graph[placement.Name] = placement; len(graph.Neighbours(placement.Name)) > 0 {
		if err := cache.List(ctx, runs, client.InNamespace(placement.Namespace), index.Unfinished(), client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("listing runs: %w", err)
		}
	}
	return &dependency.Fleet{Graph: graph, Runs: runs.Items, Delivery: func(other, cluster string) *fleetv1.Delivery {
		delivery := &fleetv1.Delivery{}
		// A cache that has started fails only for what it does not have.
		if cache.Get(ctx, client.ObjectKey{Namespace: placement.Namespace, Name: names.Delivery(other, cluster)}, delivery, client.UnsafeDisableDeepCopy) != nil {
			return nil
		}
		return delivery
	}}, nil
}

// WithNeighbours names a Placement, and those that a change in it may concern. It is cheap enough for every event.
func WithNeighbours(ctx context.Context, cache client.Reader, namespace, name string) []string {
	placement, dependents := &fleetv1.Placement{}, &fleetv1.PlacementList{}
	if err := errors.Join(
		client.IgnoreNotFound(cache.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, placement, client.UnsafeDisableDeepCopy)),
		cache.List(ctx, dependents, client.InNamespace(namespace), index.DependsOn(name), client.UnsafeDisableDeepCopy),
	); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the Placements that an event concerns")
	}
	names := append(dependency.Of(placement), name)
	for i := range dependents.Items {
		names = append(names, dependents.Items[i].Name)
	}
	return names
}
