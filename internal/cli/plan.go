package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/cli/view"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

func (s *session) planCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "plan APPLY",
		Short:             "Show the OpenTofu plan that waits for approval",
		Long:              "Show the OpenTofu plan that waits for approval, with old and new values.\n\nSensitive values are masked.",
		Example:           "  kubectl sluice plan demo-vpc",
		Args:              arguments(1, 1),
		ValidArgsFunction: s.completeArguments(applyList),
		RunE: func(command *cobra.Command, args []string) error {
			apply, err := s.applyWithPlan(command.Context(), args[0])
			if err != nil {
				return err
			}
			s.messages().Print(view.Plan(apply.Status.PendingPlan)...)
			s.messages().Print(s.commands().Next("approve-plan", apply.Name, "--id", apply.Status.PendingPlan.ID))
			return s.emit(apply)
		},
	}
}

func (s *session) approvePlanCommand() *cobra.Command {
	var id string
	command := &cobra.Command{
		Use:   "approve-plan APPLY",
		Short: "Carry out the OpenTofu plan that waits for approval",
		Long: "Carry out the OpenTofu plan that waits for approval.\n\n" +
			"The Job plans again, and goes on only if it gets the same changes. Without --id,\n" +
			"this approves and prints whichever plan waits now.",
		Example:           "  kubectl sluice approve-plan demo-vpc --id p0123456789abcdef",
		Args:              arguments(1, 1),
		ValidArgsFunction: s.completeArguments(applyList),
		RunE: func(command *cobra.Command, args []string) error {
			return s.approvePlan(command.Context(), args[0], id)
		},
	}
	command.Flags().StringVar(&id, "id", "", "Refuse unless this is the plan that waits")
	return command
}

func (s *session) approvePlan(ctx context.Context, name, id string) error {
	apply, err := s.applyWithPlan(ctx, name)
	if err != nil {
		return err
	}
	plan := apply.Status.PendingPlan
	if id == "" {
		s.messages().Print(view.Plan(plan)...)
	} else if id != plan.ID {
		return fmt.Errorf("plan %s no longer waits; read the one that does with `%s`", id, s.commands().For("plan", apply.Name))
	}
	if err := s.runs.ApprovePlan(ctx, apply, plan.ID); err != nil {
		return err
	}
	s.messages().Printf("Approved plan %s of %s.", plan.ID, apply.Name)
	return s.emit(apply)
}

func (s *session) applyWithPlan(ctx context.Context, argument string) (*infrav1.WorkspaceTemplateApply, error) {
	apply := &infrav1.WorkspaceTemplateApply{}
	if err := s.hub.Get(ctx, s.hub.Key(trimKind("workspacetemplateapply", argument)), apply); err != nil {
		return nil, err
	}
	if apply.Status.PendingPlan == nil {
		synced := conditions.Get(apply.Status.Conditions, infrav1.SyncedCondition)
		return nil, fmt.Errorf("no plan of %s waits: %s", apply.Name, cmp.Or(synced.Message, "the manager has not looked at it"))
	}
	return apply, nil
}
