package main

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// fleets rolls releases out to simulated fleets, a tenth at a time.
func fleets(ctx context.Context, dir string, size sizes) error {
	for _, n := range size.fleets {
		heading("%d clusters, 10%% at a time; simulated syncers; median of %d releases", n, size.repeats)
		err := withHub(ctx, dir, func(h *hub) error {
			if err := h.simulateTargets(ctx, shortNames, n); err != nil {
				return err
			}
			if err := h.createStrategy(ctx, "10%"); err != nil {
				return err
			}
			floor, err := h.fleetFloor(ctx, n, size.repeats)
			if err != nil {
				return err
			}
			return h.withManager(ctx, rolloutControllers, func(pid int) error {
				return h.withSyncers(ctx, healthy, func(ctx context.Context) error { return h.measureFleet(ctx, pid, n, floor) })
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// fleetFloor runs before the manager starts, so that no watcher adds to its cost or the manager's.
func (h *hub) fleetFloor(ctx context.Context, n, repeats int) (floor []time.Duration, err error) {
	deliveries := make([]fleetv1.Delivery, n)
	for range repeats {
		took, err := timed(func() error {
			return each(ctx, n, max(n/10, 1), func(ctx context.Context, i int) error {
				return h.bareDelivery(ctx, &deliveries[i], shortNames(i), func() error { return nil })
			})
		})
		if err != nil {
			return nil, err
		}
		floor = append(floor, took)
	}
	return floor, each(ctx, n, setUpWorkers, func(ctx context.Context, i int) error { return h.Delete(ctx, &deliveries[i]) })
}

func (h *hub) measureFleet(ctx context.Context, pid, n int, floor []time.Duration) error {
	var (
		times, cpu []time.Duration
		counts     []int
		run        *fleetv1.UpdateRun
		after      usage
	)
	for i := range floor {
		before, err := usageOf(pid)
		if err != nil {
			return err
		}
		if run, err = h.prepare(ctx, "app", fmt.Sprint("release-", i)); err != nil {
			return err
		}
		written, err := writesDuring(ctx, h.cluster.Config, func() error {
			took, err := h.execute(ctx, run)
			times = append(times, took)
			return err
		})
		if err != nil {
			return err
		}
		if after, err = usageOf(pid); err != nil {
			return err
		}
		cpu, counts = append(cpu, after.cpu-before.cpu), append(counts, written.total())
		if err := h.expectUpdated(ctx, run, n); err != nil {
			return err
		}
	}
	stored, err := json.Marshal(run)
	againstFloor("time", times, floor)
	figure("hub writes per cluster", "%.2f", float64(median(counts))/float64(n))
	figure("manager CPU per release", "%v", short(median(cpu)))
	figure("manager peak memory", "%.0f MiB", after.peakMiB)
	figure("run object per cluster", "%.1f B", float64(len(stored))/float64(n))
	return err
}
