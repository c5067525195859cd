package apply

import (
	"cmp"
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/livecache"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// ErrSharedField means that an object was not corrected, because two Placements disagree on it.
var ErrSharedField = errors.New("another Placement sets one of its fields to another value")

// Correction is the result of applying one object again.
type Correction struct {
	// Entry is the object's new one, unless there is an error.
	Entry inventory.Entry
	// Written is false if the object turned out to need no write.
	Written bool
	// Created says that the object had been deleted. Otherwise Fields are those that were put back. There
	// are none if the write only made Sluice own them again, or an ignored field had changed.
	Created bool
	Fields  []string
	Err     error
}

// Correct applies again those of entries that were applied from bundle, and leaves out the others.
// No run has asked for this, so it neither deletes nor adopts.
func (a Applier) Correct(ctx context.Context, bundle manifest.Bundle, entries []inventory.Entry) []Correction {
	w := &writer{planner: a.newPlanner(Release{Bundle: bundle}, entries)}
	w.planner.correcting = true
	steps := w.planner.planApplied(ctx)
	missing := sets.New[member.Ref]()
	for _, s := range steps {
		if s.live == nil {
			missing.Insert(s.Ref)
		}
	}
	for _, batch := range inBatches(steps) {
		w.writeBatch(ctx, batch)
	}
	corrections := make([]Correction, len(steps))
	for i, s := range steps {
		corrections[i] = Correction{s.entry, s.needsWrite, s.needsWrite && missing.Has(s.Ref), s.changed, s.err}
	}
	return corrections
}

// Comparison is how one object differs from its manifest.
type Comparison struct {
	member.Ref

	// Live is nil for an object that is gone, or could not be read.
	Live *livecache.Object
	// Fields are the paths of those that Correct would change.
	Fields []string
	Err    error
}

// Compare asks the API server what Correct would change. A field that was edited and then edited
// back is no longer Sluice's, but does not differ.
func (a Applier) Compare(ctx context.Context, bundle manifest.Bundle, entries []inventory.Entry) (comparisons []Comparison) {
	p := a.newPlanner(Release{Bundle: bundle}, entries)
	for _, s := range p.planApplied(ctx) {
		var fields []string
		if s.err == nil && s.live != nil && s.needsWrite {
			if before, after, err := p.preview(ctx, s); err != nil {
				s.err = s.writeError(err)
			} else if after != nil {
				fields = changedFields(before, after)
			}
		}
		comparisons = append(comparisons, Comparison{s.Ref, s.live, fields, s.err})
	}
	return comparisons
}

// planApplied returns steps for only those entries that were applied from the planner's release.
func (p *planner) planApplied(ctx context.Context) (steps []*step) {
	for _, object := range p.release.Objects {
		ref := member.RefOf(object)
		namespaced, global := ref, ref
		namespaced.Namespace, global.Namespace = cmp.Or(ref.Namespace, p.release.DefaultNamespace), ""
		if entry := cmp.Or(p.entries[namespaced], p.entries[global]); entry != nil {
			if s := p.prepare(ctx, object); s.Ref == entry.Ref && s.digest == entry.Digest {
				steps = append(steps, s)
			}
		}
	}
	member.InParallel(steps, func(s *step) {
		if s.err == nil {
			s.err = p.inspect(ctx, s)
		}
	})
	return steps
}

// checkSharedFields keeps two Placements from correcting each other's fields of a shared object for ever.
func (p *planner) checkSharedFields(ctx context.Context, s *step) error {
	_, err := p.applyBody(ctx, s, metav1.ApplyOptions{DryRun: dryRunAll})
	if apierrors.IsConflict(err) && says(err, `with "`+sharedManagerPrefix, `with "`+member.FieldManager+`"`) {
		return ErrSharedField
	}
	return nil
}
