package cli

import (
	"context"
	"math"

	"github.com/spf13/cobra"

	"github.com/sluice-fleet/sluice/internal/conditions"
)

func (s *session) skipCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "skip RUN TARGET...",
		Short: "Let a run go on without some clusters",
		Long: "Let a run go on without some clusters.\n\n" +
			"A cluster in flight keeps what was already applied. One that has failed no\n" +
			"longer counts against maxFailures.",
		Example:           "  kubectl sluice skip shop-2 edge-7 edge-9",
		Args:              arguments(2, math.MaxInt),
		ValidArgsFunction: s.completeArguments(runList, targetList),
		RunE:              func(command *cobra.Command, args []string) error { return s.skip(command.Context(), args[0], args[1:]) },
	}
}

func (s *session) skip(ctx context.Context, name string, targets []string) error {
	run, err := s.unfinishedRun(ctx, name)
	if err != nil {
		return err
	}
	if err := s.runs.Skip(ctx, run, targets); err != nil {
		return err
	}
	s.messages().Printf("Run %s skips %s.", run.Name, conditions.Names(run.Spec.SkipTargets))
	return s.emit(run)
}
