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

func (c Client) skipNewTargets(ctx context.Context, history History, rerun *Rerun) error {
	placement := history.Placement
	targets, deliveries := &fleetv1.SyncTargetList{}, &fleetv1.DeliveryList{}
	if err := c.Hub.List(ctx, targets, client.InNamespace(placement.Namespace)); err != nil {
		return err
	}
	if err := c.Hub.List(ctx, deliveries, client.InNamespace(placement.Namespace), client.MatchingLabels{fleetv1.PlacementLabel: placement.Name}); err != nil {
		return err
	}
	rerun.SkipNewTargets(history, targets.Items, deliveries.Items)
	return nil
}

// SkipNewTargets skips the clusters that never had the Placement, apart from those of
// the run that is retried. One that is still being set up would otherwise hold up a fix.
func (r *Rerun) SkipNewTargets(history History, targets []fleetv1.SyncTarget, deliveries []fleetv1.Delivery) {
	selector, err := history.Placement.Spec.TargetSelector.AsSelector()
	if err != nil {
		return // The run says so, in the words that a release gets.
	}
	known := sets.New(slices.Concat(r.retried, r.Spec.SkipTargets)...)
	for i := range deliveries {
		if spec := &deliveries[i].Spec; spec.PlacementName == history.Placement.Name {
			known.Insert(spec.TargetName)
		}
	}
	// A Delivery may have been deleted.
	for i := range history.Runs {
		known.Insert(rollout.Clusters(&history.Runs[i].Status, fleetv1.ClusterSucceeded, fleetv1.ClusterRolledBack)...)
	}
	for i := range targets {
		if target := &targets[i]; !known.Has(target.Name) && selector.Matches(labels.Set(target.Labels)) {
			r.Spec.SkipTargets = append(slices.Clip(r.Spec.SkipTargets), target.Name)
			r.NewTargets = append(r.NewTargets, target.Name)
		}
	}
}
