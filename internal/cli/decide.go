package cli

import (
	"github.com/spf13/cobra"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/cli/view"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/runs"
)

func (s *session) approveCommand() *cobra.Command {
	return s.decisionCommand(fleetv1.DecisionApproved, &cobra.Command{
		Use:   "approve RUN",
		Short: "Open the gate at which a run waits",
		Example: `  kubectl sluice approve shop-2 --comment "error rate is flat"

  # In a script, make sure that it is the gate you mean.
  kubectl sluice approve shop-2 --stage canary`,
	})
}

func (s *session) rejectCommand() *cobra.Command {
	return s.decisionCommand(fleetv1.DecisionRejected, &cobra.Command{
		Use:   "reject RUN",
		Short: "Fail a run at the gate at which it waits",
		Long: "Fail a run at the gate at which it waits.\n\n" +
			"Clusters that it has updated stay as they are. `rollback` takes them back.",
		Example: `  kubectl sluice reject shop-2 --comment "checkout is slow on the canary"`,
	})
}

func (s *session) decisionCommand(decision fleetv1.Decision, command *cobra.Command) *cobra.Command {
	var stage, comment string
	command.Args, command.ValidArgsFunction = arguments(1, 1), s.completeArguments(runList)
	command.RunE = func(command *cobra.Command, args []string) error {
		run, err := s.unfinishedRun(command.Context(), args[0])
		if err != nil {
			return err
		}
		request, err := s.runs.Decide(command.Context(), run, stage, decision, comment)
		if err != nil {
			return err
		}
		s.messages().Printf("%s %s.", decision, runs.DescribeGate(request))
		if decision == fleetv1.DecisionApproved && !rollout.Started(run) {
			s.messages().Print(view.Text("The run is stopped, so nothing moves yet."), s.commands().Next("start", run.Name))
		}
		return s.emit(request)
	}
	command.Flags().StringVar(&stage, "stage", "", "Refuse unless the run waits at this stage")
	command.Flags().StringVarP(&comment, "comment", "m", "", "Why; it is kept with the decision")
	return command
}
