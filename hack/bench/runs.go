package main

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
)

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

// createStrategy makes the strategy of every Placement here: one stage, for all clusters.
func (h *hub) createStrategy(ctx context.Context, concurrency string) error {
	return h.Create(ctx, &fleetv1.UpdateStrategy{ObjectMeta: named("bench"), Spec: fleetv1.UpdateStrategySpec{
		Stages: []fleetv1.Stage{{Name: "all", MaxConcurrency: new(intstr.Parse(concurrency))}},
	}})
}

// submit gives a Placement a new ConfigMap to ship, and returns a run of it once the manager has
// looked at that.
func (h *hub) submit(ctx context.Context, placementName, runName string) (*fleetv1.UpdateRun, error) {
	placement := &fleetv1.Placement{ObjectMeta: named(placementName)}
	if _, err := controllerutil.CreateOrPatch(ctx, h, placement, func() error {
		placement.Spec.StrategyName = "bench"
		placement.Spec.Sources = []fleetv1.Source{{Inline: fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {run: %s}}", runName)}}
		return nil
	}); err != nil {
		return nil, err
	}
	run := &fleetv1.UpdateRun{ObjectMeta: named(runName), Spec: fleetv1.UpdateRunSpec{PlacementName: placementName}}
	if err := h.Create(ctx, run); err != nil {
		return nil, err
	}
	return run, eventually(ctx, func(ctx context.Context) (bool, error) {
		err := h.Get(ctx, client.ObjectKeyFromObject(run), run)
		return run.Status.Phase == fleetv1.RunPending || run.Annotations[fleetv1.InitializedAnnotation] != "", err
	})
}

// prepare is submit for a run that must initialize.
func (h *hub) prepare(ctx context.Context, placementName, runName string) (*fleetv1.UpdateRun, error) {
	run, err := h.submit(ctx, placementName, runName)
	if err != nil {
		return nil, err
	}
	return run, h.expectPhase(ctx, run, fleetv1.RunInitialized)
}

func (h *hub) setStarted(ctx context.Context, name string, started bool) error {
	run := &metav1.PartialObjectMetadata{ObjectMeta: named(name)}
	run.SetGroupVersionKind(fleetv1.GroupVersion.WithKind("UpdateRun"))
	return h.Patch(ctx, run, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"started":%t}}`, started)))
}

// released reports whether a run has ended. Watching for this avoids decoding every status.
func released(placement *fleetv1.Placement, run string) bool {
	return placement.Status.ActiveRun == "" && placement.Status.LastRun != nil && placement.Status.LastRun.Name == run
}

// execute starts a run, and times it until it has released its Placement's lock.
func (h *hub) execute(ctx context.Context, run *fleetv1.UpdateRun) (time.Duration, error) {
	placements, err := follow(ctx, h, &fleetv1.PlacementList{})
	if err != nil {
		return 0, err
	}
	defer placements.Stop()
	return timed(func() error {
		if err := h.setStarted(ctx, run.Name, true); err != nil {
			return err
		}
		return until(ctx, placements, func(placement *fleetv1.Placement) bool { return released(placement, run.Name) })
	})
}

// expectPhase reads the run afresh.
func (h *hub) expectPhase(ctx context.Context, run *fleetv1.UpdateRun, phase fleetv1.RunPhase) error {
	if err := h.Get(ctx, client.ObjectKeyFromObject(run), run); err != nil || run.Status.Phase == phase {
		return err
	}
	return fmt.Errorf("run %s is %s, not %s: %s", run.Name, run.Status.Phase, phase, run.Status.Message)
}

// expectUpdated checks that a run succeeded on every one of n clusters.
func (h *hub) expectUpdated(ctx context.Context, run *fleetv1.UpdateRun, n int) error {
	if err := h.expectPhase(ctx, run, fleetv1.RunSucceeded); err != nil {
		return err
	}
	deliveries := &fleetv1.DeliveryList{}
	if err := h.List(ctx, deliveries, client.InNamespace(namespace), client.MatchingLabels{fleetv1.RunLabel: run.Name}); err != nil {
		return err
	}
	reported := 0
	for _, delivery := range deliveries.Items {
		if delivery.Status.LastHealthyGeneration == delivery.Generation {
			reported++
		}
	}
	if reported != n {
		return fmt.Errorf("run %s succeeded with %d healthy Deliveries, not %d", run.Name, reported, n)
	}
	return nil
}

// bareDelivery makes the two writes that no rollout to a cluster can avoid: the Delivery, and its
// status. Between them it calls apply. The delivery is empty the first time.
func (h *hub) bareDelivery(ctx context.Context, delivery *fleetv1.Delivery, cluster string, apply func() error) (err error) {
	delivery.Spec.ResourceSnapshotIndex++
	if delivery.Name == "" {
		delivery.Namespace, delivery.Name = floorNamespace, names.Delivery("floor", cluster)
		delivery.Spec.PlacementName, delivery.Spec.TargetName = "floor", cluster
		err = h.Create(ctx, delivery)
	} else {
		delivery.ManagedFields = []metav1.ManagedFieldsEntry{{}} // The manager clears them too.
		err = h.Update(ctx, delivery)
	}
	if err == nil {
		err = apply()
	}
	if err != nil {
		return err
	}
	return syncerReport(healthy).write(ctx, h, delivery)
}
