package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/runview"
)

// Diff lays out what a run would change. With brief, it names the objects and leaves out their fields.
func Diff(d *runview.Diff, brief bool) []Line {
	var blocks [][]Line
	for _, section := range d.Sections() {
		block := []Line{heading(bold, "On", section.Clusters)}
		for _, change := range section.Changes {
			if !brief {
				block = append(block, nil)
			}
			block = append(block, changeLines(change, brief)...)
		}
		blocks = append(blocks, block)
	}
	var others []Line
	if len(d.Unchanged) > 0 {
		others = append(others, heading(bold, "No change on", d.Unchanged))
	}
	if len(d.Truncated) > 0 {
		others = append(others, heading(yellow, "More changes than can be shown on", d.Truncated))
	}
	if len(d.Refused) > 0 {
		others = append(others, heading(red, "Would fail on", d.Refused))
	}
	for _, why := range slices.Sorted(maps.Keys(d.Unanswered)) {
		// All of these are named, since nothing else is known of them.
		names := slices.Sorted(slices.Values(d.Unanswered[why]))
		others = append(others, Line{styled(red, fmt.Sprintf("== No diff from %s: %s", conditions.Count(len(names), "cluster"), strings.Join(names, ", ")))}, Text("   %s", why))
	}
	return paragraphs(append(blocks, others, []Line{Text("%s", d.Summary())})...)
}

func heading(color style, lead string, clusters []string) Line {
	const columns = 79
	text := fmt.Sprintf("== %s %s: ", lead, conditions.Count(len(clusters), "cluster"))
	return Line{styled(color, text+listNames(slices.Sorted(slices.Values(clusters)), columns-len(text)))}
}

func changeLines(change fleetv1.ObjectChange, brief bool) []Line {
	name := change.Name
	if change.Namespace != "" {
		name = change.Namespace + "/" + name
	}
	color := map[fleetv1.ChangeAction]style{fleetv1.ChangeCreate: green, fleetv1.ChangeUpdate: yellow, fleetv1.ChangeRunHook: cyan}[change.Action]
	lines := []Line{{styled(cmp.Or(color, red), runview.VerbOf(change.Action)), styled(bold, " "+change.Kind+" "+name)}}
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
