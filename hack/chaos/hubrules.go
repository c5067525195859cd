package main

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

func (j *judge) onRequest(request *fleetv1.ApprovalRequest) {
	if request.Spec.Decision == fleetv1.DecisionApproved {
		j.approved.Insert(request.Spec.RunName)
	}
}

func (j *judge) onWindow(window *fleetv1.UpdateWindow) {
	j.freezes = append(j.freezes, window.Spec.Freezes...)
}

func (j *judge) onCheck(check *fleetv1.Check) {
	if meta.IsStatusConditionTrue(check.Status.Conditions, fleetv1.CheckConditionPassed) {
		run := j.runs[check.Spec.RunUID]
		j.checked.Insert(content{run.Spec.PlacementName, j.versions[run.Status.ResourceSnapshotDigestUsed], check.Spec.TargetName})
		j.counts.checks = j.checked.Len()
	}
}

func (j *judge) onRun(run *fleetv1.UpdateRun) {
	before, status := j.runs[run.UID], &run.Status
	j.runs[run.UID] = run
	if run.Spec.PlacementName == app {
		j.versions[status.ResourceSnapshotDigestUsed] = int(status.ResourceSnapshotIndexUsed)
	} else if len(status.SourcesUsed) > 0 {
		j.versions[status.ResourceSnapshotDigestUsed] = j.commits[status.SourcesUsed[0].Revision][run.Spec.PlacementName]
	}
	if before == nil {
		return
	}
	isStarted := ptr.Deref(run.Spec.Started, false)
	if ptr.Deref(before.Spec.Started, false) && !isStarted {
		j.counts.stops++
	}
	was, inFlight := clustersOf(before), 0
	for name, cluster := range clustersOf(run) {
		if cluster.Phase != fleetv1.ClusterUpdating {
			continue
		}
		if inFlight++; was[name].Phase == fleetv1.ClusterUpdating {
			continue
		}
		j.counts.admissions++
		began := cluster.StartTime.Time
		j.admitted[admission{run.Name, name}] = began
		j.require(isStarted, "%s admitted %s after its stop was accepted", run.Name, name)
		isFrozen := slices.ContainsFunc(j.freezes, func(f fleetv1.Freeze) bool { return began.After(f.From.Time) && began.Before(f.Until.Time) })
		j.require(!isFrozen || status.Rollback != nil, "%s admitted %s during a freeze", run.Name, name)
	}
	j.require(inFlight <= prodConcurrency, "%s has %d clusters in flight", run.Name, inFlight)
}

func isReady(delivery *fleetv1.Delivery) bool {
	ready := meta.FindStatusCondition(delivery.Status.Conditions, fleetv1.DeliveryConditionReady)
	return delivery.Spec.State == fleetv1.DeliveryPresent && ready != nil && ready.Status == "True" && ready.ObservedGeneration == delivery.Generation
}

func (j *judge) onDelivery(delivery *fleetv1.Delivery) {
	spec, before := delivery.Spec, j.deliveries[delivery.Name]
	j.deliveries[delivery.Name] = delivery
	if spec.State != fleetv1.DeliveryPresent {
		return
	}
	c := content{spec.PlacementName, j.versions[spec.ResourceSnapshotDigest], spec.TargetName}
	if isReady(delivery) {
		if j.healthy.Insert(c); c.placement == app {
			j.good[c.member] = c.version
		}
	}
	if before != nil && before.UID == delivery.UID && before.Spec.RunUID == spec.RunUID && before.Spec.ResourceSnapshotDigest == spec.ResourceSnapshotDigest {
		return
	}
	deadline := time.Now() // A rollback may have none.
	if spec.ApplyDeadline != nil {
		deadline = spec.ApplyDeadline.Time
	}
	if deadline.After(j.deadlines[c]) {
		j.deadlines[c] = deadline
	}

	run := j.runs[spec.RunUID]
	j.require(clustersOf(run)[c.member].Phase == fleetv1.ClusterUpdating, "%s wrote to %s without admitting it", run.Name, c.member)
	if c.placement == app {
		j.onManualDelivery(run, c)
	} else if c.member != canary {
		j.require(j.healthy.Has(c.onCanary()) && j.checked.Has(c.onCanary()), "%s delivered %s, which has not passed the canary and its check", run.Name, c)
	}
}

func (j *judge) onManualDelivery(run *fleetv1.UpdateRun, c content) {
	by := admission{run.Name, c.member}
	if run.Status.Rollback != nil {
		j.require(c.version == j.earlier[by], "%s rolled back to %s, not to %d", run.Name, c, j.earlier[by])
		j.good[c.member] = c.version
		return
	}
	j.require(releaseName(c.version) == run.Name && !j.written.Has(by), "%s delivered %s, which is another's, or did so twice", run.Name, c)
	j.written.Insert(by)
	if j.earlier[by] = j.good[c.member]; c.member == canary {
		return
	}
	j.require(j.healthy.Has(c.onCanary()), "%s reached %s before the canary was healthy", run.Name, c.member)
	j.require(j.approved.Has(run.Name), "%s reached %s without an approval", run.Name, c.member)
	j.require(j.admitted[by].Sub(j.admitted[admission{run.Name, canary}]) >= canaryWait, "%s reached %s before its wait was over", run.Name, c.member)
	unhealthy := 0
	for written := range j.written {
		if written.run == run.Name && !j.healthy.Has(content{app, c.version, written.member}) {
			unhealthy++
		}
	}
	j.require(unhealthy <= prodConcurrency, "%s has written to %d clusters that are not healthy", run.Name, unhealthy)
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
