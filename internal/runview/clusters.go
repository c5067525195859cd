package runview

import (
	"cmp"
	"slices"
	"time"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// ClusterState is why a cluster of a run is worth a mention. The most urgent comes first.
type ClusterState int

// The states.
const (
	clusterUnremarkable ClusterState = iota
	ClusterStranded
	ClusterFailed
	ClusterUnhealthy
	ClusterNotReady
	ClusterReverting
	ClusterRemoving
	ClusterUpdating
	ClusterWillSkip
	ClusterSkipped
)

func (s ClusterState) String() string {
	return [...]string{"", "Stranded", "Failed", "Unhealthy", "NotReady", "Reverting", "Removing", "Updating", "WillSkip", "Skipped"}[s]
}

// ClusterGroup is the clusters that are in one state for one reason.
type ClusterGroup struct {
	State ClusterState
	Why   string
	Names []string
	// Deadline is when the first of them times out, or zero.
	Deadline time.Time
}

// Add adds clusters, and the deadline of the first of them, which may be zero.
func (g *ClusterGroup) Add(deadline time.Time, names ...string) {
	g.Names = append(g.Names, names...)
	if !deadline.IsZero() && (g.Deadline.IsZero() || deadline.Before(g.Deadline)) {
		g.Deadline = deadline
	}
}

// ClusterGroups returns the clusters in flight or in trouble, the most urgent first.
func (s Status) ClusterGroups() (groups []*ClusterGroup) {
	type key struct {
		state ClusterState
		why   string
	}
	byKey, skips := map[key]*ClusterGroup{}, s.skips()
	for _, stage := range rollout.Stages(&s.Run.Status) {
		for _, cluster := range stage.Clusters {
			state, why := s.clusterState(cluster, stage.IsDeletion, skips)
			if state == clusterUnremarkable {
				continue
			}
			group := byKey[key{state, why}]
			if group == nil {
				group = &ClusterGroup{State: state, Why: why}
				byKey[key{state, why}], groups = group, append(groups, group)
			}
			var deadline time.Time
			if cluster.StartTime != nil && rollout.Active(s.Run) {
				deadline = cluster.StartTime.Add(stage.Timeout)
			}
			group.Add(deadline, cluster.ClusterName)
		}
	}
	slices.SortStableFunc(groups, func(a, b *ClusterGroup) int { return cmp.Compare(a.State, b.State) })
	return groups
}

func (s Status) clusterState(cluster fleetv1.ClusterStatus, deletion bool, skips rollout.Skips) (_ ClusterState, why string) {
	notReady, unhealthy := s.notReadyReason(cluster.ClusterName), s.unhealthyReason(cluster.ClusterName)
	skipReason, _ := skips.Reason(cluster.ClusterName)
	switch {
	case cluster.Stranded:
		return ClusterStranded, cluster.Message
	case cluster.Phase == fleetv1.ClusterFailed:
		// Only the first clusters to fail have a message in the run.
		return ClusterFailed, cmp.Or(cluster.Message, unhealthy, notReady)
	case cluster.Phase == fleetv1.ClusterSkipped:
		return ClusterSkipped, cluster.Message
	case cluster.Phase == fleetv1.ClusterUpdating && s.Run.Status.Rollback != nil:
		return ClusterReverting, cmp.Or(notReady, unhealthy)
	case cluster.Phase == fleetv1.ClusterUpdating && deletion:
		return ClusterRemoving, cmp.Or(notReady, unhealthy)
	case cluster.Phase == fleetv1.ClusterUpdating:
		return ClusterUpdating, cmp.Or(notReady, unhealthy)
	case rollout.Finished(s.Run):
	case cluster.Phase == fleetv1.ClusterPending && skipReason != "":
		return ClusterWillSkip, skipReason
	case cluster.Phase == fleetv1.ClusterPending && notReady != "":
		return ClusterNotReady, notReady
	case cluster.Phase == fleetv1.ClusterSucceeded && !deletion && notReady+unhealthy != "":
		return ClusterUnhealthy, cmp.Or(notReady, unhealthy)
	}
	return clusterUnremarkable, ""
}

// notReadyReason says why a cluster's SyncTarget is not Ready, or returns "".
func (s Status) notReadyReason(cluster string) string {
	if object := s.Targets[cluster]; object != nil {
		if target, _ := rollout.TargetOf(object); !target.Ready.IsTrue() {
			return cmp.Or(target.Ready.Message, "its syncer has not reported")
		}
	}
	return ""
}

// unhealthyReason is what the syncer reports to be wrong with this run's request, or "".
func (s Status) unhealthyReason(cluster string) string {
	if delivery := s.Deliveries[names.Delivery(s.Run.Spec.PlacementName, cluster)]; rollout.WrittenBy(s.Run, delivery) {
		if ready := conditions.GetAt(delivery.Status.Conditions, fleetv1.DeliveryConditionReady, delivery.Generation); !ready.IsTrue() {
			return ready.Message
		}
	}
	return ""
}

func (s Status) skips() rollout.Skips {
	targets := make(map[string]rollout.Target, len(s.Targets))
	for name, object := range s.Targets {
		if target, exists := rollout.TargetOf(object); exists {
			targets[name] = target
		}
	}
	return rollout.SkipsOf(s.Run, targets)
}

// Unschedulable names the clusters that the run has yet to reach, and will skip though nobody named them.
func (s Status) Unschedulable() []string {
	return slices.DeleteFunc(rollout.Clusters(&s.Run.Status, fleetv1.ClusterPending), func(name string) bool {
		return s.Targets[name] == nil || !s.Targets[name].Spec.Unschedulable || slices.Contains(s.Run.Spec.SkipTargets, name)
	})
}

// UpdatesNone reports whether a run has succeeded, or is about to, with no cluster updated.
func (s Status) UpdatesNone() bool {
	status := &s.Run.Status
	if !rollout.Initialized(s.Run) || status.Phase == fleetv1.RunFailed || len(rollout.Clusters(status, fleetv1.ClusterUpdating, fleetv1.ClusterSucceeded)) > 0 {
		return false
	}
	skips := s.skips()
	return status.Rollback == nil && !slices.ContainsFunc(rollout.Clusters(status, fleetv1.ClusterPending), func(name string) bool {
		_, skip := skips.Reason(name)
		return !skip
	})
}
