package cli

import (
	"context"
	"errors"
	"math"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

func (s *session) suspendCommand() *cobra.Command {
	return s.suspensionCommand(true, &cobra.Command{
		Use:   "suspend {PLACEMENT... | --target NAME | --all}",
		Short: "Stop changing a Placement, or a cluster, until it is resumed",
		Long: "Stop changing a Placement, or a cluster, until it is resumed.\n\n" +
			"No cluster is admitted, no drift is corrected, and the manager makes no run.\n" +
			"Clusters in flight finish. Runs wait, and do not time out.",
		Example: "  kubectl sluice suspend shop\n  kubectl sluice suspend --target edge-1\n  kubectl sluice suspend --all",
	})
}

func (s *session) resumeCommand() *cobra.Command {
	return s.suspensionCommand(false, &cobra.Command{
		Use:   "resume {PLACEMENT... | --target NAME | --all}",
		Short: "End a suspension",
		Long: "End a suspension.\n\n" +
			"Runs go on, and what was changed by hand meanwhile is put back. To resume a run\n" +
			"that was stopped, use `start`.",
		Example: "  kubectl sluice resume shop\n  kubectl sluice resume --target edge-1",
	})
}

func (s *session) suspensionCommand(suspend bool, command *cobra.Command) *cobra.Command {
	var targets []string
	var all bool
	command.Args, command.ValidArgsFunction = arguments(0, math.MaxInt), s.completeArguments(placementList, placementList)
	command.RunE = func(command *cobra.Command, args []string) error {
		if all && len(args) > 0 || !all && len(args)+len(targets) == 0 {
			return usageError(command, errors.New("name Placements, or SyncTargets with --target, or pass --all"))
		}
		objects, err := s.toSuspend(command.Context(), args, targets, all)
		if err != nil {
			return err
		}
		return s.setSuspended(command.Context(), objects, suspend)
	}
	command.Flags().StringSliceVar(&targets, "target", nil, "SyncTargets, with all that is placed on them")
	command.Flags().BoolVar(&all, "all", false, "Every Placement in the namespace")
	completeFlag(command, "target", s.completeNames(targetList))
	return command
}

// toSuspend reads every object first, so that a misspelt name changes none.
func (s *session) toSuspend(ctx context.Context, placements, targets []string, all bool) (objects []client.Object, _ error) {
	if all || len(placements) > 0 {
		found, err := s.placements(ctx, placements)
		if objects = objectsOf(found); err != nil {
			return nil, err
		}
	}
	for _, name := range targets {
		target := &fleetv1.SyncTarget{}
		if err := s.hub.Get(ctx, s.hub.Key(trimKind("synctarget", name)), target); err != nil {
			return nil, err
		}
		objects = append(objects, target)
	}
	return objects, nil
}

// setSuspended goes on after an error, since in an incident every other object still matters.
func (s *session) setSuspended(ctx context.Context, objects []client.Object, suspend bool) (failures error) {
	verb := "Resumed"
	if suspend {
		verb = "Suspended"
	}
	if len(objects) == 0 {
		s.messages().Printf("Namespace %s has no Placements.", s.hub.Namespace)
	}
	for _, object := range objects {
		kind, err := s.hub.GroupVersionKindFor(object)
		if err == nil {
			err = s.runs.SetSuspended(ctx, object, suspend)
		}
		if failures = errors.Join(failures, err); err == nil {
			s.messages().Printf("%s %s %s.", verb, kind.Kind, object.GetName())
		}
	}
	if s.format != "" {
		return errors.Join(failures, s.emitList(objects))
	}
	return failures
}
