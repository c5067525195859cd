package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/test/controlplane"
)

// placements gives a simulated fleet all of its Placements at once: a tenth of the full number, and then that.
func placements(ctx context.Context, dir string, size sizes) error {
	for _, n := range []int{size.placements / 10, size.placements} {
		heading("%d Automatic Placements on %d clusters, from nothing; simulated syncers", n, size.joining)
		var floor time.Duration
		err := withHub(ctx, dir, func(h *hub) (err error) {
			floor, err = timed(func() error {
				return each(ctx, n*size.joining, size.joining/10, func(ctx context.Context, i int) error {
					return h.bareDelivery(ctx, &fleetv1.Delivery{}, shortNames(i), func() error { return nil })
				})
			})
			return err
		})
		if err != nil {
			return err
		}
		err = withSimulatedFleet(ctx, dir, size.joining, func(ctx context.Context, h *hub, pid int) error {
			took, err := timed(func() error {
				return errors.Join(each(ctx, n, 1, func(ctx context.Context, i int) error {
					return h.Create(ctx, &fleetv1.Placement{ObjectMeta: named(fmt.Sprint("app-", i)), Spec: fleetv1.PlacementSpec{
						RunPolicy: fleetv1.RunPolicyAutomatic, StrategyName: "bench", Sources: []fleetv1.Source{{Inline: inlineSource(i)}},
					}})
				}), h.awaitUpToDate(ctx, size.joining))
			})
			used, usageErr := usageOf(pid)
			againstFloor("time", []time.Duration{took}, []time.Duration{floor})
			figure("manager", "%v of CPU, %.0f MiB at most", short(used.cpu), used.peakMiB)
			return errors.Join(err, usageErr)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// withSimulatedFleet runs do on a new hub, beside its manager and n simulated syncers.
func withSimulatedFleet(ctx context.Context, dir string, n int, do func(ctx context.Context, h *hub, pid int) error) error {
	return withHub(ctx, dir, func(h *hub) error {
		if err := errors.Join(h.simulateTargets(ctx, shortNames, n), h.createStrategy(ctx, "10%")); err != nil {
			return err
		}
		return h.withManager(ctx, rolloutControllers, func(pid int) error {
			return h.withSyncers(ctx, healthy, func(ctx context.Context) error { return do(ctx, h, pid) })
		})
	})
}

// objects ships some small Deployments and ConfigMaps, and then ten times as many.
func objects(ctx context.Context, dir string, size sizes) error {
	for _, n := range []int{size.objects / 10, size.objects} {
		var text strings.Builder
		for i := range n / 2 {
			fmt.Fprintf(&text, objectPair, i)
		}
		b, err := newBundle(fmt.Sprint(n, " objects"), text.String())
		if err == nil {
			err = measureBundle(ctx, dir, b, 1, size.changes, sluice{"this checkout", controlplane.Root()})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

const objectPair = `---
{apiVersion: v1, kind: ConfigMap, metadata: {name: app-%[1]d}, data: {greeting: hello}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app-%[1]d}
spec:
  selector: {matchLabels: {app: app-%[1]d}}
  template:
    metadata: {labels: {app: app-%[1]d}}
    spec:
      containers:
      - name: app
        image: example.com/app:1
`

// history keeps a Placement's finished runs, and times the last few of a tenth of the full number, and of that.
func history(ctx context.Context, dir string, size sizes) error {
	heading("Releases to one cluster, whose runs are kept; a simulated syncer; median of %d", size.releases)
	return withSimulatedFleet(ctx, dir, 1, func(ctx context.Context, h *hub, pid int) error {
		var times []time.Duration
		for i := 1; i <= size.finished; i++ {
			run, err := h.prepare(ctx, "app", fmt.Sprint("release-", i))
			if err != nil {
				return err
			}
			took, err := h.execute(ctx, run)
			if times = append(times, took); err != nil {
				return err
			}
			if i == size.finished/10 || i == size.finished {
				used, err := usageOf(pid)
				if err != nil {
					return err
				}
				figure(fmt.Sprint("after ", i, " runs"), "%v; the manager has used %v of CPU, and %.0f MiB at most", short(median(times[i-size.releases:])), short(used.cpu), used.peakMiB)
			}
		}
		return nil
	})
}
