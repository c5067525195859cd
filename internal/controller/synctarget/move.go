package synctarget

import (
	"context"
	"sync"

	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/provisioning"
)

// movedTargets has the last state of each target that clusterctl has taken to another hub, by its key.
// clusterctl does not wait for the finalizer, so what that removes is removed afterwards. If the manager
// restarts in between, the Deliveries stay until their Placement goes, and nothing acts on them.
type movedTargets struct{ sync.Map }

func (m *movedTargets) note(_ context.Context, deleted event.DeleteEvent, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) {
	if key := client.ObjectKeyFromObject(deleted.Object); provisioning.IsBeingMoved(deleted.Object) {
		m.Store(key, deleted.Object)
		queue.Add(ctrl.Request{NamespacedName: key})
	}
}

// cleanUpMoved leaves the cluster's objects, whatever the deletionPolicy.
func (r *Reconciler) cleanUpMoved(ctx context.Context, key client.ObjectKey) error {
	last, wasMoved := r.moved.Load(key)
	if !wasMoved {
		return nil
	}
	target := last.(*fleetv1.SyncTarget).DeepCopy()
	target.Spec.DeletionPolicy = fleetv1.DeletionPolicyOrphan
	waiting, err := r.finalize(ctx, target)
	if err == nil && !waiting.IsPresent() {
		r.moved.Delete(key)
	}
	return err
}
