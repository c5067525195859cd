package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/test/sandbox"
)

const members = 3

// realMembers rolls releases out in the sandbox, and then leaves it alone.
func realMembers(ctx context.Context, dir string, size sizes) (err error) {
	heading("%d real members, one at a time; real syncers; median of %d releases", members, size.releases)
	box, err := sandbox.Start(ctx, sandbox.Options{Dir: dir, Members: members})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, box.Stop()) }()
	h := &hub{cluster: box.Hub, dir: dir}
	if h.WithWatch, err = connect(box.Hub); err != nil {
		return err
	}
	if err := errors.Join(h.createFloorNamespace(ctx), h.createStrategy(ctx, "1"), box.Register(ctx, namespace)); err != nil {
		return err
	}
	if err := h.measureSeries(ctx, box, size.releases); err != nil {
		return err
	}
	if err := h.measureSmallestRun(ctx, box); err != nil {
		return err
	}
	return h.measureIdle(ctx, box, size.idle)
}

func (h *hub) measureSeries(ctx context.Context, box *sandbox.Sandbox, releases int) error {
	var (
		times, floor   []time.Duration
		counts, events []int
		deliveries     [members]fleetv1.Delivery
	)
	for i := range releases + 1 {
		run, err := h.prepare(ctx, "app", fmt.Sprint("release-", i))
		if err != nil {
			return err
		}
		var took time.Duration
		written, err := writesDuring(ctx, h.cluster.Config, func() (err error) {
			if took, err = h.execute(ctx, run); err != nil {
				return err
			}
			return h.expectUpdated(ctx, run, members)
		})
		if err != nil {
			return err
		}
		bare, err := timed(func() error { return h.seriesFloor(ctx, box, &deliveries, run.Name) })
		if err != nil {
			return err
		}
		if i > 0 { // The first release installs, and warms the connections.
			times, floor = append(times, took/members), append(floor, bare/members)
			counts, events = append(counts, written.total()-written["events"]-written["resourcesnapshots"]-1), append(events, written["events"])
		}
	}
	againstFloor("time per cluster", times, floor)
	figure("hub writes per cluster", "%.1f, besides a run's start, its %d Events and the trimming of history", float64(median(counts))/members, median(events))
	return nil
}

// measureSmallestRun counts every write that follows an edit and the creation of its run, which is started.
func (h *hub) measureSmallestRun(ctx context.Context, box *sandbox.Sandbox) error {
	heading("A run for one cluster")
	placement := &fleetv1.Placement{ObjectMeta: named("one")}
	for i := range 2 { // The first installs.
		if _, err := controllerutil.CreateOrPatch(ctx, h, placement, func() error {
			placement.Spec.TargetSelector.MatchLabels = map[string]fleetv1.LabelValue{"env": "canary"}
			placement.Spec.DefaultNamespace, placement.Spec.Sources = placement.Name, []fleetv1.Source{{Inline: inlineSource(i)}}
			return nil
		}); err != nil {
			return err
		}
		written, err := writesDuring(ctx, box.Hub.Config, func() error {
			_, err := h.ship(ctx, placement.Name, fmt.Sprint("one-", i), 1)
			time.Sleep(settleTime)
			return err
		})
		if err != nil {
			return err
		} else if i > 0 {
			figure("hub writes, with its creation", "%d: %v", written.total(), written)
		}
	}
	return nil
}

// seriesFloor writes, for each member in turn, the Delivery, the ConfigMap and the status.
func (h *hub) seriesFloor(ctx context.Context, box *sandbox.Sandbox, deliveries *[members]fleetv1.Delivery, version string) error {
	for i, member := range box.Members {
		first := deliveries[i].Name == ""
		err := h.bareDelivery(ctx, &deliveries[i], member.Name, func() error {
			payload := &corev1.ConfigMap{ObjectMeta: named("floor"), Data: map[string]string{"run": version}}
			if first {
				return member.Client.Create(ctx, payload)
			}
			return member.Client.Update(ctx, payload)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (h *hub) measureIdleWrites(ctx context.Context, targets int, period time.Duration) error {
	renewals := 0
	written, err := writesDuring(ctx, h.cluster.Config, func() error {
		idle, cancel := context.WithTimeout(ctx, period)
		defer cancel()
		leases, err := follow(idle, h, &coordinationv1.LeaseList{})
		if err != nil {
			return err
		}
		for event := range leases.ResultChan() {
			if _, isLease := event.Object.(*coordinationv1.Lease); isLease {
				renewals++
			}
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	figure("hub writes per target and minute", "%.1f", float64(renewals+written.total())/float64(targets)/period.Minutes())
	return nil
}

func (h *hub) measureIdle(ctx context.Context, box *sandbox.Sandbox, period time.Duration) error {
	heading("The same members, idle for %v", period)
	syncer := client.ObjectKey{Namespace: namespace, Name: names.Syncer(box.Members[0].Name)}
	time.Sleep(settleTime) // A syncer then gives memory back.
	before, err := usageOf(box.Pods.PID(syncer))
	if err := errors.Join(err, h.measureIdleWrites(ctx, members, period)); err != nil {
		return err
	}
	after, err := usageOf(box.Pods.PID(syncer))
	if err != nil {
		return err
	}
	figure("syncer CPU per minute", "%v", short(time.Duration(float64(after.cpu-before.cpu)/period.Minutes())))
	for name, key := range map[string]client.ObjectKey{"syncer": syncer, "manager": sandbox.Manager} {
		used, err := usageOf(box.Pods.PID(key))
		if err != nil {
			return err
		}
		figure(name+" memory", "%.0f MiB resident, of which %.0f MiB are its own", used.nowMiB, used.privateMiB)
	}
	return nil
}
