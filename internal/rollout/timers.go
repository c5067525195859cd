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
	s.wakeAt(deadline)
	return false
}

func (s *stepper) wakeAt(deadline time.Time) {
	if s.step.Deadline.IsZero() || deadline.Before(s.step.Deadline) {
		s.step.Deadline = deadline
	}
}

// time keeps a stopwatch going while the run is started, and paused while it is not. It returns
// the stopwatch to store, which is nil once it has reached limit.
func (s *stepper) time(watch *fleetv1.Stopwatch, limit time.Duration) (_ *fleetv1.Stopwatch, reached bool) {
	if !s.started {
		if watch != nil && watch.Since != nil {
			watch.ElapsedMilliseconds += s.Now.Sub(watch.Since.Time).Milliseconds()
			watch.Since = nil
		}
		return watch, false
	}
	if watch == nil {
		watch = &fleetv1.Stopwatch{}
	}
	if watch.Since == nil {
		watch.Since = new(metav1.NewMicroTime(s.Now))
	}
	if s.expired(watch.Since.Add(limit - time.Duration(watch.ElapsedMilliseconds)*time.Millisecond)) {
		return nil, true
	}
	return watch, false
}

// timedOut reports whether a cluster in flight has had its time. One admitted just before a crash,
// and not yet written, is not to blame for the time that the manager was down.
func (s *stepper) timedOut(cluster *fleetv1.ClusterStatus, v verdict, timeout time.Duration) bool {
	if cluster.StartTime == nil || v == undelivered && cluster.StartTime.Time.Before(s.UpSince.Truncate(time.Microsecond)) {
		cluster.StartTime = new(metav1.NewMicroTime(s.Now))
	}
	return s.expired(cluster.StartTime.Add(timeout))
}

// begin puts a cluster in flight.
func (s *stepper) begin(cluster *fleetv1.ClusterStatus, timeout time.Duration) {
	cluster.Phase, cluster.StartTime = fleetv1.ClusterUpdating, new(metav1.NewMicroTime(s.Now))
	s.wakeAt(s.Now.Add(timeout))
}

// stamp is the present, as a metav1.Time keeps it.
func (s *stepper) stamp() *metav1.Time {
	return new(metav1.NewTime(s.Now).Rfc3339Copy())
}
