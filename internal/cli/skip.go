package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/cli/view"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

func (s *session) skipCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "skip RUN TARGET...",
		Short: "Let a run go on without some clusters",
		Long: "Let a run go on without some clusters.\n\n" +
			"A cluster in flight keeps what was already applied. One that has failed no\n" +
			"longer counts against maxFailures.",
		Example:           "  kubectl sluice skip shop-2 edge-7 edge-9",
		Args:              arguments(2, math.MaxInt),
		ValidArgsFunction: s.completeArguments(runList, targetList),
		RunE:              func(command *cobra.Command, args []string) error { return s.skip(command.Context(), args[0], args[1:]) },
	}
}

func (s *session) skip(ctx context.Context, name string, targets []string) error {
	run, err := s.unfinishedRun(ctx, name)
	if err != nil {
		return err
	}
	if rollout.Initialized(run) {
		err = s.checkInRun(run, targets)
	} else {
		err = s.checkTargets(ctx, targets)
	}
	if err != nil {
		return err
	}
	if err := s.addSkips(ctx, run, targets); err != nil {
		return err
	}
	s.prose().Printf("Run %s skips %s.", run.Name, conditions.Names(run.Spec.SkipTargets))
	return s.emit(run)
}

// addSkips locks on the generation, which keeps another's skip. A lock on the resourceVersion
// would lose to the status writes of a busy run.
func (s *session) addSkips(ctx context.Context, run *fleetv1.UpdateRun, targets []string) error {
	for {
		all, err := json.Marshal(union(run.Spec.SkipTargets, targets))
		if err != nil {
			return err
		}
		generation := run.Generation
		patch := fmt.Appendf(nil, `[{"op":"test","path":"/metadata/generation","value":%d},{"op":"add","path":"/spec/skipTargets","value":%s}]`, generation, all)
		err = s.hub.Patch(ctx, run, client.RawPatch(types.JSONPatchType, patch))
		if err == nil || s.hub.Get(ctx, client.ObjectKeyFromObject(run), run) != nil || run.Generation == generation {
			return err
		}
	}
}

func union(a, b []string) []string { return sets.List(sets.New(slices.Concat(a, b)...)) }

func (s *session) checkInRun(run *fleetv1.UpdateRun, targets []string) error {
	unknown := sets.New(targets...)
	for _, stage := range view.Stages(run) {
		for _, cluster := range stage.Clusters {
			unknown.Delete(cluster.ClusterName)
		}
	}
	if unknown.Len() > 0 {
		return fmt.Errorf("run %s has no cluster %s; list the fleet with `%s`", run.Name, conditions.Names(sets.List(unknown)), s.commands().For("fleet"))
	}
	return nil
}

// checkTargets keeps a mistyped name from skipping nothing.
func (s *session) checkTargets(ctx context.Context, targets []string) error {
	for _, name := range targets {
		if err := s.hub.Get(ctx, s.hub.Key(name), &fleetv1.SyncTarget{}); err != nil {
			return err
		}
	}
	return nil
}
