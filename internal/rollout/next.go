package rollout

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// Facts are everything that the next step of an active run depends on.
type Facts struct {
	Run   *fleetv1.UpdateRun
	Claim Claim
	// Targets are by name. One that is absent is known to be deleted.
	Targets map[string]Target
	// Deliveries are by cluster name, for the clusters in flight.
	Deliveries map[string]*fleetv1.Delivery
	Now        time.Time
	// UpSince is when this manager began to act. It cannot have written anything before that.
	UpSince time.Time
}

// Step is what to do next, in this order.
type Step struct {
	// Status must be stored first, locked on the resourceVersion of Facts.Run. That lock is what
	// makes a stop exact.
	Status fleetv1.UpdateRunStatus
	// Deliver are the Deliveries that must then be written.
	Deliver []fleetv1.DeliverySpec
	// Deadline is when to look again if nothing happens. It is zero when there is no need.
	Deadline time.Time
}

// Next decides an active run's next step. It does not change facts.
func Next(facts Facts) Step {
	s := &stepper{
		Facts:   facts,
		step:    Step{Status: Reaffirmed(facts.Run)},
		started: Started(facts.Run),
		skips:   sets.New(facts.Run.Spec.SkipTargets...),
	}
	// Times in the status have microseconds, so deadlines come out the same after a round trip.
	s.Now = s.Now.Truncate(time.Microsecond)
	status := &s.step.Status

	if s.Claim.Standing == Held {
		s.skipDeleted()
		for i := range status.StagesStatus {
			if !s.advance(&status.StagesStatus[i], limitsOf(status, i)) {
				break
			}
		}
	}
	recount(status)
	boundMessages(status.StagesStatus)
	s.describe()
	return s.step
}

type stepper struct {
	Facts

	step    Step
	started bool
	skips   sets.Set[string]
}

// skipDeleted drops deleted targets from every stage at once. Other skips wait for the cluster's
// turn, so that they can be taken back until then.
func (s *stepper) skipDeleted() {
	for cluster := range clusters(s.step.Status.StagesStatus) {
		if _, exists := s.Targets[cluster.ClusterName]; !exists && cluster.Phase == fleetv1.ClusterPending {
			why, _ := s.skipped(cluster.ClusterName)
			finish(cluster, fleetv1.ClusterSkipped, why)
		}
	}
}

// advance takes one stage as far as it can go, and reports whether the next may begin.
func (s *stepper) advance(stage *fleetv1.StageStatus, l limits) bool {
	for i := range stage.Clusters {
		if cluster := &stage.Clusters[i]; cluster.Phase == fleetv1.ClusterUpdating {
			s.settle(cluster, l.timeout)
		}
	}
	switch counts := count(stage.Clusters); {
	case counts.Failed > 0:
		stage.ReadinessWait = nil
	case s.started:
		s.await(stage, s.admit(stage, l.concurrency-counts.Updating, l.timeout), l.timeout)
	default:
		s.pauseWait(stage)
	}

	counts := count(stage.Clusters)
	if stage.StartTime == nil && (s.started || counts.Pending == 0) {
		stage.StartTime = new(metav1.NewTime(s.Now).Rfc3339Copy())
	}
	return complete(counts)
}

// settle looks at a cluster in flight.
func (s *stepper) settle(cluster *fleetv1.ClusterStatus, timeout time.Duration) {
	name := cluster.ClusterName
	v, detail := judge(s.Run, name, s.Deliveries[name])
	if v == healthy {
		finish(cluster, fleetv1.ClusterSucceeded, "")
		return
	}
	if why, skip := s.skipped(name); skip {
		finish(cluster, fleetv1.ClusterSkipped, why)
		return
	}
	if v == stalled {
		finish(cluster, fleetv1.ClusterFailed, detail)
		return
	}
	// A cluster admitted just before a crash is not to blame for the time that the manager was down.
	if cluster.StartTime == nil || v == undelivered && cluster.StartTime.Time.Before(s.UpSince.Truncate(time.Microsecond)) {
		cluster.StartTime = new(metav1.NewMicroTime(s.Now))
	}
	if s.expired(cluster.StartTime.Add(timeout)) {
		finish(cluster, fleetv1.ClusterFailed, fmt.Sprintf("not healthy after %s: %s", timeout, detail))
		return
	}
	if v == undelivered {
		s.deliver(cluster, timeout)
	}
}

// admit fills up to slots with Ready clusters, in order. It returns the clusters that are left
// if none of them is Ready, and otherwise nil.
func (s *stepper) admit(stage *fleetv1.StageStatus, slots int32, timeout time.Duration) (unready []*fleetv1.ClusterStatus) {
	for i := range stage.Clusters {
		cluster := &stage.Clusters[i]
		if cluster.Phase != fleetv1.ClusterPending {
			continue
		}
		switch why, skip := s.skipped(cluster.ClusterName); {
		case skip:
			finish(cluster, fleetv1.ClusterSkipped, why)
		case !s.Targets[cluster.ClusterName].Ready.IsTrue():
			unready = append(unready, cluster)
		case slots <= 0:
			return nil
		default:
			slots--
			cluster.Phase, cluster.StartTime = fleetv1.ClusterUpdating, new(metav1.NewMicroTime(s.Now))
			s.deliver(cluster, timeout)
		}
	}
	return unready
}

func (s *stepper) deliver(cluster *fleetv1.ClusterStatus, timeout time.Duration) {
	deadline := metav1.NewMicroTime(cluster.StartTime.Add(timeout))
	s.step.Deliver = append(s.step.Deliver, request(s.Run, cluster.ClusterName, &deadline))
	s.wakeAt(deadline.Time)
}

// await gives the clusters that are not Ready timeout of running time, then fails them untouched.
func (s *stepper) await(stage *fleetv1.StageStatus, unready []*fleetv1.ClusterStatus, timeout time.Duration) {
	if len(unready) == 0 {
		stage.ReadinessWait = nil
		return
	}
	if stage.ReadinessWait == nil {
		stage.ReadinessWait = &fleetv1.Stopwatch{}
	}
	wait := stage.ReadinessWait
	if wait.Since == nil {
		wait.Since = new(metav1.NewMicroTime(s.Now))
	}
	if !s.expired(wait.Since.Add(timeout - time.Duration(wait.ElapsedMilliseconds)*time.Millisecond)) {
		return
	}
	stage.ReadinessWait = nil
	for _, cluster := range unready {
		message := fmt.Sprintf("left untouched: not Ready for %s", timeout)
		if ready := s.Targets[cluster.ClusterName].Ready; ready.IsPresent() {
			message += ": " + ready.Message
		}
		finish(cluster, fleetv1.ClusterFailed, message)
	}
}

func (s *stepper) pauseWait(stage *fleetv1.StageStatus) {
	if wait := stage.ReadinessWait; wait != nil && wait.Since != nil {
		wait.ElapsedMilliseconds += s.Now.Sub(wait.Since.Time).Milliseconds()
		wait.Since = nil
	}
}

func (s *stepper) skipped(cluster string) (why string, skip bool) {
	switch target, exists := s.Targets[cluster]; {
	case s.skips.Has(cluster):
		return "named in spec.skipTargets", true
	case !exists:
		return "its SyncTarget was deleted", true
	case target.Unschedulable:
		return "its SyncTarget is unschedulable", true
	}
	return "", false
}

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

func finish(cluster *fleetv1.ClusterStatus, phase fleetv1.ClusterPhase, message string) {
	cluster.Phase, cluster.StartTime = phase, nil
	cluster.Message = conditions.Truncate(message, maxClusterMessageBytes)
}
