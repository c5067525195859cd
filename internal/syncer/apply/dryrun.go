package apply

import (
	"context"
	"errors"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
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
			live, at, err := plan.shouldDelete(ctx, r)
			if err == nil && (live == nil || live.Terminating) {
				return
			}
			if err == nil {
				err = client.IgnoreNotFound(p.Member.Resource(at, r.Namespace).Delete(ctx, r.Name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}))
			}
			change := fleetv1.ObjectChange{Action: fleetv1.ChangePrune}
			if err != nil {
				change.Error = describeError(r.Ref, err)
			}
			found.add(r.Ref, change)
		})
		for _, r := range batch {
			if r.kept {
				plan.staying = append(plan.staying, r.Entry)
			}
		}
	}
	return found.changes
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
		after = s.desired
		_, refused = p.dryRun(ctx, s)
	} else {
		before, after, refused = p.preview(ctx, s)
	}
	change.Unchecked = needs.definitionOf(s)
	if refused != nil {
		p.classifyRefusal(ctx, s, refused, needs, &change)
		before, after, err = p.previewLocally(ctx, s)
	}
	if before != nil && change.Action == fleetv1.ChangeCreate {
		change.Action = fleetv1.ChangeUpdate // It exists, in a version that the run replaces.
	}
	if err == nil {
		change.Diff, err = changes.Diff(before, after)
	}
	if err != nil && change.Error == "" {
		change.Error = describeError(s.Ref, err)
	}
	return change, change.Diff != "" || refused != nil || err != nil
}

// classifyRefusal decides whether the real run would be refused too, and records that in change.
func (p *planner) classifyRefusal(ctx context.Context, s *step, refused error, needs prerequisites, change *fleetv1.ObjectChange) {
	recreate, err := p.mayRecreate(ctx, s, refused)
	switch missing := needs.namedIn(refused); {
	case err != nil:
	case recreate:
		change.Action = fleetv1.ChangeRecreate
	case change.Unchecked != "" && (kubeapi.IsKindNotServed(refused) || isInvalid(refused)):
	case needs.namespaces.Has(s.Namespace) && apierrors.IsNotFound(refused):
		change.Unchecked, err = "the run creates its Namespace", p.validateInDefaultNamespace(ctx, s)
	case missing != "":
		change.Unchecked = "the run creates " + missing
	default:
		err = writeError(s.Ref, refused)
	}
	if err != nil {
		change.Error = err.Error()
	}
}

// validateInDefaultNamespace finds the invalid fields of an object whose Namespace does not exist
// yet. Any other refusal may be about the namespace `default`, and does not count.
func (p *planner) validateInDefaultNamespace(ctx context.Context, s *step) error {
	moved := shallowCopy(s.desired)
	moved.SetNamespace(metav1.NamespaceDefault)
	_, err := p.member.Resource(s.at, metav1.NamespaceDefault).Create(ctx, moved, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	failure, isStatus := errors.AsType[*apierrors.StatusError](err)
	if !isStatus || !apierrors.IsInvalid(err) || failure.ErrStatus.Details == nil {
		return nil
	}
	// A denial by an admission policy has no field.
	if slices.ContainsFunc(failure.ErrStatus.Details.Causes, func(cause metav1.StatusCause) bool { return cause.Field != "" }) {
		return writeError(s.Ref, err)
	}
	return nil
}

// previewLocally approximates preview, for when the API server refuses the dry run.
func (p *planner) previewLocally(ctx context.Context, s *step) (before, after *unstructured.Unstructured, err error) {
	object, err := p.member.Get(ctx, s.Ref, s.desired.GroupVersionKind().Version)
	if object == nil || err != nil {
		return nil, s.desired, err
	}
	if err := p.checkOwnership(s, p.cache.Summarize(object)); err != nil {
		return nil, nil, err
	}
	return changes.AsApplied(object, s.desired, fieldManager(s.Ref, p.owner)), s.desired, nil
}
