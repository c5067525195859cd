package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	watchtools "k8s.io/client-go/tools/watch"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/cli/kube"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

func (s *session) startCommand() *cobra.Command {
	var takeOver bool
	command := &cobra.Command{
		Use:   "start RUN",
		Short: "Start a run, or resume a stopped one",
		Long: "Start a run, or resume a stopped one.\n\n" +
			"One run at a time holds a Placement, and others wait for it. With --take-over,\n" +
			"the holder is stopped and ends as Superseded.",
		Example:           "  kubectl sluice start shop-2\n  kubectl sluice start shop-3 --take-over",
		Args:              arguments(1, 1),
		ValidArgsFunction: s.completeArguments(runList),
		RunE: func(command *cobra.Command, args []string) error {
			run, err := s.unfinishedRun(command.Context(), args[0])
			if err != nil {
				return err
			}
			return s.start(command.Context(), run, takeOver)
		},
	}
	command.Flags().BoolVar(&takeOver, "take-over", false, "Stop the run that holds the Placement, and take its place")
	return command
}

func (s *session) start(ctx context.Context, run *fleetv1.UpdateRun, takeOver bool) error {
	switch started, err := s.runs.Start(ctx, run, takeOver); {
	case err != nil:
		return err
	case started.TookOver:
		s.messages().Printf("Started run %s, which takes over from %s.", run.Name, started.LockHolder)
	case started.LockHolder != "":
		s.messages().Printf("Started run %s. It waits for %s to end, unless you pass --take-over to `start`.", run.Name, started.LockHolder)
	case run.Status.Phase == fleetv1.RunPending:
		s.messages().Printf("Started run %s, but it is Pending: %s", run.Name, run.Status.Message)
	default:
		s.messages().Printf("Started run %s.", run.Name)
	}
	s.messages().Print(s.commands().Next("status", run.Name, "--watch"))
	return s.emit(run)
}

func (s *session) stopCommand() *cobra.Command {
	var wait bool
	var timeout time.Duration
	command := &cobra.Command{
		Use:   "stop RUN",
		Short: "Let the clusters in flight finish, and begin no other",
		Long: "Let the clusters in flight finish, and begin no other.\n\n" +
			"Once this returns, no further cluster is admitted. `start` resumes the run.",
		Example:           "  kubectl sluice stop shop-2 --wait",
		Args:              arguments(1, 1),
		ValidArgsFunction: s.completeArguments(runList),
		RunE: func(command *cobra.Command, args []string) error {
			return s.stop(command.Context(), args[0], wait, timeout)
		},
	}
	command.Flags().BoolVar(&wait, "wait", false, "Wait until no cluster is in flight")
	command.Flags().DurationVar(&timeout, "timeout", 0, "How long to wait at most; 0 for no limit")
	return command
}

func (s *session) stop(ctx context.Context, name string, wait bool, timeout time.Duration) error {
	run, err := s.run(ctx, name)
	if err != nil {
		return err
	}
	if !rollout.Finished(run) {
		if err := s.runs.Stop(ctx, run); err != nil {
			return err
		}
		s.messages().Printf("Run %s begins no further cluster.", run.Name)
	}
	if wait {
		ctx, cancel := watchtools.ContextWithOptionalTimeout(ctx, timeout)
		defer cancel()
		generation := run.Generation
		run, err = kube.Await(ctx, s.hub, run, func(run *fleetv1.UpdateRun) bool {
			return rollout.Finished(run) || run.Status.ObservedGeneration >= generation && (run.Status.Phase != fleetv1.RunStopping || rollout.Started(run))
		})
		switch {
		case errors.Is(err, context.DeadlineExceeded):
			return fmt.Errorf("run %s is still %s after %s: %s", run.Name, run.Status.Phase, timeout, run.Status.Message)
		case err != nil:
			return err
		case rollout.Started(run) && !rollout.Finished(run):
			return fmt.Errorf("someone started run %s again", run.Name)
		}
	}
	if wait || rollout.Finished(run) {
		s.messages().Printf("Run %s is %s; no cluster is in flight.", run.Name, run.Status.Phase)
	}
	return s.emit(run)
}
