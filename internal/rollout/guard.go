package rollout

import (
	"cmp"
	"fmt"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// guard reports whether the clusters that a stage updated are still healthy and connected, within
// its budget. If they are not for the stage's timeout, it fails them. The stage may be nil.
func (s *stepper) guard(stage *stage) bool {
	if stage == nil {
		return true
	}
	var ailing []*fleetv1.ClusterStatus
	for cluster := range stage.in(fleetv1.ClusterSucceeded) {
		if s.ailment(cluster.ClusterName) != "" {
			ailing = append(ailing, cluster)
		}
	}
	if len(ailing) == 0 || stage.recount().Failed+int32(len(ailing)) <= stage.budget {
		stage.HealthWait = nil
		return true
	}

	var reached bool
	if stage.HealthWait, reached = s.time(stage.HealthWait, stage.timeout); !reached {
		s.waits = append(s.waits, conditions.False(fleetv1.ReasonWaitingForHealth,
			"waiting for %s to be healthy again (%s)", namesOf(ailing), s.ailment(ailing[0].ClusterName)))
		return false
	}
	for _, cluster := range ailing {
		finish(cluster, fleetv1.ClusterFailed, fmt.Sprintf("unhealthy for %s after its update: %s", stage.timeout, s.ailment(cluster.ClusterName)))
	}
	stage.reopen()
	return false
}

// ailment says what is wrong with a cluster that succeeded, or returns "".
func (s *stepper) ailment(cluster string) string {
	if _, skip := s.skipped(cluster); skip {
		return ""
	}
	// One that has left and joined again has no Delivery, and waits for the next run.
	if s.Deliveries[cluster] == nil && s.Targets[cluster].Created.After(initializedTime(s.Run).Time) {
		return ""
	}
	// The last report of a cluster that is not connected proves nothing.
	if ready := s.Targets[cluster].Ready; !ready.IsTrue() {
		return "its SyncTarget is not Ready: " + cmp.Or(ready.Message, "no reason given")
	}
	v, detail := judge(s.Run, fleetv1.DeliveryPresent, s.Deliveries[cluster])
	if v == undelivered {
		return "its Delivery was deleted or replaced"
	}
	return detail
}
