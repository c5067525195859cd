// Package index has the cache indexes that several controllers list by. With them, the cost of an
// event does not grow with other Placements' Deliveries, or with the runs that have finished.
package index

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/dependency"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

const (
	placementName = "spec.placementName"
	phase         = "status.phase"
	dependsOn     = "spec.dependsOn"
	unfinishedOf  = "unfinishedOf"
	// anyPlacement is not a valid name.
	anyPlacement = "*"
)

// OfPlacement selects UpdateRuns or Deliveries. It works on the API server too.
func OfPlacement(name string) client.ListOption { return client.MatchingFields{placementName: name} }

// Unfinished selects UpdateRuns.
func Unfinished() client.ListOption { return UnfinishedOf(anyPlacement) }

// UnfinishedOf selects a Placement's UpdateRuns.
func UnfinishedOf(placement string) client.ListOption {
	return client.MatchingFields{unfinishedOf: placement}
}

// LiveUnfinishedOf is UnfinishedOf for the API server. A cache cannot select by inequality.
func LiveUnfinishedOf(placement string) client.ListOption {
	return client.MatchingFieldsSelector{Selector: fields.AndSelectors(
		fields.OneTermEqualSelector(placementName, placement),
		fields.OneTermNotEqualSelector(phase, string(fleetv1.RunSucceeded)),
		fields.OneTermNotEqualSelector(phase, string(fleetv1.RunFailed)),
	)}
}

// DependsOn selects Placements.
func DependsOn(placement string) client.ListOption {
	return client.MatchingFields{dependsOn: placement}
}

// Add prepares a cache.
func Add(ctx context.Context, indexer client.FieldIndexer) error {
	return errors.Join(
		indexer.IndexField(ctx, &fleetv1.Delivery{}, placementName, func(object client.Object) []string {
			return []string{object.(*fleetv1.Delivery).Spec.PlacementName}
		}),
		indexer.IndexField(ctx, &fleetv1.UpdateRun{}, placementName, func(object client.Object) []string {
			return []string{object.(*fleetv1.UpdateRun).Spec.PlacementName}
		}),
		indexer.IndexField(ctx, &fleetv1.UpdateRun{}, unfinishedOf, func(object client.Object) []string {
			if run := object.(*fleetv1.UpdateRun); !rollout.Finished(run) {
				return []string{run.Spec.PlacementName, anyPlacement}
			}
			return nil
		}),
		indexer.IndexField(ctx, &fleetv1.Placement{}, dependsOn, func(object client.Object) []string {
			return dependency.Of(object.(*fleetv1.Placement))
		}),
	)
}
