package notification

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

const (
	// batchTime is how long clusters are gathered for one message. It outlasts the restart of a syncer, and the
	// spread of heartbeats that one outage ends.
	batchTime = time.Minute
	// recoveryTime is how long a cluster must stay Ready to count as recovered.
	recoveryTime   = 5 * time.Minute
	maxTargetNames = 5
)

// watchedTarget is a SyncTarget that has been reached, and that the Notifier is about.
type watchedTarget struct {
	name  string
	ready *metav1.Condition
}

func (t watchedTarget) isReady() bool { return t.ready.Status == metav1.ConditionTrue }

func (o *observer) observeTargets() {
	seen := map[string]fleetv1.ObservedTarget{}
	var unreported, returned []watchedTarget
	for _, target := range o.watchedTargets() {
		state := nextState(o.observed.Targets[target.name], target.isReady())
		switch {
		case state == "", state == fleetv1.TargetBack && o.isDue(target.ready.LastTransitionTime.Add(recoveryTime)):
			continue
		case state == fleetv1.TargetDown || state == fleetv1.TargetFlapping:
			unreported = append(unreported, target)
		case state == fleetv1.TargetLost && target.isReady():
			returned = append(returned, target)
		}
		seen[target.name] = state
	}
	o.observed.Targets = seen
	o.reportRecovered(returned)
	o.reportLost(unreported)
}

func nextState(was fleetv1.ObservedTarget, isReady bool) fleetv1.ObservedTarget {
	switch {
	case was == "" && !isReady:
		return fleetv1.TargetDown
	case was == fleetv1.TargetDown && isReady:
		return fleetv1.TargetBack
	case was == fleetv1.TargetBack && !isReady:
		return fleetv1.TargetFlapping
	}
	return was
}

func (o *observer) reportLost(unreported []watchedTarget) {
	if len(unreported) == 0 {
		o.observed.LostReportTime = nil
		return
	}
	if o.observed.LostReportTime == nil {
		o.observed.LostReportTime = new(timestamp(o.Now.Add(batchTime)))
	}
	if !o.isDue(o.observed.LostReportTime.Time) {
		return
	}
	o.observed.LostReportTime = nil
	for _, target := range unreported {
		o.observed.Targets[target.name] = fleetv1.TargetLost
	}
	cause := unreported[0].name + " keeps losing its connection"
	if i := slices.IndexFunc(unreported, func(target watchedTarget) bool { return !target.isReady() }); i >= 0 {
		cause = unreported[i].name + ": " + unreported[i].ready.Message
	}
	o.addTargets(fleetv1.NotifyTargetLost, unreported, cause)
}

// reportRecovered waits for the first to have been Ready for recoveryTime, and takes along those that returned within batchTime of it.
func (o *observer) reportRecovered(returned []watchedTarget) {
	if !slices.ContainsFunc(returned, func(target watchedTarget) bool { return o.isDue(target.ready.LastTransitionTime.Add(recoveryTime)) }) {
		return
	}
	recovered := slices.DeleteFunc(returned, func(target watchedTarget) bool {
		return o.Now.Sub(target.ready.LastTransitionTime.Time) < recoveryTime-batchTime
	})
	for _, target := range recovered {
		delete(o.observed.Targets, target.name)
	}
	o.addTargets(fleetv1.NotifyTargetRecovered, recovered, "Ready again, and has stayed so")
}

func (o *observer) addTargets(event fleetv1.NotificationEvent, targets []watchedTarget, cause string) {
	message := fleetv1.Notification{Event: event, Time: timestamp(o.Now), TargetCount: int64(len(targets)), Cause: cause}
	for _, target := range targets[:min(len(targets), maxTargetNames)] {
		message.TargetNames = append(message.TargetNames, target.name)
	}
	o.add(message)
}

// watchedTargets are sorted by name.
func (o *observer) watchedTargets() (watched []watchedTarget) {
	selectors := []labels.Selector{labels.Everything()}
	if !o.selector.Empty() {
		selectors = nil
		for i := range o.Placements {
			if selector, err := o.Placements[i].Spec.TargetSelector.AsSelector(); err == nil && o.selector.Matches(labels.Set(o.Placements[i].Labels)) {
				selectors = append(selectors, selector)
			}
		}
	}
	for i := range o.Targets {
		target := &o.Targets[i]
		ready := meta.FindStatusCondition(target.Status.Conditions, fleetv1.SyncTargetConditionReady)
		if ready != nil && target.Status.KubernetesVersion != "" && target.DeletionTimestamp.IsZero() &&
			slices.ContainsFunc(selectors, func(selector labels.Selector) bool { return selector.Matches(labels.Set(target.Labels)) }) {
			watched = append(watched, watchedTarget{target.Name, ready})
		}
	}
	slices.SortFunc(watched, func(a, b watchedTarget) int { return strings.Compare(a.name, b.name) })
	return watched
}
