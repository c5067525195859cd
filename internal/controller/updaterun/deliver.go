package updaterun

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/snapshot"
)

const (
	parallelDeliveries   = 16
	eventDeliveryRefused = "DeliveryRefused"
)

// deliver writes the Deliveries of admitted clusters. One that fails does not delay the others.
func (r *Reconciler) deliver(ctx context.Context, run *fleetv1.UpdateRun, specs []fleetv1.DeliverySpec) error {
	results := make([]*fleetv1.Delivery, len(specs))
	var group errgroup.Group
	// r.delivering is first come, first served: without this limit, a large run would fill its queue.
	group.SetLimit(parallelDeliveries)
	for i, spec := range specs {
		group.Go(func() (err error) {
			if err := r.delivering.Acquire(ctx, 1); err != nil {
				return err
			}
			defer r.delivering.Release(1)
			if results[i], err = r.deliverOne(ctx, run, spec); err != nil {
				return fmt.Errorf("writing the Delivery to %s: %w", spec.TargetName, err)
			}
			return nil
		})
	}
	err := group.Wait()
	cached, until := r.caches.of(run), r.Clock.Now().Add(cacheLag)
	for _, delivery := range results {
		if delivery != nil {
			cached.written[delivery.Spec.TargetName] = written{delivery, until}
		}
	}
	if err != nil && ctx.Err() == nil {
		r.Recorder.Eventf(run, nil, corev1.EventTypeWarning, eventDeliveryRefused, "Deliver", "%s",
			conditions.Truncate(err.Error(), conditions.MaxMessageBytes))
	}
	return err
}

// deliverOne returns the Delivery if it was written. It gets no owner: a foreground deletion
// would collect it before it could tell its syncer to uninstall.
func (r *Reconciler) deliverOne(ctx context.Context, run *fleetv1.UpdateRun, spec fleetv1.DeliverySpec) (*fleetv1.Delivery, error) {
	// A target's finalizer may delete its Deliveries at any time, so look both before and after.
	targetKey, target := client.ObjectKey{Namespace: run.Namespace, Name: spec.TargetName}, &fleetv1.SyncTarget{}
	if err := r.Client.Get(ctx, targetKey, target); err != nil || !target.DeletionTimestamp.IsZero() {
		return nil, client.IgnoreNotFound(err)
	}

	// A rollback's content has the key that it was first delivered with.
	if snapshotKey := r.caches.of(run).snapshotKey; snapshotKey != nil && spec.ResourceSnapshotDigest == run.Status.ResourceSnapshotDigestUsed {
		var err error
		if spec.SnapshotKey, err = snapshot.KeyFor(ctx, r.Live, r.Client, targetKey, *snapshotKey); err != nil {
			return nil, err
		}
	}
	key := deliveryKey(run, spec.TargetName)
	delivery := &fleetv1.Delivery{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	_, err := controllerutil.CreateOrUpdate(ctx, r.Client, delivery, func() error {
		metav1.SetMetaDataLabel(&delivery.ObjectMeta, fleetv1.PlacementLabel, spec.PlacementName)
		metav1.SetMetaDataLabel(&delivery.ObjectMeta, fleetv1.TargetLabel, spec.TargetName)
		metav1.SetMetaDataLabel(&delivery.ObjectMeta, fleetv1.RunLabel, spec.RunName)
		// The API server refuses this if the Delivery is another Placement's or target's.
		before := delivery.Spec.DeepCopy()
		if rollout.SetDeliverySpec(delivery, spec); delivery.UID != "" && !equality.Semantic.DeepEqual(before, &delivery.Spec) {
			// This clears them for good. Nobody applies to a Delivery, and they are nearly half of what the API server decodes and stores.
			delivery.ManagedFields = []metav1.ManagedFieldsEntry{{}}
		}
		return nil
	})
	switch {
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err):
		return nil, nil // The cache is behind, and the event that catches it up reconciles again.
	case err != nil:
		return nil, err
	case apierrors.IsNotFound(r.Client.Get(ctx, targetKey, target)):
		return nil, client.IgnoreNotFound(r.Client.Delete(ctx, delivery))
	}
	return delivery, nil
}

func deliveryKey(run *fleetv1.UpdateRun, cluster string) client.ObjectKey {
	return client.ObjectKey{Namespace: run.Namespace, Name: names.Delivery(run.Spec.PlacementName, cluster)}
}
