package updaterun

import (
	"context"
	"fmt"
	"time"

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

// A new manager gives every Lease a full term, so a SyncTarget whose syncer died during the outage
// stays Ready for that long. No gate may open on that. Within staleCheckPeriod of the start, a run
// therefore also goes by the time written in the Lease.
const staleCheckPeriod = 10 * time.Minute

func (r *Reconciler) heartbeatIsStale(lease *coordinationv1.Lease) bool {
	return heartbeat.ExpiredBeforeStart(lease, r.managerStart(), r.Clock.Now())
}

// markStaleHeartbeats marks as not Ready the targets whose syncers may have died while no manager looked.
func (r *Reconciler) markStaleHeartbeats(ctx context.Context, namespace string, targets map[string]rollout.Target) error {
	if r.Clock.Since(r.managerStart()) > staleCheckPeriod {
		return nil
	}
	leases := &coordinationv1.LeaseList{}
	if err := r.Client.List(ctx, leases, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing Leases: %w", err)
	}
	for i := range leases.Items {
		lease := &leases.Items[i]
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
