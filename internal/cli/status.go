package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/cli/kube"
	"github.com/sluice-fleet/sluice/internal/cli/view"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/runview"
)

// framePeriod bounds the work of a watch, however busy the fleet is.
const framePeriod = 250 * time.Millisecond

func (s *session) statusCommand() *cobra.Command {
	var watch bool
	var timeout time.Duration
	command := &cobra.Command{
		Use:   "status RUN",
		Short: "Show how a run stands, and what to do next",
		Long: "Show how a run stands, and what to do next.\n\n" +
			"--watch follows the run to its end, and exits 0 only if it succeeds. In a pipe,\n" +
			"or with NO_COLOR set, it prints a line for each change rather than redrawing.",
		Example:           "  kubectl sluice status shop-2\n  kubectl sluice status shop-2 --watch --timeout 1h",
		Args:              arguments(1, 1),
		ValidArgsFunction: s.completeArguments(runList),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			run, err := s.run(ctx, args[0])
			switch {
			case err != nil:
				return err
			case watch:
				return s.watch(ctx, run, timeout)
			case s.format != "":
				return s.emit(run)
			}
			w, err := s.newRunWatch(ctx, run)
			if err == nil {
				s.out.Print(w.status().Frame(s.out.Size(), s.out.Fancy)...)
			}
			return err
		},
	}
	command.Flags().BoolVarP(&watch, "watch", "w", false, "Follow the run until it ends")
	command.Flags().DurationVar(&timeout, "timeout", 0, "How long to watch at most; 0 for no limit")
	return command
}

// runWatch is what `status` reads.
type runWatch struct {
	// run is the last that was seen of it.
	run        *fleetv1.UpdateRun
	deleted    bool
	runs       *kube.Cache[*fleetv1.UpdateRun]
	deliveries *kube.Cache[*fleetv1.Delivery]
	targets    *kube.Cache[*fleetv1.SyncTarget]
	commands   view.Commands
}

func (s *session) newRunWatch(ctx context.Context, run *fleetv1.UpdateRun) (_ *runWatch, err error) {
	w := &runWatch{run: run, commands: s.commands()}
	if w.targets, err = kube.List(ctx, s.hub, &fleetv1.SyncTarget{}, s.hub.In()); err != nil {
		return nil, err
	}
	if w.runs, err = kube.List(ctx, s.hub, run, s.hub.In(), client.MatchingFields{"metadata.name": run.Name}); err != nil {
		return nil, err
	}
	w.deliveries, err = kube.List(ctx, s.hub, &fleetv1.Delivery{}, s.hub.In(), client.MatchingLabels{fleetv1.PlacementLabel: run.Spec.PlacementName})
	return w, err
}

func (w *runWatch) status() view.Status {
	if run := w.runs.Objects()[w.run.Name]; run != nil && run.UID == w.run.UID {
		w.run = run
	} else {
		w.deleted = true
	}
	return view.Status{
		Status: runview.Status{Run: w.run, Deliveries: w.deliveries.Objects(), Targets: w.targets.Objects()},
		Now:    time.Now(), Commands: w.commands, Stale: w.runs.Stale(),
	}
}

func (s *session) watch(ctx context.Context, run *fleetv1.UpdateRun, timeout time.Duration) error {
	w, err := s.newRunWatch(ctx, run)
	if err != nil {
		return err
	}
	ctx, cancel := watchtools.ContextWithOptionalTimeout(ctx, timeout)
	defer cancel()
	screen := s.messages()
	err = w.follow(ctx, screen)

	screen.Print(w.status().Frame(screen.Size(), screen.Fancy)...)
	switch run = w.run; {
	case rollout.Finished(run) && run.Status.Phase != fleetv1.RunSucceeded:
		err = fmt.Errorf("run %s failed: %s", run.Name, run.Status.Message)
	case rollout.Finished(run):
		err = nil
	case w.deleted:
		return fmt.Errorf("run %s was deleted", run.Name)
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("run %s is still %s after %s, and carries on", run.Name, run.Status.Phase, timeout)
	}
	return errors.Join(err, s.emit(run))
}

// follow draws until the run has ended or is gone, or until it fails.
func (w *runWatch) follow(ctx context.Context, screen view.Screen) error {
	ctx, stop := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	for _, watch := range []func(context.Context) error{w.runs.Watch, w.deliveries.Watch, w.targets.Watch} {
		group.Go(func() error { return watch(ctx) })
	}
	if screen.Fancy {
		defer screen.EnterAltScreen()()
	}

	var before *view.Status
	for frames := time.Tick(framePeriod); ctx.Err() == nil; {
		status := w.status()
		if rollout.Finished(w.run) || w.deleted {
			break
		}
		if status.Watching = true; screen.Fancy {
			screen.Redraw(status.Frame(screen.Size(), true))
		} else {
			screen.Print(status.NewLines(before)...)
		}
		before = &status
		select {
		case <-ctx.Done():
		case <-frames:
		}
	}
	if before != nil && !screen.Fancy {
		screen.Print(view.Line{})
	}
	stop()
	return group.Wait()
}
