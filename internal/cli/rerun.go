package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/runs"
)

func (s *session) retryCommand() *cobra.Command {
	var o runOptions
	command := &cobra.Command{
		Use:   "retry RUN",
		Short: "Roll a run's snapshot out again, in a new run",
		Long: "Roll a run's snapshot out again, in a new run.\n\n" +
			"The new run starts at once, skips what the old one skipped, and takes over from\n" +
			"a run that holds the Placement. Clusters that are already healthy on the\n" +
			"snapshot pass without a write. Gates apply again. A cluster that has joined since\n" +
			"the old run, and never had the Placement, is skipped.",
		Example:           "  kubectl sluice retry shop-2\n  kubectl sluice retry shop-2 --skip edge-7 --start=false",
		Args:              arguments(1, 1),
		ValidArgsFunction: s.completeArguments(runList),
		RunE:              func(command *cobra.Command, args []string) error { return s.retry(command.Context(), args[0], o) },
	}
	s.bindRunFlags(command, &o, true)
	return command
}

func (s *session) retry(ctx context.Context, name string, o runOptions) error {
	run, err := s.run(ctx, name)
	if err != nil {
		return err
	}
	// Before the Placement is read, whose absence may be why the run is Pending.
	if err := runs.CheckRetryable(run); err != nil {
		return err
	}
	placement, err := s.placement(ctx, run.Spec.PlacementName)
	if err != nil {
		return err
	}
	return s.rerun(ctx, placement, o, func(history runs.History) (runs.Rerun, error) { return history.Retry(run) })
}

func (s *session) rollbackCommand() *cobra.Command {
	var o runOptions
	var to int32
	command := &cobra.Command{
		Use:   "rollback PLACEMENT",
		Short: "Roll an earlier snapshot out, in a new run",
		Long: "Roll an earlier snapshot out, in a new run.\n\n" +
			"By default that is the snapshot that last succeeded, of those older than the one\n" +
			"last shipped. The new run starts at once, and takes over from a run that holds\n" +
			"the Placement. It passes the same stages and gates as any other, and skips the\n" +
			"clusters that never had the Placement.",
		Example: `  kubectl sluice rollback shop

  # Past the usual gates, for this run only.
  kubectl sluice rollback shop --once-with all-at-once

  # Pick a snapshot from the history, and look before it starts.
  kubectl sluice rollback shop --to 3 --start=false`,
		Args:              arguments(1, 1),
		ValidArgsFunction: s.completeArguments(placementList),
		RunE: func(command *cobra.Command, args []string) error {
			if command.Flags().Changed("to") && to < 1 {
				return usageError(command, errors.New("--to takes a snapshot's number, from 1"))
			}
			return s.rollback(command.Context(), args[0], to, o)
		},
	}
	command.Flags().Int32Var(&to, "to", 0, "The snapshot to return to, as history numbers it")
	s.bindRunFlags(command, &o, true)
	return command
}

func (s *session) rollback(ctx context.Context, name string, to int32, o runOptions) error {
	placement, err := s.namedPlacement(ctx, name)
	if err != nil {
		return err
	}
	return s.rerun(ctx, placement, o, func(history runs.History) (runs.Rerun, error) {
		if to > 0 {
			return history.RollbackTo(to), nil
		}
		return history.Rollback()
	})
}

// rerun creates the run of a stored snapshot that choose returns.
func (s *session) rerun(ctx context.Context, placement *fleetv1.Placement, o runOptions, choose func(runs.History) (runs.Rerun, error)) error {
	history, rerun, err := s.runs.PlanRerun(ctx, placement, choose)
	if err != nil {
		return err
	}
	if err := s.checkRunOptions(ctx, placement.Name, o); err != nil {
		return err
	}
	run, err := s.createRun(ctx, history, rerun.Run(), o)
	if err != nil {
		return err
	}
	return s.describeAndStart(ctx, run, o.start, true)
}
