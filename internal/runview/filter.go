package runview

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// locationKey is the label that a cluster's location counts as, unless it has one of that name.
const locationKey = "location"

// labelsAndLocation are those to filter and group by.
func (r FleetRow) labelsAndLocation() labels.Set {
	if r.Object.Spec.Location == "" {
		return r.Labels
	}
	return labels.Merge(labels.Set{locationKey: r.Object.Spec.Location}, r.Labels)
}

// Filter takes words with spaces or commas between, which must all match. One such as env=prod, env!=prod or !env is about a cluster's labels.
// Any other is looked for in the clusters' names and label values, or else in the Placements' names. state may be empty.
func (f Fleet) Filter(query string, state DeliveryState) (Fleet, error) {
	f.Rows = slices.Clone(f.Rows)
	for word := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == ' ' || r == ',' }) {
		if !strings.ContainsAny(word, "=!") {
			f = f.withText(strings.ToLower(word))
			continue
		}
		selector, err := labels.Parse(word)
		if err != nil {
			return Fleet{}, fmt.Errorf("%q is not a label selector, such as env=prod, env!=prod or !env", word)
		}
		f.Rows = slices.DeleteFunc(f.Rows, func(row FleetRow) bool { return !selector.Matches(row.labelsAndLocation()) })
	}
	if state != "" {
		f.Rows = slices.DeleteFunc(f.Rows, func(row FleetRow) bool {
			return !slices.ContainsFunc(row.Cells, func(cell FleetCell) bool { return cell.State == state })
		})
	}
	return f, nil
}

func (f Fleet) withText(text string) Fleet {
	has := func(s string) bool { return strings.Contains(strings.ToLower(s), text) }
	rows := slices.DeleteFunc(slices.Clone(f.Rows), func(row FleetRow) bool {
		return !has(row.Name) && !slices.ContainsFunc(slices.Collect(maps.Values(row.labelsAndLocation())), has)
	})
	matches := func(placement fleetv1.Placement) bool { return has(placement.Name) }
	// A Placement's whole name means that one, whatever the clusters are called.
	isNamed := slices.ContainsFunc(f.Placements, func(placement fleetv1.Placement) bool { return placement.Name == text })
	if !isNamed && (len(rows) > 0 || !slices.ContainsFunc(f.Placements, matches)) {
		f.Rows = rows
		return f
	}
	return f.WithPlacements(matches)
}

// WithPlacements leaves out the others.
func (f Fleet) WithPlacements(keep func(fleetv1.Placement) bool) Fleet {
	kept := Fleet{Runs: f.Runs, Rows: slices.Clone(f.Rows)}
	for i := range kept.Rows {
		kept.Rows[i].Cells = nil
	}
	for column, placement := range f.Placements {
		if keep(placement) {
			kept.Placements = append(kept.Placements, placement)
			for i := range kept.Rows {
				kept.Rows[i].Cells = append(kept.Rows[i].Cells, f.Rows[i].Cells[column])
			}
		}
	}
	return kept
}
