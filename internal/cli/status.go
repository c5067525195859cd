package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/cli/kube"
	"github.com/sluice-fleet/sluice/internal/cli/view"
	"github.com/sluice-fleet/sluice/internal/rollout"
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
			b, err := s.newBoard(ctx, run)
			if err == nil {
				s.out.Print(b.status().Frame(s.out.Size(), s.out.Fancy)...)
			}
			return err
		},
	}
	command.Flags().BoolVarP(&watch, "watch", "w", false, "Follow the run until it ends")
	command.Flags().DurationVar(&timeout, "timeout", 0, "How long to watch at most; 0 for no limit")
	return command
}

// board is what `status` reads.
type board struct {
	// run is the last that was seen of it.
	run        *fleetv1.UpdateRun
	deleted    bool
	runs       *kube.Mirror[*fleetv1.UpdateRun]
	deliveries *kube.Mirror[*fleetv1.Delivery]
	targets    *kube.Mirror[*fleetv1.SyncTarget]
	commands   view.Commands
}

func (s *session) newBoard(ctx context.Context, run *fleetv1.UpdateRun) (_ *board, err error) {
	b := &board{run: run, commands: s.commands()}
	if b.targets, err = kube.List(ctx, s.hub, &fleetv1.SyncTarget{}, s.hub.In()); err != nil {
		return nil, err
	}
	if b.runs, err = kube.List(ctx, s.hub, run, s.hub.In(), client.MatchingFields{"metadata.name": run.Name}); err != nil {
		return nil, err
	}
	b.deliveries, err = kube.List(ctx, s.hub, &fleetv1.Delivery{}, s.hub.In(), client.MatchingLabels{fleetv1.PlacementLabel: run.Spec.PlacementName})
	return b, err
}

func (b *board) status() view.Status {
	if run := b.runs.Objects()[b.run.Name]; run != nil && run.UID == b.run.UID {
		b.run = run
	} else {
		b.deleted = true
	}
	return view.Status{
		Run: b.run, Deliveries: b.deliveries.Objects(), Targets: b.targets.Objects(),
		Now: time.Now(), Commands: b.commands, Behind: b.runs.Behind(),
	}
}

func (s *session) watch(ctx context.Context, run *fleetv1.UpdateRun, timeout time.Duration) error {
	b, err := s.newBoard(ctx, run)
	if err != nil {
		return err
	}
	ctx, cancel := within(ctx, timeout)
	defer cancel()
	screen := s.prose()
	err = b.follow(ctx, screen)

	screen.Print(b.status().Frame(screen.Size(), screen.Fancy)...)
	switch run = b.run; {
	case rollout.Finished(run) && run.Status.Phase != fleetv1.RunSucceeded:
		err = fmt.Errorf("run %s failed: %s", run.Name, run.Status.Message)
	case rollout.Finished(run):
		err = nil
	case b.deleted:
		return fmt.Errorf("run %s was deleted", run.Name)
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("run %s is still %s after %s, and carries on", run.Name, run.Status.Phase, timeout)
	}
	return errors.Join(err, s.emit(run))
}

// follow draws until the run has ended or is gone, or until it fails.
func (b *board) follow(ctx context.Context, screen view.Screen) error {
	ctx, stop := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	for _, follow := range []func(context.Context, func()) error{b.runs.Follow, b.deliveries.Follow, b.targets.Follow} {
		group.Go(func() error { return follow(ctx, func() {}) })
	}
	if screen.Fancy {
		defer screen.TakeOver()()
	}

	var before *view.Status
	for frames := time.Tick(framePeriod); ctx.Err() == nil; {
		status := b.status()
		if rollout.Finished(b.run) || b.deleted {
			break
		}
		if status.Watching = true; screen.Fancy {
			screen.Redraw(status.Frame(screen.Size(), true))
		} else {
			screen.Print(status.News(before)...)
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
