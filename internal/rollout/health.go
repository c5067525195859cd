package rollout

import (
	"cmp"
	"fmt"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// recheckHealth reports whether the clusters that a stage updated are still healthy and connected, within
// its budget. If they are not for the stage's timeout, it fails them. The stage may be nil.
func (s *stepper) recheckHealth(stage *Stage) bool {
	if stage == nil {
		return true
	}
	var unhealthy []*fleetv1.ClusterStatus
	for cluster := range stage.in(fleetv1.ClusterSucceeded) {
		if s.unhealthyReason(cluster.ClusterName) != "" {
			unhealthy = append(unhealthy, cluster)
		}
	}
	if len(unhealthy) == 0 || stage.recount().Failed+int32(len(unhealthy)) <= stage.MaxFailures {
		stage.HealthWait = nil
		return true
	}

	s.isUnhealthy = true
	// Someone may be at work on it.
	if suspended := s.suspendedAmong(unhealthy); len(suspended) > 0 {
		s.pauseStopwatch(stage.HealthWait)
		s.waits = append(s.waits, waitForResume(suspended))
		return false
	}
	var reached bool
	if stage.HealthWait, reached = s.runStopwatch(stage.HealthWait, stage.Timeout); !reached {
		s.waits = append(s.waits, conditions.False(fleetv1.ReasonWaitingForHealth,
			"waiting for %s to be healthy again (%s)", namesOf(unhealthy), s.unhealthyReason(unhealthy[0].ClusterName)))
		return false
	}
	for _, cluster := range unhealthy {
		finish(cluster, fleetv1.ClusterFailed, fmt.Sprintf("unhealthy for %s after its update: %s", stage.Timeout, s.unhealthyReason(cluster.ClusterName)))
	}
	stage.reopen()
	return false
}

// unhealthyReason says what is wrong with a cluster that succeeded, or returns "".
func (s *stepper) unhealthyReason(cluster string) string {
	if _, skip := s.skips.Reason(cluster); skip {
		return ""
	}
	// One that has left and joined again has no Delivery, and waits for the next run.
	if s.Deliveries[cluster] == nil && s.Targets[cluster].Created.After(InitializedTime(s.Run).Time) {
		return ""
	}
	// The last report of a cluster that is not connected proves nothing.
	if ready := s.Targets[cluster].Ready; !ready.IsTrue() {
		return "its SyncTarget is not Ready: " + cmp.Or(ready.Message, "no reason given")
	}
	progress, detail := progressOf(s.Run, fleetv1.DeliveryPresent, s.Deliveries[cluster])
	if progress == notWritten {
		return "its Delivery was deleted or replaced"
	}
	return detail
}
