package runview

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/validation"
)

// DeliveryStates are those of clusters that a Placement is for, the most urgent first.
var DeliveryStates = []DeliveryState{
	DeliveryFailed, DeliveryNotApplied, DeliveryUnhealthy, DeliveryDrifted, DeliveryUnknown, DeliveryMissing, DeliveryRemoving, DeliveryProgressing, DeliveryHealthy,
}

// Title names what a cluster has, or is "" if it has nothing.
func (c FleetCell) Title() string {
	if c.Snapshot == 0 {
		return ""
	}
	return cmp.Or(c.Version, c.Commit, "#"+strconv.Itoa(int(c.Snapshot)))
}

// Count is how many clusters have a value.
type Count[T ~string] struct {
	Value    T
	Clusters int
}

// Summary is one Placement on some clusters.
type Summary struct {
	// States has the most urgent first, and Releases the commonest.
	States   []Count[DeliveryState]
	Releases []Count[string]
}

// Summarize takes one column of rows.
func Summarize(rows []FleetRow, column int) (summary Summary) {
	states, releases := map[DeliveryState]int{}, map[string]int{}
	for _, row := range rows {
		states[row.Cells[column].State]++
		releases[row.Cells[column].Title()]++
	}
	for _, state := range DeliveryStates {
		if states[state] > 0 {
			summary.States = append(summary.States, Count[DeliveryState]{state, states[state]})
		}
	}
	delete(releases, "")
	for _, title := range slices.Sorted(maps.Keys(releases)) {
		summary.Releases = append(summary.Releases, Count[string]{title, releases[title]})
	}
	slices.SortStableFunc(summary.Releases, func(a, b Count[string]) int { return b.Clusters - a.Clusters })
	return summary
}

// CountStates counts the clusters that have any Placement in each state.
func (f Fleet) CountStates() (counts []Count[DeliveryState]) {
	for _, state := range DeliveryStates {
		count := Count[DeliveryState]{Value: state}
		for _, row := range f.Rows {
			if row.has(state) {
				count.Clusters++
			}
		}
		if count.Clusters > 0 {
			counts = append(counts, count)
		}
	}
	return counts
}

func (r FleetRow) has(state DeliveryState) bool {
	for i := range r.Cells {
		if r.Cells[i].State == state {
			return true
		}
	}
	return false
}

// ByUrgency returns the rows with those first that need a person. It does not reorder them for a rollout that goes well.
func (f Fleet) ByUrgency() []FleetRow {
	troubles := DeliveryStates[:slices.Index(DeliveryStates, DeliveryMissing)]
	var urgent, others []FleetRow
	for _, row := range f.Rows {
		if !row.Ready.IsTrue() || slices.ContainsFunc(troubles, row.has) {
			urgent = append(urgent, row)
		} else {
			others = append(others, row)
		}
	}
	return append(urgent, others...)
}

// FleetGroup is the clusters with one value of a label.
type FleetGroup struct {
	// Title is the value, or says that there is none. Selector is a word for [Fleet.Filter].
	Title, Selector string
	Rows            []FleetRow
}

// GroupBy orders the groups by their values.
func (f Fleet) GroupBy(key string) (groups []FleetGroup) {
	byValue, without := map[string][]FleetRow{}, FleetGroup{Title: "no " + key, Selector: "!" + key}
	for _, row := range f.Rows {
		if value, found := row.labelsAndLocation()[key]; found {
			byValue[value] = append(byValue[value], row)
		} else {
			without.Rows = append(without.Rows, row)
		}
	}
	for _, value := range slices.Sorted(maps.Keys(byValue)) {
		groups = append(groups, FleetGroup{Title: cmp.Or(value, `""`), Selector: key + "=" + value, Rows: byValue[value]})
	}
	if len(without.Rows) > 0 {
		groups = append(groups, without)
	}
	return groups
}

// GroupKeys returns the labels that split the clusters into at most maxGroups, the one that makes most first.
func (f Fleet) GroupKeys(maxGroups int) []string {
	values := map[string]map[string]int{}
	for _, row := range f.Rows {
		for key, value := range row.labelsAndLocation() {
			if values[key] == nil {
				values[key] = map[string]int{}
			}
			values[key][value]++
		}
	}
	groups := map[string]int{}
	for key, counts := range values {
		n, labelled, isSelectable := len(counts), 0, true
		for value, count := range counts {
			// A location may be any text.
			labelled, isSelectable = labelled+count, isSelectable && len(validation.IsValidLabelValue(value)) == 0
		}
		if labelled < len(f.Rows) {
			n++
		}
		if n > 1 && n <= maxGroups && isSelectable {
			groups[key] = n
		}
	}
	return slices.SortedFunc(maps.Keys(groups), func(a, b string) int { return cmp.Or(groups[b]-groups[a], cmp.Compare(a, b)) })
}
