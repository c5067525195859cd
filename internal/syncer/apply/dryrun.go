package apply

import (
	"cmp"
	"context"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/syncer/changes"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// DryRun returns what Apply would write. It asks the API server in dry runs, and writes nothing.
func (p *Plan) DryRun(ctx context.Context) []fleetv1.ObjectChange {
	needs := p.planner.prerequisites(ctx, p.steps)
	var found changeList
	if needs.defaultNamespace {
		namespace := member.Ref{Kind: member.NamespaceKind.Kind, Name: p.planner.release.DefaultNamespace}
		found.add(namespace, fleetv1.ObjectChange{Action: fleetv1.ChangeCreate})
	}
	member.InParallel(p.steps, func(s *step) {
		if change, changed := p.planner.describeChange(ctx, s, needs); changed {
			found.add(s.Ref, change)
		}
	})
	return found.changes
}

// LiveUIDs returns the UIDs of the release's objects that exist. Before Apply, Entries may lack them.
func (p *Plan) LiveUIDs() (uids []types.UID) {
	for _, s := range p.steps {
		if s.live != nil {
			uids = append(uids, s.live.UID)
		}
	}
	return uids
}

// DryRun returns what Prune would delete, if it also knew the objects with the UIDs in keep to be wanted.
func (p Pruner) DryRun(ctx context.Context, entries []inventory.Entry, keep ...types.UID) []fleetv1.ObjectChange {
	var found changeList
	plan := p.plan(entries)
	plan.wanted.Insert(keep...)
	for _, batch := range slices.Backward(plan.batches[:]) {
		member.InParallel(batch, func(r *removal) {
			if change, changed := plan.describeRemoval(ctx, r); changed {
				found.add(r.Ref, change)
			}
		})
		for _, r := range batch {
			if r.stays {
				plan.staying = append(plan.staying, r.Entry)
			}
		}
	}
	return found.changes
}

// describeRemoval says what pruning an entry would do.
func (p *prunePlan) describeRemoval(ctx context.Context, r *removal) (change fleetv1.ObjectChange, changed bool) {
	change.Action = fleetv1.ChangePrune
	live, resource, err := p.inspect(ctx, r)
	switch {
	case err != nil:
	case live == nil || live.GetDeletionTimestamp() != nil || r.disposal == handBack:
		return change, false
	case r.disposal == deleteObject:
		err = client.IgnoreNotFound(resource.Delete(ctx, r.Name, metav1.DeleteOptions{DryRun: dryRunAll}))
	default:
		var after *unstructured.Unstructured
		change.Action = fleetv1.ChangeUpdate
		if after, err = applyNothing(ctx, resource, fieldManager(r.Ref, r.Mode, p.Owner), live, dryRunAll); err == nil {
			change.Diff, err = changes.Diff(live, after)
		} else if isInvalid(err) {
			return change, false
		}
	}
	if err != nil {
		change.Error = describeError(r.Ref, err)
	}
	return change, true
}

// changeList collects changes from parallel requests.
type changeList struct {
	mutex   sync.Mutex
	changes []fleetv1.ObjectChange
}

func (l *changeList) add(ref member.Ref, change fleetv1.ObjectChange) {
	change.Group, change.Kind, change.Namespace, change.Name = ref.Group, ref.Kind, ref.Namespace, ref.Name
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.changes = append(l.changes, change)
}

// describeChange says what writing a step would do.
func (p *planner) describeChange(ctx context.Context, s *step, needs prerequisites) (change fleetv1.ObjectChange, changed bool) {
	if change.Action = fleetv1.ChangeCreate; s.live != nil {
		change.Action = fleetv1.ChangeUpdate
	}
	// With no diff, since the object may be someone else's.
	if s.err != nil {
		change.Error = s.err.Error()
		return change, true
	}
	if !s.needsWrite {
		return change, false
	}

	// A new object is shown as it was written, without the defaults and addresses that it would get.
	var before, after *unstructured.Unstructured
	var refused, err error
	if s.live == nil {
		after = s.body
		_, refused = p.dryRun(ctx, s)
	} else {
		before, after, refused = p.preview(ctx, s)
	}
	change.Unchecked = needs.definitionOf(s)
	if refused != nil {
		judged := p.judge(ctx, s, refused, needs)
		if change.Unchecked = cmp.Or(judged.unchecked, change.Unchecked); judged.recreates {
			change.Action = fleetv1.ChangeRecreate
		} else if judged.err != nil {
			change.Error = judged.err.Error()
		}
		before, after, err = p.previewLocally(ctx, s)
	}
	if before != nil && change.Action == fleetv1.ChangeCreate {
		change.Action = fleetv1.ChangeUpdate // It exists, in a version that the run replaces.
	}
	if err == nil && after != nil {
		change.Diff, err = changes.Diff(before, after)
	}
	if err != nil && change.Error == "" {
		change.Error = s.describeError(err)
	}
	return change, change.Diff != "" || refused != nil || err != nil
}

// previewLocally approximates preview, for when the API server refuses the dry run.
func (p *planner) previewLocally(ctx context.Context, s *step) (before, after *unstructured.Unstructured, err error) {
	object, err := p.member.Get(ctx, s.Ref, s.desired.GroupVersionKind().Version)
	if object == nil || err != nil {
		return nil, s.newBody(), err
	}
	if err := p.checkOwnership(s, p.cache.Summarize(object)); err != nil {
		return nil, nil, err
	}
	return changes.AsApplied(object, s.body, p.manager(s)), s.body, nil
}
