// Package notification decides which messages a Notifier owes, from how the runs and the clusters stand and
// what it has seen before. It has no client and no clock.
package notification

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// These keep a Notifier's status in etcd.
const (
	// MaxPending is how many messages may wait. Further changes are looked at once there is room.
	MaxPending    = 500
	maxCauseBytes = 512
)

// Facts are everything that the messages depend on. None of it is changed.
type Facts struct {
	Notifier *fleetv1.Notifier
	// These are the namespace's.
	Placements []fleetv1.Placement
	Runs       []fleetv1.UpdateRun
	Targets    []fleetv1.SyncTarget
	Now        time.Time
}

// Step must be stored before any of its messages is sent, locked on the resourceVersion of Facts.Notifier. That
// fixes their ids and their order.
type Step struct {
	Status fleetv1.NotifierStatus
	// Deadline is when to look again if nothing happens. It is zero when there is no need.
	Deadline time.Time
}

// observer works out one Step.
type observer struct {
	Facts
	step     Step
	observed *fleetv1.NotifierObservations
	selector labels.Selector
	// found are the new messages, without ids.
	found []fleetv1.Notification
}

// Next returns the status with the messages that are new.
func Next(facts Facts) Step {
	o := &observer{Facts: facts, step: Step{Status: *facts.Notifier.Status.DeepCopy()}}
	o.observed = &o.step.Status.Observed
	var err error
	if o.selector, err = facts.Notifier.Spec.PlacementSelector.AsSelector(); err != nil {
		o.selector = labels.Everything() // The API server refuses such a selector, and too many messages are the lesser harm.
	}
	if o.observeRuns(); !o.isFull() {
		o.observeTargets()
	}
	slices.SortStableFunc(o.found, func(a, b fleetv1.Notification) int { return a.Time.Compare(b.Time.Time) })
	for _, message := range o.found {
		o.observed.MessageCount++
		message.ID = fmt.Sprintf("%s-%d", facts.Notifier.UID, o.observed.MessageCount)
		o.step.Status.Pending = append(o.step.Status.Pending, message)
	}
	return o.step
}

func (o *observer) add(message fleetv1.Notification) {
	if wanted := o.Notifier.Spec.Events; len(wanted) == 0 || slices.Contains(wanted, message.Event) {
		message.Cause = conditions.Truncate(message.Cause, maxCauseBytes)
		o.found = append(o.found, message)
	}
}

func (o *observer) isFull() bool { return len(o.step.Status.Pending)+len(o.found) >= MaxPending }

// isDue reports whether a time has come, and otherwise makes sure of a step then.
func (o *observer) isDue(deadline time.Time) bool {
	if o.Now.Before(deadline) && (o.step.Deadline.IsZero() || deadline.Before(o.step.Deadline)) {
		o.step.Deadline = deadline
	}
	return !o.Now.Before(deadline)
}

// timestamp is a time as a status keeps it.
func timestamp(t time.Time) metav1.Time { return metav1.NewTime(t).Rfc3339Copy() }
