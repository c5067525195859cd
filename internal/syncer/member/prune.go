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

// Remove deletes the owner's objects, unless another SyncTarget has applied them since. It fails
// until they are really gone.
func (c *Cluster) Remove(ctx context.Context, owner Owner) error {
	c.writing.Lock()
	defer c.writing.Unlock()

	inv, err := c.loadInventory(ctx, owner)
	if err != nil || inv.Target != c.target {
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

// prune deletes the listed objects that are not wanted, and drops them from inv. It returns the
// ones that it deleted, and the first error.
func (c *Cluster) prune(ctx context.Context, owner Owner, inv *inventory, wanted sets.Set[ref]) (deleted []entry, firstErr error) {
	p := pruner{Cluster: c, owner: owner, applied: sets.New[types.UID](), occupied: sets.New[string]()}
	var objects, namespaces []entry
	for _, e := range slices.Backward(inv.Objects) {
		switch {
		case wanted.Has(e.ref):
			p.applied.Insert(e.UID)
			p.occupied.Insert(e.Namespace)
		case e.groupKind() == namespaceKind:
			namespaces = append(namespaces, e)
		default:
			objects = append(objects, e)
		}
	}
	settled := sets.New[ref]()
	for _, e := range slices.Concat(objects, namespaces) {
		didDelete, err := p.pruneOne(ctx, e)
		if err != nil {
			firstErr = cmp.Or(firstErr, fmt.Errorf("%w %s: %s", ErrPrune, e.ref, describeError(e.ref, err)))
			continue
		}
		settled.Insert(e.ref)
		if didDelete {
			deleted = append(deleted, e)
		}
	}
	inv.Objects = slices.DeleteFunc(inv.Objects, func(e entry) bool { return settled.Has(e.ref) })
	return deleted, firstErr
}

// pruner is one call of prune.
type pruner struct {
	*Cluster

	owner Owner
	// applied catches one object that two API groups serve.
	applied sets.Set[types.UID]
	// occupied are the namespaces that hold an object which stays.
	occupied sets.Set[string]
}

func (p *pruner) pruneOne(ctx context.Context, e entry) (deleted bool, err error) {
	live, err := p.get(ctx, e)
	if live == nil {
		return false, err
	}
	keep := !owns(p.owner, live) || !prunable(live) || p.applied.Has(live.GetUID())
	if !keep && e.groupKind() == namespaceKind {
		if keep, err = p.inUse(ctx, e.Name); err != nil {
			return false, err
		}
	}
	if keep {
		p.occupied.Insert(e.Namespace)
		return false, nil
	}
	err = p.client.Delete(ctx, live, client.Preconditions{UID: new(live.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	return err == nil, client.IgnoreNotFound(err)
}

// inUse reports whether deleting a Namespace would take with it something that Sluice keeps.
func (p *pruner) inUse(ctx context.Context, namespace string) (bool, error) {
	if p.occupied.Has(namespace) || namespace == InventoryNamespace {
		return true, nil
	}
	others, err := p.otherInventories(ctx, p.owner)
	return slices.ContainsFunc(others, func(e entry) bool { return e.Namespace == namespace }), err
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
