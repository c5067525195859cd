// Package window says whether the UpdateWindows that select a cluster are open, and when they next will be.
// It has no client and no clock.
package window

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The image has no tz database.

	"k8s.io/apimachinery/pkg/labels"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// horizon is how far past the last freeze an opening is looked for. Windows in different time zones may
// overlap in only a part of the year.
const horizon = 370 * 24 * time.Hour

// State is how the windows of one cluster stand. The zero State is open.
type State struct {
	// Why says what keeps the cluster closed, without its name.
	Why string
	// Opens is when all its windows are next open. It is zero if that takes a change to one of them.
	Opens time.Time
}

// IsOpen reports whether the cluster may be admitted.
func (s State) IsOpen() bool { return s.Why == "" }

// Set is the windows that select one Placement, at one moment. A nil Set is open. It is not safe for concurrent use.
type Set struct {
	windows []window
	now     time.Time
	// states saves the work for all but one of the clusters with the same windows and time zone.
	states map[stateKey]State
}

type stateKey struct {
	windows string
	zone    fleetv1.TimeZone
}

type window struct {
	*fleetv1.UpdateWindow
	targets labels.Selector
	// zone is nil for the cluster's own.
	zone    *time.Location
	problem error
}

// For returns the Set of a Placement.
func For(placement *fleetv1.Placement, windows []fleetv1.UpdateWindow, now time.Time) *Set {
	set := &Set{now: now, states: map[stateKey]State{}}
	for i := range windows {
		if w, placements := read(&windows[i]); placements.Matches(labels.Set(placement.Labels)) {
			set.windows = append(set.windows, w)
		}
	}
	slices.SortFunc(set.windows, func(a, b window) int { return strings.Compare(a.Name, b.Name) })
	return set
}

// Validate returns a [conditions.Problem] for a window that holds all that it selects.
func Validate(object *fleetv1.UpdateWindow) error {
	w, _ := read(object)
	return w.problem
}

func read(object *fleetv1.UpdateWindow) (w window, placements labels.Selector) {
	w.UpdateWindow = object
	if name := object.Spec.TimeZone; name != "" {
		w.zone, w.problem = LoadZone(name)
	}
	selector := func(field string, from fleetv1.LabelSelector) labels.Selector {
		converted, err := from.AsSelector()
		if err != nil {
			w.problem = conditions.Problemf(fleetv1.ReasonInvalidSelector, "%s is invalid: %v", field, err)
			return labels.Everything() // To select nothing would lift a freeze.
		}
		return converted
	}
	w.targets, placements = selector("targetSelector", object.Spec.TargetSelector), selector("placementSelector", object.Spec.PlacementSelector)
	return w, placements
}

// LoadZone returns UTC for "". Its error is a [conditions.Problem].
func LoadZone(name fleetv1.TimeZone) (*time.Location, error) {
	zone, err := time.LoadLocation(string(name))
	// Local would be the zone of whichever machine asks.
	if err != nil || zone == time.Local {
		return nil, conditions.Problemf(fleetv1.ReasonUnknownTimeZone, "the timeZone %q is unknown; use a name such as Europe/Berlin", name)
	}
	return zone, nil
}

// Of returns the State of a cluster.
func (s *Set) Of(target *fleetv1.SyncTarget) State {
	if s == nil || len(s.windows) == 0 {
		return State{}
	}
	var selecting []window
	key := stateKey{zone: target.Spec.TimeZone}
	for _, w := range s.windows {
		if w.targets.Matches(labels.Set(target.Labels)) {
			selecting, key.windows = append(selecting, w), key.windows+w.Name+"/"
		}
	}
	state, known := s.states[key]
	if !known {
		state = stateOf(selecting, key.zone, s.now)
		s.states[key] = state
	}
	return state
}

func stateOf(windows []window, clusterZone fleetv1.TimeZone, now time.Time) State {
	ownZone, zoneErr := LoadZone(clusterZone)
	lastFreeze := now
	for i := range windows {
		w := &windows[i]
		if w.problem != nil {
			return State{Why: fmt.Sprintf("UpdateWindow %s is broken: %v", w.Name, w.problem)}
		}
		if w.zone = cmp.Or(w.zone, ownZone); w.zone == nil && len(w.Spec.Allow) > 0 {
			return State{Why: fmt.Sprintf("UpdateWindow %s goes by the SyncTarget's clock, and %v", w.Name, zoneErr)}
		}
		for _, freeze := range w.Spec.Freezes {
			if freeze.Until.After(lastFreeze) {
				lastFreeze = freeze.Until.Time
			}
		}
	}
	why, next := firstClosed(windows, now)
	if why == "" {
		return State{}
	}
	// The count bounds the search before a freeze that is far away.
	const maxSteps = 20_000
	for step := 0; step < maxSteps && next.Before(lastFreeze.Add(horizon)); step++ {
		stillClosed, after := firstClosed(windows, next)
		if stillClosed == "" {
			return State{Why: why + "; the next opening is at " + next.UTC().Format(time.RFC3339), Opens: next.UTC()}
		}
		next = after
	}
	return State{Why: why + ", and its windows are never all open at once"}
}

// firstClosed says why one of the windows is closed at t, if one is, and a later time before which it stays so.
func firstClosed(windows []window, t time.Time) (why string, until time.Time) {
	for _, w := range windows {
		for _, freeze := range w.Spec.Freezes {
			if !t.Before(freeze.From.Time) && t.Before(freeze.Until.Time) {
				if why = "UpdateWindow " + w.Name + " has a freeze"; freeze.Reason != "" {
					why += " (" + freeze.Reason + ")"
				}
				return why, freeze.Until.Time
			}
		}
	}
	for _, w := range windows {
		if len(w.Spec.Allow) > 0 {
			if open, until := allows(w.Spec.Allow, t.In(w.zone)); !open {
				return "UpdateWindow " + w.Name + " is closed", until
			}
		}
	}
	return "", time.Time{}
}
