// Package conditions is how every reconciler sets, reads and summarizes status conditions.
//
// A function that computes a condition returns a State. A Writer then stamps it with a type,
// a generation and a time, so the computing stays free of objects and clocks.
package conditions

import (
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Type is a condition's type, such as Ready.
type Type string

// Reason is a condition's machine-readable cause.
type Reason string

// State is what a condition says. The zero State stands for an absent condition.
type State struct {
	Status  metav1.ConditionStatus
	Reason  Reason
	Message string
}

// True returns a State with status True.
func True(reason Reason, format string, args ...any) State {
	return State{metav1.ConditionTrue, reason, fmt.Sprintf(format, args...)}
}

// False returns a State with status False.
func False(reason Reason, format string, args ...any) State {
	return State{metav1.ConditionFalse, reason, fmt.Sprintf(format, args...)}
}

// Unknown returns a State for something that could not be looked at.
func Unknown(reason Reason, format string, args ...any) State {
	return State{metav1.ConditionUnknown, reason, fmt.Sprintf(format, args...)}
}

// IsTrue reports whether the status is True.
func (s State) IsTrue() bool { return s.Status == metav1.ConditionTrue }

// IsFalse reports whether the status is False. An absent condition is neither True nor False.
func (s State) IsFalse() bool { return s.Status == metav1.ConditionFalse }

// IsPresent reports whether s is anything but the zero State.
func (s State) IsPresent() bool { return s.Status != "" }

// Get returns the condition of type t, whichever generation it is about.
func Get(list []metav1.Condition, t Type) State {
	return stateOf(meta.FindStatusCondition(list, string(t)))
}

// GetAt returns the condition of type t only if it is about this generation.
func GetAt(list []metav1.Condition, t Type, generation int64) State {
	c := meta.FindStatusCondition(list, string(t))
	if c == nil || c.ObservedGeneration != generation {
		return State{}
	}
	return stateOf(c)
}

func stateOf(c *metav1.Condition) State {
	if c == nil {
		return State{}
	}
	return State{c.Status, Reason(c.Reason), c.Message}
}

// Summarize returns allTrue when every part is True. Otherwise it returns the cause: the first
// part that is False or, with none, the first that is not True.
func Summarize(allTrue State, parts ...State) State {
	for _, part := range parts {
		if part.IsFalse() {
			return part
		}
	}
	for _, part := range parts {
		if !part.IsTrue() {
			return part
		}
	}
	return allTrue
}

// Writer changes one list of conditions.
type Writer struct {
	list       *[]metav1.Condition
	generation int64
	now        metav1.Time
}

// For returns a Writer whose conditions are about generation, and whose transitions happen at now.
func For(list *[]metav1.Condition, generation int64, now time.Time) Writer {
	return Writer{list, generation, metav1.NewTime(now).Rfc3339Copy()}
}

// Set writes a condition, or removes it when state is the zero State. The transition time
// moves only when the status does.
func (w Writer) Set(t Type, state State) {
	if !state.IsPresent() {
		meta.RemoveStatusCondition(w.list, string(t))
		return
	}
	meta.SetStatusCondition(w.list, metav1.Condition{
		Type:               string(t),
		Status:             state.Status,
		Reason:             string(state.Reason),
		Message:            Truncate(state.Message, MaxMessageBytes),
		ObservedGeneration: w.generation,
		LastTransitionTime: w.now,
	})
}

// SetObservedGeneration says that every condition is still valid at the Writer's generation. `kubectl wait`
// ignores a condition about an older one.
func (w Writer) SetObservedGeneration() {
	for i := range *w.list {
		(*w.list)[i].ObservedGeneration = w.generation
	}
}
