package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/cli/kube"
	"github.com/sluice-fleet/sluice/internal/cli/view"
	"github.com/sluice-fleet/sluice/internal/rollout"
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
		request, err := s.openRequest(command.Context(), run, stage)
		if err != nil {
			return err
		}
		return s.decide(command.Context(), run, request, decision, comment)
	}
	command.Flags().StringVar(&stage, "stage", "", "Refuse unless the run waits at this stage")
	command.Flags().StringVarP(&comment, "comment", "m", "", "Why; it is kept with the decision")
	return command
}

func (s *session) openRequest(ctx context.Context, run *fleetv1.UpdateRun, wantedStage string) (*fleetv1.ApprovalRequest, error) {
	stage, name, open := view.OpenApproval(run)
	switch {
	case !open:
		return nil, fmt.Errorf("run %s is %s, and asks for no approval now; see `%s`", run.Name, run.Status.Phase, s.commands().For("status", run.Name))
	case wantedStage != "" && wantedStage != stage:
		return nil, fmt.Errorf("run %s waits at stage %s, not %s; see `%s`", run.Name, stage, wantedStage, s.commands().For("status", run.Name))
	}
	// A run names its request a moment before it creates it.
	request := &fleetv1.ApprovalRequest{}
	err := retry.OnError(wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Steps: 8}, kube.Absent, func() error {
		return s.hub.Get(ctx, s.hub.Key(name), request)
	})
	return request, err
}

func (s *session) decide(ctx context.Context, run *fleetv1.UpdateRun, request *fleetv1.ApprovalRequest, decision fleetv1.Decision, comment string) error {
	gate := fmt.Sprintf("run %s %s stage %s", run.Name, strings.ToLower(string(request.Spec.Side)), request.Spec.StageName)
	if earlier := request.Spec.Decision; earlier != "" && earlier != decision {
		return fmt.Errorf("%s is already %s, and a decision is final", gate, strings.ToLower(string(earlier)))
	}
	fields := fmt.Sprintf(`"decision":%q`, decision)
	if comment != "" {
		quoted, err := json.Marshal(comment)
		if err != nil {
			return err
		}
		fields += `,"comment":` + string(quoted)
	}
	if err := s.patchSpec(ctx, request, fields); err != nil {
		return err
	}
	s.prose().Printf("%s %s.", decision, gate)
	if decision == fleetv1.DecisionApproved && !rollout.Started(run) {
		s.prose().Print(view.Text("The run is stopped, so nothing moves yet."), s.commands().Next("start", run.Name))
	}
	return s.emit(request)
}
