package view

import (
	"cmp"
	"fmt"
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
				if deadline := cluster.StartTime.Add(timeout); g.deadline.IsZero() || deadline.Before(g.deadline) {
					g.deadline = deadline
				}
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

// groupLines shows as many groups as fit, with longer reasons when there are few.
func (s Status) groupLines(groups []*group, size Size) (lines []Line) {
	const indent, maxWhyRows, maxNameColumns = len("  Unhealthy  "), 4, 100
	columns := size.Columns - indent
	for i, g := range groups {
		deadline := ""
		if !g.deadline.IsZero() {
			deadline = "  times out in " + s.left(g.deadline)
		}
		room := min(columns, maxNameColumns) - len(deadline)
		block := []Line{{
			styled(g.standing.style(), fmt.Sprintf("  %-*s", indent-2, g.standing)),
			styled(plain, shorten(listNames(g.names, room), room)), styled(faint, deadline),
		}}
		if g.why != "" {
			for _, text := range wrap(g.why, columns, min(max(size.Rows/len(groups)-1, 1), maxWhyRows)) {
				block = append(block, Text("%*s%s", indent, "", text))
			}
		}
		if len(lines)+len(block)+min(len(groups)-i-1, 1) > size.Rows {
			return append(lines, Line{styled(faint, shorten("  and "+tally(groups[i:]), size.Columns))})
		}
		lines = append(lines, block...)
	}
	return lines
}

// tally returns, for example, "3 Failed, 240 Updating". Groups are in order of standing.
func tally(groups []*group) (text string) {
	count := 0
	for i, g := range groups {
		count += len(g.names)
		if i == len(groups)-1 {
			text += fmt.Sprintf("%d more %s", count, g.standing)
		} else if groups[i+1].standing != g.standing {
			text, count = text+fmt.Sprintf("%d more %s, ", count, g.standing), 0
		}
	}
	return text
}
