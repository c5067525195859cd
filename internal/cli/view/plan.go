package view

import (
	"strings"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
)

// Plan lays out a held plan. Its changes are listed too, since OpenTofu's text may be cut, and lacks
// the resources that changed credentials cannot find.
func Plan(plan *infrav1.Plan) []Line {
	var text []Line
	for line := range strings.Lines(plan.Text) {
		sign, _, _ := strings.Cut(strings.TrimSpace(line), " ")
		color := map[string]style{"+": green, "-": red, "~": yellow, "-/+": red, "+/-": red, "#": bold}[sign]
		text = append(text, Line{styled(color, strings.TrimSuffix(line, "\n"))})
	}
	if plan.Text == "" {
		text = append(text, Line{styled(yellow, "An earlier release made this plan, and kept no values. To plan again, set the apply's driftCheckInterval.")})
	}
	var changes [][]span
	for _, change := range plan.Changes {
		changes = append(changes, cells("", string(change.Action), change.Address, strings.Join(change.Attributes, ", ")))
	}
	summary := append([]Line{{styled(bold, "Plan "+plan.ID+" has "+plan.Summary)}}, table(changes, 2)...)
	return append(paragraphs(text, summary), nil)
}
