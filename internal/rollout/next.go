package rollout

import (
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/check"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/window"
)

// Facts are everything that the next step of an active run depends on. Only a run that holds the
// Placement's lock, or is being superseded, needs more than Run, Lock and the times.
type Facts struct {
	Run  *fleetv1.UpdateRun
	Lock Lock
	// Selector is the Placement's targetSelector as it is now.
	Selector labels.Selector
	// Suspended is the Placement's spec.suspend as it is now.
	Suspended bool
	// Dependencies says what other Placements keep a cluster from being given this state. It may be nil.
	Dependencies func(cluster string, state fleetv1.DeliveryState) Blocker
	// Windows are the Placement's as they are now. They may be nil.
	Windows *window.Set
	// Targets are by name. One that is absent is known to be deleted.
	Targets map[string]Target
	// Deliveries are the Placement's, by cluster name. Those that [WrittenClusters] names are at least as
	// new as this run's last write to them.
	Deliveries map[string]*fleetv1.Delivery
	// Approvals are the ApprovalRequests that [PendingApprovals] names, where they exist.
	Approvals map[string]fleetv1.ApprovalRequestSpec
	// Checks are this run's.
	Checks map[check.Key]*fleetv1.Check
	// Unproven are the updates by earlier runs that have had a Check after them, which has not passed.
	Unproven sets.Set[Write]
	// Resolve returns what the run's snapshot means for a cluster.
	Resolve func(cluster string) (fleetv1.DeliveryContent, error)
	Now     time.Time
	// ManagerStart is when this manager began to act. It cannot have written anything before that.
	ManagerStart time.Time
}

// Write is one run's update of one cluster.
type Write struct {
	Run     types.UID
	Cluster string
}

// Step is what to do next, in this order.
type Step struct {
	// Status must be stored first, locked on the resourceVersion of Facts.Run. That lock is what
	// makes a stop exact.
	Status fleetv1.UpdateRunStatus
	// Deliveries are the Deliveries that must then be written, each through [SetDeliverySpec].
	Deliveries []fleetv1.DeliverySpec
	// ApprovalRequests are the ApprovalRequests that must then be created, by name.
	ApprovalRequests map[string]fleetv1.ApprovalRequestSpec
	// Checks are the Checks that must then be created.
	Checks []fleetv1.CheckSpec
	// Deadline is when to look again if nothing happens. It is zero when there is no need.
	Deadline time.Time
}

// Next decides an active run's next step. It does not change facts.
func Next(facts Facts) Step {
	s := &stepper{
		Facts:   facts,
		step:    Step{Status: CurrentStatus(facts.Run)},
		started: Started(facts.Run),
		paused:  !Started(facts.Run) || facts.Suspended,
		skips:   SkipsOf(facts.Run, facts.Targets),
	}
	// Times in the status have microseconds, so deadlines come out the same after a round trip.
	s.Now = s.Now.Truncate(time.Microsecond)
	status := &s.step.Status
	s.stages = Stages(status)
	for _, stage := range s.stages {
		stage.NextWindowTime = nil // The stage that still waits for one sets it again.
	}

	switch {
	case s.Lock.State == MustAbort:
		s.abort(s.Lock.Why)
	case s.Lock.State != LockHeld:
	case status.Rollback != nil:
		s.rollBack()
	default:
		s.rollForward()
	}
	recount(status)
	limitMessages(status)
	s.describe()
	return s.step
}

// stepper works out one Step.
type stepper struct {
	Facts

	step    Step
	stages  []Stage
	started bool
	// paused is true of a run that is stopped, or whose Placement is suspended.
	paused bool
	skips  Skips
	// isUnhealthy is true once the health check is found to hold the run.
	isUnhealthy bool

	// waits are what the run is waiting for, the most serious first.
	waits []conditions.State
	// outcome is present when the run ends with this step.
	outcome conditions.State
}

// abort ends a run that will not see its clusters finish, once it has ended their applies.
func (s *stepper) abort(why conditions.State) {
	for cluster := range clusters(&s.step.Status) {
		if cluster.Phase == fleetv1.ClusterUpdating && s.endApply(cluster) {
			finish(cluster, fleetv1.ClusterSkipped, "in flight when the run ended")
		}
	}
	if len(s.step.Deliveries) == 0 {
		s.outcome = why
	}
}
