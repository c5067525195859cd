package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/automation"
	"github.com/sluice-fleet/sluice/internal/cli/kube"
	"github.com/sluice-fleet/sluice/internal/cli/view"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/runview"
)

// framePeriod bounds the work of a watch, however busy the fleet is.
const framePeriod = 250 * time.Millisecond

func (s *session) statusCommand() *cobra.Command {
	var watch bool
	var timeout time.Duration
	command := &cobra.Command{
		Use:   "status RUN|PLACEMENT",
		Short: "Show how a run or a Placement stands, and what to do next",
		Long: "Show how a run or a Placement stands, and what to do next.\n\n" +
			"--watch follows a run to its end, or a Placement until it is up to date or needs\n" +
			"a person, and exits 0 only on success. In a pipe, or with NO_COLOR set, it prints\n" +
			"a line for each change rather than redrawing.",
		Example:           "  kubectl sluice status shop\n  kubectl sluice status shop-2 --watch --timeout 1h",
		Args:              arguments(1, 1),
		ValidArgsFunction: s.completeArguments(runList),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			object, err := s.runOrPlacement(ctx, args[0])
			if err != nil {
				return err
			} else if s.format != "" && !watch {
				return s.emit(object)
			}
			w, err := s.newStatusWatch(ctx, object)
			if err != nil {
				return err
			} else if watch {
				return s.watch(ctx, w, timeout)
			}
			s.out.Print(w.subject(false).Frame(s.out.Size(), s.out.Fancy)...)
			return nil
		},
	}
	command.Flags().BoolVarP(&watch, "watch", "w", false, "Follow it to its end")
	command.Flags().DurationVar(&timeout, "timeout", 0, "How long to watch at most; 0 for no limit")
	return command
}

// runOrPlacement prefers a run, unless the argument has the kind of a Placement before it.
func (s *session) runOrPlacement(ctx context.Context, argument string) (client.Object, error) {
	if name := trimKind("placement", argument); name != argument {
		return s.placement(ctx, name)
	}
	run := &fleetv1.UpdateRun{}
	err := s.hub.Get(ctx, s.hub.Key(trimKind("updaterun", argument)), run)
	if kubeapi.IsObjectNotFound(err) {
		if placement, err := s.placement(ctx, argument); err == nil {
			return placement, nil
		}
	}
	return run, err
}

// statusWatch is what `status` reads.
type statusWatch struct {
	// object is the run or the Placement, as it was last seen.
	object  client.Object
	deleted bool
	// placements is nil for a run.
	placements *kube.Cache[*fleetv1.Placement]
	runs       *kube.Cache[*fleetv1.UpdateRun]
	deliveries *kube.Cache[*fleetv1.Delivery]
	targets    *kube.Cache[*fleetv1.SyncTarget]
	// checks is nil if they cannot be read.
	checks   *kube.Cache[*fleetv1.Check]
	commands view.Commands
}

func (s *session) newStatusWatch(ctx context.Context, object client.Object) (_ *statusWatch, err error) {
	w := &statusWatch{object: object, commands: s.commands()}
	placement, itself := object.GetName(), client.MatchingFields{"metadata.name": object.GetName()}
	runs := client.MatchingFields{"spec.placementName": placement}
	if run, isRun := object.(*fleetv1.UpdateRun); isRun {
		placement, runs = run.Spec.PlacementName, itself
	} else if w.placements, err = kube.List(ctx, s.hub, &fleetv1.Placement{}, s.hub.In(), itself); err != nil {
		return nil, err
	}
	if w.targets, err = kube.List(ctx, s.hub, &fleetv1.SyncTarget{}, s.hub.In()); err != nil {
		return nil, err
	}
	if w.runs, err = kube.List(ctx, s.hub, &fleetv1.UpdateRun{}, s.hub.In(), runs); err != nil {
		return nil, err
	}
	ofPlacement := client.MatchingLabels{fleetv1.PlacementLabel: placement}
	// A hub, or a role, from before there were Checks shows all else.
	if checks, err := kube.List(ctx, s.hub, &fleetv1.Check{}, s.hub.In(), ofPlacement); err == nil {
		w.checks = checks
	} else if !apierrors.IsForbidden(err) && !kubeapi.IsKindNotServed(err) {
		return nil, err
	}
	w.deliveries, err = kube.List(ctx, s.hub, &fleetv1.Delivery{}, s.hub.In(), ofPlacement)
	return w, err
}

// latest returns the watched object as objects have it, or as it was when it ended or went.
func latest[T client.Object](w *statusWatch, objects map[string]T) T {
	switch object, found := objects[w.object.GetName()]; {
	case w.outcome().ended: // A Placement may be on its way again a moment later.
	case found && object.GetUID() == w.object.GetUID():
		w.object = object
	default:
		w.deleted = true
	}
	return w.object.(T)
}

func (w *statusWatch) subject(watching bool) view.Subject {
	status := view.Status{
		Status: runview.Status{Deliveries: w.deliveries.Objects(), Targets: w.targets.Objects()},
		Now:    time.Now(), Commands: w.commands, Stale: w.runs.Stale(), Watching: watching,
	}
	if w.checks != nil {
		status.Checks = w.checks.Objects()
	}
	if w.placements == nil {
		status.Run = latest(w, w.runs.Objects())
		return status
	}
	placement := latest(w, w.placements.Objects())
	status.Run = runview.CurrentRun(placement, w.runs.Objects())
	return view.Placement{Placement: placement, Current: status}
}

// outcome is how the watched object stands.
type outcome struct {
	title, state string
	ended        bool
	failure      error
}

func (w *statusWatch) outcome() (o outcome) {
	if run, isRun := w.object.(*fleetv1.UpdateRun); isRun {
		o = outcome{title: "run " + run.Name, state: string(run.Status.Phase), ended: rollout.Finished(run)}
		if o.ended && run.Status.Phase != fleetv1.RunSucceeded {
			o.failure = fmt.Errorf("%s failed: %s", o.title, run.Status.Message)
		}
		return o
	}
	upToDate := runview.UpToDate(w.object.(*fleetv1.Placement))
	o = outcome{title: "the Placement " + w.object.GetName(), state: string(upToDate.Reason), ended: upToDate.IsTrue()}
	if automation.HasFailed(upToDate) {
		o.ended, o.failure = true, fmt.Errorf("%s is not up to date: %s", o.title, upToDate.Message)
	}
	return o
}

func (s *session) watch(ctx context.Context, w *statusWatch, timeout time.Duration) error {
	ctx, cancel := watchtools.ContextWithOptionalTimeout(ctx, timeout)
	defer cancel()
	screen := s.messages()
	last, err := w.follow(ctx, screen)

	screen.Print(last.Frame(screen.Size(), screen.Fancy)...)
	switch outcome := w.outcome(); {
	case outcome.ended:
		err = outcome.failure
	case w.deleted:
		return fmt.Errorf("%s was deleted", outcome.title)
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("%s is still %s after %s, and carries on", outcome.title, outcome.state, timeout)
	}
	return errors.Join(err, s.emit(w.object))
}

// follow draws until the object is at its end or is gone, or until it fails. It returns what to draw last.
func (w *statusWatch) follow(ctx context.Context, screen view.Screen) (view.Subject, error) {
	ctx, stop := context.WithCancel(ctx)
	group, ctx := errgroup.WithContext(ctx)
	watches := []func(context.Context) error{w.runs.Watch, w.deliveries.Watch, w.targets.Watch}
	if w.placements != nil {
		watches = append(watches, w.placements.Watch)
	}
	if w.checks != nil {
		watches = append(watches, w.checks.Watch)
	}
	for _, watch := range watches {
		group.Go(func() error { return watch(ctx) })
	}
	if screen.Fancy {
		defer screen.EnterAltScreen()()
	}

	var before view.Subject
	for frames := time.Tick(framePeriod); ctx.Err() == nil; {
		subject := w.subject(true)
		if w.outcome().ended || w.deleted {
			break
		}
		if screen.Fancy {
			screen.Redraw(subject.Frame(screen.Size(), true))
		} else {
			screen.Print(subject.NewLines(before)...)
		}
		before = subject
		select {
		case <-ctx.Done():
		case <-frames:
		}
	}
	if before != nil && !screen.Fancy {
		screen.Print(view.Line{})
	}
	stop()
	err := group.Wait()
	return w.subject(false), err
}
