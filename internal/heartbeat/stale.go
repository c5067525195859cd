package heartbeat

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
)

// ExpiredBeforeStart reports whether a Lease has expired by the syncer's own clock, while an [Observer] that
// began at managerStart may have yet to notice. After that the syncer's clock is ignored, as it may be wrong.
func ExpiredBeforeStart(lease *coordinationv1.Lease, managerStart, now time.Time) bool {
	return lease.Spec.RenewTime != nil && now.Sub(lease.Spec.RenewTime.Time) > termOf(lease) && !IsObserved(lease, managerStart, now)
}

// IsObserved reports whether an [Observer] that began at managerStart has had the time to see a Lease expire.
func IsObserved(lease *coordinationv1.Lease, managerStart, now time.Time) bool {
	return now.Sub(managerStart) >= 2*termOf(lease)
}
