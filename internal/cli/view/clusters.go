package view

import (
	"cmp"
	"slices"
	"time"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// standing is why a cluster is worth a mention. The most urgent comes first.
type standing int

const (
	unremarkable standing = iota
	stranded
	failed
	unhealthy
	notReady
	reverting
	removing
	updating
	skipped
)

func (s standing) String() string {
	return [...]string{"", "Stranded", "Failed", "Unhealthy", "NotReady", "Reverting", "Removing", "Updating", "Skipped"}[s]
}

func (s standing) style() style {
	return [...]style{plain, red, red, yellow, yellow, cyan, cyan, cyan, faint}[s]
}

type finding struct {
	standing standing
	why      string
}

// group is the clusters of which the same can be said.
type group struct {
	finding

	names []string
	// deadline is when the first of them times out.
	deadline time.Time
}

func (g *group) endsBy(deadline time.Time) {
	if !deadline.IsZero() && (g.deadline.IsZero() || deadline.Before(g.deadline)) {
		g.deadline = deadline
	}
}

// groups returns the clusters in flight or in trouble, the most urgent first.
func (s Status) groups() (groups []*group) {
	byFinding := map[finding]*group{}
	for i, stage := range Stages(s.Run) {
		for _, cluster := range stage.Clusters {
			f := s.judge(cluster, stage.StageName == fleetv1.DeletionStageName)
			if f.standing == unremarkable {
				continue
			}
			g := byFinding[f]
			if g == nil {
				g = &group{finding: f}
				byFinding[f], groups = g, append(groups, g)
			}
			g.names = append(g.names, cluster.ClusterName)
			if timeout := s.timeout(i); cluster.StartTime != nil && timeout > 0 && rollout.Active(s.Run) {
				g.endsBy(cluster.StartTime.Add(timeout))
			}
		}
	}
	slices.SortStableFunc(groups, func(a, b *group) int { return cmp.Compare(a.standing, b.standing) })
	return groups
}

func (s Status) judge(cluster fleetv1.ClusterStatus, deletion bool) finding {
	report, away := s.report(cluster.ClusterName), ""
	if target := s.Targets[cluster.ClusterName]; target != nil {
		if ready := conditions.Get(target.Status.Conditions, fleetv1.SyncTargetConditionReady); !ready.IsTrue() {
			away = cmp.Or(ready.Message, "its syncer has not reported")
		}
	}
	unwell := ""
	if report.IsPresent() && !report.IsTrue() {
		unwell = report.Message
	}

	switch {
	case cluster.Stranded:
		return finding{stranded, cluster.Message}
	case cluster.Phase == fleetv1.ClusterFailed:
		// Only the first clusters to fail have a message in the run.
		return finding{failed, cmp.Or(cluster.Message, unwell, away)}
	case cluster.Phase == fleetv1.ClusterSkipped:
		return finding{skipped, cluster.Message}
	case cluster.Phase == fleetv1.ClusterUpdating && s.Run.Status.Rollback != nil:
		return finding{reverting, cmp.Or(away, unwell)}
	case cluster.Phase == fleetv1.ClusterUpdating && deletion:
		return finding{removing, cmp.Or(away, unwell)}
	case cluster.Phase == fleetv1.ClusterUpdating:
		return finding{updating, cmp.Or(away, unwell)}
	case rollout.Finished(s.Run):
		return finding{}
	case cluster.Phase == fleetv1.ClusterPending && away != "":
		return finding{notReady, away}
	case cluster.Phase == fleetv1.ClusterSucceeded && !deletion && away+unwell != "":
		return finding{unhealthy, cmp.Or(away, unwell)}
	}
	return finding{}
}

// report is the syncer's word on what this run asked of a cluster.
func (s Status) report(cluster string) conditions.State {
	delivery := s.Deliveries[names.Delivery(s.Run.Spec.PlacementName, cluster)]
	if delivery == nil || delivery.Spec.RunUID != s.Run.UID {
		return conditions.State{}
	}
	return conditions.GetAt(delivery.Status.Conditions, fleetv1.DeliveryConditionReady, delivery.Generation)
}
