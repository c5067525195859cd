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
	start   bool
	skip    []string
	timeout time.Duration
}

func (s *session) bindRunFlags(command *cobra.Command, o *runOptions, start bool) {
	command.Flags().BoolVar(&o.start, "start", start, "Start the run once it has initialized")
	command.Flags().StringSliceVar(&o.skip, "skip", nil, "SyncTargets to pass over")
	command.Flags().DurationVar(&o.timeout, "timeout", time.Minute, "How long to wait for the run to initialize")
	completeFlag(command, "skip", s.completeNames(targetList))
}

// createRun creates a run that is not started, and waits for the manager to give it a phase.
func (s *session) createRun(ctx context.Context, history runs.History, spec fleetv1.UpdateRunSpec, o runOptions) (*fleetv1.UpdateRun, error) {
	spec.SkipTargets = sets.List(sets.New(spec.SkipTargets...).Insert(o.skip...))
	run, err := s.runs.Create(ctx, history, spec)
	if err != nil {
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
		s.messages().Printf("It then removes %s from %s, no longer selected.", run.Spec.PlacementName, conditions.Names(clusterNames(*deletion)))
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

func clusterNames(stage fleetv1.StageStatus) (names []string) {
	for _, cluster := range stage.Clusters {
		names = append(names, cluster.ClusterName)
	}
	return names
}
