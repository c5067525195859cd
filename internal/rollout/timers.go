package rollout

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// expired reports whether deadline has passed, and otherwise makes sure of a step at that time.
func (s *stepper) expired(deadline time.Time) bool {
	if !s.Now.Before(deadline) {
		return true
	}
	s.requeueAt(deadline)
	return false
}

func (s *stepper) requeueAt(deadline time.Time) {
	if s.step.Deadline.IsZero() || deadline.Before(s.step.Deadline) {
		s.step.Deadline = deadline
	}
}

// runStopwatch keeps a stopwatch going unless the run is paused. It returns
// the stopwatch to store, which is nil once it has reached limit.
func (s *stepper) runStopwatch(watch *fleetv1.Stopwatch, limit time.Duration) (_ *fleetv1.Stopwatch, reached bool) {
	if s.paused {
		s.pauseStopwatch(watch)
		return watch, false
	}
	if watch == nil {
		watch = &fleetv1.Stopwatch{}
	}
	if watch.Since == nil {
		watch.Since = new(metav1.NewMicroTime(s.Now))
	}
	if s.expired(StopwatchDeadline(watch, limit)) {
		return nil, true
	}
	return watch, false
}

func (s *stepper) pauseStopwatch(watch *fleetv1.Stopwatch) {
	if watch != nil && watch.Since != nil {
		watch.ElapsedMilliseconds += s.Now.Sub(watch.Since.Time).Milliseconds()
		watch.Since = nil
	}
}

// beganBeforeManager reports whether a stopwatch has been running since before this manager acted.
func (s *stepper) beganBeforeManager(watch *fleetv1.Stopwatch) bool {
	return watch != nil && s.isBeforeManager(watch.Since)
}

func (s *stepper) isBeforeManager(t *metav1.MicroTime) bool {
	return t != nil && t.Time.Before(s.ManagerStart.Truncate(time.Microsecond))
}

// StopwatchDeadline returns when a stopwatch that is running reaches limit.
func StopwatchDeadline(watch *fleetv1.Stopwatch, limit time.Duration) time.Time {
	return watch.Since.Add(limit - time.Duration(watch.ElapsedMilliseconds)*time.Millisecond)
}

// timedOut reports whether a cluster in flight has had its time. One admitted just before a crash,
// and not yet written, is not charged for the time that the manager was down.
func (s *stepper) timedOut(cluster *fleetv1.ClusterStatus, progress deliveryProgress, timeout time.Duration) bool {
	if cluster.StartTime == nil || progress == notWritten && s.isBeforeManager(cluster.StartTime) {
		cluster.StartTime = new(metav1.NewMicroTime(s.Now))
	}
	return s.expired(cluster.StartTime.Add(timeout))
}

// markUpdating puts a cluster in flight.
func (s *stepper) markUpdating(cluster *fleetv1.ClusterStatus, timeout time.Duration) {
	cluster.Phase, cluster.StartTime = fleetv1.ClusterUpdating, new(metav1.NewMicroTime(s.Now))
	s.requeueAt(s.Now.Add(timeout))
}

// timestamp is the present, as a metav1.Time keeps it.
func (s *stepper) timestamp() *metav1.Time {
	return new(metav1.NewTime(s.Now).Rfc3339Copy())
}
