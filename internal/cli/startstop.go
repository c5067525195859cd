package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/cli/kube"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

func (s *session) startCommand() *cobra.Command {
	var takeOver, ignoreWindows bool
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
			if err == nil && ignoreWindows {
				err = s.runs.IgnoreWindows(command.Context(), run)
			}
			if err != nil {
				return err
			}
			return s.start(command.Context(), run, takeOver)
		},
	}
	command.Flags().BoolVar(&takeOver, "take-over", false, "Stop the run that holds the Placement, and take its place")
	bindIgnoreWindows(command, &ignoreWindows)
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
	var wait, all bool
	var timeout time.Duration
	command := &cobra.Command{
		Use:   "stop {RUN | --all}",
		Short: "Let the clusters in flight finish, and begin no other",
		Long: "Let the clusters in flight finish, and begin no other.\n\n" +
			"Once this returns, no further cluster is admitted. `start` resumes the run.",
		Example:           "  kubectl sluice stop shop-2 --wait\n  kubectl sluice stop --all",
		ValidArgsFunction: s.completeArguments(runList),
		Args: func(command *cobra.Command, args []string) error {
			if all {
				return arguments(0, 0)(command, args)
			}
			return arguments(1, 1)(command, args)
		},
		RunE: func(command *cobra.Command, args []string) error {
			if all {
				return s.stopAll(command.Context(), wait, timeout)
			}
			return s.stop(command.Context(), args[0], wait, timeout)
		},
	}
	command.Flags().BoolVar(&all, "all", false, "Stop every run in the namespace that is started")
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
	if wait || rollout.Finished(run) {
		ctx, cancel := watchtools.ContextWithOptionalTimeout(ctx, timeout)
		defer cancel()
		if run, err = s.awaitStop(ctx, run, timeout); err != nil {
			return err
		}
	}
	return s.emit(run)
}

// stopAll goes on after an error, and stops every run before it waits for any.
func (s *session) stopAll(ctx context.Context, wait bool, timeout time.Duration) (failures error) {
	list := &fleetv1.UpdateRunList{}
	if err := s.hub.List(ctx, list, s.hub.In()); err != nil {
		return err
	}
	var stopped []client.Object
	for i := range list.Items {
		if run := &list.Items[i]; rollout.Started(run) && !rollout.Finished(run) {
			err := s.runs.Stop(ctx, run)
			if failures = errors.Join(failures, client.IgnoreNotFound(err)); err == nil {
				stopped = append(stopped, run)
				s.messages().Printf("Run %s begins no further cluster.", run.Name)
			}
		}
	}
	if len(stopped) == 0 && failures == nil {
		s.messages().Printf("No run in namespace %s is started.", s.hub.Namespace)
	}
	s.messages().Printf("To stop new automatic runs and drift correction too, use `%s`.", s.commands().For("suspend", "--all"))
	ctx, cancel := watchtools.ContextWithOptionalTimeout(ctx, timeout)
	defer cancel()
	for i := 0; wait && i < len(stopped); i++ {
		run, err := s.awaitStop(ctx, stopped[i].(*fleetv1.UpdateRun), timeout)
		stopped[i], failures = run, errors.Join(failures, err)
	}
	if s.format != "" {
		return errors.Join(failures, s.emitList(stopped))
	}
	return failures
}

// awaitStop returns the run as it was last seen, also with an error. timeout is that of ctx.
func (s *session) awaitStop(ctx context.Context, run *fleetv1.UpdateRun, timeout time.Duration) (*fleetv1.UpdateRun, error) {
	generation := run.Generation
	run, err := kube.Await(ctx, s.hub, run, func(run *fleetv1.UpdateRun) bool {
		return rollout.Finished(run) || run.Status.ObservedGeneration >= generation && (run.Status.Phase != fleetv1.RunStopping || rollout.Started(run))
	})
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return run, fmt.Errorf("run %s is still %s after %s: %s", run.Name, run.Status.Phase, timeout, run.Status.Message)
	case err != nil:
		return run, err
	case rollout.Started(run) && !rollout.Finished(run):
		return run, fmt.Errorf("someone started run %s again", run.Name)
	}
	s.messages().Printf("Run %s is %s; no cluster is in flight.", run.Name, run.Status.Phase)
	return run, nil
}
