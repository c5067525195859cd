package heartbeat

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
)

// InDoubt reports whether a Lease has expired by the syncer's own clock, while an [Observer] that
// began at upSince may have yet to notice. Later on that clock counts for nothing, as it may be wrong.
func InDoubt(lease *coordinationv1.Lease, upSince, now time.Time) bool {
	term := termOf(lease)
	return lease.Spec.RenewTime != nil && now.Sub(lease.Spec.RenewTime.Time) > term && now.Sub(upSince) < 2*term
}
