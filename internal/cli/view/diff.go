package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/syncer/changes"
)

// Diff gathers the answers of a run's clusters. It keeps each change once, however many share it.
type Diff struct {
	changes map[fleetv1.ObjectChange][]string
	// silent holds the clusters that were not compared, by cause.
	silent                      map[string][]string
	changed, unchanged, refused []string
	// cut are the clusters with more changes than fit in an answer.
	cut []string
}

// NewDiff returns a Diff with no answers.
func NewDiff() *Diff {
	return &Diff{changes: map[fleetv1.ObjectChange][]string{}, silent: map[string][]string{}}
}

// Add records a cluster's answer.
func (d *Diff) Add(cluster string, answer *fleetv1.DryRunStatus) {
	switch outcome := conditions.Get(answer.Conditions, fleetv1.DryRunConditionSucceeded); {
	case !outcome.IsTrue():
		why := cmp.Or(outcome.Message, "no answer in time")
		d.silent[why] = append(d.silent[why], cluster)
		return
	case len(answer.Changes) == 0:
		d.unchanged = append(d.unchanged, cluster)
		return
	}
	d.changed = append(d.changed, cluster)
	for _, change := range answer.Changes {
		d.changes[change] = append(d.changes[change], cluster)
	}
	if slices.ContainsFunc(answer.Changes, func(change fleetv1.ObjectChange) bool { return change.Error != "" }) {
		d.refused = append(d.refused, cluster)
	}
	if answer.OmittedChanges > 0 {
		d.cut = append(d.cut, cluster)
	}
}

// Changed counts the clusters that would change.
func (d *Diff) Changed() int { return len(d.changed) }

// Refused counts the clusters that would refuse an object.
func (d *Diff) Refused() int { return len(d.refused) }

// Silent counts the clusters that were not compared.
func (d *Diff) Silent() (clusters int) {
	for _, names := range d.silent {
		clusters += len(names)
	}
	return clusters
}

// section is the changes that exactly these clusters have in common.
type section struct {
	clusters []string
	changes  []fleetv1.ObjectChange
}

// sections groups change by change rather than cluster by cluster. Otherwise one value that
// varies would repeat all the rest for each cluster.
func (d *Diff) sections() []*section {
	byClusters := map[string]*section{}
	for change, clusters := range d.changes {
		slices.Sort(clusters)
		key := strings.Join(clusters, " ")
		if byClusters[key] == nil {
			byClusters[key] = &section{clusters: clusters}
		}
		byClusters[key].changes = append(byClusters[key].changes, change)
	}
	for _, s := range byClusters {
		slices.SortFunc(s.changes, changes.Compare)
	}
	return slices.SortedFunc(maps.Values(byClusters), func(a, b *section) int {
		return cmp.Or(cmp.Compare(len(b.clusters), len(a.clusters)), slices.Compare(a.clusters, b.clusters))
	})
}

// Lines lays the Diff out. With brief, it names the objects and leaves out their fields.
func (d *Diff) Lines(brief bool) []Line {
	var blocks [][]Line
	for _, s := range d.sections() {
		block := []Line{heading(bold, "On", s.clusters)}
		for _, change := range s.changes {
			if !brief {
				block = append(block, nil)
			}
			block = append(block, changeLines(change, brief)...)
		}
		blocks = append(blocks, block)
	}
	var others []Line
	if len(d.unchanged) > 0 {
		others = append(others, heading(bold, "No change on", d.unchanged))
	}
	if len(d.cut) > 0 {
		others = append(others, heading(yellow, "More changes than can be shown on", d.cut))
	}
	if len(d.refused) > 0 {
		others = append(others, heading(red, "Would fail on", d.refused))
	}
	for _, why := range slices.Sorted(maps.Keys(d.silent)) {
		// All of these are named, since nothing else is known of them.
		names := slices.Sorted(slices.Values(d.silent[why]))
		others = append(others, Line{styled(red, fmt.Sprintf("== No diff from %s: %s", conditions.Count(len(names), "cluster"), strings.Join(names, ", ")))}, Text("   %s", why))
	}
	return paragraphs(append(blocks, others, []Line{d.summary()})...)
}

func heading(tone style, lead string, clusters []string) Line {
	const columns = 79
	text := fmt.Sprintf("== %s %s: ", lead, conditions.Count(len(clusters), "cluster"))
	return Line{styled(tone, text+listNames(slices.Sorted(slices.Values(clusters)), columns-len(text)))}
}

func changeLines(change fleetv1.ObjectChange, brief bool) []Line {
	name := change.Name
	if change.Namespace != "" {
		name = change.Namespace + "/" + name
	}
	tone := map[fleetv1.ChangeAction]style{fleetv1.ChangeCreate: green, fleetv1.ChangeUpdate: yellow}[change.Action]
	lines := []Line{{styled(cmp.Or(tone, red), strings.ToLower(string(change.Action))), styled(bold, " "+change.Kind+" "+name)}}
	if change.Error != "" {
		lines = append(lines, Line{styled(red, "! would fail: "+change.Error)})
	}
	if change.Unchecked != "" && brief {
		lines[0] = append(lines[0], styled(faint, " (not fully checked)"))
	} else if change.Unchecked != "" {
		lines = append(lines, Line{styled(faint, "? not fully checked: "+change.Unchecked)})
	}
	if brief {
		return lines
	}
	for text := range strings.Lines(change.Diff) {
		lines = append(lines, Line{styled(map[byte]style{'+': green, '-': red}[text[0]], strings.TrimSuffix(text, "\n"))})
	}
	if change.OmittedLines > 0 {
		lines = append(lines, Line{styled(faint, "  ... "+conditions.Count(change.OmittedLines, "more line"))})
	}
	return lines
}

// summary counts an object once, on however many clusters it changes.
func (d *Diff) summary() Line {
	objects, counts := map[fleetv1.ObjectChange]bool{}, map[fleetv1.ChangeAction]int{}
	for c := range d.changes {
		if object := (fleetv1.ObjectChange{Action: c.Action, Group: c.Group, Kind: c.Kind, Namespace: c.Namespace, Name: c.Name}); !objects[object] {
			objects[object] = true
			counts[c.Action]++
		}
	}
	text := fmt.Sprintf("%d of %s would change", d.Changed(), conditions.Count(d.Changed()+len(d.unchanged)+d.Silent(), "cluster"))
	separator := ": "
	for _, action := range []fleetv1.ChangeAction{fleetv1.ChangeCreate, fleetv1.ChangeUpdate, fleetv1.ChangeRecreate, fleetv1.ChangePrune} {
		if counts[action] > 0 {
			text, separator = fmt.Sprintf("%s%s%d to %s", text, separator, counts[action], strings.ToLower(string(action))), ", "
		}
	}
	if d.Silent() > 0 {
		text += fmt.Sprintf("; %d unknown", d.Silent())
	}
	return Text("%s.", text)
}
