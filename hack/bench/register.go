package main

import (
	"context"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// register creates SyncTargets, and times them until each has its Deployment. No pod runs.
func register(ctx context.Context, dir string, size sizes) error {
	heading("%d SyncTargets, from creation to their Deployments; no pods", size.registered)
	return withHub(ctx, dir, func(h *hub) error {
		return h.withManager(ctx, "--controllers=synctarget", func(pid int) error {
			// The first target shows that the manager is up.
			if err := h.createTargets(ctx, size.registered, 1); err != nil {
				return err
			}
			written, err := writesDuring(ctx, h.cluster.Config, func() error {
				took, err := timed(func() error { return h.createTargets(ctx, 0, size.registered) })
				figure("time", "%v", short(took))
				return err
			})
			if err != nil {
				return err
			}
			used, err := usageOf(pid)
			figure("hub writes per target", "%.1f", float64(written.total())/float64(size.registered))
			figure("manager CPU; peak memory", "%v; %.0f MiB", short(used.cpu), used.peakMiB)
			return err
		})
	})
}

func (h *hub) createTargets(ctx context.Context, from, n int) error {
	group, ctx := errgroup.WithContext(ctx)
	deployments, err := follow(ctx, h, &appsv1.DeploymentList{})
	if err != nil {
		return err
	}
	defer deployments.Stop()
	group.Go(func() error {
		seen := sets.New[string]()
		return until(ctx, deployments, func(deployment *appsv1.Deployment) bool { return seen.Insert(deployment.Name).Len() == n })
	})
	group.Go(func() error {
		return each(ctx, n, setUpWorkers, func(ctx context.Context, i int) error {
			return h.Create(ctx, &fleetv1.SyncTarget{ObjectMeta: named(shortNames(from + i))})
		})
	})
	return group.Wait()
}
