package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// limit has etcd store the largest status: all clusters in flight at once, then all failed.
func limit(ctx context.Context, dir string, _ sizes) error {
	heading("%d clusters with 63-character names, all at once, all failing; simulated syncers", rollout.MaxClusters)
	longNames := func(i int) string { return clusterName(i, 63) }
	failing := func(_ *fleetv1.Delivery, w conditions.Writer) {
		w.Set(fleetv1.DeliveryConditionStalled, conditions.True(fleetv1.ReasonInvalidObject, "%s", strings.Repeat("x", conditions.MaxMessageBytes)))
	}
	return withHub(ctx, dir, func(h *hub) error {
		if err := h.simulateTargets(ctx, longNames, rollout.MaxClusters+1); err != nil {
			return err
		}
		if err := h.createStrategy(ctx, "100%"); err != nil {
			return err
		}
		return h.withManager(ctx, rolloutControllers, func(int) error {
			if err := h.expectOneTooMany(ctx); err != nil {
				return err
			}
			if err := h.Delete(ctx, &fleetv1.SyncTarget{ObjectMeta: named(longNames(0))}); err != nil {
				return err
			}
			return h.withSyncers(ctx, failing, h.failEverywhere)
		})
	})
}

func (h *hub) expectOneTooMany(ctx context.Context) error {
	run, err := h.submit(ctx, "app", "too-many")
	if err != nil {
		return err
	}
	refusal := conditions.Get(run.Status.Conditions, fleetv1.StagedUpdateRunConditionInitialized)
	if refusal.Reason != fleetv1.ReasonTooManyTargets {
		return fmt.Errorf("one cluster too many was not refused: %s", run.Status.Message)
	}
	figure("one more", "%s: %s", run.Status.Phase, refusal.Message)
	return h.Delete(ctx, run)
}

func (h *hub) failEverywhere(ctx context.Context) error {
	run, err := h.prepare(ctx, "app", "failing")
	if err != nil {
		return err
	}
	took, err := h.execute(ctx, run)
	if err == nil {
		err = h.expectPhase(ctx, run, fleetv1.RunFailed)
	}
	if err != nil {
		return err
	}
	if counts := run.Status.StagesStatus[0].Counts; counts.Failed != rollout.MaxClusters {
		return fmt.Errorf("not every cluster failed: %+v", counts)
	}
	stored, err := json.Marshal(run)
	figure("time", "%v", short(took))
	figure("the failed run", "%d KiB, of the 1536 that etcd takes", len(stored)>>10)
	return err
}
