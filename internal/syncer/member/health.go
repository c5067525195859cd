package member

import (
	"context"
	"fmt"
	"slices"
	"strings"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// maxNamed is how many objects a message goes into.
const maxNamed = 3

// settled is a workload as it was when it was last healthy.
type settled struct {
	// Template is a digest of its pods' template.
	Template string `json:"template"`
	// Pods is how many were available, or the fewest that it has wanted since.
	Pods int `json:"pods"`
}

// Verdict is the health of an owner's objects.
type Verdict struct {
	conditions.State

	// ailing are the objects that State is about.
	ailing []ailment
}

type ailment struct {
	entry

	state conditions.State
}

// Health judges the objects that the owner has applied. It names failed objects before those that
// are missing, and those before the ones that are merely not ready.
func (c *Cluster) Health(ctx context.Context, owner Owner) (Verdict, error) {
	h, observations, err := c.survey(ctx, owner)
	if err != nil {
		return Verdict{}, err
	}
	if len(observations) == 0 {
		return Verdict{State: conditions.False(fleetv1.ReasonObjectMissing, "the cluster has no record of these objects; create a new run")}, nil
	}

	ailing := map[conditions.Reason][]ailment{}
	for _, o := range observations {
		if o.Exempt || o.LostTo != "" {
			continue
		}
		if o.err != nil {
			return Verdict{}, fmt.Errorf("%s: %w", o.ref, o.err)
		}
		before := *o.entry
		if state := judge(o); !state.IsTrue() {
			ailing[state.Reason] = append(ailing[state.Reason], ailment{*o.entry, state})
		}
		h.progressed = h.progressed || o.Settled != before.Settled || o.FailedBefore != before.FailedBefore
	}
	for _, reason := range []conditions.Reason{fleetv1.ReasonObjectFailed, fleetv1.ReasonObjectMissing, fleetv1.ReasonObjectInProgress} {
		if len(ailing[reason]) > 0 {
			return verdictOn(ailing[reason]), nil
		}
	}
	// Only now, so that a rollout of many workloads costs one write.
	if h.progressed {
		h.progressed = false
		c.remember(ctx, owner, h)
	}
	return Verdict{State: conditions.True(fleetv1.ReasonHealthy, "%s healthy", conditions.Count(len(observations), "object"))}, nil
}

func verdictOn(ailing []ailment) Verdict {
	lines := make([]string, len(ailing))
	for i, a := range ailing {
		lines[i] = a.String() + ": " + a.state.Message
	}
	return Verdict{conditions.False(ailing[0].state.Reason, "%s", summary(lines)), ailing}
}

func summary(lines []string) string {
	if len(lines) > maxNamed {
		lines = append(slices.Clip(lines[:maxNamed]), fmt.Sprintf("and %d more", len(lines)-maxNamed))
	}
	return strings.Join(lines, "; ")
}

// judge also notes, in the object's entry, how far it has come.
func judge(o *observation) conditions.State {
	switch {
	case o.expired:
		return o.Job.health()
	case o.live == nil:
		return conditions.False(fleetv1.ReasonObjectMissing, "it was deleted")
	}
	state, w := o.live.health, o.live.workload
	switch {
	case state.IsTrue():
		if o.FailedBefore = false; w != nil {
			o.Settled = settled{w.template, w.Wanted}
		}
	case state.Reason == fleetv1.ReasonObjectFailed:
		if o.FailedBefore {
			state.Reason = fleetv1.ReasonObjectInProgress
		}
	case w != nil && w.template == o.Settled.Template && o.live.uid == o.UID && !o.live.terminating && o.live.rule == nil:
		// It runs what it ran when it was healthy. Unless it has lost pods, it is only scaling.
		if o.Settled.Pods = min(o.Settled.Pods, w.Wanted); w.Available >= o.Settled.Pods {
			return conditions.True(fleetv1.ReasonHealthy, "")
		}
	}
	if !state.IsTrue() && o.watchErr != nil {
		state.Message += ", and it cannot be watched: " + o.watchErr.Error()
	}
	return state
}

// mayRecover reports whether an object has failed in a way that a release can mend without
// touching it, such as a Deployment that lacked its ConfigMap. Jobs and Pods fail for good.
func mayRecover(seen *sighting) bool {
	return seen.groupKind() != jobKind && seen.groupKind() != podKind && seen.health.Reason == fleetv1.ReasonObjectFailed
}
