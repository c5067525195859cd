package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// addOns each depend on the one before.
var addOns = []string{"first", "second", "third"}

// automation keeps Placements current on a simulated fleet that grows.
func automation(ctx context.Context, dir string, size sizes) error {
	heading("%d Automatic Placements that depend on each other; simulated syncers; median of %d", len(addOns), size.releases)
	return withSimulatedFleet(ctx, dir, 1, func(ctx context.Context, h *hub, _ int) error { return h.measureAutomation(ctx, size) })
}

func inlineSource(version int) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {version: v%d}}", version)
}

func (h *hub) measureAutomation(ctx context.Context, size sizes) error {
	for i, name := range addOns {
		spec := fleetv1.PlacementSpec{RunPolicy: fleetv1.RunPolicyAutomatic, StrategyName: "bench", Sources: []fleetv1.Source{{Inline: inlineSource(0)}}}
		if i > 0 {
			spec.DependsOn = []fleetv1.PlacementReference{{Name: addOns[i-1]}}
		}
		if err := h.Create(ctx, &fleetv1.Placement{ObjectMeta: named(name), Spec: spec}); err != nil {
			return err
		}
	}
	if err := h.awaitUpToDate(ctx, 1); err != nil {
		return err
	}
	var edits, joins []time.Duration
	for i := 1; i <= size.releases; i++ {
		edit, editErr := h.timeEdit(ctx, i)
		join, joinErr := h.timeJoin(ctx, i)
		if edits, joins = append(edits, edit), append(joins, join); editErr != nil || joinErr != nil {
			return errors.Join(editErr, joinErr)
		}
	}
	figure("an edit makes its run", "%v; at most %v", short(median(edits)), short(slices.Max(edits)))
	figure("a newcomer's first Delivery", "%v; at most %v", short(median(joins)), short(slices.Max(joins)))
	if err := h.measureCrowd(ctx, size.releases+1, size.joining); err != nil {
		return err
	}
	time.Sleep(time.Second) // Events are sent some time after their cause.
	written, err := writesDuring(ctx, h.cluster.Config, func() error { time.Sleep(size.idle / 4); return nil })
	figure("writes when idle", "%d in %v", written.total(), size.idle/4)
	return err
}

// timeEdit is for a fleet of n clusters. It returns once the edit has shipped.
func (h *hub) timeEdit(ctx context.Context, n int) (time.Duration, error) {
	runs, err := follow(ctx, h, &fleetv1.UpdateRunList{})
	if err != nil {
		return 0, err
	}
	defer runs.Stop()
	took, err := timed(func() error {
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"sources":[{"inline":%q}]}}`, inlineSource(n)))
		if err := h.Patch(ctx, &fleetv1.Placement{ObjectMeta: named(addOns[0])}, patch); err != nil {
			return err
		}
		return until(ctx, runs, func(run *fleetv1.UpdateRun) bool { return run.Status.Phase == "" })
	})
	return took, errors.Join(err, h.awaitUpToDate(ctx, n))
}

// timeJoin adds a cluster to n. It returns once that has caught up.
func (h *hub) timeJoin(ctx context.Context, n int) (time.Duration, error) {
	deliveries, err := follow(ctx, h, &fleetv1.DeliveryList{})
	if err != nil {
		return 0, err
	}
	defer deliveries.Stop()
	took, err := timed(func() error {
		if err := h.simulateTargets(ctx, func(int) string { return shortNames(n) }, 1); err != nil {
			return err
		}
		return until(ctx, deliveries, func(delivery *fleetv1.Delivery) bool { return delivery.Spec.TargetName == shortNames(n) })
	})
	return took, errors.Join(err, h.awaitUpToDate(ctx, n+1))
}

// measureCrowd adds clusters to n. Trimming hides how many runs there were, so it reads their numbers.
func (h *hub) measureCrowd(ctx context.Context, n, joining int) error {
	before, err := h.lastRunNumbers(ctx)
	if err != nil {
		return err
	}
	took, err := timed(func() error {
		if err := h.simulateTargets(ctx, func(i int) string { return shortNames(n + i) }, joining); err != nil {
			return err
		}
		return h.awaitUpToDate(ctx, n+joining)
	})
	after, listErr := h.lastRunNumbers(ctx)
	var counts []int
	for _, name := range addOns {
		counts = append(counts, after[name]-before[name])
	}
	figure(fmt.Sprint(joining, " clusters join at once"), "%v, and %v runs", short(took), counts)
	return errors.Join(err, listErr)
}

func (h *hub) lastRunNumbers(ctx context.Context) (map[string]int, error) {
	runs, numbers := &fleetv1.UpdateRunList{}, map[string]int{}
	err := h.List(ctx, runs, client.InNamespace(namespace))
	for _, run := range runs.Items {
		number, parseErr := strconv.Atoi(strings.TrimPrefix(run.Name, run.Spec.PlacementName+"-"))
		numbers[run.Spec.PlacementName], err = max(numbers[run.Spec.PlacementName], number), errors.Join(err, parseErr)
	}
	return numbers, err
}

// awaitUpToDate returns once n clusters hold every Placement, and no run has one.
func (h *hub) awaitUpToDate(ctx context.Context, n int) error {
	behind := sets.New[string]()
	isDone := func(placement *fleetv1.Placement) bool {
		status := &placement.Status
		if behind.Delete(placement.Name); status.ObservedGeneration != placement.Generation || !meta.IsStatusConditionTrue(status.Conditions, fleetv1.PlacementConditionUpToDate) ||
			status.UpToDate != fmt.Sprintf("%d/%d", n, n) || status.ActiveRun != "" || status.CatchUpRun != nil {
			behind.Insert(placement.Name)
		}
		return behind.Len() == 0
	}
	// To poll would take a share of the API server that is being measured.
	watcher, err := follow(ctx, h, &fleetv1.PlacementList{})
	if err != nil {
		return err
	}
	defer watcher.Stop()
	placements := &fleetv1.PlacementList{}
	err = h.List(ctx, placements, client.InNamespace(namespace))
	for i := range placements.Items {
		isDone(&placements.Items[i])
	}
	if err != nil || behind.Len() == 0 {
		return err
	}
	return until(ctx, watcher, isDone)
}
