package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/cli/kube"
	"github.com/sluice-fleet/sluice/internal/cli/view"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

const maxNameLength = 63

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

// runsOf returns a Placement's runs, oldest first.
func (s *session) runsOf(ctx context.Context, placement string) ([]fleetv1.UpdateRun, error) {
	list := &fleetv1.UpdateRunList{}
	err := s.hub.List(ctx, list, s.hub.In(), client.MatchingFields{"spec.placementName": placement})
	born := func(run *fleetv1.UpdateRun) time.Time {
		if initialized := run.Status.InitializedTime; initialized != nil {
			return initialized.Time
		}
		return run.CreationTimestamp.Time
	}
	slices.SortFunc(list.Items, func(a, b fleetv1.UpdateRun) int {
		return cmp.Or(born(&a).Compare(born(&b)), cmp.Compare(runNumber(a.Name), runNumber(b.Name)), cmp.Compare(a.Name, b.Name))
	})
	return list.Items, err
}

// createRun creates a run that is not started, and waits for the manager's first word on it.
func (s *session) createRun(ctx context.Context, placement *fleetv1.Placement, spec fleetv1.UpdateRunSpec, o runOptions) (*fleetv1.UpdateRun, error) {
	runs, err := s.runsOf(ctx, placement.Name)
	if err != nil {
		return nil, err
	}
	spec.PlacementName, spec.SkipTargets = placement.Name, union(spec.SkipTargets, o.skip)
	run := &fleetv1.UpdateRun{ObjectMeta: s.madeFor(placement.Name), Spec: spec}
	for number := lastNumber(placement, runs) + 1; run.UID == ""; number++ {
		run.Name = suffixed(placement.Name, strconv.Itoa(number))
		if err := s.hub.Create(ctx, run); err != nil && !apierrors.IsAlreadyExists(err) {
			return nil, err
		}
	}
	if err := s.trimRuns(ctx, placement, runs); err != nil {
		s.warn("old runs are left: %v", s.hub.Explain(err))
	}
	return s.awaitManager(ctx, run, o.timeout)
}

func (s *session) madeFor(placement string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: s.hub.Namespace, Labels: map[string]string{managedByLabel: managedByPlugin, fleetv1.PlacementLabel: placement}}
}

func (s *session) awaitManager(ctx context.Context, run *fleetv1.UpdateRun, timeout time.Duration) (*fleetv1.UpdateRun, error) {
	ctx, cancel := within(ctx, timeout)
	defer cancel()
	run, err := kube.Await(ctx, s.hub, run, func(run *fleetv1.UpdateRun) bool { return run.Status.Phase != "" })
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("run %s exists, but the manager has not looked at it in %s; check that it runs on the hub", run.Name, timeout)
	}
	return run, err
}

// launch says what a new run will do, and starts it if asked to.
func (s *session) launch(ctx context.Context, run *fleetv1.UpdateRun, start, takeOver bool) error {
	if !rollout.Initialized(run) {
		return errors.Join(s.emit(run), fmt.Errorf("run %s is %s and not started: %s", run.Name, run.Status.Phase, run.Status.Message))
	}
	var stages []string
	for _, stage := range run.Status.StagesStatus {
		stages = append(stages, fmt.Sprintf("%s (%s)", stage.StageName, conditions.Count(len(stage.Clusters), "cluster")))
	}
	s.prose().Printf("Created run %s: snapshot %d to %s.", run.Name, run.Status.ResourceSnapshotIndexUsed, strings.Join(stages, ", then "))
	if len(run.Spec.SkipTargets) > 0 {
		s.prose().Printf("It skips %s.", conditions.Names(run.Spec.SkipTargets))
	}
	if deletion := run.Status.DeletionStageStatus; deletion != nil {
		s.prose().Printf("It then removes %s from %s, no longer selected.", run.Spec.PlacementName, conditions.Names(clusterNames(*deletion)))
	}
	if start {
		return s.start(ctx, run, takeOver)
	}
	s.prose().Print(view.Text("Nothing moves until it is started."), s.commands().Next("diff", run.Name), s.commands().Then("start", run.Name))
	return s.emit(run)
}

func clusterNames(stage fleetv1.StageStatus) (names []string) {
	for _, cluster := range stage.Clusters {
		names = append(names, cluster.ClusterName)
	}
	return names
}

// trimRuns makes room for one more run within revisionHistoryLimit. It deletes only what the
// plugin made and nothing rests on.
func (s *session) trimRuns(ctx context.Context, placement *fleetv1.Placement, runs []fleetv1.UpdateRun) error {
	if placement.Spec.RevisionHistoryLimit == nil {
		return nil
	}
	needed := map[string]bool{}
	if last := placement.Status.LastRun; last != nil {
		needed[last.Name] = true
	}
	// A rollback looks for the last good run, and for the one before it if that is the one to undo.
	good := slices.DeleteFunc(slices.Clone(runs), func(run fleetv1.UpdateRun) bool { return !proven(&run) })
	if len(good) > 0 {
		newest := good[len(good)-1]
		needed[newest.Name] = true
		if earlier := goodBefore(good, newest.Status.ResourceSnapshotIndexUsed); earlier != nil {
			needed[earlier.Name] = true
		}
	}
	for _, run := range runs[:max(len(runs)+1-int(*placement.Spec.RevisionHistoryLimit), 0)] {
		idle := !rollout.Started(&run) && (run.Status.Phase == fleetv1.RunPending || run.Status.Phase == fleetv1.RunInitialized)
		if needed[run.Name] || run.Labels[managedByLabel] != managedByPlugin || !idle && !rollout.Finished(&run) {
			continue
		}
		err := s.hub.Delete(ctx, &run, client.Preconditions{ResourceVersion: &run.ResourceVersion})
		if client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			return err
		}
	}
	return nil
}

// lastNumber counts a deleted run too, if the Placement remembers it, so that its name is not used again.
func lastNumber(placement *fleetv1.Placement, runs []fleetv1.UpdateRun) (last int) {
	count := func(name string) {
		if number := runNumber(name); name == suffixed(placement.Name, strconv.Itoa(number)) {
			last = max(last, number)
		}
	}
	if record := placement.Status.LastRun; record != nil {
		count(record.Name)
	}
	for _, run := range runs {
		count(run.Name)
	}
	return last
}

func runNumber(name string) int {
	number, err := strconv.ParseInt(name[strings.LastIndexByte(name, '-')+1:], 10, 32)
	if err != nil {
		return 0
	}
	return int(number)
}

// suffixed shortens name as far as it must.
func suffixed(name, suffix string) string {
	return strings.TrimRight(name[:min(len(name), maxNameLength-len(suffix)-1)], "-.") + "-" + suffix
}
