package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/cli/kube"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

func (s *session) retryCommand() *cobra.Command {
	var o runOptions
	command := &cobra.Command{
		Use:   "retry RUN",
		Short: "Roll a run's snapshot out again, in a new run",
		Long: "Roll a run's snapshot out again, in a new run.\n\n" +
			"The new run starts at once, skips what the old one skipped, and takes over from\n" +
			"a run that holds the Placement. Clusters that are already healthy on the\n" +
			"snapshot pass without a write. Gates apply again.",
		Example:           "  kubectl sluice retry shop-2\n  kubectl sluice retry shop-2 --skip edge-7 --start=false",
		Args:              arguments(1, 1),
		ValidArgsFunction: s.completeArguments(runList),
		RunE:              func(command *cobra.Command, args []string) error { return s.retry(command.Context(), args[0], o) },
	}
	s.bindRunFlags(command, &o, true)
	return command
}

func (s *session) retry(ctx context.Context, name string, o runOptions) error {
	run, err := s.run(ctx, name)
	if err != nil {
		return err
	}
	if !rollout.Initialized(run) {
		return fmt.Errorf("run %s has no snapshot to retry; see `%s`", run.Name, s.commands().For("status", run.Name))
	}
	placement, err := s.placement(ctx, run.Spec.PlacementName)
	if err != nil {
		return err
	}
	runs, err := s.runsOf(ctx, placement.Name)
	if err != nil {
		return err
	}
	index := run.Status.ResourceSnapshotIndexUsed
	if last := lastRun(placement, runs); last != nil && last.UID != run.UID && last.Status.ResourceSnapshotIndexUsed > index {
		return fmt.Errorf("run %s has since shipped snapshot %d, so this would be a downgrade; if you mean that, use `%s`",
			last.Name, last.Status.ResourceSnapshotIndexUsed, s.commands().For("rollback", placement.Name, "--to", strconv.Itoa(int(index))))
	}
	spec := fleetv1.UpdateRunSpec{ResourceSnapshotIndex: &index, StrategyName: run.Spec.StrategyName, SkipTargets: run.Spec.SkipTargets}
	return s.reship(ctx, placement, spec, run.Status.ResourceSnapshotDigestUsed, o)
}

func (s *session) rollbackCommand() *cobra.Command {
	var o runOptions
	var to int32
	command := &cobra.Command{
		Use:   "rollback PLACEMENT",
		Short: "Roll an earlier snapshot out, in a new run",
		Long: "Roll an earlier snapshot out, in a new run.\n\n" +
			"By default that is the snapshot that last succeeded, of those older than the one\n" +
			"last shipped. The new run starts at once, and takes over from a run that holds\n" +
			"the Placement. It passes the same stages and gates as any other.",
		Example: `  kubectl sluice rollback shop

  # Pick a snapshot from the history, and look before it starts.
  kubectl sluice rollback shop --to 3 --start=false`,
		Args:              arguments(1, 1),
		ValidArgsFunction: s.completeArguments(placementList),
		RunE: func(command *cobra.Command, args []string) error {
			if command.Flags().Changed("to") && to < 1 {
				return usageError(command, errors.New("--to takes a snapshot's number, from 1"))
			}
			return s.rollback(command.Context(), args[0], to, o)
		},
	}
	command.Flags().Int32Var(&to, "to", 0, "The snapshot to return to, as history numbers it")
	s.bindRunFlags(command, &o, true)
	return command
}

func (s *session) rollback(ctx context.Context, name string, to int32, o runOptions) error {
	placement, err := s.namedPlacement(ctx, name)
	if err != nil {
		return err
	}
	runs, err := s.runsOf(ctx, placement.Name)
	if err != nil {
		return err
	}
	spec, digest := fleetv1.UpdateRunSpec{ResourceSnapshotIndex: &to}, ""
	var good *fleetv1.UpdateRun
	if last := lastRun(placement, runs); last != nil {
		if to == 0 && last.Status.Phase != fleetv1.RunSucceeded && goesBack(placement, runs, last) {
			return s.unfinishedRollback(last)
		}
		spec.StrategyName, good = last.Spec.StrategyName, goodBefore(runs, last.Status.ResourceSnapshotIndexUsed)
	}
	if to == 0 {
		if good == nil {
			return fmt.Errorf("no run shows an earlier snapshot of %s that succeeded; pick one from `%s`, and pass --to",
				placement.Name, s.commands().For("history", placement.Name))
		}
		to, digest = good.Status.ResourceSnapshotIndexUsed, good.Status.ResourceSnapshotDigestUsed
	}
	return s.reship(ctx, placement, spec, digest, o)
}

// unfinishedRollback keeps two people who both roll back from going two releases back.
func (s *session) unfinishedRollback(run *fleetv1.UpdateRun) error {
	how, next := "is already going", "status"
	if rollout.Finished(run) {
		how, next = "failed to go", "retry"
	}
	return fmt.Errorf("run %s %s back to snapshot %d; use `%s`, or pass --to for another snapshot",
		run.Name, how, run.Status.ResourceSnapshotIndexUsed, s.commands().For(next, run.Name))
}

// goesBack reports whether a run was made to ship an older snapshot than one that had gone out.
func goesBack(placement *fleetv1.Placement, runs []fleetv1.UpdateRun, run *fleetv1.UpdateRun) bool {
	return run.Spec.ResourceSnapshotIndex != nil && slices.ContainsFunc(runs, func(other fleetv1.UpdateRun) bool {
		// An earlier Placement of this name numbered its own snapshots.
		return !other.CreationTimestamp.Before(&placement.CreationTimestamp) &&
			other.Status.ResourceSnapshotIndexUsed > run.Status.ResourceSnapshotIndexUsed &&
			slices.ContainsFunc(other.Status.StagesStatus, func(stage fleetv1.StageStatus) bool { return stage.StartTime != nil })
	})
}

// reship makes a run of a stored snapshot. The digest, if known, guards against a Placement that
// was re-created, and numbers its snapshots afresh.
func (s *session) reship(ctx context.Context, placement *fleetv1.Placement, spec fleetv1.UpdateRunSpec, digest string, o runOptions) error {
	index, snapshot := *spec.ResourceSnapshotIndex, &fleetv1.ResourceSnapshot{}
	err := s.hub.Get(ctx, s.hub.Key(names.Snapshot(placement.Name, index)), snapshot)
	if kube.Absent(err) || err == nil && digest != "" && digest != snapshot.Spec.Digest {
		return fmt.Errorf("snapshot %d of %s is not on the hub; release its manifests again, or pick another from `%s`",
			index, placement.Name, s.commands().For("history", placement.Name))
	} else if err != nil {
		return err
	}
	if err := s.checkTargets(ctx, o.skip); err != nil {
		return err
	}
	if placement.Spec.StrategyName != "" {
		spec.StrategyName = ""
	}
	spec.Supersedes = placement.Status.ActiveRun
	run, err := s.createRun(ctx, placement, spec, o)
	if err != nil {
		return err
	}
	return s.launch(ctx, run, o.start, true)
}

// lastRun returns the run that last took the Placement, unless it has been deleted.
func lastRun(placement *fleetv1.Placement, runs []fleetv1.UpdateRun) *fleetv1.UpdateRun {
	for i := range runs {
		if last := placement.Status.LastRun; last != nil && last.UID == runs[i].UID {
			return &runs[i]
		}
	}
	return nil
}

// goodBefore returns the newest run that succeeded with a snapshot older than index. So a second
// rollback goes further back, rather than to what the first one undid.
func goodBefore(runs []fleetv1.UpdateRun, index int32) *fleetv1.UpdateRun {
	for i := range slices.Backward(runs) {
		if proven(&runs[i]) && runs[i].Status.ResourceSnapshotIndexUsed < index {
			return &runs[i]
		}
	}
	return nil
}

// proven is false for a run that succeeded only because every cluster was skipped or allowed to fail.
func proven(run *fleetv1.UpdateRun) bool {
	return run.Status.Phase == fleetv1.RunSucceeded &&
		slices.ContainsFunc(run.Status.StagesStatus, func(stage fleetv1.StageStatus) bool { return stage.Counts.Succeeded > 0 })
}
