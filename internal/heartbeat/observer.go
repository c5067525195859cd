package heartbeat

import (
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// Observer is the manager's side. It times heartbeats by when it sees them, never by the time
// written in them, so the syncers' clocks do not matter. The zero value is ready to use.
type Observer struct {
	mutex        sync.Mutex
	observations map[types.NamespacedName]observation
}

type observation struct {
	renewTime time.Time
	seen      time.Time
}

// Observe returns what a target's Lease says at now, and when that expires (zero if it does not).
//
// A Lease seen for the first time gets a full term, so a manager restart marks nothing lost. A Lease
// that wasLost stays lost after a restart, until it is renewed.
func (o *Observer) Observe(target types.NamespacedName, lease *coordinationv1.Lease, wasLost bool, now time.Time) (Report, time.Time) {
	if lease.Spec.RenewTime == nil {
		return Report{Connected: Waiting()}, time.Time{}
	}
	firstSeen := now
	if wasLost {
		firstSeen = time.Time{}
	}
	seen := o.see(target, lease.Spec.RenewTime.Time, firstSeen, now)
	if holderOf(lease) == "" {
		return Report{Connected: conditions.False(fleetv1.ReasonHeartbeatLost, "the syncer has stopped")}, time.Time{}
	}
	expiry := seen.Add(termOf(lease))
	if !now.Before(expiry) {
		return Report{Connected: conditions.False(fleetv1.ReasonHeartbeatLost, "no heartbeat for %s", termOf(lease))}, time.Time{}
	}
	return reportOn(lease), expiry
}

// see returns when renewTime was first seen.
func (o *Observer) see(target types.NamespacedName, renewTime, ifUnknown, now time.Time) time.Time {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.observations == nil {
		o.observations = map[types.NamespacedName]observation{}
	}
	switch last, known := o.observations[target]; {
	case !known:
		o.observations[target] = observation{renewTime, ifUnknown}
	case !last.renewTime.Equal(renewTime):
		o.observations[target] = observation{renewTime, now}
	}
	return o.observations[target].seen
}

// Forget drops a deleted target.
func (o *Observer) Forget(target types.NamespacedName) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	delete(o.observations, target)
}

func holderOf(lease *coordinationv1.Lease) string {
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}

func termOf(lease *coordinationv1.Lease) time.Duration {
	term := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	// Or a stolen token could hold the Lease for years after it is revoked.
	if IsForPull(lease) {
		return min(term, Term(intervalOf(lease)))
	}
	return term
}
