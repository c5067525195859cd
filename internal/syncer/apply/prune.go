package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/livecache"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// ErrPrune means that an object could not be deleted. It stays in the inventory.
var ErrPrune = errors.New("cannot delete")

var errFinalizer = errors.New("a finalizer still holds it")

// Pruner deletes one owner's dropped objects.
type Pruner struct {
	Member *member.Client
	Owner  member.Owner
	// Inventories say what other Placements have applied, which no deletion may take with it.
	Inventories inventory.Store
	// Rollback spares the objects that were adopted. HandedBack, which may be nil, is told of each.
	Rollback   bool
	HandedBack func(member.Ref)
	// Needed may be nil. It picks objects that stay, on the member and in the inventory.
	Needed func(member.Ref) bool
	// WaitForFinalizers makes it an error that an object is still terminating.
	WaitForFinalizers bool
}

// Prune deletes the Dropped objects among the owner's entries. Also with an error, it returns
// those that can leave the inventory.
func (p Pruner) Prune(ctx context.Context, entries []inventory.Entry) (done sets.Set[member.Ref], firstErr error) {
	plan, done := p.plan(entries), sets.New[member.Ref]()
	hasOperator := len(plan.batches[workloadBatch]) > 0
	for i, removals := range slices.Backward(plan.batches[:]) {
		// Deleting a Namespace or a CRD would also delete what was just refused. And an operator has
		// to outlive its resources, or nothing removes their finalizers.
		if firstErr != nil && (batch(i) == definitionBatch || batch(i) == workloadBatch && anyFailedWith(plan.batches[customBatch], errFinalizer)) {
			break
		}
		wait := p.WaitForFinalizers || batch(i) == customBatch && hasOperator
		member.InParallel(removals, func(r *removal) { r.err = plan.remove(ctx, r, wait) })
		for _, r := range removals {
			if r.err != nil {
				firstErr = cmp.Or(firstErr, fmt.Errorf("%w %s: %s", ErrPrune, r.Ref, describeError(r.Ref, r.err)))
				continue
			}
			done.Insert(r.Ref)
			if r.disposal == handBack && p.HandedBack != nil {
				p.HandedBack(r.Ref)
			}
			if r.stays {
				plan.staying = append(plan.staying, r.Entry)
			}
		}
	}
	// The next try must still know what deleting a Namespace or a CRD would take with it.
	if firstErr != nil && len(plan.batches[definitionBatch]) > 0 {
		for _, entry := range plan.staying {
			done.Delete(entry.Ref)
		}
	}
	return done, firstErr
}

// removal is one dropped object, and what became of it.
type removal struct {
	inventory.Entry

	disposal disposal
	// stays says that it exists, and is not deleted.
	stays bool
	err   error
}

func (r *removal) batch() batch { return batchOf(r.Ref) }

func anyFailedWith(removals []*removal, cause error) bool {
	return slices.ContainsFunc(removals, func(r *removal) bool { return errors.Is(r.err, cause) })
}

// prunePlan is the state of one call of Prune or DryRun.
type prunePlan struct {
	Pruner

	batches [batchCount][]*removal
	// staying are the owner's objects that stay on the member.
	staying []inventory.Entry
	// wanted catches an object that two API groups serve, and that is dropped under only one.
	wanted sets.Set[types.UID]
}

func (p Pruner) plan(entries []inventory.Entry) *prunePlan {
	plan := &prunePlan{Pruner: p, wanted: sets.New[types.UID]()}
	var removals []*removal
	for _, entry := range entries {
		if entry.Dropped && (p.Needed == nil || !p.Needed(entry.Ref)) {
			removals = append(removals, &removal{Entry: entry})
		} else {
			plan.staying = append(plan.staying, entry)
			plan.wanted.Insert(entry.UID)
		}
	}
	plan.batches = inBatches(removals)
	return plan
}

// inspect decides on an entry's disposal, and returns the live object unless nothing is to be done.
// It writes nothing. A Namespace or a CRD is kept if something in p.staying needs it.
func (p *prunePlan) inspect(ctx context.Context, r *removal) (*unstructured.Unstructured, dynamic.ResourceInterface, error) {
	object, err := p.Member.Get(ctx, r.Ref, r.Version)
	if object == nil || err != nil {
		return nil, nil, err
	}
	r.disposal = disposalOf(p.Owner, r.Entry, livecache.NewObject(object, nil), p.Rollback)
	needed := p.wanted.Has(object.GetUID())
	switch {
	case needed || r.disposal != deleteObject:
	case r.GroupKind() == member.NamespaceKind:
		needed, err = p.inUse(ctx, func(entry inventory.Entry) bool { return entry.Namespace == r.Name })
		needed = needed || r.Name == inventory.Namespace
	case r.GroupKind() == member.CRDKind:
		kind := member.KindOf(object)
		needed, err = p.inUse(ctx, func(entry inventory.Entry) bool { return entry.GroupKind() == kind })
	}
	if needed {
		r.disposal = keepObject
	}
	if r.stays = r.disposal != deleteObject; r.disposal == keepObject || err != nil {
		return nil, nil, err
	}
	at, err := p.Member.Kinds.Lookup(ctx, object.GroupVersionKind())
	return object, p.Member.Resource(at, r.Namespace), err
}

// inUse reports whether a deletion would take with it something that Sluice keeps.
func (p *prunePlan) inUse(ctx context.Context, dependent func(inventory.Entry) bool) (bool, error) {
	if slices.ContainsFunc(p.staying, dependent) {
		return true, nil
	}
	others, unreadable, err := p.Inventories.OtherEntries(ctx, p.Owner)
	for _, owner := range unreadable {
		found, incomplete := FindObjects(ctx, p.Member, owner)
		if others = append(others, found...); incomplete != nil {
			log.FromContext(ctx).Error(incomplete, "Keeping a Namespace or definition that a Placement with an invalid inventory may need", "other", owner)
			return true, ctx.Err()
		}
	}
	return slices.ContainsFunc(others, dependent), err
}

func (p *prunePlan) remove(ctx context.Context, r *removal, waitForFinalizers bool) error {
	var live *unstructured.Unstructured
	err := retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		var resource dynamic.ResourceInterface
		if live, resource, err = p.inspect(ctx, r); live == nil || err != nil || live.GetDeletionTimestamp() != nil {
			return err
		}
		if r.stays {
			return p.giveUp(ctx, resource, r, live)
		}
		if err = deleteUnchanged(ctx, resource, livecache.NewObject(live, nil)); err == nil {
			log.FromContext(ctx).Info("Deleted an object", "object", r.String())
		}
		return err
	})
	if err != nil || live == nil || r.stays || !waitForFinalizers {
		return err
	}
	left, err := p.Member.Get(ctx, r.Ref, r.Version)
	if left != nil && left.GetUID() == live.GetUID() {
		return errFinalizer
	}
	return err
}
