package main

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

const (
	namespace      = "default"
	floorNamespace = "floor"
	setUpWorkers   = 32
	nameLength     = 12
)

func clusterName(i, length int) string { return fmt.Sprintf("c%0*d", length-1, i) }

// simulateTargets makes SyncTargets that are Ready, and have no syncer.
func (h *hub) simulateTargets(ctx context.Context, names func(int) string, n int) error {
	return each(ctx, n, setUpWorkers, func(ctx context.Context, i int) error {
		target := &fleetv1.SyncTarget{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: names(i)}}
		if err := h.Create(ctx, target); err != nil {
			return err
		}
		w := conditions.For(&target.Status.Conditions, target.Generation, time.Now())
		w.Set(fleetv1.SyncTargetConditionDeploymentReady, conditions.True(fleetv1.ReasonDeploymentAvailable, "simulated"))
		w.Set(fleetv1.SyncTargetConditionConnected, conditions.True(fleetv1.ReasonConnected, "simulated"))
		w.Set(fleetv1.SyncTargetConditionReady, conditions.True(fleetv1.ReasonReady, "simulated"))
		return h.Status().Update(ctx, target)
	})
}

func shortNames(i int) string { return clusterName(i, nameLength) }

// syncerReport is how a simulated syncer reports on a Delivery.
type syncerReport func(*fleetv1.Delivery, conditions.Writer)

func healthy(delivery *fleetv1.Delivery, w conditions.Writer) {
	delivery.Status.LastHealthyGeneration = delivery.Generation
	w.Set(fleetv1.DeliveryConditionApplied, conditions.True(fleetv1.ReasonApplied, "1 object applied"))
	w.Set(fleetv1.DeliveryConditionHealthy, conditions.True(fleetv1.ReasonHealthy, "1 object healthy"))
	w.Set(fleetv1.DeliveryConditionReady, conditions.True(fleetv1.ReasonReady, "1 object healthy"))
}

func (r syncerReport) write(ctx context.Context, c client.Client, delivery *fleetv1.Delivery) error {
	delivery.Status.ObservedGeneration = delivery.Generation
	r(delivery, conditions.For(&delivery.Status.Conditions, delivery.Generation, time.Now()))
	return c.Status().Update(ctx, delivery)
}

// withSyncers runs do while simulated syncers answer each new Delivery at once, with one write.
func (h *hub) withSyncers(ctx context.Context, a syncerReport, do func(context.Context) error) error {
	group, ctx := errgroup.WithContext(ctx)
	watcher, err := follow(ctx, h, &fleetv1.DeliveryList{})
	if err != nil {
		return err
	}
	group.Go(func() error {
		for event := range watcher.ResultChan() {
			if delivery, ok := event.Object.(*fleetv1.Delivery); ok && delivery.Status.ObservedGeneration != delivery.Generation {
				group.Go(func() error { return a.write(ctx, h, delivery) })
			}
		}
		return nil
	})
	group.Go(func() error {
		defer watcher.Stop()
		return do(ctx)
	})
	return group.Wait()
}
