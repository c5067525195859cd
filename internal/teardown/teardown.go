// Package teardown removes Deliveries, for the finalizers of SyncTargets and Placements.
package teardown

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=deliveries,verbs=update;delete
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get

// MustUninstall reports whether a deletion takes the objects off the members. It never does in a
// terminating namespace, where no syncer can be started, and where one command would otherwise
// empty a whole fleet.
func MustUninstall(ctx context.Context, live client.Reader, namespace string, policy fleetv1.DeletionPolicy) (bool, error) {
	if policy != fleetv1.DeletionPolicyDelete {
		return false, nil
	}
	object := &corev1.Namespace{}
	if err := live.Get(ctx, client.ObjectKey{Name: namespace}, object); err != nil {
		return false, fmt.Errorf("reading the namespace: %w", err)
	}
	return object.DeletionTimestamp.IsZero(), nil
}

// Delivery takes one Delivery a step towards being gone. With uninstall, it is deleted only once
// its syncer has removed the objects, and until then installed is true.
func Delivery(ctx context.Context, c client.Writer, delivery *fleetv1.Delivery, uninstall bool) (installed bool, err error) {
	installed = uninstall && !rollout.Uninstalled(delivery)
	switch {
	case installed && (delivery.Spec.State != fleetv1.DeliveryAbsent || delivery.Spec.ApplyDeadline != nil):
		delivery = delivery.DeepCopy()
		delivery.Spec.State, delivery.Spec.ApplyDeadline = fleetv1.DeliveryAbsent, nil
		err = c.Update(ctx, delivery)
	case !installed && delivery.DeletionTimestamp.IsZero():
		preconditions := client.Preconditions{UID: &delivery.UID}
		if uninstall {
			preconditions.ResourceVersion = &delivery.ResourceVersion // A run may have put it to use again.
		}
		err = c.Delete(ctx, delivery.DeepCopy(), preconditions, client.PropagationPolicy(metav1.DeletePropagationBackground))
	}
	if client.IgnoreNotFound(err) != nil {
		return installed, fmt.Errorf("withdrawing Delivery %s: %w", delivery.Name, err)
	}
	return installed, nil
}
