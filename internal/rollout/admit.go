package rollout

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// admit fills a stage's free slots with Ready clusters, in order.
func (s *stepper) admit(stage *stage) {
	if !s.started {
		stage.ReadinessWait, _ = s.time(stage.ReadinessWait, stage.timeout)
		return
	}
	next, unready := s.lineUp(stage)
	s.await(stage, unready)
	// Every failure that can be known now counts before anything is admitted.
	if stage.overBudget() {
		stage.ReadinessWait = nil
		return
	}
	for _, admission := range next {
		s.begin(admission.cluster, stage.timeout)
		s.deliver(stage, admission.cluster, admission.content)
	}
}

type admission struct {
	cluster *fleetv1.ClusterStatus
	content fleetv1.DeliveryContent
}

// lineUp picks the clusters for the free slots. It also returns those that are left if none of
// them is Ready, and otherwise nil.
func (s *stepper) lineUp(stage *stage) (next []admission, unready []*fleetv1.ClusterStatus) {
	slots := int(stage.concurrency - stage.recount().Updating)
	for cluster := range stage.in(fleetv1.ClusterPending) {
		switch why, skip := s.passedOver(stage, cluster.ClusterName); {
		case skip:
			finish(cluster, fleetv1.ClusterSkipped, why)
		case !s.Targets[cluster.ClusterName].Ready.IsTrue():
			unready = append(unready, cluster)
		case len(next) >= slots:
			return next, nil
		default:
			if content, ok := s.resolve(stage, cluster); ok {
				next = append(next, admission{cluster, content})
			}
		}
	}
	return next, unready
}

// passedOver says whether, and why, a cluster that has not begun never will.
func (s *stepper) passedOver(stage *stage, cluster string) (why string, skip bool) {
	if why, skip = s.skipped(cluster); !skip && stage.removes && s.Selector.Matches(s.Targets[cluster].Labels) {
		return "the Placement selects it again", true
	}
	return why, skip
}

// resolve fails the cluster if the snapshot cannot be made to fit it, as when one of its
// variables was removed after the run initialized.
func (s *stepper) resolve(stage *stage, cluster *fleetv1.ClusterStatus) (fleetv1.DeliveryContent, bool) {
	if stage.removes {
		return fleetv1.DeliveryContent{ResourceSnapshotIndex: s.Run.Status.ResourceSnapshotIndexUsed}, true
	}
	content, err := s.Resolve(cluster.ClusterName)
	if err != nil {
		failUntouched(cluster, err.Error())
	}
	return content, err == nil
}

// await gives the clusters that are not Ready the stage's timeout, in running time.
func (s *stepper) await(stage *stage, unready []*fleetv1.ClusterStatus) {
	if len(unready) == 0 {
		stage.ReadinessWait = nil
		return
	}
	var reached bool
	if stage.ReadinessWait, reached = s.time(stage.ReadinessWait, stage.timeout); !reached {
		s.waits = append(s.waits, conditions.False(fleetv1.ReasonWaitingForTargets, "waiting for %s to be Ready", namesOf(unready)))
		return
	}
	for _, cluster := range unready {
		why := fmt.Sprintf("not Ready for %s", stage.timeout)
		if ready := s.Targets[cluster.ClusterName].Ready; ready.IsPresent() {
			why += ": " + ready.Message
		}
		failUntouched(cluster, why)
	}
}

// settle looks at a cluster in flight.
func (s *stepper) settle(stage *stage, cluster *fleetv1.ClusterStatus) {
	v, detail := judge(s.Run, stage.state(), s.Deliveries[cluster.ClusterName])
	switch why, skip := s.skipped(cluster.ClusterName); {
	case v == healthy:
		finish(cluster, fleetv1.ClusterSucceeded, "")
	case skip:
		finish(cluster, fleetv1.ClusterSkipped, why)
	case v == stalled:
		finish(cluster, fleetv1.ClusterFailed, detail)
	case !s.timedOut(cluster, v, stage.timeout):
		if v != undelivered {
			return
		}
		if content, ok := s.resolve(stage, cluster); ok {
			s.deliver(stage, cluster, content)
		}
	case v == undelivered:
		failUntouched(cluster, detail)
	case stage.removes:
		finish(cluster, fleetv1.ClusterFailed, fmt.Sprintf("not removed after %s: %s", stage.timeout, detail))
	default:
		finish(cluster, fleetv1.ClusterFailed, fmt.Sprintf("not healthy after %s: %s", stage.timeout, detail))
	}
}

func (s *stepper) deliver(stage *stage, cluster *fleetv1.ClusterStatus, content fleetv1.DeliveryContent) {
	s.step.Deliver = append(s.step.Deliver, fleetv1.DeliverySpec{
		PlacementName:   s.Run.Spec.PlacementName,
		TargetName:      cluster.ClusterName,
		State:           stage.state(),
		DeliveryContent: content,
		DriftPolicy:     s.Run.Status.DriftPolicyUsed,
		AdoptionPolicy:  s.Run.Status.AdoptionPolicyUsed,
		ApplyDeadline:   new(metav1.NewMicroTime(cluster.StartTime.Add(stage.timeout))),
		RunName:         s.Run.Name,
		RunUID:          s.Run.UID,
	})
}

func failUntouched(cluster *fleetv1.ClusterStatus, why string) {
	cluster.Untouched = true
	finish(cluster, fleetv1.ClusterFailed, "left untouched: "+why)
}
