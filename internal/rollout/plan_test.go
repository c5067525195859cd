package rollout_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/labels"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// fleetOf parses targets such as "a:env=canary,order=2".
func fleetOf(g Gomega, specs ...string) []rollout.Target {
	targets := make([]rollout.Target, len(specs))
	for i, spec := range specs {
		name, text, _ := strings.Cut(spec, ":")
		set, err := labels.ConvertSelectorToLabelsMap(text)
		g.Expect(err).NotTo(HaveOccurred())
		targets[i] = rollout.Target{Name: name, Labels: set, Unschedulable: set.Has("cordoned")}
	}
	return targets
}

func matching(key string, value fleetv1.LabelValue) fleetv1.LabelSelector {
	return fleetv1.LabelSelector{MatchLabels: map[string]fleetv1.LabelValue{key: value}}
}

func TestPlan(t *testing.T) {
	canary, rest := fleetv1.Stage{Name: "canary", LabelSelector: matching("env", "canary")}, fleetv1.Stage{Name: "rest"}
	optional, sorted := canary, rest
	optional.AllowEmpty, sorted.SortingLabelKey = true, "order"
	crowd := make([]string, rollout.MaxClusters+1)
	for i := range crowd {
		crowd[i] = fmt.Sprint("t", i)
	}

	for name, c := range map[string]struct {
		selector fleetv1.LabelSelector
		stages   []fleetv1.Stage
		targets  []string
		skip     []string
		// want is the plan, or the reason for having none.
		want string
	}{
		"the first stage to match takes a target": {stages: []fleetv1.Stage{canary, rest}, targets: []string{"c", "b:env=canary", "a"}, want: "[b] [a c]"},
		"only selected targets count": {
			selector: fleetv1.LabelSelector{MatchExpressions: []fleetv1.LabelRequirement{{Key: "env", Operator: "NotIn", Values: []fleetv1.LabelValue{"x"}}}},
			stages:   []fleetv1.Stage{rest}, targets: []string{"a:env=x", "b"}, want: "[b]",
		},
		"integers, then names, then the unlabelled": {stages: []fleetv1.Stage{sorted}, targets: []string{"a", "b:order=10", "d:order=9", "c:order=9"}, want: "[c d b a]"},
		"an allowed empty stage":                    {stages: []fleetv1.Stage{optional, rest}, targets: []string{"a"}, want: "[] [a]"},
		"skipped targets need no stage":             {stages: []fleetv1.Stage{canary}, targets: []string{"a:env=canary", "b", "c:cordoned=y"}, skip: []string{"b"}, want: "[a]"},
		"an empty stage":                            {stages: []fleetv1.Stage{canary, rest}, targets: []string{"a:env=canry"}, want: fleetv1.ReasonEmptyStage},
		"a target without a stage":                  {stages: []fleetv1.Stage{canary}, targets: []string{"a:env=canary", "b"}, want: fleetv1.ReasonUnassignedTargets},
		"no target":                                 {stages: []fleetv1.Stage{optional}, want: fleetv1.ReasonNoTargets},
		"too many":                                  {stages: []fleetv1.Stage{rest}, targets: crowd, want: fleetv1.ReasonTooManyTargets},
		"a word to sort by":                         {stages: []fleetv1.Stage{sorted}, targets: []string{"a:order=first"}, want: fleetv1.ReasonInvalidSortingLabel},
		"an empty key":                              {selector: matching("", "c"), stages: []fleetv1.Stage{rest}, targets: []string{"a"}, want: fleetv1.ReasonInvalidSelector},
		"a malformed key":                           {selector: matching("a b", "c"), stages: []fleetv1.Stage{rest}, targets: []string{"a"}, want: fleetv1.ReasonInvalidSelector},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			stages, err := rollout.Plan(c.selector, fleetv1.UpdateStrategySpec{Stages: c.stages}, fleetOf(g, c.targets...), c.skip)
			var got []string
			if problem, isProblem := conditions.FromProblem(err); isProblem {
				got = append(got, string(problem.Reason))
			}
			for i := range stages {
				got = append(got, fmt.Sprint(rollout.Clusters(&fleetv1.UpdateRunStatus{StagesStatus: stages[i : i+1]}, pending)))
			}
			g.Expect(strings.Join(got, " ")).To(Equal(c.want))
		})
	}
}
