package updaterun

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/automation"
	"github.com/sluice-fleet/sluice/internal/automation/gather"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/dependency/cached"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/snapshot"
	"github.com/sluice-fleet/sluice/internal/source/fetch"
	"github.com/sluice-fleet/sluice/internal/sourcebuild"
)

// stagePlan is all that a run fixes when it initializes, but for its snapshot.
type stagePlan struct {
	placement *fleetv1.Placement
	strategy  fleetv1.UpdateStrategySpec
	targets   map[string]rollout.Target
	stages    []fleetv1.StageStatus
	deletion  *fleetv1.StageStatus
}

// planStages writes nothing. It reads past the cache, so that a run created right after an edit
// ships the edit.
func (r *Reconciler) planStages(ctx context.Context, run *fleetv1.UpdateRun) (plan stagePlan, err error) {
	if plan.placement, err = r.livePlacement(ctx, run); err != nil {
		return plan, err
	}
	if plan.strategy, err = r.strategy(ctx, run, plan.placement); err != nil {
		return plan, err
	}
	if err := rollout.CheckKnown(&plan.placement.Spec, &plan.strategy); err != nil {
		return plan, err
	}
	if plan.targets, err = listTargets(ctx, r.Live, run.Namespace); err != nil {
		return plan, err
	}
	fleet := slices.Collect(maps.Values(plan.targets))
	if plan.stages, err = rollout.Plan(plan.placement.Spec.TargetSelector, plan.strategy, fleet, run.Spec.SkipTargets); err != nil {
		return plan, err
	}
	stages := &fleetv1.UpdateRunStatus{StrategyUsed: &plan.strategy, StagesStatus: plan.stages}
	if err := rollout.ValidateChecks(stages, rollout.SkipsOf(run, plan.targets)); err != nil {
		return plan, err
	}
	plan.deletion, err = r.deletionStage(ctx, plan.placement, fleet)
	return plan, err
}

// livePlacement returns a [conditions.Problem] for one that no run can begin on.
func (r *Reconciler) livePlacement(ctx context.Context, run *fleetv1.UpdateRun) (*fleetv1.Placement, error) {
	placement := &fleetv1.Placement{}
	if err := kubeapi.GetRequired(ctx, r.Live, placementKey(run), placement, fleetv1.ReasonPlacementNotFound); err != nil {
		return nil, err
	}
	if !placement.DeletionTimestamp.IsZero() {
		return nil, conditions.Problemf(fleetv1.ReasonPlacementNotFound, "Placement %s is being deleted; create it again", placement.Name)
	}
	fleet, err := cached.Fleet(ctx, r.Client, placement)
	if err != nil {
		return nil, err
	}
	return placement, fleet.Check(placement.Name)
}

// planCatchUp reads past the cache, since a Delivery that it shows too old could be downgraded.
func (r *Reconciler) planCatchUp(ctx context.Context, run *fleetv1.UpdateRun) (status fleetv1.UpdateRunStatus, _ error) {
	placement, err := r.livePlacement(ctx, run)
	if err != nil {
		return status, err
	}
	facts, err := gather.Reader{Lists: r.Live, Cache: r.Client, Live: r.Live}.Facts(ctx, placement, r.Clock.Now())
	if err == nil {
		status, err = automation.PlanCatchUp(facts)
	}
	status.PlacementUID = placement.UID
	return status, err
}

func (r *Reconciler) strategy(ctx context.Context, run *fleetv1.UpdateRun, placement *fleetv1.Placement) (fleetv1.UpdateStrategySpec, error) {
	name, err := rollout.StrategyName(run, placement)
	if err != nil || name == "" {
		return rollout.DefaultStrategy(), err
	}
	strategy := &fleetv1.UpdateStrategy{}
	err = kubeapi.GetRequired(ctx, r.Live, client.ObjectKey{Namespace: run.Namespace, Name: name}, strategy, fleetv1.ReasonStrategyNotFound)
	return strategy.Spec, err
}

func (r *Reconciler) deletionStage(ctx context.Context, placement *fleetv1.Placement, fleet []rollout.Target) (*fleetv1.StageStatus, error) {
	selector := selectorOf(placement)
	if !slices.ContainsFunc(fleet, func(target rollout.Target) bool { return !selector.Matches(target.Labels) }) {
		return nil, nil // Every target is selected, so the Deliveries need not be listed.
	}
	deliveries := &fleetv1.DeliveryList{}
	if err := r.Live.List(ctx, deliveries, client.InNamespace(placement.Namespace), client.MatchingLabels{fleetv1.PlacementLabel: placement.Name}); err != nil {
		return nil, fmt.Errorf("listing Deliveries: %w", err)
	}
	return rollout.PlanDeletion(placement.Spec.TargetSelector, fleet, deliveries.Items)
}

// takeSnapshot stores the sources' content, unless the run names a snapshot. It returns the plan
// and the snapshot as the run's status records them.
func (r *Reconciler) takeSnapshot(ctx context.Context, run *fleetv1.UpdateRun, plan stagePlan, fetched fetch.Result, turn sourcebuild.Turn) (status fleetv1.UpdateRunStatus, err error) {
	var taken *fleetv1.ResourceSnapshot
	if index := run.Spec.ResourceSnapshotIndex; index == nil {
		taken, err = r.snapshotSources(ctx, run, plan, fetched, turn)
	} else if taken, err = snapshot.Get(ctx, r.Live, snapshot.Ref{Placement: placementKey(run), Index: *index}); err == nil && taken.Spec.KeyID != "" {
		_, err = snapshot.Key(ctx, r.Live, run.Namespace, &taken.Spec)
	}
	if err != nil {
		return status, err
	}
	if err := plan.checkVariables(run, &taken.Spec); err != nil {
		return status, err
	}
	return fleetv1.UpdateRunStatus{
		PlacementUID:               plan.placement.UID,
		ResourceSnapshotIndexUsed:  taken.Spec.Index,
		ResourceSnapshotDigestUsed: taken.Spec.Digest,
		VersionUsed:                taken.Spec.Version,
		SourcesUsed:                taken.Spec.Sources,
		AdoptionPolicyUsed:         plan.placement.Spec.AdoptionPolicy,
		DriftPolicyUsed:            plan.placement.Spec.DriftPolicy,
		StrategyUsed:               &plan.strategy,
		StagesStatus:               plan.stages,
		DeletionStageStatus:        plan.deletion,
	}, nil
}

// snapshotSources returns a snapshot with the version and the sources as they are now, also if it is
// an earlier one with the same content.
func (r *Reconciler) snapshotSources(ctx context.Context, run *fleetv1.UpdateRun, plan stagePlan, fetched fetch.Result, turn sourcebuild.Turn) (*fleetv1.ResourceSnapshot, error) {
	input, built, err := turn.Build(ctx, plan.placement, fetched, plan.selectedTargets())
	if err != nil {
		return nil, err
	}
	if err := checkVersion(run, built.Version); err != nil {
		return nil, err
	}
	// Newer content gets a run of its own, and may be what has failed before.
	if wanted := run.Annotations[fleetv1.ContentAnnotation]; wanted != "" {
		if digest, err := snapshot.DigestOf(ctx, r.Live, r.Client, plan.placement, built); err != nil {
			return nil, err
		} else if digest != wanted {
			return nil, conditions.Problemf(fleetv1.ReasonSourcesChanged, "the sources no longer have the content in this run's annotation %s", fleetv1.ContentAnnotation)
		}
	}
	if err := turn.CheckValues(ctx, input, built); err != nil {
		return nil, err
	}
	taken, err := snapshot.Take(ctx, r.Live, r.Client, input, built)
	if err == nil {
		taken.Spec.Version, taken.Spec.Sources = built.Version, built.Sources
	}
	return taken, err
}

func checkVersion(run *fleetv1.UpdateRun, version string) error {
	if wanted := run.Spec.Version; wanted != "" && wanted != version {
		return conditions.Problemf(fleetv1.ReasonWaitingForVersion, "waiting for Placement %s to have version %q; it has %q", run.Spec.PlacementName, wanted, version)
	}
	return nil
}

// selectedTargets are sorted, so that an error names the same one each time.
func (p stagePlan) selectedTargets() (selected []*fleetv1.SyncTarget) {
	selector := selectorOf(p.placement)
	for _, name := range slices.Sorted(maps.Keys(p.targets)) {
		if target := p.targets[name]; selector.Matches(target.Labels) {
			selected = append(selected, target.Object)
		}
	}
	return selected
}

// checkVariables finds an undefined variable now, rather than at the last cluster.
func (p stagePlan) checkVariables(run *fleetv1.UpdateRun, spec *fleetv1.ResourceSnapshotSpec) error {
	skips := rollout.SkipsOf(run, p.targets)
	for _, stage := range p.stages {
		for _, cluster := range stage.Clusters {
			if _, skip := skips.Reason(cluster.ClusterName); !skip {
				if _, err := manifest.Resolve(spec, p.targets[cluster.ClusterName].Object); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
