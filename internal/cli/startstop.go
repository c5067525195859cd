package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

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
	holder, err := s.otherHolder(ctx, run)
	if err != nil {
		return err
	}
	takeOver = holder != nil && (takeOver || run.Spec.Supersedes == holder.Name)
	fields := `"started":true`
	if takeOver {
		// The holder would stop for nothing.
		if !rollout.Initialized(run) || run.Status.InitializedTime.Before(holder.Status.InitializedTime) {
			return fmt.Errorf("run %s cannot take over from %s, since it has not initialized after it; see `%s`",
				run.Name, holder.Name, s.commands().For("history", run.Spec.PlacementName))
		}
		fields += fmt.Sprintf(`,"supersedes":%q`, holder.Name)
	}
	if err := s.patchSpec(ctx, run, fields); err != nil {
		return err
	}
	switch {
	case takeOver:
		if err := s.patchSpec(ctx, holder, `"started":false`); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("run %s is started, but waits because %s could not be stopped: %w", run.Name, holder.Name, err)
		}
		s.prose().Printf("Started run %s, which takes over from %s.", run.Name, holder.Name)
	case holder != nil:
		s.prose().Printf("Started run %s. It waits for %s to end, unless you pass --take-over to `start`.", run.Name, holder.Name)
	case run.Status.Phase == fleetv1.RunPending:
		s.prose().Printf("Started run %s, but it is Pending: %s", run.Name, run.Status.Message)
	default:
		s.prose().Printf("Started run %s.", run.Name)
	}
	s.prose().Print(s.commands().Next("status", run.Name, "--watch"))
	return s.emit(run)
}

// otherHolder returns the run that holds this one's Placement, if that is another.
func (s *session) otherHolder(ctx context.Context, run *fleetv1.UpdateRun) (*fleetv1.UpdateRun, error) {
	placement, err := s.placement(ctx, run.Spec.PlacementName)
	if name := placement.Status.ActiveRun; err != nil || name == "" || name == run.Name {
		return nil, client.IgnoreNotFound(err)
	}
	holder := &fleetv1.UpdateRun{}
	if err := s.hub.Get(ctx, s.hub.Key(placement.Status.ActiveRun), holder); err != nil || rollout.Finished(holder) {
		return nil, client.IgnoreNotFound(err)
	}
	return holder, nil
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
		if err := s.patchSpec(ctx, run, `"started":false`); err != nil {
			return err
		}
		s.prose().Printf("Run %s begins no further cluster.", run.Name)
	}
	if wait {
		ctx, cancel := within(ctx, timeout)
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
		s.prose().Printf("Run %s is %s; no cluster is in flight.", run.Name, run.Status.Phase)
	}
	return s.emit(run)
}

// patchSpec merges JSON fields into the spec of this very object, not of a later one of its name.
func (s *session) patchSpec(ctx context.Context, object client.Object, fields string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{%s}}`, object.GetUID(), fields)
	return s.hub.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))
}

func (s *session) unfinishedRun(ctx context.Context, name string) (*fleetv1.UpdateRun, error) {
	run, err := s.run(ctx, name)
	if err == nil && rollout.Finished(run) {
		return nil, fmt.Errorf("run %s has %s and never acts again; make a new one with `%s`",
			run.Name, strings.ToLower(string(run.Status.Phase)), s.commands().For("retry", run.Name))
	}
	return run, err
}

// within takes a timeout of 0 for none.
func within(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, timeout)
}
