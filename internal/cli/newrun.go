package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/sets"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/cli/kube"
	"github.com/sluice-fleet/sluice/internal/cli/view"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/runs"
	"github.com/sluice-fleet/sluice/internal/runview"
)

// runOptions are the flags of every command that makes a run.
type runOptions struct {
	start         bool
	skip          []string
	onceWith      string
	ignoreWindows bool
	timeout       time.Duration
}

// isUrgent reports whether a release gets a run of its own, which takes over from one that is under way.
func (o runOptions) isUrgent() bool { return o.onceWith != "" || o.ignoreWindows }

func (s *session) bindRunFlags(command *cobra.Command, o *runOptions, start bool) {
	command.Flags().BoolVar(&o.start, "start", start, "Start the run once it has initialized")
	command.Flags().StringSliceVar(&o.skip, "skip", nil, "SyncTargets to pass over")
	command.Flags().DurationVar(&o.timeout, "timeout", time.Minute, "How long to wait for the run to initialize")
	command.Flags().StringVar(&o.onceWith, "once-with", "", "An UpdateStrategy for this run only, in place of the Placement's")
	bindIgnoreWindows(command, &o.ignoreWindows)
	completeFlag(command, "skip", s.completeNames(targetList))
	completeFlag(command, "once-with", s.completeNames(strategyList))
}

func bindIgnoreWindows(command *cobra.Command, ignore *bool) {
	command.Flags().BoolVar(ignore, "ignore-windows", false, "Update clusters outside their UpdateWindows, and in freezes")
}

// checkRunOptions refuses, before anything is written, what the hub would refuse of the run.
func (s *session) checkRunOptions(ctx context.Context, placement string, o runOptions) error {
	if err := s.runs.CheckTargets(ctx, s.hub.Namespace, o.skip); err != nil || o.onceWith == "" && len(o.skip) == 0 && !o.ignoreWindows {
		return err
	}
	if o.onceWith != "" {
		if err := s.hub.Get(ctx, s.hub.Key(o.onceWith), &fleetv1.UpdateStrategy{}); err != nil {
			return err
		}
	}
	run := &fleetv1.UpdateRun{ObjectMeta: s.metaFor(placement), Spec: fleetv1.UpdateRunSpec{
		PlacementName: placement, SkipTargets: sets.List(sets.New(o.skip...)), StrategyOverride: o.onceWith, IgnoreWindows: o.ignoreWindows,
	}}
	run.GenerateName = "check-"
	return s.hub.Create(ctx, run, client.DryRunAll)
}

// createRun creates a run that is not started, and waits for the manager to give it a phase.
func (s *session) createRun(ctx context.Context, history runs.History, run *fleetv1.UpdateRun, o runOptions) (*fleetv1.UpdateRun, error) {
	run.Spec.SkipTargets = sets.List(sets.New(run.Spec.SkipTargets...).Insert(o.skip...))
	run.Spec.IgnoreWindows = o.ignoreWindows
	if o.onceWith != "" {
		run.Spec.StrategyName, run.Spec.StrategyOverride = "", o.onceWith
	}
	if err := s.runs.Create(ctx, history, run); err != nil {
		return nil, err
	}
	if err := s.runs.Trim(ctx, history); err != nil {
		s.warn("old runs are left: %v", s.hub.Explain(err))
	}
	return s.awaitManager(ctx, run, o.timeout)
}

func (s *session) awaitManager(ctx context.Context, run *fleetv1.UpdateRun, timeout time.Duration) (*fleetv1.UpdateRun, error) {
	ctx, cancel := watchtools.ContextWithOptionalTimeout(ctx, timeout)
	defer cancel()
	run, err := kube.Await(ctx, s.hub, run, func(run *fleetv1.UpdateRun) bool { return run.Status.Phase != "" })
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("run %s exists, but the manager has not looked at it in %s; check that it runs on the hub", run.Name, timeout)
	}
	return run, err
}

// describeAndStart says what a new run will do, and starts it if asked to.
func (s *session) describeAndStart(ctx context.Context, run *fleetv1.UpdateRun, start, takeOver bool) error {
	if !rollout.Initialized(run) {
		return errors.Join(s.emit(run), fmt.Errorf("run %s is %s and not started: %s", run.Name, run.Status.Phase, run.Status.Message))
	}
	var stages []string
	for _, stage := range run.Status.StagesStatus {
		stages = append(stages, fmt.Sprintf("%s (%s)", stage.StageName, conditions.Count(len(stage.Clusters), "cluster")))
	}
	s.messages().Printf("Created run %s: snapshot %d to %s.", run.Name, run.Status.ResourceSnapshotIndexUsed, strings.Join(stages, ", then "))
	if len(run.Spec.SkipTargets) > 0 {
		s.messages().Printf("It skips %s.", conditions.Names(run.Spec.SkipTargets))
	}
	s.describeUnschedulable(ctx, run)
	if deletion := run.Status.DeletionStageStatus; deletion != nil {
		s.messages().Printf("It then removes %s from %s, no longer selected.", run.Spec.PlacementName, conditions.Names(rollout.ClustersIn(deletion)))
	}
	if start {
		return s.start(ctx, run, takeOver)
	}
	s.messages().Print(view.Text("Nothing moves until it is started."), s.commands().Next("diff", run.Name), s.commands().Then("start", run.Name))
	return s.emit(run)
}

// describeUnschedulable only warns of an error, since the run exists either way.
func (s *session) describeUnschedulable(ctx context.Context, run *fleetv1.UpdateRun) {
	targets, err := kube.List(ctx, s.hub, &fleetv1.SyncTarget{}, s.hub.In())
	if err != nil {
		s.warn("cannot tell which clusters are unschedulable: %v", s.hub.Explain(err))
		return
	}
	status := runview.Status{Run: run, Targets: targets.Objects()}
	if unschedulable := status.Unschedulable(); len(unschedulable) > 0 {
		s.messages().Printf("It will skip what is unschedulable: %s.", conditions.Names(unschedulable))
	}
	if status.UpdatesNone() {
		s.warn("run %s has no cluster to update", run.Name)
	}
}
