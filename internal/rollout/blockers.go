package rollout

import (
	"cmp"
	"fmt"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// Blocker keeps a cluster from being admitted for now. The zero Blocker is none.
type Blocker struct {
	Reason conditions.Reason
	// Message is about the cluster, without its name.
	Message string
	Kind    BlockerKind
}

// BlockerKind says what will end a Blocker.
type BlockerKind int

const (
	// Unattended is one that nothing is under way to end. Only these count against a stage's timeout.
	Unattended BlockerKind = iota
	// Attended is one that a run will end, or the person who has caused it.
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
		return Blocker{fleetv1.ReasonSuspended, "its SyncTarget is suspended", Attended}
	case !t.Ready.IsTrue():
		return Blocker{fleetv1.ReasonWaitingForTargets, "its SyncTarget is not Ready", Unattended}
	}
	return Blocker{}
}

type blocked struct {
	Blocker
	cluster *fleetv1.ClusterStatus
}

func (s *stepper) blockerOf(stage *Stage, cluster string) Blocker {
	if blocker := s.Targets[cluster].Blocker(); blocker.IsPresent() || s.Dependencies == nil {
		return blocker
	}
	return s.Dependencies(cluster, stage.deliveryState())
}

// waitForBlocked gives the clusters that nothing attends to the stage's timeout, in running time.
func (s *stepper) waitForBlocked(stage *Stage, all []blocked) {
	var attended, unattended []blocked
	for _, b := range all {
		if b.Kind == Unattended {
			unattended = append(unattended, b)
		} else {
			attended = append(attended, b)
		}
	}
	var reached bool
	if len(unattended) == 0 {
		stage.ReadinessWait = nil
	} else if stage.ReadinessWait, reached = s.runStopwatch(stage.ReadinessWait, stage.Timeout); !reached {
		s.describeBlocked(unattended)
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

func waitForResume(suspended []*fleetv1.ClusterStatus) conditions.State {
	return conditions.False(fleetv1.ReasonSuspended, "waiting for %s to be resumed", namesOf(suspended))
}
