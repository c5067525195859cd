package synctarget

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/dependency/cached"
	"github.com/sluice-fleet/sluice/internal/keys"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/teardown"
)

// finalize removes what belongs to a deleted target, in order. It returns what it is waiting
// for, which is nothing once only the finalizer is left. It never relies on the garbage
// collector, and confirms each absence with the API server.
func (r *Reconciler) finalize(ctx context.Context, target *fleetv1.SyncTarget) (conditions.State, error) {
	waiting, err := r.removeDeliveries(ctx, target)
	if waiting.Reason == fleetv1.ReasonRemovingObjects {
		// A foreground deletion may have collected the syncer that has to do the removing.
		return waiting, r.ensureChildren(ctx, target)
	}
	if err == nil && !waiting.IsPresent() {
		waiting, err = r.removeChildren(ctx, target)
	}
	if err != nil && !apierrors.IsConflict(err) {
		return conditions.True(fleetv1.ReasonDeleteFailed, "%v", err), err
	}
	return waiting, err
}

func (r *Reconciler) removeDeliveries(ctx context.Context, target *fleetv1.SyncTarget) (conditions.State, error) {
	list := &fleetv1.DeliveryList{}
	if err := r.Live.List(ctx, list, client.InNamespace(target.Namespace), client.MatchingLabels{fleetv1.TargetLabel: target.Name}); err != nil {
		return conditions.State{}, fmt.Errorf("listing Deliveries: %w", err)
	}
	uninstall, err := teardown.MustUninstall(ctx, r.Live, target.Namespace, target.Spec.DeletionPolicy)
	if err != nil {
		return conditions.State{}, err
	}
	graph, err := cached.Graph(ctx, r.Client, target.Namespace)
	if err != nil {
		return conditions.State{}, err
	}
	var installed, terminating []string
	for i := range list.Items {
		delivery := &list.Items[i]
		dependents := graph.Dependents(delivery.Spec.PlacementName)
		if uninstall && slices.ContainsFunc(list.Items, func(other fleetv1.Delivery) bool {
			return slices.Contains(dependents, other.Spec.PlacementName) && !rollout.Uninstalled(&other)
		}) {
			installed = append(installed, delivery.Spec.PlacementName)
			continue
		}
		switch holds, err := teardown.Delivery(ctx, r.Client, delivery, uninstall); {
		case err != nil:
			return conditions.State{}, err
		case holds:
			installed = append(installed, delivery.Spec.PlacementName)
		case len(delivery.Finalizers) > 0:
			terminating = append(terminating, delivery.Name)
		}
	}
	switch {
	case len(installed) > 0:
		return conditions.True(fleetv1.ReasonRemovingObjects, "the syncer is removing the objects of %s", conditions.Names(installed)), nil
	case len(terminating) > 0:
		return conditions.True(fleetv1.ReasonRemovingSyncer, "waiting for Delivery %s to be gone", conditions.Names(terminating)), nil
	}
	return conditions.State{}, nil
}

func (r *Reconciler) removeChildren(ctx context.Context, target *fleetv1.SyncTarget) (conditions.State, error) {
	for _, child := range ChildKinds() {
		if err := r.Live.Get(ctx, childKey(target), child); client.IgnoreNotFound(err) != nil {
			return conditions.State{}, fmt.Errorf("reading %s %s: %w", r.kindOf(child), childKey(target).Name, err)
		} else if err != nil || !belongsTo(child, target) {
			continue
		}
		if gone, err := r.remove(ctx, child); err != nil {
			return conditions.State{}, err
		} else if !gone {
			return conditions.True(fleetv1.ReasonRemovingSyncer, "waiting for %s %s to be gone", r.kindOf(child), child.GetName()), nil
		}
	}
	return conditions.State{}, keys.Delete(ctx, r.Live, r.Client, keys.OfTarget(target.Namespace, target.Name))
}

// remove deletes an object, and reports whether it is gone or waits for a finalizer.
func (r *Reconciler) remove(ctx context.Context, object client.Object) (gone bool, err error) {
	if object.GetDeletionTimestamp().IsZero() {
		err = r.Client.Delete(ctx, object,
			client.Preconditions{UID: new(object.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	}
	if err == nil {
		err = r.Live.Get(ctx, client.ObjectKeyFromObject(object), object)
	}
	if client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("deleting %s %s: %w", r.kindOf(object), object.GetName(), err)
	}
	return err != nil, nil
}

func (r *Reconciler) kindOf(object client.Object) string {
	gvk, _ := r.Client.GroupVersionKindFor(object) // Every kind used here is in the scheme.
	return gvk.Kind
}
