package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/cli/dryrun"
	"github.com/sluice-fleet/sluice/internal/cli/view"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/runs"
	"github.com/sluice-fleet/sluice/internal/runview"
)

const (
	maxDiffTimeout = 30 * time.Minute
)

// errDifferent is not a failure: it only sets the exit code.
var errDifferent = errors.New("the run would change a cluster")

type diffOptions struct {
	brief   bool
	timeout time.Duration
}

func (s *session) diffCommand() *cobra.Command {
	var o diffOptions
	command := &cobra.Command{
		Use:   "diff RUN [TARGET...]",
		Short: "Show what a run would change on each cluster",
		Long: "Show what a run would change on each cluster.\n\n" +
			"Each cluster's syncer does a server-side dry run, so you need no access to the\n" +
			"clusters, and nothing on them changes. Secret values are masked.\n\n" +
			"Exits 0 if nothing would change and 1 if something would. It exits 2 if a\n" +
			"cluster would refuse an object or gave no answer, and on any other error.",
		Example: `  kubectl sluice diff shop-2
  kubectl sluice diff shop-2 --brief
  kubectl sluice diff shop-2 edge-1`,
		Args:              arguments(1, math.MaxInt),
		ValidArgsFunction: s.completeArguments(runList, targetList),
		RunE: func(command *cobra.Command, args []string) error {
			if o.timeout <= 0 || o.timeout > maxDiffTimeout {
				return usageError(command, errors.New("--timeout must be more than 0, and at most 30m"))
			}
			return s.diff(command.Context(), args[0], args[1:], o)
		},
	}
	command.Flags().BoolVar(&o.brief, "brief", false, "Name the objects, and leave out their fields")
	command.Flags().DurationVar(&o.timeout, "timeout", time.Minute, "How long each cluster has to answer")
	return command
}

func (s *session) diff(ctx context.Context, name string, chosen []string, o diffOptions) error {
	run, err := s.run(ctx, name)
	if err != nil {
		return err
	}
	if run, err = s.awaitManager(ctx, run, o.timeout); err != nil {
		return err
	}
	if !rollout.Initialized(run) {
		return fmt.Errorf("run %s is %s, and has nothing to compare: %s", run.Name, run.Status.Phase, run.Status.Message)
	}
	clusters, err := s.clustersToCompare(ctx, run, chosen)
	if err != nil {
		return err
	}

	diff := runview.NewDiff()
	var answers []client.Object
	if err := (dryrun.Client{Hub: s.hub, Labels: s.runs.Labels(run.Spec.PlacementName), Timeout: o.timeout}).Ask(ctx, run, clusters, func(answer *fleetv1.DryRun) {
		if diff.Add(answer.Spec.TargetName, &answer.Status); s.format != "" {
			answers = append(answers, answer)
		}
	}); err != nil {
		return err
	}
	if s.format == "" {
		s.out.Print(view.Diff(diff, o.brief)...)
		return exitError(diff)
	}
	slices.SortFunc(answers, func(a, b client.Object) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return cmp.Or(s.emitList(answers), exitError(diff))
}

// exitError returns the error that sets the exit code.
func exitError(diff *runview.Diff) error {
	var problems []string
	if n := len(diff.Refused); n > 0 {
		problems = append(problems, "the run would fail on "+conditions.Count(n, "cluster"))
	}
	if n := diff.CountUnanswered(); n > 0 {
		problems = append(problems, conditions.Count(n, "cluster")+" gave no diff")
	}
	switch {
	case len(problems) > 0:
		return errors.New(strings.Join(problems, ", and "))
	case len(diff.Changed) > 0:
		return errDifferent
	}
	return nil
}

// clustersToCompare returns the chosen clusters, or else those that the run has yet to finish.
func (s *session) clustersToCompare(ctx context.Context, run *fleetv1.UpdateRun, chosen []string) ([]string, error) {
	if rollout.Finished(run) {
		s.notes.Printf("Run %s has ended, so this is what a retry would change.", run.Name)
	} else if run.Status.Rollback != nil {
		return nil, fmt.Errorf("run %s is rolling back, and ships nothing more; see `%s`", run.Name, s.commands().For("status", run.Name))
	}
	if len(chosen) > 0 {
		return sets.List(sets.New(chosen...)), runs.CheckInRun(run, chosen)
	}
	targets := &fleetv1.SyncTargetList{}
	if err := s.hub.List(ctx, targets, s.hub.In()); err != nil {
		return nil, err
	}
	scope := runview.ScopeOfDiff(run, targets.Items)
	if len(scope.Skipped) > 0 {
		s.notes.Printf("Left out, since the run skips them: %s.", conditions.Names(scope.Skipped))
	}
	if len(scope.Finished) > 0 {
		s.notes.Printf("Left out, since the run is past them: %s.", conditions.Names(scope.Finished))
	}
	return scope.Compared, nil
}
