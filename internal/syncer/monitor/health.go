package monitor

import (
	"fmt"
	"slices"
	"strings"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
)

// maxNamed is how many objects a message describes.
const maxNamed = 3

// Health is the health of an owner's objects.
type Health struct {
	conditions.State
	// Rebuilt says that the missing objects were lost together with the inventory.
	Rebuilt bool

	// unhealthy are the objects that State is about.
	unhealthy []unhealthyObject
}

type unhealthyObject struct {
	inventory.Entry

	state conditions.State
}

// Health names failed objects before those that are missing, and those before the ones that are
// merely not ready. Also with an error, it returns the entries that have changed.
func (o *Observation) Health() (_ Health, changed []inventory.Entry, _ error) {
	if o.IsEmpty() {
		return Health{State: conditions.False(fleetv1.ReasonObjectMissing, "the cluster has no record of these objects; create a new run")}, nil, nil
	}
	unhealthy := map[conditions.Reason][]unhealthyObject{}
	for _, object := range o.objects {
		if object.HealthExempt || object.AdoptedBy != "" {
			continue
		}
		if object.err != nil {
			return Health{}, changed, fmt.Errorf("%s: %w", object.Ref, object.err)
		}
		state, entry := object.health()
		if !state.IsTrue() {
			unhealthy[state.Reason] = append(unhealthy[state.Reason], unhealthyObject{entry, state})
		}
		if entry != object.Entry {
			changed = append(changed, entry)
		}
	}
	for _, reason := range []conditions.Reason{fleetv1.ReasonObjectFailed, fleetv1.ReasonObjectMissing, fleetv1.ReasonObjectInProgress} {
		if objects := unhealthy[reason]; len(objects) > 0 {
			return Health{State: describeUnhealthy(objects), unhealthy: objects}, changed, nil
		}
	}
	return Health{State: conditions.True(fleetv1.ReasonHealthy, "%s healthy", conditions.Count(len(o.objects), "object"))}, changed, nil
}

// health returns the object's health, and its entry with that recorded in it.
func (o *observedObject) health() (conditions.State, inventory.Entry) {
	entry := o.Entry
	switch {
	case o.expired:
		return expiredJobHealth(o.Job.Outcome), entry
	case o.live == nil:
		return conditions.False(fleetv1.ReasonObjectMissing, "it was deleted"), entry
	case o.waitsForConsumer:
		return conditions.True(fleetv1.ReasonHealthy, ""), entry
	}
	state, workload := o.live.Health, o.live.Workload
	switch {
	case state.IsTrue():
		if entry.FailedBefore = false; workload != nil {
			entry.LastHealthy = inventory.HealthyWorkload{Template: workload.Template, Pods: workload.Wanted}
		}
	case state.Reason == fleetv1.ReasonObjectFailed:
		if entry.FailedBefore {
			state.Reason = fleetv1.ReasonObjectInProgress
		}
	case workload != nil && workload.Template == entry.LastHealthy.Template && o.live.UID == entry.UID && !o.live.Terminating && o.live.Rule == nil:
		// Its pod template is the one that was healthy. Unless it has lost pods, it is only scaling.
		if entry.LastHealthy.Pods = min(entry.LastHealthy.Pods, workload.Wanted); workload.Available >= entry.LastHealthy.Pods {
			return conditions.True(fleetv1.ReasonHealthy, ""), entry
		}
	}
	if !state.IsTrue() && o.watchErr != nil {
		state.Message += ", and it cannot be watched: " + o.watchErr.Error()
	}
	return state, entry
}

func expiredJobHealth(outcome inventory.JobOutcome) conditions.State {
	switch outcome {
	case inventory.JobComplete:
		return conditions.True(fleetv1.ReasonHealthy, "")
	case inventory.JobFailed:
		return conditions.False(fleetv1.ReasonObjectFailed, "it failed, and has expired; a new run runs it again")
	}
	return conditions.False(fleetv1.ReasonObjectFailed, "it expired before the syncer saw how it ended; a new run runs it again")
}

func describeUnhealthy(objects []unhealthyObject) conditions.State {
	lines := make([]string, len(objects))
	for i, object := range objects {
		lines[i] = object.String() + ": " + object.state.Message
	}
	return conditions.False(objects[0].state.Reason, "%s", joinFirst(lines))
}

func joinFirst(lines []string) string {
	if len(lines) > maxNamed {
		lines = append(slices.Clip(lines[:maxNamed]), fmt.Sprintf("and %d more", len(lines)-maxNamed))
	}
	return strings.Join(lines, "; ")
}
