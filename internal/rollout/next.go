package rollout

import (
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// Facts are everything that the next step of an active run depends on. Only a run that holds its
// Placement needs more than Run, Claim and the times.
type Facts struct {
	Run   *fleetv1.UpdateRun
	Claim Claim
	// Selector is the Placement's targetSelector as it is now.
	Selector labels.Selector
	// Targets are by name. One that is absent is known to be deleted.
	Targets map[string]Target
	// Deliveries are the Placement's, by cluster name. Those that [Written] names are at least as
	// new as this run's last write to them.
	Deliveries map[string]*fleetv1.Delivery
	// Approvals are the ApprovalRequests that [Undecided] names, where they exist.
	Approvals map[string]fleetv1.ApprovalRequestSpec
	// Resolve returns what the run's snapshot means for a cluster.
	Resolve func(cluster string) (fleetv1.DeliveryContent, error)
	Now     time.Time
	// UpSince is when this manager began to act. It cannot have written anything before that.
	UpSince time.Time
}

// Step is what to do next, in this order.
type Step struct {
	// Status must be stored first, locked on the resourceVersion of Facts.Run. That lock is what
	// makes a stop exact.
	Status fleetv1.UpdateRunStatus
	// Deliver are the Deliveries that must then be written, each through [Point].
	Deliver []fleetv1.DeliverySpec
	// Ask are the ApprovalRequests that must then be created, by name.
	Ask map[string]fleetv1.ApprovalRequestSpec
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
	s.stages = stagesOf(status)

	switch {
	case s.Claim.Standing == Void:
		s.abandon(s.Claim.Why)
	case s.Claim.Standing != Held:
	case status.Rollback != nil:
		s.rollBack()
	default:
		s.rollForward()
	}
	recount(status)
	boundMessages(status)
	s.describe()
	return s.step
}

// stepper works out one Step.
type stepper struct {
	Facts

	step    Step
	stages  []stage
	started bool
	skips   sets.Set[string]

	// waits are what holds the run up, the gravest first.
	waits []conditions.State
	// outcome is present when the run ends with this step.
	outcome conditions.State
}

// abandon ends a run that may write nothing more, and so will not see its clusters finish.
func (s *stepper) abandon(why conditions.State) {
	s.outcome = why
	for cluster := range clusters(&s.step.Status) {
		if cluster.Phase == fleetv1.ClusterUpdating {
			finish(cluster, fleetv1.ClusterSkipped, "in flight when the run ended")
		}
	}
}

// skipped says whether, and why, the run must leave a cluster alone.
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
