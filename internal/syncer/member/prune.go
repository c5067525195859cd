package member

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// ErrPrune means that an object could not be deleted. It stays in the inventory.
var ErrPrune = errors.New("cannot delete")

// helmPolicyAnnotation is "keep" on what a chart's author wants to outlive the release.
const helmPolicyAnnotation = "helm.sh/resource-policy"

// Prune tries again to delete what the last Apply could not, and writes no other object.
func (c *Cluster) Prune(ctx context.Context, owner Owner) error {
	return c.pruneStored(ctx, owner, false)
}

// Remove deletes the owner's objects, unless another SyncTarget has applied them since. It fails
// until they are really gone.
func (c *Cluster) Remove(ctx context.Context, owner Owner) error {
	return c.pruneStored(ctx, owner, true)
}

func (c *Cluster) pruneStored(ctx context.Context, owner Owner, everything bool) error {
	inv, err := c.loadInventory(ctx, owner)
	if err != nil {
		return err
	}
	if inv.Target != c.target {
		c.Forget(owner)
		return nil
	}
	if everything {
		inv.dropAllBut(nil)
	}
	err = c.prune(ctx, owner, inv, everything)
	return cmp.Or(c.commit(ctx, owner, inv), err)
}

// removal is one dropped object, and what became of it.
type removal struct {
	entry

	// spared says that it exists, and is to be left.
	spared bool
	err    error
}

// prune deletes the dropped objects, and takes them out of inv. One that a finalizer holds counts
// as deleted, unless awaited.
func (c *Cluster) prune(ctx context.Context, owner Owner, inv *inventory, awaited bool) (firstErr error) {
	p := c.newPruner(owner, inv)
	waves, done := inWaves(p.removals), sets.New[ref]()
	for w, wave := range slices.Backward(waves[:]) {
		// A definition would take with it what could not be deleted. And an operator has to outlive
		// its resources, or their finalizers hold them for ever.
		hasOperator := len(waves[workloadWave]) > 0
		if firstErr != nil && (w == int(definitionWave) || w == int(workloadWave) && failed(waves[customWave], errHeld)) {
			break
		}
		inParallel(wave, func(r *removal) { r.err = p.remove(ctx, r, awaited || w == int(customWave) && hasOperator) })
		for _, r := range wave {
			if r.err != nil {
				firstErr = cmp.Or(firstErr, fmt.Errorf("%w %s: %s", ErrPrune, r.ref, describeError(r.ref, r.err)))
				continue
			}
			done.Insert(r.ref)
			if r.spared {
				p.staying = append(p.staying, r.entry)
			}
		}
	}
	// The next try must still know what a Namespace or a definition would take with it.
	if firstErr != nil && len(waves[definitionWave]) > 0 {
		for _, e := range p.staying {
			done.Delete(e.ref)
		}
	}
	inv.Objects = slices.DeleteFunc(inv.Objects, func(e entry) bool { return done.Has(e.ref) })
	return firstErr
}

var errHeld = errors.New("a finalizer still holds it")

func failed(removals []*removal, cause error) bool {
	return slices.ContainsFunc(removals, func(r *removal) bool { return errors.Is(r.err, cause) })
}

// pruner decides about the dropped objects of one inventory.
type pruner struct {
	*Cluster

	owner    Owner
	removals []*removal
	// staying are the owner's objects that stay on the member.
	staying []entry
	// applied catches one object that two API groups serve.
	applied sets.Set[types.UID]
}

func (c *Cluster) newPruner(owner Owner, inv *inventory) *pruner {
	p := &pruner{Cluster: c, owner: owner, applied: sets.New[types.UID]()}
	for _, e := range inv.Objects {
		if e.Dropped {
			p.removals = append(p.removals, &removal{entry: e})
		} else {
			p.staying = append(p.staying, e)
			p.applied.Insert(e.UID)
		}
	}
	return p
}

// condemn returns the live object and its endpoint if it is to be deleted, and otherwise nil. It
// writes nothing. A Namespace or a definition is judged by what is in p.staying.
func (p *pruner) condemn(ctx context.Context, r *removal) (*sighting, endpoint, error) {
	object, err := p.get(ctx, r.entry)
	if object == nil || err != nil {
		return nil, endpoint{}, err
	}
	live := newSighting(object, nil)
	r.spared = !mayDelete(p.owner, r.UID, live) || !prunable(r.groupKind(), live.annotations) || p.applied.Has(live.uid)
	switch {
	case r.spared:
	case r.groupKind() == namespaceKind:
		r.spared, err = p.inUse(ctx, func(e entry) bool { return e.Namespace == r.Name })
		r.spared = r.spared || r.Name == InventoryNamespace
	case r.groupKind() == crdKind:
		kind := schema.GroupKind{Group: text(object.Object, "spec", "group"), Kind: text(object.Object, "spec", "names", "kind")}
		r.spared, err = p.inUse(ctx, func(e entry) bool { return e.groupKind() == kind })
	}
	if r.spared || err != nil {
		return nil, endpoint{}, err
	}
	at, err := p.kinds.lookup(ctx, object.GroupVersionKind())
	return live, at, err
}

// inUse reports whether a deletion would take with it something that Sluice keeps.
func (p *pruner) inUse(ctx context.Context, wouldGo func(entry) bool) (bool, error) {
	if slices.ContainsFunc(p.staying, wouldGo) {
		return true, nil
	}
	others, err := p.otherInventories(ctx, p.owner)
	return slices.ContainsFunc(others, wouldGo), err
}

func (p *pruner) remove(ctx context.Context, r *removal, awaited bool) error {
	var doomed *sighting
	err := retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		var at endpoint
		if doomed, at, err = p.condemn(ctx, r); doomed == nil || err != nil || doomed.terminating {
			return err
		}
		if err = p.delete(ctx, at, doomed); err == nil {
			log.FromContext(ctx).Info("Deleted an object", "object", r.String())
		}
		return err
	})
	if err != nil || doomed == nil || !awaited {
		return err
	}
	left, err := p.get(ctx, r.entry)
	if left != nil && left.GetUID() == doomed.uid {
		return errHeld
	}
	return err
}

// prunable leaves, unless told otherwise, the kinds whose deletion takes data with it.
func prunable(kind schema.GroupKind, annotations map[string]string) bool {
	if choice := annotations[fleetv1.PruneAnnotation]; choice != "" {
		return choice == fleetv1.PruneEnabled // A mistyped "disabled" must not delete.
	}
	return kind != namespaceKind && kind != crdKind && kind != claimKind && annotations[helmPolicyAnnotation] != "keep"
}
