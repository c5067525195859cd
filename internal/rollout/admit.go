package rollout

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// admit fills a stage's free slots with Ready clusters, in order.
func (s *stepper) admit(stage *Stage) {
	if s.paused {
		stage.ReadinessWait, _ = s.runStopwatch(stage.ReadinessWait, stage.Timeout)
		return
	}
	next, waiting := s.pickClusters(stage)
	s.waitForBlocked(stage, waiting, len(next) > 0)
	// Every failure that can be known now counts before anything is admitted.
	if stage.overBudget() {
		stage.ReadinessWait = nil
		return
	}
	for _, admission := range next {
		s.markUpdating(admission.cluster, stage.Timeout)
		s.deliver(stage, admission.cluster, admission.content)
	}
}

type admission struct {
	cluster *fleetv1.ClusterStatus
	content fleetv1.DeliveryContent
}

// pickClusters picks the clusters for the free slots. It also returns those that are left if none of
// them can be admitted, and otherwise nil.
func (s *stepper) pickClusters(stage *Stage) (next []admission, waiting []blocked) {
	slots := int(stage.MaxConcurrency - stage.recount().Updating)
	for cluster := range stage.in(fleetv1.ClusterPending) {
		if why, skip := s.skipReasonIn(stage, cluster.ClusterName); skip {
			finish(cluster, fleetv1.ClusterSkipped, why)
			continue
		}
		switch blocker := s.blockerOf(stage, cluster.ClusterName); {
		case blocker.IsPresent():
			waiting = append(waiting, blocked{blocker, cluster})
		case !s.passedChecks(stage, cluster.ClusterName):
		case len(next) >= slots:
			return next, nil
		default:
			if content, ok := s.resolve(stage, cluster); ok {
				next = append(next, admission{cluster, content})
			}
		}
	}
	return next, waiting
}

// skipReasonIn says whether, and why, a Pending cluster is skipped.
func (s *stepper) skipReasonIn(stage *Stage, cluster string) (why string, skip bool) {
	switch why, skip = s.skips.Reason(cluster); {
	case skip:
	case s.Run.Spec.CatchUp:
		return s.catchUpSkipReason(stage, cluster)
	case stage.IsDeletion && s.Selector.Matches(s.Targets[cluster].Labels):
		return "the Placement selects it again", true
	}
	return why, skip
}

// resolve fails the cluster if the snapshot cannot be made to fit it, as when one of its
// variables was removed after the run initialized.
func (s *stepper) resolve(stage *Stage, cluster *fleetv1.ClusterStatus) (fleetv1.DeliveryContent, bool) {
	if stage.IsDeletion {
		return fleetv1.DeliveryContent{}, true
	}
	content, err := s.Resolve(cluster.ClusterName)
	if err != nil {
		failUnwritten(cluster, err.Error())
	}
	return content, err == nil
}

// checkUpdating looks at a cluster in flight.
func (s *stepper) checkUpdating(stage *Stage, cluster *fleetv1.ClusterStatus) {
	progress, detail := progressOf(s.Run, stage.deliveryState(), s.Deliveries[cluster.ClusterName])
	switch why, skip := s.skips.Reason(cluster.ClusterName); {
	case progress == healthy:
		finish(cluster, fleetv1.ClusterSucceeded, "")
	case skip:
		if s.endApply(cluster) {
			finish(cluster, fleetv1.ClusterSkipped, why)
		}
	case progress == notWritten && s.isBeforeManager(cluster.StartTime) && s.windowBlocker(stage, cluster.ClusterName).IsPresent():
		// Its window closed while no manager was there to write its Delivery.
		finish(cluster, fleetv1.ClusterPending, "")
	case s.wasEnded(cluster) && !s.expired(cluster.StartTime.Add(stage.Timeout)):
		// The skip was taken back.
		s.deliver(stage, cluster, s.Deliveries[cluster.ClusterName].Spec.DeliveryContent)
	case progress == stalled:
		// The syncer of a cluster that it cannot reach gives up at the same deadline.
		cluster.Offline = !s.Targets[cluster.ClusterName].Ready.IsTrue()
		finish(cluster, fleetv1.ClusterFailed, detail)
	case !s.timedOut(cluster, progress, stage.Timeout):
		if progress != notWritten {
			return
		}
		if content, ok := s.resolve(stage, cluster); ok {
			s.deliver(stage, cluster, content)
		}
	case progress == notWritten:
		failUnwritten(cluster, detail)
	case stage.IsDeletion:
		finish(cluster, fleetv1.ClusterFailed, fmt.Sprintf("not removed after %s: %s", stage.Timeout, detail))
	default:
		cluster.Offline = !s.Targets[cluster.ClusterName].Ready.IsTrue()
		finish(cluster, fleetv1.ClusterFailed, fmt.Sprintf("not healthy after %s: %s", stage.Timeout, detail))
	}
}

func (s *stepper) deliver(stage *Stage, cluster *fleetv1.ClusterStatus, content fleetv1.DeliveryContent) {
	spec := stage.DeliverySpec(s.Run, cluster.ClusterName, content)
	spec.ApplyDeadline = new(metav1.NewMicroTime(cluster.StartTime.Add(stage.Timeout)))
	// Healthy pods do not make content one to return to, if it has not passed its checks.
	if current := s.Deliveries[cluster.ClusterName]; current != nil && !stage.IsDeletion && s.Unproven.Has(Write{current.Spec.RunUID, cluster.ClusterName}) {
		keepLastHealthy(&spec, current)
	}
	s.step.Deliveries = append(s.step.Deliveries, spec)
}

// endApply brings the deadline of a cluster in flight forward, so that its syncer begins no more
// writes. It reports whether that is done. The cluster stays in flight until then, so no crash loses it.
func (s *stepper) endApply(cluster *fleetv1.ClusterStatus) (done bool) {
	delivery := s.Deliveries[cluster.ClusterName]
	if _, exists := s.Targets[cluster.ClusterName]; !exists || !WrittenBy(s.Run, delivery) || !mayStillWrite(delivery, s.Now) {
		return true
	}
	spec := *delivery.Spec.DeepCopy()
	// A time in the past, since the syncer's clock may be behind.
	spec.ApplyDeadline = InitializedTime(s.Run)
	s.step.Deliveries = append(s.step.Deliveries, spec)
	return false
}

// wasEnded reports whether the Delivery of a cluster in flight has the deadline that endApply gives.
func (s *stepper) wasEnded(cluster *fleetv1.ClusterStatus) bool {
	delivery := s.Deliveries[cluster.ClusterName]
	return WrittenBy(s.Run, delivery) && cluster.StartTime != nil && InitializedTime(s.Run).Equal(delivery.Spec.ApplyDeadline)
}

func failUnwritten(cluster *fleetv1.ClusterStatus, why string) {
	cluster.Untouched = true
	finish(cluster, fleetv1.ClusterFailed, "left untouched: "+why)
}
