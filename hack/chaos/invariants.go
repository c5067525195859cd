package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// checker replays the hub's history, one write at a time. It uses none of Sluice's decisions.
type checker struct {
	revision   int64
	violations []error
	admissions int
	stops      int

	runs       map[string]*fleetv1.UpdateRun
	deliveries map[string]*fleetv1.Delivery
	approved   sets.Set[string]
	// admitted is when a cluster last began, and healthy that it reported a release so.
	admitted map[pair]time.Time
	healthy  sets.Set[pair]
	written  sets.Set[pair]
	// good is the last release that was healthy on each member, and earlier what it was before a run.
	good    map[string]string
	earlier map[pair]string
}

// pair is one release on one member.
type pair struct{ release, member string }

// checkInvariants returns a summary, and every violation as an error.
func (f *fleet) checkInvariants(ctx context.Context) (string, error) {
	c := &checker{
		runs: map[string]*fleetv1.UpdateRun{}, deliveries: map[string]*fleetv1.Delivery{}, approved: sets.New[string](),
		admitted: map[pair]time.Time{}, healthy: sets.New[pair](), written: sets.New[pair](), good: map[string]string{}, earlier: map[pair]string{},
	}
	total := 0
	for _, cluster := range f.clusters() {
		writes, err := f.histories[cluster.Name].end(ctx)
		if err != nil {
			return "", err
		}
		total += len(writes)
		for i := range writes {
			c.revision = writes[i].KV.Revision
			if cluster != f.Hub {
				c.onMember(cluster.Name, &writes[i])
			} else if err := errors.Join(replay(&writes[i], "updateruns", c.onRun), replay(&writes[i], "deliveries", c.onDelivery),
				replay(&writes[i], "approvalrequests", c.onRequest)); err != nil {
				return "", err
			}
		}
	}
	c.require(c.admissions > 0, "the history shows no admission, so nothing was checked")
	return fmt.Sprintf("Checked %d writes: %d runs, %d admissions, %d stops, %d violations.",
		total, len(c.runs), c.admissions, c.stops, len(c.violations)), errors.Join(c.violations...)
}

func replay[T any](w *write, resource string, on func(*T)) error {
	if _, ok := w.name(resource); !ok {
		return nil
	}
	object := new(T)
	if err := json.Unmarshal(w.KV.Value, object); err != nil {
		return fmt.Errorf("decoding %s: %w", w.KV.Key, err)
	}
	on(object)
	return nil
}

func (c *checker) require(ok bool, format string, args ...any) {
	if !ok {
		c.violations = append(c.violations, fmt.Errorf("violation at revision %d: %s", c.revision, fmt.Sprintf(format, args...)))
	}
}

func (c *checker) onRequest(request *fleetv1.ApprovalRequest) {
	if request.Spec.Decision == fleetv1.DecisionApproved {
		c.approved.Insert(request.Spec.RunName)
	}
}

func (c *checker) onRun(run *fleetv1.UpdateRun) {
	before := c.runs[run.Name]
	c.runs[run.Name] = run
	if before == nil {
		return
	}
	if *before.Spec.Started && !*run.Spec.Started {
		c.stops++
	}
	was, inFlight := clustersOf(before), 0
	for name, cluster := range clustersOf(run) {
		if cluster.Phase != fleetv1.ClusterUpdating {
			continue
		}
		if inFlight++; was[name].Phase == fleetv1.ClusterUpdating {
			continue
		}
		c.admissions++
		c.admitted[pair{run.Name, name}] = cluster.StartTime.Time
		c.require(*run.Spec.Started, "%s admitted %s after its stop was accepted", run.Name, name)
	}
	c.require(inFlight <= prodConcurrency, "%s has %d clusters in flight", run.Name, inFlight)
}

func (c *checker) onDelivery(delivery *fleetv1.Delivery) {
	spec := delivery.Spec
	before, ok := c.deliveries[spec.TargetName], pair{releaseName(int(spec.ResourceSnapshotIndex)), spec.TargetName}
	c.deliveries[spec.TargetName] = delivery
	if spec.State != fleetv1.DeliveryPresent {
		return
	}
	if ready := meta.FindStatusCondition(delivery.Status.Conditions, fleetv1.DeliveryConditionReady); ready != nil &&
		ready.Status == "True" && ready.ObservedGeneration == delivery.Generation {
		c.healthy.Insert(ok)
		c.good[ok.member] = ok.release
	}
	if before != nil && before.Generation == delivery.Generation {
		return
	}
	run, by := c.runs[spec.RunName], pair{spec.RunName, spec.TargetName}
	c.require(clustersOf(run)[ok.member].Phase == fleetv1.ClusterUpdating, "%s wrote to %s without admitting it", run.Name, ok.member)
	if run.Status.Rollback != nil {
		c.require(ok.release == c.earlier[by], "%s rolled %s back to %s, not %s", run.Name, ok.member, ok.release, c.earlier[by])
		c.good[ok.member] = ok.release
		return
	}
	c.require(ok == by && !c.written.Has(by), "%s wrote %s to %s, or wrote to it twice", run.Name, ok.release, ok.member)
	c.written.Insert(by)
	c.earlier[by] = c.good[by.member]
	if by.member != canary {
		c.checkProduction(run, by)
	}
}

// checkProduction checks a write to a cluster of the second stage.
func (c *checker) checkProduction(run *fleetv1.UpdateRun, by pair) {
	onCanary := pair{run.Name, canary}
	c.require(c.healthy.Has(onCanary), "%s reached %s before the canary was healthy", run.Name, by.member)
	c.require(c.approved.Has(run.Name), "%s reached %s without an approval", run.Name, by.member)
	c.require(c.admitted[by].Sub(c.admitted[onCanary]) >= canaryWait, "%s reached %s before its wait was over", run.Name, by.member)
	unhealthy := 0
	for written := range c.written {
		if written.release == run.Name && !c.healthy.Has(written) {
			unhealthy++
		}
	}
	c.require(unhealthy <= prodConcurrency, "%s has written to %d clusters that are not healthy", run.Name, unhealthy)
}

// onMember follows the hub's whole history, so it knows all that was ever delivered.
func (c *checker) onMember(member string, w *write) {
	if name, ok := w.name("configmaps"); ok && strings.HasPrefix(name, "release-") {
		c.require(c.written.Has(pair{name, member}), "%s got %s, which was never delivered to it", member, name)
	}
}

func clustersOf(run *fleetv1.UpdateRun) map[string]fleetv1.ClusterStatus {
	clusters := map[string]fleetv1.ClusterStatus{}
	for _, stage := range run.Status.StagesStatus {
		for _, cluster := range stage.Clusters {
			clusters[cluster.ClusterName] = cluster
		}
	}
	return clusters
}
