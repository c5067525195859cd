package member

import (
	"context"
	"errors"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/syncer/changes"
)

// ForeseeApply returns what Apply would do. It takes Apply's own decisions, asks the API server in
// dry runs, and writes nothing. Unlike other calls, it may overlap with those for the same owner.
func (c *Cluster) ForeseeApply(ctx context.Context, owner Owner, release Release) ([]fleetv1.ObjectChange, error) {
	inv, err := c.loadInventory(ctx, owner)
	if err != nil {
		return nil, err
	}
	p := c.newPlanner(owner, release, inv)
	steps := p.plan(ctx)
	first := p.prerequisites(ctx, steps)

	var found forecast
	if first.defaultNamespace {
		found.add(ref{Kind: namespaceKind.Kind, Name: release.DefaultNamespace}, fleetv1.ObjectChange{Action: fleetv1.ChangeCreate})
	}
	inParallel(steps, func(s *step) {
		if change, changed := p.foresee(ctx, s, first); changed {
			found.add(s.ref, change)
		}
	})

	inv.set(entriesOf(steps))
	inv.dropAllBut(steps)
	pruner := c.newPruner(owner, inv)
	for _, s := range steps {
		if s.live != nil {
			pruner.applied.Insert(s.live.uid)
		}
	}
	pruner.foresee(ctx, &found)
	return found.sorted(), ctx.Err()
}

// ForeseeRemove returns what Remove would do, as ForeseeApply does for Apply.
func (c *Cluster) ForeseeRemove(ctx context.Context, owner Owner) ([]fleetv1.ObjectChange, error) {
	inv, err := c.loadInventory(ctx, owner)
	if err != nil || inv.Target != c.target {
		return nil, err
	}
	var found forecast
	inv.dropAllBut(nil)
	c.newPruner(owner, inv).foresee(ctx, &found)
	return found.sorted(), ctx.Err()
}

// forecast collects changes from parallel requests.
type forecast struct {
	mutex   sync.Mutex
	changes []fleetv1.ObjectChange
}

func (f *forecast) add(r ref, change fleetv1.ObjectChange) {
	change.Group, change.Kind, change.Namespace, change.Name = r.Group, r.Kind, r.Namespace, r.Name
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.changes = append(f.changes, change)
}

func (f *forecast) sorted() []fleetv1.ObjectChange {
	slices.SortFunc(f.changes, changes.Compare)
	return f.changes
}

// foresee says what taking a step would do.
func (p *planner) foresee(ctx context.Context, s *step, first prerequisites) (change fleetv1.ObjectChange, changed bool) {
	if change.Action = fleetv1.ChangeCreate; s.live != nil {
		change.Action = fleetv1.ChangeUpdate
	}
	// With no diff, since the object may be someone else's.
	if s.err != nil {
		change.Error = s.err.Error()
		return change, true
	}
	if !s.needed {
		return change, false
	}

	// A new object is shown as it was written, without the defaults and addresses that it would get.
	var before, after *unstructured.Unstructured
	var refused, err error
	if s.live == nil {
		after = s.desired
		_, refused = p.dryRun(ctx, s)
	} else {
		before, after, refused = p.preview(ctx, s)
	}
	change.Unchecked = first.definitionOf(s)
	if refused != nil {
		p.judge(ctx, s, refused, first, &change)
		before, after, err = p.estimate(ctx, s)
	}
	if before != nil && change.Action == fleetv1.ChangeCreate {
		change.Action = fleetv1.ChangeUpdate // It exists, in a version that the run replaces.
	}
	if err == nil {
		change.Diff, err = changes.Diff(before, after)
	}
	if err != nil && change.Error == "" {
		change.Error = describeError(s.ref, err)
	}
	return change, change.Diff != "" || refused != nil || err != nil
}

// judge decides whether the real run would be refused too.
func (p *planner) judge(ctx context.Context, s *step, refused error, first prerequisites, change *fleetv1.ObjectChange) {
	recreate, err := p.mayRecreate(ctx, s, refused)
	switch missing := first.missedBy(refused); {
	case err != nil:
	case recreate:
		change.Action = fleetv1.ChangeRecreate
	case change.Unchecked != "" && (unserved(refused) || invalid(refused)):
	case first.namespaces.Has(s.Namespace) && apierrors.IsNotFound(refused):
		change.Unchecked, err = "the run creates its Namespace", p.validateElsewhere(ctx, s)
	case missing != "":
		change.Unchecked = "the run creates " + missing
	default:
		err = refusal(s.ref, refused)
	}
	if err != nil {
		change.Error = err.Error()
	}
}

// validateElsewhere finds the invalid fields of an object whose Namespace does not exist yet, by
// trying it in one that does. Any other refusal may be about that namespace, and does not count.
func (p *planner) validateElsewhere(ctx context.Context, s *step) error {
	moved := editable(s.desired)
	moved.SetNamespace(metav1.NamespaceDefault)
	_, err := p.client(s.at, metav1.NamespaceDefault).Create(ctx, moved, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	failure, isStatus := errors.AsType[*apierrors.StatusError](err)
	if !isStatus || !apierrors.IsInvalid(err) || failure.ErrStatus.Details == nil {
		return nil
	}
	// A denial by an admission policy has no field.
	if slices.ContainsFunc(failure.ErrStatus.Details.Causes, func(cause metav1.StatusCause) bool { return cause.Field != "" }) {
		return refusal(s.ref, err)
	}
	return nil
}

// estimate stands in for a dry run that the API server refused.
func (p *planner) estimate(ctx context.Context, s *step) (before, after *unstructured.Unstructured, err error) {
	live, err := p.get(ctx, entry{ref: s.ref, Version: s.desired.GroupVersionKind().Version})
	if live == nil || err != nil {
		return nil, s.desired, err
	}
	if !mayWrite(p.owner, s.entry.UID, p.sight(live)) && p.release.Adoption != fleetv1.AdoptionPolicyAlways {
		return nil, nil, ownershipConflict(p.sight(live))
	}
	return changes.AsApplied(live, s.desired, fieldManager(s.ref, p.owner)), s.desired, nil
}

// foresee says what prune would do, in prune's order.
func (p *pruner) foresee(ctx context.Context, found *forecast) {
	waves := inWaves(p.removals)
	for _, wave := range slices.Backward(waves[:]) {
		inParallel(wave, func(r *removal) {
			doomed, at, err := p.condemn(ctx, r)
			if err == nil && (doomed == nil || doomed.terminating) {
				return
			}
			if err == nil {
				err = client.IgnoreNotFound(p.client(at, r.Namespace).Delete(ctx, r.Name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}))
			}
			change := fleetv1.ObjectChange{Action: fleetv1.ChangePrune}
			if err != nil {
				change.Error = describeError(r.ref, err)
			}
			found.add(r.ref, change)
		})
		for _, r := range wave {
			if r.spared {
				p.staying = append(p.staying, r.entry)
			}
		}
	}
}
