package cli

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/cli/view"
	"github.com/sluice-fleet/sluice/internal/runview"
)

func (s *session) historyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "history PLACEMENT",
		Short: "List a Placement's runs, and the snapshot that each shipped",
		Long: "List a Placement's runs, oldest first, and the snapshot that each shipped.\n\n" +
			"HELD BY counts the clusters that hold that snapshot now.",
		Example:           "  kubectl sluice history shop",
		Args:              arguments(1, 1),
		ValidArgsFunction: s.completeArguments(placementList),
		RunE:              func(command *cobra.Command, args []string) error { return s.history(command.Context(), args[0]) },
	}
}

func (s *session) history(ctx context.Context, name string) error {
	placement, err := s.namedPlacement(ctx, name)
	if err != nil {
		return err
	}
	history, err := s.runs.History(ctx, placement)
	switch {
	case err != nil:
		return err
	case s.format != "":
		return s.emitList(objectsOf(history.Runs))
	case len(history.Runs) == 0:
		s.notes.Printf("Placement %s has no runs.", placement.Name)
		return nil
	}
	deliveries := &fleetv1.DeliveryList{}
	if err := s.hub.List(ctx, deliveries, s.hub.In(), client.MatchingLabels{fleetv1.PlacementLabel: placement.Name}); err != nil {
		return err
	}
	s.out.Print(view.History(history.Runs, deliveries.Items, time.Now(), s.out.Size().Columns)...)
	return nil
}

func (s *session) fleetCommand() *cobra.Command {
	var selector string
	command := &cobra.Command{
		Use:   "fleet [PLACEMENT...]",
		Short: "Show which snapshot of each Placement each cluster holds, and its health",
		Example: `  kubectl sluice fleet
  kubectl sluice fleet shop -l env=prod`,
		Args:              arguments(0, math.MaxInt),
		ValidArgsFunction: s.completeArguments(placementList, placementList),
		RunE: func(command *cobra.Command, args []string) error {
			parsed, err := labels.Parse(selector)
			if err != nil {
				return usageError(command, err)
			}
			return s.fleet(command.Context(), args, parsed)
		},
	}
	command.Flags().StringVarP(&selector, "selector", "l", "", "The SyncTargets to show, by label")
	return command
}

func (s *session) fleet(ctx context.Context, chosen []string, selector labels.Selector) error {
	targets, deliveries := &fleetv1.SyncTargetList{}, &fleetv1.DeliveryList{}
	if err := s.hub.List(ctx, targets, s.hub.In(), client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return err
	}
	placements, err := s.placementNames(ctx, chosen)
	if err != nil {
		return err
	}
	if err := s.hub.List(ctx, deliveries, s.hub.In()); err != nil {
		return err
	}
	switch {
	case s.format != "":
		shown := sets.New[string]()
		for _, target := range targets.Items {
			shown.Insert(target.Name)
		}
		matching := slices.DeleteFunc(deliveries.Items, func(d fleetv1.Delivery) bool {
			return !shown.Has(d.Spec.TargetName) || !slices.Contains(placements, d.Spec.PlacementName)
		})
		return s.emitList(slices.Concat(objectsOf(targets.Items), objectsOf(matching)))
	case len(targets.Items) > 0:
		s.out.Print(view.Fleet(placements, runview.Fleet(targets.Items, placements, deliveries.Items))...)
	case selector.Empty():
		s.notes.Printf("Namespace %s has no SyncTargets. Add a cluster with `%s`.", s.hub.Namespace, s.commands().For("register"))
	default:
		s.notes.Printf("No SyncTarget in namespace %s matches %s.", s.hub.Namespace, selector)
	}
	return nil
}

// placementNames returns the chosen Placements, which must exist, or else all.
func (s *session) placementNames(ctx context.Context, chosen []string) (names []string, err error) {
	for _, name := range chosen {
		placement, err := s.namedPlacement(ctx, name)
		if err != nil {
			return nil, err
		}
		names = append(names, placement.Name)
	}
	if len(chosen) > 0 {
		return names, nil
	}
	all := metadataList(placementList)
	err = s.hub.List(ctx, all, s.hub.In())
	for _, item := range all.Items {
		names = append(names, item.Name)
	}
	return names, err
}
