package rollout

import (
	"fmt"
	"slices"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
)

// rollBack returns the clusters that the run changed to their earlier content, last stage first.
func (s *stepper) rollBack() {
	for i := range slices.Backward(s.stages) {
		if stage := &s.stages[i]; !stage.IsDeletion && !s.rollBackStage(stage) {
			return
		}
	}
	status := &s.step.Status
	var stranded, suspended []*fleetv1.ClusterStatus
	for cluster := range clusters(status) {
		if cluster.Stranded {
			stranded = append(stranded, cluster)
		} else if s.needsRollback(cluster) && s.Targets[cluster.ClusterName].Suspended {
			suspended = append(suspended, cluster)
		}
	}
	if len(suspended) > 0 {
		s.waits = append(s.waits, waitForResume(suspended))
		return
	}
	summary := fmt.Sprintf("rolled back %s, because %s", conditions.Count(countAll(status).RolledBack, "cluster"), status.Rollback.Cause)
	s.outcome = conditions.False(fleetv1.ReasonRolledBack, "%s", summary)
	if len(stranded) > 0 {
		s.outcome = conditions.False(fleetv1.ReasonRollbackIncomplete, "%s could not go back; %s", namesOf(stranded), summary)
	}
}

// rollBackStage takes one stage as far back as it can go, and reports whether that is all the way.
func (s *stepper) rollBackStage(stage *Stage) bool {
	for cluster := range stage.in(fleetv1.ClusterUpdating) {
		s.checkRollingBack(stage, cluster)
	}
	inFlight := stage.recount().Updating
	for i := range slices.Backward(stage.Clusters) {
		cluster := &stage.Clusters[i]
		if !s.needsRollback(cluster) {
			continue
		}
		if s.paused {
			return false
		}
		switch delivery := s.Deliveries[cluster.ClusterName]; {
		case s.failIfCannotRollBack(cluster, delivery):
		case s.Targets[cluster.ClusterName].Suspended: // It does not keep the others on the bad release.
		case inFlight >= stage.MaxConcurrency:
			return false
		default:
			inFlight++
			stage.reopen()
			s.markUpdating(cluster, stage.Timeout)
			s.deliverLastHealthy(delivery)
		}
	}
	return inFlight == 0
}

// needsRollback reports whether a cluster has content from this run, and is not rolled back yet.
func (s *stepper) needsRollback(cluster *fleetv1.ClusterStatus) bool {
	if _, exists := s.Targets[cluster.ClusterName]; !exists || cluster.Stranded || cluster.Phase == fleetv1.ClusterUpdating {
		return false
	}
	if delivery := s.Deliveries[cluster.ClusterName]; WrittenBy(s.Run, delivery) {
		return cluster.Phase != fleetv1.ClusterRolledBack && !atLastHealthy(delivery)
	}
	return wasWritten(cluster)
}

// failIfCannotRollBack marks a cluster that cannot be rolled back.
func (s *stepper) failIfCannotRollBack(cluster *fleetv1.ClusterStatus, delivery *fleetv1.Delivery) bool {
	switch why, skip := s.skips.Reason(cluster.ClusterName); {
	case skip:
		failRollback(cluster, cluster.Phase, why)
	case !WrittenBy(s.Run, delivery):
		failRollback(cluster, cluster.Phase, "its Delivery was deleted or replaced")
	case LastHealthy(delivery) == nil:
		failRollback(cluster, cluster.Phase, "no earlier content was healthy on it")
	}
	return cluster.Stranded
}

// checkRollingBack looks at a cluster that is being rolled back.
func (s *stepper) checkRollingBack(stage *Stage, cluster *fleetv1.ClusterStatus) {
	delivery := s.Deliveries[cluster.ClusterName]
	progress, detail := notWritten, notWrittenMessage
	if WrittenBy(s.Run, delivery) && atLastHealthy(delivery) {
		progress, detail = reportedProgress(delivery)
	}
	switch target, exists := s.Targets[cluster.ClusterName]; {
	case progress == healthy:
		finish(cluster, fleetv1.ClusterRolledBack, cluster.Message)
	case !exists:
		finish(cluster, fleetv1.ClusterSkipped, "its SyncTarget was deleted")
	case s.failIfCannotRollBack(cluster, delivery):
		cluster.Phase = fleetv1.ClusterFailed
	case progress == stalled:
		failRollback(cluster, fleetv1.ClusterFailed, detail)
	case progress == inProgress && !target.Ready.IsTrue():
		// Waiting would keep the clusters behind it on the bad release.
		failRollback(cluster, fleetv1.ClusterFailed, "its SyncTarget is not Ready; it goes back when it returns")
	case s.timedOut(cluster, progress, stage.Timeout):
		failRollback(cluster, fleetv1.ClusterFailed, fmt.Sprintf("not healthy after %s: %s", stage.Timeout, detail))
	case progress == notWritten:
		s.deliverLastHealthy(delivery)
	}
}

// deliverLastHealthy sets no deadline: however late a cluster returns, it should leave the bad release.
func (s *stepper) deliverLastHealthy(delivery *fleetv1.Delivery) {
	spec := *delivery.Spec.DeepCopy()
	spec.LastHealthy, spec.ReleaseTime = LastHealthy(delivery).DeepCopy(), spec.LastHealthyReleaseTime
	spec.State, spec.DeliveryContent, spec.Rollback, spec.ApplyDeadline = fleetv1.DeliveryPresent, *spec.LastHealthy, true, nil
	s.step.Deliveries = append(s.step.Deliveries, spec)
}

func atLastHealthy(delivery *fleetv1.Delivery) bool {
	last := LastHealthy(delivery)
	return last != nil && manifest.SameContent(delivery.Spec.DeliveryContent, *last)
}

func failRollback(cluster *fleetv1.ClusterStatus, phase fleetv1.ClusterPhase, why string) {
	message := "not rolled back: " + why
	if cluster.Message != "" && cluster.Message != why {
		message += "; before that: " + cluster.Message
	}
	cluster.Stranded = true
	finish(cluster, phase, message)
}
