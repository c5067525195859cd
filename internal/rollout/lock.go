package rollout

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// Lock says whether a run holds its Placement's lock, which one run at a time may.
type Lock struct {
	State LockState
	// Why explains LockQueued and MustAbort. With LockHeld, it says why a catch-up run must begin no other cluster.
	Why conditions.State
}

// LockState says whether a run has its Placement's lock.
type LockState int

const (
	// LockNotWanted is a run that does not hold the Placement and, not being started, does not want it.
	LockNotWanted LockState = iota
	// LockAvailable is a run that should take the Placement now.
	LockAvailable
	// LockHeld is the run that has the Placement.
	LockHeld
	// LockQueued is a run that waits for another.
	LockQueued
	// MustAbort is a run that must end, and begin nothing more.
	MustAbort
)

// LockFor returns an active run's Lock. The placement is nil when it is known to be gone,
// and peers are the runs of the same Placement.
func LockFor(placement *fleetv1.Placement, run *fleetv1.UpdateRun, peers []fleetv1.UpdateRun) Lock {
	switch {
	case placement == nil:
		return Lock{MustAbort, conditions.False(fleetv1.ReasonPlacementNotFound, "Placement %s was deleted", run.Spec.PlacementName)}
	case run.Spec.CatchUp:
		return catchUpLockFor(placement, run, peers)
	case HoldsLock(run, placement):
		return checkSuperseded(run, peers)
	case !Started(run):
		return Lock{State: LockNotWanted}
	case IsStale(run, placement):
		return Lock{MustAbort, conditions.False(fleetv1.ReasonStale, "the newer run %s has taken Placement %s, so this one could downgrade it; create a new run",
			placement.Status.LastRun.Name, placement.Name)}
	}
	if holder := placement.Status.ActiveRun; holder != "" {
		cure := "let it finish, or stop it and name it in this run's spec.supersedes"
		if run.Spec.Supersedes == holder {
			cure = "this run takes over once that one's spec.started is false"
		}
		return Lock{LockQueued, conditions.False(fleetv1.ReasonWaitingForPlacement, "run %s holds Placement %s; %s", holder, placement.Name, cure)}
	}
	if catchUp := placement.Status.CatchUpRun; catchUp != nil {
		return Lock{LockQueued, conditions.False(fleetv1.ReasonWaitingForPlacement, "the catch-up run %s is finishing its clusters in flight", catchUp.Name)}
	}
	first := run
	for i := range peers {
		if peer := &peers[i]; WantsLock(peer) && !peer.Spec.CatchUp && !IsStale(peer, placement) && goesBefore(peer, first, placement) {
			first = peer
		}
	}
	if first.Name != run.Name {
		return Lock{LockQueued, conditions.False(fleetv1.ReasonWaitingForPlacement, "run %s is ahead in line", first.Name)}
	}
	return Lock{State: LockAvailable}
}

// checkSuperseded lets the holder end itself, so that it has stopped writing before the next begins.
func checkSuperseded(holder *fleetv1.UpdateRun, peers []fleetv1.UpdateRun) Lock {
	for i := range peers {
		if peer := &peers[i]; !Started(holder) && WantsLock(peer) && peer.Spec.Supersedes == holder.Name && MaySupersede(peer, holder) {
			return Lock{MustAbort, conditions.False(fleetv1.ReasonSuperseded, "run %s took over", peer.Name)}
		}
	}
	return Lock{State: LockHeld}
}

// MaySupersede reports whether a run is new enough to take over from the holder of the lock.
func MaySupersede(run, holder *fleetv1.UpdateRun) bool {
	return Initialized(run) && !InitializedTime(run).Before(InitializedTime(holder))
}

// IsStale reports whether a run that has initialized later has taken the Placement.
func IsStale(run *fleetv1.UpdateRun, placement *fleetv1.Placement) bool {
	last := placement.Status.LastRun
	return last != nil && InitializedTime(run).Before(&last.InitializedTime)
}

// WantsLock reports whether run has, or wants, its Placement.
func WantsLock(run *fleetv1.UpdateRun) bool {
	return Active(run) && Started(run) && run.DeletionTimestamp.IsZero()
}

// HoldsLock reports whether this very run, not an earlier one of its name, has the Placement.
func HoldsLock(run *fleetv1.UpdateRun, placement *fleetv1.Placement) bool {
	lock := placement.Status
	if run.Spec.CatchUp {
		return lock.CatchUpRun != nil && lock.CatchUpRun.UID == run.UID
	}
	return lock.ActiveRun == run.Name && lock.LastRun != nil && lock.LastRun.UID == run.UID
}

// TakeLock records in the Placement's status that run holds it.
func TakeLock(placement *fleetv1.Placement, run *fleetv1.UpdateRun) {
	if record := (&fleetv1.RunRecord{Name: run.Name, UID: run.UID, InitializedTime: *InitializedTime(run)}); run.Spec.CatchUp {
		placement.Status.CatchUpRun = record
	} else {
		placement.Status.ActiveRun, placement.Status.LastRun = run.Name, record
	}
}

// LockHolders names the runs that have the Placement's locks.
func LockHolders(placement *fleetv1.Placement) (names []string) {
	if name := placement.Status.ActiveRun; name != "" {
		names = append(names, name)
	}
	if record := placement.Status.CatchUpRun; record != nil {
		names = append(names, record.Name)
	}
	return names
}

// ReleaseLock records in the Placement's status that no run of this name holds it.
func ReleaseLock(placement *fleetv1.Placement, run string) {
	if placement.Status.ActiveRun == run {
		placement.Status.ActiveRun = ""
	}
	if record := placement.Status.CatchUpRun; record != nil && record.Name == run {
		placement.Status.CatchUpRun = nil
	}
}

// goesBefore orders the waiting runs by initialization, so that none makes another stale. Only a run
// that has taken over from the last holder goes first: it is the fix that someone is waiting for.
func goesBefore(a, b *fleetv1.UpdateRun, placement *fleetv1.Placement) bool {
	if last := placement.Status.LastRun; last != nil && (a.Spec.Supersedes == last.Name) != (b.Spec.Supersedes == last.Name) {
		return a.Spec.Supersedes == last.Name
	}
	return cmp.Or(InitializedTime(a).Compare(InitializedTime(b).Time), cmp.Compare(a.Name, b.Name)) < 0
}

// InitializedTime orders runs. It is the creation time of one that has not initialized.
func InitializedTime(run *fleetv1.UpdateRun) *metav1.MicroTime {
	return cmp.Or(run.Status.InitializedTime, &metav1.MicroTime{Time: run.CreationTimestamp.Time})
}
