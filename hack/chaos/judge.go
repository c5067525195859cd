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

// judge replays the hub's history, one write at a time. It uses none of Sluice's decisions.
type judge struct {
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

// judge returns a summary, and every violation as an error.
func (f *fleet) judge(ctx context.Context) (string, error) {
	j := &judge{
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
			j.revision = writes[i].KV.Revision
			if cluster != f.Hub {
				j.onMember(cluster.Name, &writes[i])
			} else if err := errors.Join(replay(&writes[i], "updateruns", j.onRun), replay(&writes[i], "deliveries", j.onDelivery),
				replay(&writes[i], "approvalrequests", j.onRequest)); err != nil {
				return "", err
			}
		}
	}
	j.require(j.admissions > 0, "the history shows no admission, so nothing was judged")
	return fmt.Sprintf("Judged %d writes: %d runs, %d admissions, %d stops, %d violations.",
		total, len(j.runs), j.admissions, j.stops, len(j.violations)), errors.Join(j.violations...)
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

func (j *judge) require(holds bool, format string, args ...any) {
	if !holds {
		j.violations = append(j.violations, fmt.Errorf("violation at revision %d: %s", j.revision, fmt.Sprintf(format, args...)))
	}
}

func (j *judge) onRequest(request *fleetv1.ApprovalRequest) {
	if request.Spec.Decision == fleetv1.DecisionApproved {
		j.approved.Insert(request.Spec.RunName)
	}
}

func (j *judge) onRun(run *fleetv1.UpdateRun) {
	before := j.runs[run.Name]
	j.runs[run.Name] = run
	if before == nil {
		return
	}
	if *before.Spec.Started && !*run.Spec.Started {
		j.stops++
	}
	was, inFlight := clustersOf(before), 0
	for name, cluster := range clustersOf(run) {
		if cluster.Phase != fleetv1.ClusterUpdating {
			continue
		}
		if inFlight++; was[name].Phase == fleetv1.ClusterUpdating {
			continue
		}
		j.admissions++
		j.admitted[pair{run.Name, name}] = cluster.StartTime.Time
		j.require(*run.Spec.Started, "%s admitted %s after its stop was accepted", run.Name, name)
	}
	j.require(inFlight <= prodConcurrency, "%s has %d clusters in flight", run.Name, inFlight)
}

func (j *judge) onDelivery(delivery *fleetv1.Delivery) {
	spec := delivery.Spec
	before, holds := j.deliveries[spec.TargetName], pair{releaseName(int(spec.ResourceSnapshotIndex)), spec.TargetName}
	j.deliveries[spec.TargetName] = delivery
	if spec.State != fleetv1.DeliveryPresent {
		return
	}
	if ready := meta.FindStatusCondition(delivery.Status.Conditions, fleetv1.DeliveryConditionReady); ready != nil &&
		ready.Status == "True" && ready.ObservedGeneration == delivery.Generation {
		j.healthy.Insert(holds)
		j.good[holds.member] = holds.release
	}
	if before != nil && before.Generation == delivery.Generation {
		return
	}
	run, by := j.runs[spec.RunName], pair{spec.RunName, spec.TargetName}
	j.require(clustersOf(run)[holds.member].Phase == fleetv1.ClusterUpdating, "%s wrote to %s without admitting it", run.Name, holds.member)
	if run.Status.Rollback != nil {
		j.require(holds.release == j.earlier[by], "%s rolled %s back to %s, not %s", run.Name, holds.member, holds.release, j.earlier[by])
		j.good[holds.member] = holds.release
		return
	}
	j.require(holds == by && !j.written.Has(by), "%s wrote %s to %s, or wrote to it twice", run.Name, holds.release, holds.member)
	j.written.Insert(by)
	j.earlier[by] = j.good[by.member]
	if by.member != canary {
		j.checkProduction(run, by)
	}
}

// checkProduction judges a write to a cluster of the second stage.
func (j *judge) checkProduction(run *fleetv1.UpdateRun, by pair) {
	onCanary := pair{run.Name, canary}
	j.require(j.healthy.Has(onCanary), "%s reached %s before the canary was healthy", run.Name, by.member)
	j.require(j.approved.Has(run.Name), "%s reached %s without an approval", run.Name, by.member)
	j.require(j.admitted[by].Sub(j.admitted[onCanary]) >= canaryWait, "%s reached %s before its wait was over", run.Name, by.member)
	unhealthy := 0
	for written := range j.written {
		if written.release == run.Name && !j.healthy.Has(written) {
			unhealthy++
		}
	}
	j.require(unhealthy <= prodConcurrency, "%s has written to %d clusters that are not healthy", run.Name, unhealthy)
}

// onMember follows the hub's whole history, so it knows all that was ever delivered.
func (j *judge) onMember(member string, w *write) {
	if name, ok := w.name("configmaps"); ok && strings.HasPrefix(name, "release-") {
		j.require(j.written.Has(pair{name, member}), "%s got %s, which was never delivered to it", member, name)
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
