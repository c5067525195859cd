package page

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/runview"
)

const (
	// pageRows is how many clusters, or groups, the table has at once.
	pageRows = 40
	// wordColumns is the most Placements that leave room for a state's word.
	wordColumns = 7
	// Beyond the first few problems and runs, the others are folded away.
	firstProblems, maxProblems = 6, 60
	maxRuns                    = 6
	maxNamedClusters           = 3
)

func (d *drawing) fleet() {
	fleet := d.wholeFleet()
	problems := fleet.Problems()
	if len(fleet.Rows) > 0 || len(problems) > 0 {
		draw(d, "attention", d.attention(problems))
		draw(d, "underway", d.underway())
	}
	if len(fleet.Rows) == 0 || len(fleet.Placements) == 0 {
		draw(d, "welcome", d)
	}
	if len(fleet.Rows) > 0 {
		t := d.table(fleet)
		draw(d, "filter", t)
		draw(d, "table", t)
	}
}

type attention struct {
	Total int
	First []problem
	Rest  limited[problem]
}

type problem struct {
	runview.Problem

	// Subject is what Link leads to. It is empty for a problem of clusters alone.
	Subject, Link string
	On            clusterList
}

// clusterList names some clusters, with a link to each.
type clusterList struct {
	limited[string]

	At Location
	// All, if set, is a link that shows them all.
	All string
}

func (d *drawing) clusterList(names []string, most int) clusterList {
	return clusterList{limited: limit(names, most), At: d.Location}
}

func (d *drawing) attention(found []runview.Problem) attention {
	var problems []problem
	for _, p := range found {
		item := problem{Problem: p, Subject: cmp.Or(p.Apply, p.Run, p.Placement), On: d.clusterList(p.Clusters, maxNamedClusters)}
		switch {
		case p.Apply != "":
			item.Link = d.Link(Plans, p.Apply)
		case p.Run != "":
			item.Link = d.Link(Runs, p.Run)
		case p.Placement != "":
			item.Link = d.Link(Placements, p.Placement)
		}
		item.Message = strings.TrimPrefix(p.Message, "run "+p.Run+": ")
		// Without groups, the clusters in trouble come first.
		item.On.All = d.Fleet("q", p.Placement, "group", ungrouped)
		problems = append(problems, item)
	}
	// Each kind gets a row, so that many failures do not hide a lost cluster.
	kinds := slices.CompactFunc(slices.Clone(problems), func(a, b problem) bool { return a.Kind == b.Kind })
	var first, rest []problem
	spare := firstProblems - len(kinds)
	for i, p := range problems {
		if i == 0 || p.Kind != problems[i-1].Kind {
			first = append(first, p)
		} else if spare--; spare >= 0 {
			first = append(first, p)
		} else {
			rest = append(rest, p)
		}
	}
	return attention{len(problems), first, limit(rest, maxProblems)}
}

type runRow struct {
	*fleetv1.UpdateRun

	Link   string
	Counts fleetv1.ClusterCounts
}

func (d *drawing) runRow(run *fleetv1.UpdateRun) runRow {
	row := runRow{UpdateRun: run, Link: d.Link(Runs, run.Name)}
	for _, stage := range rollout.Stages(&run.Status) {
		sum, c := &row.Counts, stage.Counts
		sum.Total, sum.Pending, sum.Updating, sum.Succeeded = sum.Total+c.Total, sum.Pending+c.Pending, sum.Updating+c.Updating, sum.Succeeded+c.Succeeded
		sum.Failed, sum.Skipped, sum.RolledBack = sum.Failed+c.Failed, sum.Skipped+c.Skipped, sum.RolledBack+c.RolledBack
	}
	return row
}

// underway has the runs that have not ended, newest first and with those that are started before the others.
func (d *drawing) underway() limited[runRow] {
	var rows []runRow
	for i := range d.Runs {
		if !rollout.Finished(&d.Runs[i]) {
			rows = append(rows, d.runRow(&d.Runs[i]))
		}
	}
	slices.SortStableFunc(rows, func(a, b runRow) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	started := slices.DeleteFunc(slices.Clone(rows), func(row runRow) bool { return !rollout.Started(row.UpdateRun) })
	return limit(append(started, slices.DeleteFunc(rows, func(row runRow) bool { return rollout.Started(row.UpdateRun) })...), maxRuns)
}

// ungrouped is the value of the parameter group that lists each cluster. No label can have this key.
const ungrouped = "-"

// table is clusters, or groups of them, against Placements.
type table struct {
	At Location
	// Text, State and Group are the parameters. Key is the label that is grouped by, if any.
	Text, State, Group, Key string
	Keys                    []string
	Err                     error

	Placements      []fleetv1.Placement
	IsDense         bool
	Rows            []tableRow
	Matching, Total int
	States          []runview.Count[runview.DeliveryState]
	Previous, Next  string
}

type tableRow struct {
	Title, Link        string
	Clusters, NotReady int
	// Note is for one cluster.
	Note  string
	Cells []runview.Summary
}

func (d *drawing) table(fleet runview.Fleet) table {
	t := table{At: d.Location, Text: d.Query.Get("q"), State: d.Query.Get("state"), Group: d.Query.Get("group"), Total: len(fleet.Rows)}
	if fleet, t.Err = fleet.Filter(t.Text, ""); t.Err != nil {
		return t
	}
	t.States = fleet.CountStates()
	fleet, t.Err = fleet.Filter("", runview.DeliveryState(t.State))
	t.Placements, t.IsDense, t.Matching, t.Keys = fleet.Placements, len(fleet.Placements) > wordColumns, len(fleet.Rows), fleet.GroupKeys(pageRows)
	if slices.Contains(t.Keys, t.Group) {
		t.Key = t.Group
	} else if t.Group != ungrouped && len(fleet.Rows) > pageRows && len(t.Keys) > 0 {
		t.Key = t.Keys[0]
	}
	if t.Key != "" {
		for _, group := range fleet.GroupBy(t.Key) {
			t.add(tableRow{Title: group.Title, Link: d.Fleet("q", strings.TrimSpace(t.Text+" "+group.Selector), "state", t.State)}, group.Rows)
		}
		return t
	}

	rows := fleet.ByUrgency()
	from, _ := strconv.Atoi(d.Query.Get("from")) // Anything else is the first page.
	from = max(0, min(from, len(rows)-1))
	pageAt := func(from int) string {
		return d.Fleet("q", t.Text, "state", t.State, "group", t.Group, "from", strconv.Itoa(from))
	}
	if from > 0 {
		t.Previous = pageAt(max(0, from-pageRows))
	}
	if from+pageRows < len(rows) {
		t.Next = pageAt(from + pageRows)
	}
	for _, row := range limit(rows[from:], pageRows).Items {
		t.add(tableRow{Title: row.Name, Link: d.Link(Clusters, row.Name), Note: noteOn(row.Target)}, []runview.FleetRow{row})
	}
	return t
}

func (t *table) add(row tableRow, clusters []runview.FleetRow) {
	for _, cluster := range clusters {
		if row.Clusters++; !cluster.Ready.IsTrue() {
			row.NotReady++
		}
	}
	for column := range t.Placements {
		row.Cells = append(row.Cells, runview.Summarize(clusters, column))
	}
	t.Rows = append(t.Rows, row)
}

// noteOn is a word for a badge, or "" for a cluster that takes releases.
func noteOn(target rollout.Target) string {
	switch {
	case !target.Ready.IsTrue():
		return "NotReady"
	case target.Suspended:
		return "Suspended"
	case target.Unschedulable:
		return "Unschedulable"
	}
	return ""
}
