package rollout

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// Claim is a run's standing towards its Placement, which one run at a time may hold.
type Claim struct {
	Standing Standing
	// Why explains Queued and Void.
	Why conditions.State
}

// Standing says whether a run has its Placement.
type Standing int

const (
	// Unclaimed is a run that does not hold the Placement and, not being started, does not want it.
	Unclaimed Standing = iota
	// Free is a run that should take the Placement now.
	Free
	// Held is the run that has the Placement.
	Held
	// Queued is a run that waits for another.
	Queued
	// Void is a run that must end, and write nothing more.
	Void
)

// ClaimOn returns an active run's standing. The placement is nil when it is known to be gone,
// and peers are the runs of the same Placement.
func ClaimOn(placement *fleetv1.Placement, run *fleetv1.UpdateRun, peers []fleetv1.UpdateRun) Claim {
	switch {
	case placement == nil:
		return Claim{Void, conditions.False(fleetv1.ReasonPlacementNotFound, "Placement %s was deleted", run.Spec.PlacementName)}
	case Holds(run, placement):
		return keepOrYield(run, peers)
	case !Started(run):
		return Claim{Standing: Unclaimed}
	case stale(run, placement):
		return Claim{Void, conditions.False(fleetv1.ReasonStale, "the newer run %s has taken Placement %s, so this one could downgrade it; create a new run",
			placement.Status.LastRun.Name, placement.Name)}
	}
	if holder := placement.Status.ActiveRun; holder != "" {
		cure := "let it finish, or stop it and name it in this run's spec.supersedes"
		if run.Spec.Supersedes == holder {
			cure = "this run takes over once that one's spec.started is false"
		}
		return Claim{Queued, conditions.False(fleetv1.ReasonWaitingForPlacement, "run %s holds Placement %s; %s", holder, placement.Name, cure)}
	}
	first := run
	for i := range peers {
		if peer := &peers[i]; InLine(peer) && !stale(peer, placement) && ahead(peer, first, placement) {
			first = peer
		}
	}
	if first.Name != run.Name {
		return Claim{Queued, conditions.False(fleetv1.ReasonWaitingForPlacement, "run %s is ahead in line", first.Name)}
	}
	return Claim{Standing: Free}
}

// keepOrYield lets the holder end itself, so that it has stopped writing before the next begins.
func keepOrYield(holder *fleetv1.UpdateRun, peers []fleetv1.UpdateRun) Claim {
	for i := range peers {
		if peer := &peers[i]; !Started(holder) && InLine(peer) && peer.Spec.Supersedes == holder.Name && !initializedTime(peer).Before(initializedTime(holder)) {
			return Claim{Void, conditions.False(fleetv1.ReasonSuperseded, "run %s took over", peer.Name)}
		}
	}
	return Claim{Standing: Held}
}

func stale(run *fleetv1.UpdateRun, placement *fleetv1.Placement) bool {
	last := placement.Status.LastRun
	return last != nil && initializedTime(run).Before(&last.InitializedTime)
}

// InLine reports whether run has, or wants, its Placement.
func InLine(run *fleetv1.UpdateRun) bool {
	return Active(run) && Started(run) && run.DeletionTimestamp.IsZero()
}

// Holds reports whether this very run, not an earlier one of its name, has the Placement.
func Holds(run *fleetv1.UpdateRun, placement *fleetv1.Placement) bool {
	lock := placement.Status
	return lock.ActiveRun == run.Name && lock.LastRun != nil && lock.LastRun.UID == run.UID
}

// Take records in the Placement's status that run holds it.
func Take(placement *fleetv1.Placement, run *fleetv1.UpdateRun) {
	placement.Status.ActiveRun = run.Name
	placement.Status.LastRun = &fleetv1.RunRecord{Name: run.Name, UID: run.UID, InitializedTime: *initializedTime(run)}
}

// ahead orders the line by initialization, so that no run in it makes another stale. Only a run
// that has taken over from the last holder goes first: it is the fix that someone is waiting for.
func ahead(a, b *fleetv1.UpdateRun, placement *fleetv1.Placement) bool {
	if last := placement.Status.LastRun; last != nil && (a.Spec.Supersedes == last.Name) != (b.Spec.Supersedes == last.Name) {
		return a.Spec.Supersedes == last.Name
	}
	return cmp.Or(initializedTime(a).Compare(initializedTime(b).Time), cmp.Compare(a.Name, b.Name)) < 0
}

func initializedTime(run *fleetv1.UpdateRun) *metav1.MicroTime {
	return cmp.Or(run.Status.InitializedTime, &metav1.MicroTime{Time: run.CreationTimestamp.Time})
}
