package main

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/test/sandbox"
)

// pull runs real syncers in Pull mode. They share one member, which the hub cannot tell.
func pull(ctx context.Context, dir string, size sizes) (err error) {
	heading("%d real syncers in Pull mode, idle for %v", size.pulling, size.idle)
	box, err := sandbox.Start(ctx, sandbox.Options{Dir: dir, Members: 1})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, box.Stop()) }()
	h := &hub{cluster: box.Hub, dir: dir}
	if h.WithWatch, err = connect(box.Hub); err != nil {
		return err
	}
	// One target comes first, so that what the manager needs for any number is not counted.
	before, err := h.joinAndIdle(ctx, box, 0, 1, size.idle)
	if err != nil {
		return err
	}
	after, err := h.joinAndIdle(ctx, box, 1, size.pulling, size.idle)
	if err != nil {
		return err
	}
	deployments := &appsv1.DeploymentList{}
	if err := h.List(ctx, deployments, client.InNamespace(namespace)); err != nil {
		return err
	}
	syncer, err := usageOf(box.PullSyncer(box.Members[0].Name, client.ObjectKey{Namespace: namespace, Name: shortNames(0)}).PID())
	if err != nil {
		return err
	}
	figure("Deployments on the hub", "%d", len(deployments.Items))
	figure("manager memory per target", "%.0f KiB, from %.1f to %.1f MiB of its own", (after.privateMiB-before.privateMiB)*1024/float64(size.pulling-1), before.privateMiB, after.privateMiB)
	figure("syncer memory", "%.0f MiB resident, of which %.0f MiB are its own", syncer.nowMiB, syncer.privateMiB)
	if err := h.measureIdleWrites(ctx, size.pulling, size.idle); err != nil {
		return err
	}
	return h.measureReturn(ctx, size.pulling)
}

// joinAndIdle registers the targets from the first number up to the second, and waits. It returns the manager's usage.
func (h *hub) joinAndIdle(ctx context.Context, box *sandbox.Sandbox, from, to int, idle time.Duration) (usage, error) {
	err := each(ctx, to-from, 4, func(ctx context.Context, i int) error {
		_, err := box.Plugin(ctx, "register", shortNames(from+i), "--namespace", namespace, "--pull", "--from-context", box.Members[0].Name)
		return err
	})
	if err != nil {
		return usage{}, err
	}
	select {
	case <-ctx.Done():
		return usage{}, ctx.Err()
	case <-time.After(idle):
		return usageOf(box.Pods.PID(sandbox.Manager))
	}
}

// measureReturn restarts the hub's API server, and times each syncer's first heartbeat from when that answers again.
func (h *hub) measureReturn(ctx context.Context, targets int) error {
	down, err := timed(h.cluster.RestartAPIServer)
	if err != nil {
		return err
	}
	up, back := time.Now(), map[string]time.Duration{}
	err = eventually(ctx, func(ctx context.Context) (bool, error) {
		leases := &coordinationv1.LeaseList{}
		err := h.List(ctx, leases, client.InNamespace(namespace))
		for _, lease := range leases.Items {
			if _, seen := back[lease.Name]; !seen && lease.Spec.RenewTime.After(up.Add(-down/2)) {
				back[lease.Name] = time.Since(up)
			}
		}
		return len(back) == targets, err
	})
	if err != nil {
		return err
	}
	perSecond := map[time.Duration]int{}
	for _, after := range back {
		perSecond[after.Truncate(time.Second)]++
	}
	list := &fleetv1.SyncTargetList{}
	if err := h.List(ctx, list, client.InNamespace(namespace)); err != nil {
		return err
	}
	unready := slices.DeleteFunc(list.Items, func(target fleetv1.SyncTarget) bool {
		return conditions.Get(target.Status.Conditions, fleetv1.SyncTargetConditionReady).IsTrue()
	})
	figure("after a restart of the API server", "all back in %v, at most %d in one second; %d not Ready",
		short(slices.Max(slices.Collect(maps.Values(back)))), slices.Max(slices.Collect(maps.Values(perSecond))), len(unready))
	return nil
}
