package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// concurrentRuns starts many runs at once over the same targets, and stops some of them for a moment.
func concurrentRuns(ctx context.Context, dir string, size sizes) error {
	heading("%d runs at once over %d clusters, 10%% at a time; simulated syncers", size.runs, size.targets)
	return withHub(ctx, dir, func(h *hub) error {
		if err := h.simulateTargets(ctx, shortNames, size.targets); err != nil {
			return err
		}
		if err := h.createStrategy(ctx, "10%"); err != nil {
			return err
		}
		return h.withManager(ctx, rolloutControllers, func(pid int) error {
			runs := make([]*fleetv1.UpdateRun, size.runs)
			err := each(ctx, size.runs, setUpWorkers, func(ctx context.Context, i int) (err error) {
				runs[i], err = h.prepare(ctx, fmt.Sprint("app-", i), fmt.Sprint("app-", i))
				return err
			})
			if err == nil {
				err = h.withSyncers(ctx, healthy, func(ctx context.Context) error { return h.measureConcurrentRuns(ctx, runs) })
			}
			if err == nil {
				err = each(ctx, len(runs), 4, func(ctx context.Context, i int) error { return h.expectUpdated(ctx, runs[i], size.targets) })
			}
			if err != nil {
				return err
			}
			used, err := usageOf(pid)
			figure("manager CPU; peak memory", "%v; %.0f MiB", short(used.cpu), used.peakMiB)
			return err
		})
	})
}

func (h *hub) measureConcurrentRuns(ctx context.Context, runs []*fleetv1.UpdateRun) error {
	group, ctx := errgroup.WithContext(ctx)
	placements, err := follow(ctx, h, &fleetv1.PlacementList{})
	if err != nil {
		return err
	}
	defer placements.Stop()

	began := time.Now()
	var ends, stops []time.Duration
	group.Go(func() error {
		ended := map[string]bool{}
		return until(ctx, placements, func(placement *fleetv1.Placement) bool {
			if released(placement, placement.Name) && !ended[placement.Name] {
				ended[placement.Name], ends = true, append(ends, time.Since(began))
			}
			return len(ends) == len(runs)
		})
	})
	group.Go(func() error {
		err := each(ctx, len(runs), setUpWorkers, func(ctx context.Context, i int) error { return h.setStarted(ctx, runs[i].Name, true) })
		for i := 0; err == nil && i < len(runs); i += 5 {
			var took time.Duration
			if took, err = h.interrupt(ctx, runs[i]); took > 0 {
				stops = append(stops, took)
			}
		}
		return err
	})
	if err := group.Wait(); err != nil {
		return err
	}
	figure("the first run ends; the last", "%v; %v", short(ends[0]), short(ends[len(ends)-1]))
	if len(stops) > 0 {
		figure("a stop is acknowledged", "median %v, most %v, of %d stops", short(median(stops)), short(slices.Max(stops)), len(stops))
	}
	return nil
}

// interrupt stops and resumes a running run. It returns the time from the accepted stop to a
// status that says so, or 0 if the run ended first.
func (h *hub) interrupt(ctx context.Context, run *fleetv1.UpdateRun) (time.Duration, error) {
	changes, err := follow(ctx, h, &fleetv1.UpdateRunList{}, client.MatchingFields{"metadata.name": run.Name})
	if err != nil {
		return 0, err
	}
	defer changes.Stop()
	if err := eventually(ctx, func(ctx context.Context) (bool, error) {
		err := h.Get(ctx, client.ObjectKeyFromObject(run), run)
		return run.Status.Phase != fleetv1.RunInitialized, err
	}); err != nil {
		return 0, err
	}
	if err := h.setStarted(ctx, run.Name, false); err != nil {
		return 0, err
	}
	var stopped bool
	took, err := timed(func() error {
		return until(ctx, changes, func(seen *fleetv1.UpdateRun) bool {
			stopped = conditions.Get(seen.Status.Conditions, fleetv1.StagedUpdateRunConditionStarted).IsFalse()
			return seen.Spec.Started != nil && !*seen.Spec.Started && seen.Status.ObservedGeneration == seen.Generation
		})
	})
	if err != nil || !stopped {
		return 0, err
	}
	return took, h.setStarted(ctx, run.Name, true)
}
