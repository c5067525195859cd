package runs

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// skipNewTargets makes a Rerun skip the clusters that never had the Placement, apart from those of
// the run that it retries. One that is still being set up would otherwise hold up a fix.
func (c Client) skipNewTargets(ctx context.Context, history History, rerun *Rerun) error {
	placement := history.Placement
	selector, err := placement.Spec.TargetSelector.AsSelector()
	if err != nil {
		return nil //nolint:nilerr // The run says so, in the words that a release gets.
	}
	targets, deliveries := &fleetv1.SyncTargetList{}, &fleetv1.DeliveryList{}
	if err := c.Hub.List(ctx, targets, client.InNamespace(placement.Namespace)); err != nil {
		return err
	}
	if err := c.Hub.List(ctx, deliveries, client.InNamespace(placement.Namespace), client.MatchingLabels{fleetv1.PlacementLabel: placement.Name}); err != nil {
		return err
	}
	known := sets.New(slices.Concat(rerun.retried, rerun.Spec.SkipTargets)...)
	for i := range deliveries.Items {
		known.Insert(deliveries.Items[i].Spec.TargetName)
	}
	// A Delivery may have been deleted.
	for i := range history.Runs {
		known.Insert(rollout.Clusters(&history.Runs[i].Status, fleetv1.ClusterSucceeded, fleetv1.ClusterRolledBack)...)
	}
	for i := range targets.Items {
		if target := &targets.Items[i]; !known.Has(target.Name) && selector.Matches(labels.Set(target.Labels)) {
			rerun.Spec.SkipTargets = append(slices.Clip(rerun.Spec.SkipTargets), target.Name)
			rerun.NewTargets = append(rerun.NewTargets, target.Name)
		}
	}
	return nil
}
