package updaterun

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// No watch sees a quota or an admission policy give way, so a refused snapshot is tried again.
const snapshotRetry = 15 * time.Second

// initialize returns the run's first status, or a Pending one that says what is in the way.
func (r *Reconciler) initialize(ctx context.Context, run *fleetv1.UpdateRun) (step rollout.Step, err error) {
	lock := run.Namespace + "/" + run.Spec.PlacementName
	r.initializing.LockKey(lock)
	defer r.initializing.UnlockKey(lock) //nolint:errcheck // The hashed mutex always returns nil.

	// A run that the cache only believes uninitialized would take a snapshot for nothing.
	if err := r.confirmCurrent(ctx, run); err != nil {
		return step, err
	}
	plan, err := r.plan(ctx, run)
	if err == nil {
		return rollout.Step{Status: rollout.Initial(run, plan, r.Clock.Now())}, nil
	}
	why, isProblem := conditions.FromProblem(err)
	if !isProblem {
		return step, err
	}
	step.Status = rollout.Pending(run, why, r.Clock.Now())
	if why.Reason == fleetv1.ReasonSnapshotRefused {
		step.Deadline = r.Clock.Now().Add(snapshotRetry)
	}
	return step, nil
}

// plan reads past the cache, so that a run created right after an edit ships the edit.
func (r *Reconciler) plan(ctx context.Context, run *fleetv1.UpdateRun) (plan fleetv1.UpdateRunStatus, err error) {
	placement := &fleetv1.Placement{}
	if err := r.require(ctx, placementKey(run), placement, "Placement", fleetv1.ReasonPlacementNotFound); err != nil {
		return plan, err
	}
	if !placement.DeletionTimestamp.IsZero() {
		return plan, conditions.Problemf(fleetv1.ReasonPlacementNotFound, "Placement %s is being deleted; create it again", placement.Name)
	}
	strategy, err := r.strategy(ctx, run, placement)
	if err != nil {
		return plan, err
	}
	targets, err := listTargets(ctx, r.Live, run.Namespace)
	if err != nil {
		return plan, err
	}
	fleet := slices.Collect(maps.Values(targets))
	stages, err := rollout.Plan(placement.Spec.TargetSelector, strategy, fleet, run.Spec.SkipTargets)
	if err != nil {
		return plan, err
	}
	deletion, err := r.deletionStage(ctx, placement, fleet)
	if err != nil {
		return plan, err
	}
	// Late, because it writes: a run that stays Pending for the reasons above leaves no snapshot.
	snapshot, err := r.snapshot(ctx, run, placement)
	if err != nil {
		return plan, err
	}
	if err := checkFit(run, &snapshot.Spec, stages, targets); err != nil {
		return plan, err
	}
	return fleetv1.UpdateRunStatus{
		InitializedTime:            new(metav1.NewMicroTime(r.Clock.Now())),
		ResourceSnapshotIndexUsed:  snapshot.Spec.Index,
		ResourceSnapshotDigestUsed: snapshot.Spec.Digest,
		AdoptionPolicyUsed:         placement.Spec.AdoptionPolicy,
		DriftPolicyUsed:            placement.Spec.DriftPolicy,
		StrategyUsed:               &strategy,
		StagesStatus:               stages,
		DeletionStageStatus:        deletion,
	}, nil
}

func (r *Reconciler) deletionStage(ctx context.Context, placement *fleetv1.Placement, fleet []rollout.Target) (*fleetv1.StageStatus, error) {
	selector, err := placement.Spec.TargetSelector.AsSelector()
	if err == nil && !slices.ContainsFunc(fleet, func(target rollout.Target) bool { return !selector.Matches(target.Labels) }) {
		return nil, nil // Nothing can be leaving, which spares a large list.
	}
	deliveries := &fleetv1.DeliveryList{}
	if err := r.Live.List(ctx, deliveries, client.InNamespace(placement.Namespace), client.MatchingLabels{fleetv1.PlacementLabel: placement.Name}); err != nil {
		return nil, fmt.Errorf("listing Deliveries: %w", err)
	}
	return rollout.PlanDeletion(placement.Spec.TargetSelector, fleet, deliveries.Items)
}

// checkFit finds an undefined variable now, rather than at the last cluster.
func checkFit(run *fleetv1.UpdateRun, snapshot *fleetv1.ResourceSnapshotSpec, stages []fleetv1.StageStatus, targets map[string]rollout.Target) error {
	skips := sets.New(run.Spec.SkipTargets...)
	for _, stage := range stages {
		for _, cluster := range stage.Clusters {
			if target := targets[cluster.ClusterName]; !target.Unschedulable && !skips.Has(target.Name) {
				if _, err := manifest.Resolve(snapshot, target.Object); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (r *Reconciler) strategy(ctx context.Context, run *fleetv1.UpdateRun, placement *fleetv1.Placement) (fleetv1.UpdateStrategySpec, error) {
	name, err := rollout.StrategyName(run, placement)
	if err != nil || name == "" {
		return rollout.DefaultStrategy(), err
	}
	strategy := &fleetv1.UpdateStrategy{}
	err = r.require(ctx, client.ObjectKey{Namespace: run.Namespace, Name: name}, strategy, "UpdateStrategy", fleetv1.ReasonStrategyNotFound)
	return strategy.Spec, err
}

// require reads an object from the API server. Its absence is a problem with the given reason.
func (r *Reconciler) require(ctx context.Context, key client.ObjectKey, object client.Object, kind string, missing conditions.Reason) error {
	err := r.Live.Get(ctx, key, object)
	if apierrors.IsNotFound(err) {
		return conditions.Problemf(missing, "%s %s does not exist in namespace %s", kind, key.Name, key.Namespace)
	}
	if err != nil {
		return fmt.Errorf("reading %s %s: %w", kind, key.Name, err)
	}
	return nil
}
