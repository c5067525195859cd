package cli

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/cli/kube"
	"github.com/sluice-fleet/sluice/internal/cli/view"
	"github.com/sluice-fleet/sluice/internal/runview"
)

func (s *session) historyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "history PLACEMENT",
		Short: "List a Placement's runs, and the snapshot that each shipped",
		Long: "List a Placement's runs, oldest first, and the snapshot that each shipped.\n\n" +
			"HELD BY counts the clusters that hold that snapshot now. Under a run are its\n" +
			"commits, who started it, and who decided at its gates.",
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
	var problems bool
	command := &cobra.Command{
		Use:   "fleet [PLACEMENT...]",
		Short: "Show which snapshot of each Placement each cluster holds, and its health",
		Long: "Show which snapshot of each Placement each cluster holds, and its health.\n\n" +
			"A table that is wider than the terminal gets one sign for each Placement.",
		Example: `  kubectl sluice fleet
  kubectl sluice fleet --problems
  kubectl sluice fleet shop -l env=prod`,
		Args:              arguments(0, math.MaxInt),
		ValidArgsFunction: s.completeArguments(placementList, placementList),
		RunE: func(command *cobra.Command, args []string) error {
			parsed, err := labels.Parse(selector)
			if err != nil {
				return usageError(command, err)
			}
			if problems && s.format != "" {
				return usageError(command, errors.New("--problems prints text, and takes no --output"))
			}
			return s.fleet(command.Context(), args, parsed, problems)
		},
	}
	command.Flags().BoolVar(&problems, "problems", false, "List only what needs a person, and why")
	command.Flags().StringVarP(&selector, "selector", "l", "", "The SyncTargets to show, by label")
	return command
}

func (s *session) fleet(ctx context.Context, chosen []string, selector labels.Selector, problems bool) error {
	targets, deliveries, runs := &fleetv1.SyncTargetList{}, &fleetv1.DeliveryList{}, &fleetv1.UpdateRunList{}
	if err := s.hub.List(ctx, targets, s.hub.In(), client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return err
	}
	placements, err := s.placements(ctx, chosen)
	if err != nil {
		return err
	}
	if err := cmp.Or(s.hub.List(ctx, deliveries, s.hub.In()), s.hub.List(ctx, runs, s.hub.In())); err != nil {
		return err
	}
	fleet := runview.NewFleet(targets.Items, placements, deliveries.Items, runs.Items)
	if problems && len(chosen) == 0 && selector.Empty() {
		applies := &infrav1.WorkspaceTemplateApplyList{}
		if err := s.hub.List(ctx, applies, s.hub.In()); err != nil && !kube.IsUnavailableKind(err) {
			return err
		}
		fleet.Applies = applies.Items
	}
	switch {
	case s.format != "":
		objects := objectsOf(targets.Items)
		for delivery := range fleet.Deliveries() {
			objects = append(objects, delivery)
		}
		return s.emitList(objects)
	case len(targets.Items) == 0 && selector.Empty():
		s.notes.Printf("Namespace %s has no SyncTargets. Add a cluster with `%s`.", s.hub.Namespace, s.commands().For("register"))
	case len(targets.Items) == 0:
		s.notes.Printf("No SyncTarget in namespace %s matches %s.", s.hub.Namespace, selector)
	case problems:
		s.out.Print(view.Problems(fleet.Problems(), s.out.Size().Columns)...)
	default:
		s.out.Print(view.Fleet(fleet, s.out.Size().Columns)...)
	}
	return nil
}
