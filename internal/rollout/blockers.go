package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// Blocker keeps a cluster from being admitted for now. The zero Blocker is none.
type Blocker struct {
	Reason conditions.Reason
	// Message is about the cluster, without its name.
	Message string
	Kind    BlockerKind
	// Until is when it ends, if that is known.
	Until time.Time
}

// BlockerKind says what will end a Blocker.
type BlockerKind int

const (
	// Unattended is one that nothing is under way to end. Only these count against a stage's timeout.
	Unattended BlockerKind = iota
	// Attended is one that a run or the time will end, or the person who has caused it.
	Attended
	// CatchingUp is one that a catch-up run will end. That stops at no gate.
	CatchingUp
)

// IsPresent reports whether b is anything but the zero Blocker.
func (b Blocker) IsPresent() bool { return b.Reason != "" }

// DelaysCatchUp reports whether a catch-up run leaves the cluster to a later one. To wait would keep
// the clusters that join meanwhile waiting too.
func (b Blocker) DelaysCatchUp() bool { return b.IsPresent() && b.Kind != CatchingUp }

// Blocker returns what is in the way in the SyncTarget itself.
func (t Target) Blocker() Blocker {
	switch {
	case t.Suspended:
		return Blocker{Reason: fleetv1.ReasonSuspended, Message: "its SyncTarget is suspended", Kind: Attended}
	case !t.Ready.IsTrue():
		return Blocker{Reason: fleetv1.ReasonWaitingForTargets, Message: "its SyncTarget is not Ready", Kind: Unattended}
	}
	return Blocker{}
}

type blocked struct {
	Blocker
	cluster *fleetv1.ClusterStatus
}

func (s *stepper) blockerOf(stage *Stage, cluster string) Blocker {
	// The window comes first, so that a cluster which is switched off outside it does not time out.
	if blocker := cmp.Or(s.windowBlocker(stage, cluster), s.Targets[cluster].Blocker()); blocker.IsPresent() || s.Dependencies == nil {
		return blocker
	}
	return s.Dependencies(cluster, stage.deliveryState())
}

// waitForBlocked gives the clusters that nothing attends to the stage's timeout, in running time.
func (s *stepper) waitForBlocked(stage *Stage, all []blocked, admits bool) {
	var attended, unattended []blocked
	for _, b := range all {
		if b.Kind == Unattended {
			unattended = append(unattended, b)
		} else {
			attended = append(attended, b)
		}
	}
	s.awaitWindows(stage, attended)
	var reached bool
	switch {
	case len(unattended) > 0:
		if stage.ReadinessWait, reached = s.runStopwatch(stage.ReadinessWait, stage.Timeout); !reached {
			s.describeBlocked(unattended)
		}
	case !admits && slices.ContainsFunc(attended, func(b blocked) bool { return b.Reason == fleetv1.ReasonWaitingForWindow }):
		// To begin anew at each opening would never end, with a window that is shorter than the timeout.
		s.pauseStopwatch(stage.ReadinessWait)
	default:
		stage.ReadinessWait = nil
	}
	if s.describeBlocked(attended); !reached {
		return
	}
	for _, b := range unattended {
		why := fmt.Sprintf("after %s, %s", stage.Timeout, b.Message)
		if ready := s.Targets[b.cluster.ClusterName].Ready; b.Reason == fleetv1.ReasonWaitingForTargets {
			why = fmt.Sprintf("not Ready for %s: %s", stage.Timeout, cmp.Or(ready.Message, "its syncer has not reported"))
		}
		failUnwritten(b.cluster, why)
	}
}

// describeBlocked adds a wait for each of the first few causes.
func (s *stepper) describeBlocked(all []blocked) {
	const maxCauses = 3
	var causes []Blocker
	clusters := map[Blocker][]*fleetv1.ClusterStatus{}
	for _, b := range all {
		if clusters[b.Blocker] == nil {
			causes = append(causes, b.Blocker)
		}
		clusters[b.Blocker] = append(clusters[b.Blocker], b.cluster)
	}
	// What needs a person comes first, and then the next to end.
	slices.SortStableFunc(causes, func(a, b Blocker) int { return a.Until.Compare(b.Until) })
	for _, cause := range causes[:min(len(causes), maxCauses)] {
		wait := conditions.False(cause.Reason, "waiting on %s, where %s", namesOf(clusters[cause]), cause.Message)
		switch cause.Reason {
		case fleetv1.ReasonWaitingForTargets:
			wait.Message = fmt.Sprintf("waiting for %s to be Ready", namesOf(clusters[cause]))
		case fleetv1.ReasonSuspended:
			wait = waitForResume(clusters[cause])
		}
		s.waits = append(s.waits, wait)
	}
}

func (s *stepper) suspendedAmong(list []*fleetv1.ClusterStatus) []*fleetv1.ClusterStatus {
	return slices.DeleteFunc(slices.Clone(list), func(cluster *fleetv1.ClusterStatus) bool { return !s.Targets[cluster.ClusterName].Suspended })
}

func waitForResume(suspended []*fleetv1.ClusterStatus) conditions.State {
	return conditions.False(fleetv1.ReasonSuspended, "waiting for %s to be resumed", namesOf(suspended))
}
