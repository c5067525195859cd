package cli

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// selectorFlag is a selector in kubectl's syntax. Its value is nil until it is set.
type selectorFlag struct{ value *fleetv1.LabelSelector }

func (*selectorFlag) String() string { return "" }

func (*selectorFlag) Type() string { return "selector" }

// Set does not use metav1.ParseToLabelSelector, which knows no `!=` and drops one of two `=` on a key.
func (f *selectorFlag) Set(text string) error {
	requirements, err := labels.ParseToRequirements(text)
	if err != nil {
		return err
	}
	operators := map[selection.Operator]metav1.LabelSelectorOperator{
		selection.Equals: metav1.LabelSelectorOpIn, selection.DoubleEquals: metav1.LabelSelectorOpIn, selection.In: metav1.LabelSelectorOpIn,
		selection.NotEquals: metav1.LabelSelectorOpNotIn, selection.NotIn: metav1.LabelSelectorOpNotIn,
		selection.Exists: metav1.LabelSelectorOpExists, selection.DoesNotExist: metav1.LabelSelectorOpDoesNotExist,
	}
	selector := &fleetv1.LabelSelector{MatchLabels: map[string]fleetv1.LabelValue{}}
	for _, r := range requirements {
		expression := fleetv1.LabelRequirement{Key: fleetv1.LabelKey(r.Key()), Operator: operators[r.Operator()]}
		for _, value := range r.ValuesUnsorted() {
			expression.Values = append(expression.Values, fleetv1.LabelValue(value))
		}
		switch _, taken := selector.MatchLabels[r.Key()]; {
		case expression.Operator == "":
			return fmt.Errorf("a Placement cannot select by %s", r.String())
		case r.Operator() == selection.Equals && !taken:
			selector.MatchLabels[r.Key()] = expression.Values[0]
		default:
			selector.MatchExpressions = append(selector.MatchExpressions, expression)
		}
	}
	f.value = selector
	return nil
}

func describeSelector(selector fleetv1.LabelSelector) string {
	switch parsed, err := selector.AsSelector(); {
	case err != nil:
		return "a malformed selector"
	case parsed.Empty():
		return "all clusters"
	default:
		return "clusters with " + parsed.String()
	}
}
