package updaterun

import (
	"context"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/heartbeat"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=list;watch

func (r *Reconciler) heartbeatIsStale(lease *coordinationv1.Lease) bool {
	return heartbeat.ExpiredBeforeStart(lease, r.managerStart(), r.Clock.Now())
}

// markStaleHeartbeats marks as not Ready the targets whose syncers may have died while no manager looked.
// A new manager gives every Lease a full term, so such a SyncTarget stays Ready for that long. No
// gate may open on that, so until then a run also goes by the time written in the Lease.
func (r *Reconciler) markStaleHeartbeats(ctx context.Context, run *fleetv1.UpdateRun, targets map[string]rollout.Target) error {
	cached := r.caches.of(run)
	if cached.leasesObserved {
		return nil
	}
	leases := &coordinationv1.LeaseList{}
	if err := r.Client.List(ctx, leases, client.InNamespace(run.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing Leases: %w", err)
	}
	cached.leasesObserved = len(leases.Items) > 0
	for i := range leases.Items {
		lease := &leases.Items[i]
		cached.leasesObserved = cached.leasesObserved && heartbeat.IsObserved(lease, r.managerStart(), r.Clock.Now())
		if target := targets[lease.Labels[fleetv1.TargetLabel]]; target.Ready.IsTrue() && r.heartbeatIsStale(lease) {
			target.Ready = conditions.Unknown(fleetv1.ReasonHeartbeatLost, "no heartbeat since the manager started")
			targets[target.Name] = target
		}
	}
	return nil
}

// staleHeartbeatRenewed passes the renewal of a Lease that was stale.
func (r *Reconciler) staleHeartbeatRenewed() predicate.Predicate {
	return predicate.Funcs{
		CreateFunc: func(event.CreateEvent) bool { return false },
		UpdateFunc: func(e event.UpdateEvent) bool { return r.heartbeatIsStale(e.ObjectOld.(*coordinationv1.Lease)) },
	}
}
