package page

import (
	"encoding/json"
	"fmt"
	"html/template"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/runview"
)

var functions = template.FuncMap{
	"badge": badgeOf, "bar": barOf, "lines": linesOf, "plot": plotOf,
	"count": conditions.Count[int], "duration": duration.HumanDuration, "join": strings.Join,
	"stamp": func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	"json": func(action Action) (string, error) {
		encoded, err := json.Marshal(action)
		return string(encoded), err
	},
	"phase": runview.PhaseOf, "release": runview.ReleaseOf, "verb": runview.VerbOf,
}

// badge is a state, with a sign for those who cannot tell its colour.
type badge struct{ Word, Sign, Tone string }

var badges = func() map[string]badge {
	byWord := map[string]badge{}
	for _, look := range []struct{ tone, sign, words string }{
		{"good", "✓", "Healthy Ready Succeeded Passed UpToDate Approved Open True"},
		{"busy", "▶", "Progressing Running Updating CatchingUp CreatingRun ReadingSources"},
		{"busy", "◀", "Removing Reverting RollingBack"},
		{"ask", "◆", "Approval Plan Proposed WaitingForApproval"},
		{"warn", "≠", "Drifted"},
		{"warn", "!", "Unhealthy Failing"},
		{"warn", "?", "Unknown NoAnswer"},
		{"warn", "‖", "Stopped Stopping Suspended Closed"},
		{"warn", "…", "Waiting"},
		{"bad", "✕", "Failed Rejected Stranded RunFailed TargetsFailed False"},
		{"bad", "⊘", "NotApplied NotReady"},
		{"idle", "○", "Missing Pending Initialized NotStarted NeedsRun"},
		{"idle", "–", "Skipped WillSkip Cancelled Unschedulable"},
	} {
		for word := range strings.FieldsSeq(look.words) {
			byWord[word] = badge{word, look.sign, look.tone}
		}
	}
	return byWord
}()

// badgeOf takes any of the types that name a state. One that it does not know is something to look at.
func badgeOf(state any) badge {
	word := fmt.Sprint(state)
	if known, found := badges[word]; found {
		return known
	}
	return badge{word, "•", "warn"}
}

// segment is a part of a progress bar, in percent.
type segment struct {
	Class, Title string
	X, Width     float64
}

// barOf widens a small part, so that one failure in a thousand shows.
func barOf(counts fleetv1.ClusterCounts) (segments []segment) {
	const least = 0.02
	var total float64
	for _, part := range []struct {
		count       int32
		class, word string
	}{
		{counts.Succeeded, "good", "updated"}, {counts.RolledBack, "warn", "rolled back"}, {counts.Failed, "bad", "failed"},
		{counts.Skipped, "idle", "skipped"}, {counts.Updating, "busy", "in flight"}, {counts.Pending, "rest", "to go"},
	} {
		if part.count > 0 {
			width := max(float64(part.count), least*float64(counts.Total))
			segments, total = append(segments, segment{part.class, fmt.Sprint(part.count, " ", part.word), total, width}), total+width
		}
	}
	for i := range segments {
		segments[i].X, segments[i].Width = 100*segments[i].X/total, 100*segments[i].Width/total
	}
	return segments
}

// line is one of a diff, or of a plan.
type line struct{ Class, Text string }

// linesOf looks for a plan's signs after its indentation, and for a diff's in the first column.
func linesOf(text string, isPlan bool) (lines []line) {
	for text := range strings.Lines(text) {
		sign := text[:1]
		if isPlan {
			sign, _, _ = strings.Cut(strings.TrimSpace(text), " ")
		}
		class := map[string]string{"+": "added", "-": "removed", "-/+": "removed", "+/-": "removed", "~": "changed"}[sign]
		lines = append(lines, line{class, strings.TrimSuffix(text, "\n")})
	}
	return lines
}
