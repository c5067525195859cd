package rollout

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// rollBack returns the clusters that the run changed to their earlier content, last stage first.
func (s *stepper) rollBack() {
	for i := range slices.Backward(s.stages) {
		if stage := &s.stages[i]; !stage.removes && !s.retreat(stage) {
			return
		}
	}
	status := &s.step.Status
	var stranded []*fleetv1.ClusterStatus
	for cluster := range clusters(status) {
		if cluster.Stranded {
			stranded = append(stranded, cluster)
		}
	}
	summary := fmt.Sprintf("rolled back %s, because %s", conditions.Count(countAll(status).RolledBack, "cluster"), status.Rollback.Cause)
	s.outcome = conditions.False(fleetv1.ReasonRolledBack, "%s", summary)
	if len(stranded) > 0 {
		s.outcome = conditions.False(fleetv1.ReasonRollbackIncomplete, "%s could not go back; %s", namesOf(stranded), summary)
	}
}

// retreat takes one stage as far back as it can go, and reports whether that is all the way.
func (s *stepper) retreat(stage *stage) bool {
	for cluster := range stage.in(fleetv1.ClusterUpdating) {
		s.settleBack(stage, cluster)
	}
	inFlight := stage.recount().Updating
	for i := range slices.Backward(stage.Clusters) {
		cluster := &stage.Clusters[i]
		if !s.changed(cluster) {
			continue
		}
		if !s.started {
			return false
		}
		switch delivery := s.Deliveries[cluster.ClusterName]; {
		case s.strandedAtOnce(cluster, delivery):
		case inFlight >= stage.concurrency:
			return false
		default:
			inFlight++
			stage.reopen()
			s.begin(cluster, stage.timeout)
			s.deliverBack(delivery)
		}
	}
	return inFlight == 0
}

// changed reports whether a cluster holds something from this run, and has yet to go back.
func (s *stepper) changed(cluster *fleetv1.ClusterStatus) bool {
	if _, exists := s.Targets[cluster.ClusterName]; !exists || cluster.Stranded || cluster.Phase == fleetv1.ClusterUpdating {
		return false
	}
	if delivery := s.Deliveries[cluster.ClusterName]; writtenBy(s.Run, delivery) {
		return cluster.Phase != fleetv1.ClusterRolledBack && !atLastHealthy(delivery)
	}
	return touched(cluster)
}

// strandedAtOnce marks a cluster whose return cannot even be tried.
func (s *stepper) strandedAtOnce(cluster *fleetv1.ClusterStatus, delivery *fleetv1.Delivery) bool {
	switch why, skip := s.skipped(cluster.ClusterName); {
	case skip:
		strand(cluster, cluster.Phase, why)
	case !writtenBy(s.Run, delivery):
		strand(cluster, cluster.Phase, "its Delivery was deleted or replaced")
	case delivery.Spec.LastHealthy == nil:
		strand(cluster, cluster.Phase, "no earlier content was healthy on it")
	}
	return cluster.Stranded
}

// settleBack looks at a cluster that is going back.
func (s *stepper) settleBack(stage *stage, cluster *fleetv1.ClusterStatus) {
	delivery := s.Deliveries[cluster.ClusterName]
	v, detail := undelivered, refused
	if writtenBy(s.Run, delivery) && atLastHealthy(delivery) {
		v, detail = reportOf(delivery)
	}
	switch target, exists := s.Targets[cluster.ClusterName]; {
	case v == healthy:
		finish(cluster, fleetv1.ClusterRolledBack, cluster.Message)
	case !exists:
		finish(cluster, fleetv1.ClusterSkipped, "its SyncTarget was deleted")
	case s.strandedAtOnce(cluster, delivery):
		cluster.Phase = fleetv1.ClusterFailed
	case v == stalled:
		strand(cluster, fleetv1.ClusterFailed, detail)
	case v == underway && !target.Ready.IsTrue():
		// Waiting would keep the clusters behind it on the bad release.
		strand(cluster, fleetv1.ClusterFailed, "its SyncTarget is not Ready; it goes back when it returns")
	case s.timedOut(cluster, v, stage.timeout):
		strand(cluster, fleetv1.ClusterFailed, fmt.Sprintf("not healthy after %s: %s", stage.timeout, detail))
	case v == undelivered:
		s.deliverBack(delivery)
	}
}

// deliverBack sets no deadline: however late a cluster returns, it should leave the bad release.
func (s *stepper) deliverBack(delivery *fleetv1.Delivery) {
	spec := *delivery.Spec.DeepCopy()
	spec.State, spec.DeliveryContent, spec.ApplyDeadline = fleetv1.DeliveryPresent, *spec.LastHealthy, nil
	s.step.Deliver = append(s.step.Deliver, spec)
}

func atLastHealthy(delivery *fleetv1.Delivery) bool {
	return equality.Semantic.DeepEqual(&delivery.Spec.DeliveryContent, delivery.Spec.LastHealthy)
}

func strand(cluster *fleetv1.ClusterStatus, phase fleetv1.ClusterPhase, why string) {
	message := "not rolled back: " + why
	if cluster.Message != "" && cluster.Message != why {
		message += "; before that: " + cluster.Message
	}
	cluster.Stranded = true
	finish(cluster, phase, message)
}
