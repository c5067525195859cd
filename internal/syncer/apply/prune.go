package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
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
	// OtherEntries lists what other Placements have applied, which no deletion may take with it.
	OtherEntries func(context.Context, member.Owner) ([]inventory.Entry, error)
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
			if r.kept {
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

	// kept says that it exists, and must not be deleted.
	kept bool
	err  error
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
		if entry.Dropped {
			removals = append(removals, &removal{Entry: entry})
		} else {
			plan.staying = append(plan.staying, entry)
			plan.wanted.Insert(entry.UID)
		}
	}
	plan.batches = inBatches(removals)
	return plan
}

// shouldDelete returns the live object and its endpoint if it is to be deleted, and otherwise nil.
// It writes nothing. A Namespace or a CRD is kept if something in p.staying needs it.
func (p *prunePlan) shouldDelete(ctx context.Context, r *removal) (*livecache.Object, member.Endpoint, error) {
	object, err := p.Member.Get(ctx, r.Ref, r.Version)
	if object == nil || err != nil {
		return nil, member.Endpoint{}, err
	}
	live := livecache.NewObject(object, nil)
	r.kept = !mayDelete(p.Owner, r.UID, live) || !prunable(r.GroupKind(), live.Annotations) || p.wanted.Has(live.UID)
	switch {
	case r.kept:
	case r.GroupKind() == member.NamespaceKind:
		r.kept, err = p.inUse(ctx, func(entry inventory.Entry) bool { return entry.Namespace == r.Name })
		r.kept = r.kept || r.Name == inventory.Namespace
	case r.GroupKind() == member.CRDKind:
		kind := member.KindOf(object)
		r.kept, err = p.inUse(ctx, func(entry inventory.Entry) bool { return entry.GroupKind() == kind })
	}
	if r.kept || err != nil {
		return nil, member.Endpoint{}, err
	}
	at, err := p.Member.Kinds.Lookup(ctx, object.GroupVersionKind())
	return live, at, err
}

// inUse reports whether a deletion would take with it something that Sluice keeps.
func (p *prunePlan) inUse(ctx context.Context, dependent func(inventory.Entry) bool) (bool, error) {
	if slices.ContainsFunc(p.staying, dependent) {
		return true, nil
	}
	others, err := p.OtherEntries(ctx, p.Owner)
	return slices.ContainsFunc(others, dependent), err
}

func (p *prunePlan) remove(ctx context.Context, r *removal, waitForFinalizers bool) error {
	var live *livecache.Object
	err := retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		var at member.Endpoint
		if live, at, err = p.shouldDelete(ctx, r); live == nil || err != nil || live.Terminating {
			return err
		}
		if err = deleteUnchanged(ctx, p.Member.Resource(at, live.Namespace), live); err == nil {
			log.FromContext(ctx).Info("Deleted an object", "object", r.String())
		}
		return err
	})
	if err != nil || live == nil || !waitForFinalizers {
		return err
	}
	left, err := p.Member.Get(ctx, r.Ref, r.Version)
	if left != nil && left.GetUID() == live.UID {
		return errFinalizer
	}
	return err
}

// deleteUnchanged deletes an object, provided that it is still as it was seen.
func deleteUnchanged(ctx context.Context, resource dynamic.ResourceInterface, live *livecache.Object) error {
	return client.IgnoreNotFound(resource.Delete(ctx, live.Name, metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &live.UID, ResourceVersion: &live.ResourceVersion},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	}))
}

// prunable is false by default for the kinds whose deletion takes data with it.
func prunable(kind schema.GroupKind, annotations map[string]string) bool {
	if choice := annotations[fleetv1.PruneAnnotation]; choice != "" {
		return choice == fleetv1.PruneEnabled // A mistyped "disabled" must not delete.
	}
	return kind != member.NamespaceKind && kind != member.CRDKind && kind != member.PVCKind && annotations[livecache.HelmPolicyAnnotation] != "keep"
}
