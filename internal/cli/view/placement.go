package view

import (
	"cmp"
	"fmt"
	"strings"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/automation"
	"github.com/sluice-fleet/sluice/internal/dependency"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/runview"
)

// Placement lays out a Placement, above its current run.
type Placement struct {
	Placement *fleetv1.Placement
	// Current has no Run if there is none.
	Current Status
}

// Frame lays the Placement out to fit size.
func (p Placement) Frame(size Size, fancy bool) []Line {
	const messageRows = 3
	columns := max(size.Columns, minColumns)
	spec, status, upToDate := &p.Placement.Spec, &p.Placement.Status, runview.UpToDate(p.Placement)
	head := []Line{{styled(bold, p.Placement.Name), styled(plain, "  "), upToDateWord(p.Placement), styled(plain, "  "+cmp.Or(status.UpToDate, "0/0")+" up to date")}}
	for _, text := range wrap(upToDate.Message, columns, messageRows) {
		head = append(head, Text("%s", text))
	}
	facts := []string{"runPolicy " + string(cmp.Or(spec.RunPolicy, fleetv1.RunPolicyManual))}
	add := func(label, value string) {
		if value != "" {
			facts = append(facts, label+" "+value)
		}
	}
	add("sources at", runview.ReleaseOf(status.Version, status.Sources).String())
	if last := status.LastRelease; last != nil {
		add("last release", cmp.Or(runview.ReleaseOf(last.Version, last.Sources).String(), fmt.Sprint("snapshot ", last.ResourceSnapshotIndex)))
	}
	add("depends on", strings.Join(dependency.Of(p.Placement), ", "))
	for _, text := range wrap(strings.Join(facts, "; "), columns, messageRows) {
		head = append(head, Line{styled(faint, text)})
	}
	if spec.Suspend {
		head = append(head, p.Current.Commands.suggest("It is suspended. To end that", "resume", p.Placement.Name))
	}
	if p.Current.Run == nil || upToDate.IsTrue() {
		return head
	}
	return paragraphs(head, p.Current.Frame(Size{size.Columns, size.Rows - len(head) - 1}, fancy))
}

func upToDateWord(placement *fleetv1.Placement) span {
	switch upToDate := runview.UpToDate(placement); {
	case upToDate.IsTrue():
		return styled(green, string(upToDate.Reason))
	case automation.HasFailed(upToDate):
		return styled(red, string(upToDate.Reason))
	default:
		return styled(yellow, string(upToDate.Reason))
	}
}

// NewLines is as for a run.
func (p Placement) NewLines(before Subject) []Line { return newLines(p, before, p.Current.Now) }

func (p Placement) logLines() []Line {
	upToDate := runview.UpToDate(p.Placement)
	lines := []Line{Text("%s %s  %s", p.Placement.Name, upToDate.Reason, upToDate.Message)}
	if run := p.Current.Run; run != nil && !rollout.Finished(run) {
		return append(lines, p.Current.logLines()...)
	}
	return lines
}
