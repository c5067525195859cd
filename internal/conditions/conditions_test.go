package conditions_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sluice-fleet/sluice/internal/conditions"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func TestSetMovesTheTransitionTimeOnlyWithTheStatus(t *testing.T) {
	g := NewWithT(t)
	var list []metav1.Condition
	conditions.For(&list, 1, noon).Set("Ready", conditions.False("A", "first"))
	conditions.For(&list, 2, noon.Add(time.Hour)).Set("Ready", conditions.False("B", "second"))
	g.Expect(list).To(Equal([]metav1.Condition{
		{Type: "Ready", Status: "False", Reason: "B", Message: "second", ObservedGeneration: 2, LastTransitionTime: metav1.NewTime(noon)},
	}))

	conditions.For(&list, 2, noon.Add(time.Hour)).Set("Ready", conditions.True("C", ""))
	g.Expect(list[0].LastTransitionTime.Time).To(Equal(noon.Add(time.Hour)))

	conditions.For(&list, 2, noon).Set("Ready", conditions.State{})
	g.Expect(list).To(BeEmpty())
}

func TestGetAtIgnoresOtherGenerations(t *testing.T) {
	g := NewWithT(t)
	var list []metav1.Condition
	conditions.For(&list, 1, noon).Set("Ready", conditions.True("Ready", ""))
	g.Expect(conditions.Get(list, "Ready").IsTrue()).To(BeTrue())
	g.Expect(conditions.GetAt(list, "Ready", 2).IsPresent()).To(BeFalse())

	conditions.For(&list, 2, noon).SetObservedGeneration()
	g.Expect(conditions.GetAt(list, "Ready", 2).IsTrue()).To(BeTrue())
}

func TestSummarize(t *testing.T) {
	all, yes := conditions.True("All", ""), conditions.True("Yes", "")
	no, unknown := conditions.False("No", ""), conditions.Unknown("Unknown", "")
	for name, c := range map[string]struct {
		parts []conditions.State
		want  conditions.State
	}{
		"all true":              {[]conditions.State{yes, yes}, all},
		"the first false":       {[]conditions.State{yes, no, conditions.False("Later", "")}, no},
		"false before unknown":  {[]conditions.State{unknown, no}, no},
		"unknown is not true":   {[]conditions.State{yes, unknown}, unknown},
		"an absent one is kept": {[]conditions.State{yes, {}}, conditions.State{}},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(conditions.Summarize(all, c.parts...)).To(Equal(c.want)) })
	}
}

func TestMessagesAreBoundedAndStable(t *testing.T) {
	g := NewWithT(t)
	var list []metav1.Condition
	conditions.For(&list, 1, noon).Set("Ready", conditions.False("Long", "%s", strings.Repeat("é", 5000)))
	g.Expect(len(list[0].Message)).To(BeNumerically("~", conditions.MaxMessageBytes-1, 1))
	g.Expect(utf8.ValidString(list[0].Message)).To(BeTrue())

	g.Expect(conditions.Names(strings.Split("gfedcba", ""))).To(Equal("a, b, c, d, e and 2 more"))
}

func TestFromProblem(t *testing.T) {
	g := NewWithT(t)
	state, ok := conditions.FromProblem(fmt.Errorf("wrapped: %w", conditions.Problemf("Bad", "%d%%", 100)))
	g.Expect(ok).To(BeTrue())
	g.Expect(state).To(Equal(conditions.State{Status: "False", Reason: "Bad", Message: "100%"}))

	_, ok = conditions.FromProblem(errors.ErrUnsupported)
	g.Expect(ok).To(BeFalse())
}
