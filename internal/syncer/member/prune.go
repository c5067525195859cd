package member

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// ErrPrune means that an object could not be deleted. It stays in the inventory.
var ErrPrune = errors.New("cannot delete")

// Remove deletes the owner's objects. It fails until they are really gone.
func (c *Cluster) Remove(ctx context.Context, owner Owner) error {
	c.writing.Lock()
	defer c.writing.Unlock()

	inv, err := c.loadInventory(ctx, owner)
	if err != nil {
		return err
	}
	deleted, err := c.prune(ctx, owner, inv, nil)
	for _, e := range slices.Backward(deleted) {
		if live, getErr := c.get(ctx, e); live != nil || getErr != nil {
			inv.set(e)
			err = cmp.Or(err, getErr, fmt.Errorf("%w %s yet: a finalizer holds it", ErrPrune, e.ref))
		}
	}
	err = cmp.Or(err, c.saveInventory(ctx, inv))
	c.watches.track(owner, inv.Objects)
	return err
}

// prune deletes the listed objects that are not wanted, last applied first, and drops them from
// inv. It returns the ones that it deleted, and the first error.
func (c *Cluster) prune(ctx context.Context, owner Owner, inv *inventory, wanted sets.Set[ref]) (deleted []entry, firstErr error) {
	inUse := usage{uids: sets.New[types.UID](), namespaces: sets.New[string]()}
	for _, e := range inv.Objects {
		if wanted.Has(e.ref) {
			inUse.uids.Insert(e.UID)
			inUse.namespaces.Insert(e.Namespace)
		}
	}
	for i, e := range slices.Backward(slices.Clone(inv.Objects)) {
		if wanted.Has(e.ref) {
			continue
		}
		live, err := c.get(ctx, e)
		if live != nil && owns(owner, live) && prunable(live) && !inUse.includes(live) {
			err = c.client.Delete(ctx, live, client.Preconditions{UID: new(live.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
			if err == nil {
				deleted = append(deleted, e)
			}
		}
		if client.IgnoreNotFound(err) != nil {
			firstErr = cmp.Or(firstErr, fmt.Errorf("%w %s: %s", ErrPrune, e.ref, describeError(e.ref, err)))
			continue
		}
		inv.Objects = slices.Delete(inv.Objects, i, i+1)
	}
	return deleted, firstErr
}

// usage is what the wanted objects rest on.
type usage struct {
	// uids catch one object that two API groups serve.
	uids       sets.Set[types.UID]
	namespaces sets.Set[string]
}

func (u usage) includes(live *unstructured.Unstructured) bool {
	return u.uids.Has(live.GetUID()) || refOf(live).groupKind() == namespaceKind && u.namespaces.Has(live.GetName())
}

// prunable leaves, unless told otherwise, the kinds whose deletion takes data with it.
func prunable(live *unstructured.Unstructured) bool {
	choice := live.GetAnnotations()[fleetv1.PruneAnnotation]
	if choice != "" {
		return choice == fleetv1.PruneEnabled // A mistyped "disabled" must not delete.
	}
	kind := refOf(live).groupKind()
	return kind != namespaceKind && kind != crdKind && kind != claimKind
}
