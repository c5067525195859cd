// Package apply writes and deletes one Placement's objects on a member, or says in a dry run what
// that would change. It reads inventory entries and returns new ones, and stores none.
package apply

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	// Rollback says that the release goes back to earlier content.
	Rollback bool
	// TrustsWatches lets an object whose manifest is unchanged go unread, if a working watch shows it unedited.
	// What is written is always read first.
	TrustsWatches bool
	// Earlier may be nil. It yields the contents that the member may have now, which are read only if needed.
	Earlier Bundles
}

// Bundles yields the contents that an owner's objects may have come from, likeliest first.
type Bundles = iter.Seq2[manifest.Bundle, error]

func (r Release) earlier() Bundles {
	if r.Earlier == nil {
		return func(func(manifest.Bundle, error) bool) {}
	}
	return r.Earlier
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
	writer  *writer
}

// Plan compares every object of a release with the member's, and writes nothing. applied are the
// entries of the owner's inventory.
func (a Applier) Plan(ctx context.Context, release Release, applied []inventory.Entry) *Plan {
	p := a.newPlanner(release, applied)
	return &Plan{p, p.plan(ctx), &writer{planner: p}}
}

// Err returns the error, such as an ownership conflict, that forbids writing anything.
func (p *Plan) Err() error { return blockingError(p.steps) }

// Refs names the objects of the release.
func (p *Plan) Refs() sets.Set[member.Ref] { return p.planner.refs }

// HasWrites reports whether Apply would write an object.
func (p *Plan) HasWrites() bool { return slices.ContainsFunc(p.steps, (*step).isPending) }

// Entries returns the inventory entries of the release's objects, as far as Apply has come. It
// leaves out an object of an unknown kind, which cannot be written.
func (p *Plan) Entries() []inventory.Entry { return entriesOf(p.steps) }

func entriesOf(steps []*step) (entries []inventory.Entry) {
	for _, s := range steps {
		if !s.at.Resource.Empty() {
			entries = append(entries, s.entry)
		}
	}
	return entries
}

// Apply writes the objects that differ, in order of kind, up to a wave and but for those that it has
// come to before. An error that a retry cannot cure is a [conditions.Problem]. A rollback goes on past
// every error.
func (p *Plan) Apply(ctx context.Context, lastWave int) error {
	steps, rollback := p.upTo(lastWave), p.planner.release.Rollback
	// What waits for a webhook goes last, since the rest of the release may mend that webhook.
	for _, deferred := range []bool{false, true} {
		for _, batch := range inBatches(slices.DeleteFunc(slices.Clone(steps), func(s *step) bool { return s.isDone || s.deferred != deferred })) {
			if p.writer.writeBatch(ctx, batch); !rollback && blockingError(batch) != nil {
				return firstError(steps)
			}
		}
	}
	if rollback {
		return rollbackError(steps)
	}
	return firstError(steps)
}

// blockingError returns the error that should keep later objects from being applied, if there is
// one. A custom resource that only needs a retry may be waiting for one of those, and so may a webhook.
func blockingError(steps []*step) error {
	return firstError(slices.DeleteFunc(slices.Clone(steps), func(s *step) bool {
		return s.batch() == customBatch && !conditions.IsProblem(s.err) || isWebhookDown(s.err)
	}))
}

// rollbackError names every object that did not go back. It is a Problem only once no retry can do more.
func rollbackError(steps []*step) error {
	var refused []string
	for _, s := range steps {
		if s.err != nil && !conditions.IsProblem(s.err) {
			return s.err
		} else if s.err != nil {
			refused = append(refused, s.String())
		}
	}
	first, isProblem := conditions.FromProblem(firstError(steps))
	if !isProblem {
		return nil
	}
	return conditions.Problemf(first.Reason, "all went back but %s; %s", conditions.Names(refused), first.Message)
}

// NeededByRefused picks the objects that a rollback must not prune, because one that could not go back
// has their name in it.
func (p *Plan) NeededByRefused(ctx context.Context) (func(member.Ref) bool, error) {
	var refused [][]byte
	for _, s := range p.steps {
		if s.err == nil || s.live == nil {
			continue
		}
		object, err := p.planner.resource(s).Get(ctx, s.Name, metav1.GetOptions{})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.Ref, err)
		}
		delete(object.Object, "metadata")
		encoded, err := json.Marshal(object.Object)
		if err != nil {
			return nil, err
		}
		refused = append(refused, encoded)
	}
	return func(ref member.Ref) bool {
		return slices.ContainsFunc(refused, func(encoded []byte) bool { return bytes.Contains(encoded, []byte(strconv.Quote(ref.Name))) })
	}, nil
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
