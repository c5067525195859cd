// Package apply writes and deletes one Placement's objects on a member, or says in a dry run what
// that would change. It reads inventory entries and returns new ones, and stores none.
package apply

import (
	"cmp"
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/livecache"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// Release is the content that a run asks a member to have.
type Release struct {
	manifest.Bundle

	Adoption fleetv1.AdoptionPolicy
	// Attempt is the same for the retries of one request, and differs for the next request.
	Attempt string
}

// Applier applies one owner's objects.
type Applier struct {
	Member *member.Client
	// Cache gets each object that is written, so that it is never older than the write.
	Cache *livecache.Cache
	Owner member.Owner
}

// Plan is what must be written for a release.
type Plan struct {
	planner *planner
	steps   []*step
}

// Plan reads every object of a release from the member, and writes nothing. applied are the
// entries of the owner's inventory.
func (a Applier) Plan(ctx context.Context, release Release, applied []inventory.Entry) *Plan {
	p := a.newPlanner(release, applied)
	return &Plan{p, p.plan(ctx)}
}

// Err returns the error, such as an ownership conflict, that forbids writing anything.
func (p *Plan) Err() error { return blockingError(p.steps) }

// Refs names the objects of the release.
func (p *Plan) Refs() sets.Set[member.Ref] {
	refs := sets.New[member.Ref]()
	for _, s := range p.steps {
		refs.Insert(s.Ref)
	}
	return refs
}

// Entries returns the inventory entries of the release's objects, as far as Apply has come. It
// leaves out an object of an unknown kind, which cannot be written.
func (p *Plan) Entries() (entries []inventory.Entry) {
	for _, s := range p.steps {
		if !s.at.Resource.Empty() {
			entries = append(entries, s.entry)
		}
	}
	return entries
}

// Apply writes the objects that differ, in order of kind. An error that a retry cannot cure is a
// [conditions.Problem].
func (p *Plan) Apply(ctx context.Context) error {
	w := &writer{planner: p.planner}
	for _, batch := range inBatches(p.steps) {
		if w.writeBatch(ctx, batch); blockingError(batch) != nil {
			break
		}
	}
	return firstError(p.steps)
}

// blockingError returns the error that should keep later objects from being applied, if there is
// one. A custom resource that only needs a retry may be waiting for one of those.
func blockingError(steps []*step) error {
	return firstError(slices.DeleteFunc(slices.Clone(steps), func(s *step) bool { return s.batch() == customBatch && !conditions.IsProblem(s.err) }))
}

// firstError prefers one that a retry cannot cure.
func firstError(steps []*step) (first error) {
	for _, s := range steps {
		if conditions.IsProblem(s.err) {
			return s.err
		}
		first = cmp.Or(first, s.err)
	}
	return first
}
