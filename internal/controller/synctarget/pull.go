package synctarget

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/heartbeat"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/names"
)

// modeAnnotation is "Pull" on a ServiceAccount whose token a member may have.
const modeAnnotation = "fleet.sluice.dev/mode"

func isPull(target *fleetv1.SyncTarget) bool { return target.Spec.Mode == fleetv1.SyncModePull }

// removeOtherMode deletes what is left of the mode that a target had before.
func (r *Reconciler) removeOtherMode(ctx context.Context, target *fleetv1.SyncTarget) error {
	if isPull(target) {
		return r.removeChildIf(ctx, target, &appsv1.Deployment{}, func() bool { return true })
	}
	// A new account revokes the member's token, and a new Lease saves the hub's syncer the wait for it.
	account, lease := &corev1.ServiceAccount{}, &coordinationv1.Lease{}
	if err := r.removeChildIf(ctx, target, account, func() bool { return account.Annotations[modeAnnotation] != "" }); err != nil {
		return err
	}
	return r.removeChildIf(ctx, target, lease, func() bool { return heartbeat.IsForPull(lease) })
}

// removeChildIf asks the API server only after a change to the spec, so that a heartbeat costs no request.
func (r *Reconciler) removeChildIf(ctx context.Context, target *fleetv1.SyncTarget, child client.Object, isUnwanted func() bool) error {
	var reader client.Reader = r.Client
	if target.Status.ObservedGeneration != target.Generation && target.Generation > 1 {
		reader = r.Live
	}
	if err := reader.Get(ctx, childKey(target), child); err != nil || !belongsTo(child, target) || !isUnwanted() {
		return client.IgnoreNotFound(err)
	}
	_, err := r.remove(ctx, child)
	return err
}

func registeredCluster(target *fleetv1.SyncTarget) types.UID {
	return types.UID(target.Annotations[fleetv1.ClusterUIDAnnotation])
}

// registerCluster ties a target to the cluster of its first syncer. Call it only for a syncer that is
// alive, so that a person can untie the target from a cluster that is gone.
func (r *Reconciler) registerCluster(ctx context.Context, target *fleetv1.SyncTarget, lease *coordinationv1.Lease) error {
	cluster := heartbeat.HoldingCluster(lease)
	if cluster == "" || registeredCluster(target) != "" {
		return nil
	}
	return kubeapi.EditMetadata(ctx, r.Client, target, func() {
		metav1.SetMetaDataAnnotation(&target.ObjectMeta, fleetv1.ClusterUIDAnnotation, string(cluster))
	})
}

// connectedByPull says where to look for a syncer that the hub does not hear from, since it cannot see the pod.
func connectedByPull(target *fleetv1.SyncTarget, reported, refused conditions.State, now time.Time) conditions.State {
	if reported.Reason != fleetv1.ReasonHeartbeatLost && reported.Reason != fleetv1.ReasonWaitingForSyncer {
		return reported
	}
	switch expiry := target.Status.TokenExpirationTime; {
	case refused.IsTrue():
		reported.Message += "; " + refused.Message
	case expiry != nil && !now.Before(expiry.Time):
		reported.Message += fmt.Sprintf("; its token expired at %s, so register the cluster again", expiry.UTC().Format(time.RFC3339))
	default:
		reported.Message += fmt.Sprintf("; on the cluster, see the log of Deployment %s in %s", names.PullSyncer(target.Namespace, target.Name), names.MemberNamespace)
	}
	return reported
}
