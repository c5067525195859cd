package member

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// Apply makes the member hold a release, and removes what the owner applied before and no longer
// lists. It writes nothing when the member already does. An error that a retry cannot cure is a
// [conditions.Problem].
func (c *Cluster) Apply(ctx context.Context, owner Owner, release Release) error {
	inv, err := c.loadInventory(ctx, owner)
	if err != nil {
		return err
	}
	a := &applier{planner: c.newPlanner(owner, release, inv)}
	steps := a.plan(ctx)
	// Every object is looked at before any is written, so a conflict leaves the member untouched.
	if err := blocker(steps); err != nil {
		return err
	}

	// Recorded first, so that no crash leaves an object that nothing lists.
	inv.Target, inv.HealthRules = c.target, release.HealthRules
	inv.set(entriesOf(steps))
	if err := c.saveInventory(ctx, inv); err != nil {
		return err
	}
	if _, err := c.hold(owner, inv); err != nil {
		return err
	}

	for _, wave := range inWaves(steps) {
		if a.applyWave(ctx, wave); blocker(wave) != nil {
			break
		}
	}
	inv.set(entriesOf(steps))
	if err = firstError(steps); err == nil {
		inv.dropAllBut(steps)
		err = c.prune(ctx, owner, inv, false)
	}
	// Also after an error, so that a retry does not write again what is done.
	return cmp.Or(c.commit(ctx, owner, inv), err)
}

// blocker returns the error that should keep later objects from being applied, if there is one. A
// custom resource that only needs a retry may be waiting for one of those.
func blocker(steps []*step) error {
	return firstError(slices.DeleteFunc(slices.Clone(steps), func(s *step) bool { return s.wave() == customWave && !isProblem(s.err) }))
}

// firstError prefers one that a retry cannot cure.
func firstError(steps []*step) (first error) {
	for _, s := range steps {
		if isProblem(s.err) {
			return s.err
		}
		first = cmp.Or(first, s.err)
	}
	return first
}

// entriesOf leaves out an object of an unknown kind, which cannot be written.
func entriesOf(steps []*step) (entries []entry) {
	for _, s := range steps {
		if !s.at.resource.Empty() {
			entries = append(entries, s.entry)
		}
	}
	return entries
}

func (inv *inventory) dropAllBut(steps []*step) {
	wanted := sets.New[ref]()
	for _, s := range steps {
		wanted.Insert(s.ref)
	}
	for i := range inv.Objects {
		inv.Objects[i].Dropped = !wanted.Has(inv.Objects[i].ref)
	}
}

// applier takes the steps of a planner.
type applier struct {
	*planner

	// correcting says that no run asked for this, so that nothing may be deleted or taken from others.
	correcting bool
	// settledAt is when the API server can be expected to serve the definitions that were just applied.
	settledAt    time.Time
	hasNamespace bool
}

// schemaLag is how long the API server is given to serve a definition that has changed.
const schemaLag = 5 * time.Second

// applyWave leaves in each step its error, or its new entry.
func (a *applier) applyWave(ctx context.Context, wave []*step) {
	for _, s := range wave {
		if s.err == nil && s.needed && s.live == nil && s.Namespace == a.release.DefaultNamespace && !a.hasNamespace {
			s.err = a.ensureNamespace(ctx, s.Namespace)
			a.hasNamespace = s.err == nil
		}
	}
	inParallel(wave, func(s *step) {
		if s.err != nil {
			return
		}
		before := s.live
		if s.err = a.write(ctx, s); s.err != nil {
			return
		}
		s.entry = a.entryAfter(s, before)
		// At once, or a short Job could finish and expire unseen.
		if store := a.watches.open(a.owner, s.scope(), s.at); s.live != nil {
			store.put(s.live)
		}
	})
	if slices.ContainsFunc(wave, func(s *step) bool { return s.needed && s.groupKind() == crdKind }) {
		a.settledAt = time.Now().Add(schemaLag)
	}
}

func (a *applier) entryAfter(s *step, before *sighting) entry {
	e := s.entry
	e.Version, e.Digest, e.LostTo, e.Dropped = s.desired.GroupVersionKind().Version, s.digest, "", false
	e.Exempt = s.desired.GetAnnotations()[fleetv1.HealthAnnotation] == fleetv1.HealthDisabled
	if s.live == nil {
		return e // A Job that has had its run.
	}
	e.UID, e.OwnedFields = s.live.uid, s.live.ownedFields[fieldManager(s.ref, a.owner)]
	if e.Replicas = replicasOf(s.desired); e.Replicas != nil && !s.yields {
		e.Replicas = s.live.replicas // Admission may have changed it.
	}
	if !a.correcting {
		e.FailedBefore = before != nil && mayRecover(before)
	}
	if e.UID != s.entry.UID || e.Digest != s.entry.Digest {
		e.Settled = settled{}
	}
	switch {
	case !s.live.expires:
		e.Job = expiringJob{}
	case e.UID != s.entry.UID:
		e.Job = expiringJob{Spec: digest(s.desired.Object["spec"]), Attempt: cmp.Or(a.release.Attempt, s.entry.Job.Attempt)}
	default:
		e.Job.Spec = digest(s.desired.Object["spec"])
	}
	e.Job.note(s.live)
	return e
}
