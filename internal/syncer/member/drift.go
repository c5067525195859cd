package member

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"golang.org/x/time/rate"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
)

// An object is put back at once up to correctionBurst times, and then once per correctionInterval,
// so that a fight with another controller does not flood the member.
const (
	correctionBurst    = 20
	correctionInterval = 10 * time.Second
)

// Bundles yields the contents that an owner's objects may have come from, likeliest first. After an
// apply that failed halfway, there are two.
type Bundles = iter.Seq2[manifest.Bundle, error]

// finding is what one revision of an object turned out to be. An empty text means no drift.
type finding struct{ revision, text string }

// Drift compares the owner's objects with what was applied to them, and puts them back if correct
// is set. While nothing differs, it sends no request and reads no bundle. An error asks for a
// retry, and comes with a state.
func (c *Cluster) Drift(ctx context.Context, owner Owner, correct bool, bundles Bundles) (conditions.State, error) {
	h, observations, err := c.survey(ctx, owner)
	if err != nil {
		return conditions.Unknown(fleetv1.ReasonDriftUnknown, "%v", err), err
	}
	if len(observations) == 0 {
		return conditions.Unknown(fleetv1.ReasonDriftUnknown, "the cluster has no record of these objects"), nil
	}
	if h.inventory.Target != c.target {
		return conditions.Unknown(fleetv1.ReasonDriftUnknown, "SyncTarget %s has applied to this cluster since", h.inventory.Target), nil
	}

	d := &driftCheck{Cluster: c, owner: owner, holding: h, correct: correct, autoscalers: newAutoscalers(c.autoscaling), drifted: map[ref]string{}}
	suspects := slices.DeleteFunc(observations, func(o *observation) bool { return !d.triage(ctx, o) })
	if len(suspects) > 0 {
		// What looks like an edit may be another SyncTarget's release.
		current, err := c.reload(ctx, owner)
		if err != nil {
			return conditions.Unknown(fleetv1.ReasonDriftUnknown, "%v", err), err
		} else if current != h {
			return c.Drift(ctx, owner, correct, bundles)
		}
		d.resolve(ctx, suspects, bundles)
	}
	return d.state(), d.err
}

// driftCheck is one call of Drift.
type driftCheck struct {
	*Cluster
	*holding

	owner       Owner
	correct     bool
	autoscalers *autoscalers
	// drifted says what is the matter with each object that is left as it is.
	drifted map[ref]string
	err     error
}

func (d *driftCheck) state() conditions.State {
	var lines []string
	for r, text := range d.drifted {
		if text != "" {
			lines = append(lines, r.String()+" "+text)
		}
	}
	slices.Sort(lines)
	switch {
	case len(lines) > 0 && d.correct:
		return conditions.True(fleetv1.ReasonDriftNotCorrected, "%s", summary(lines))
	case len(lines) > 0:
		return conditions.True(fleetv1.ReasonDriftDetected, "%s", summary(lines))
	case d.err != nil:
		return conditions.Unknown(fleetv1.ReasonDriftUnknown, "%v", d.err)
	}
	return conditions.False(fleetv1.ReasonNoDrift, "the objects are as they were applied")
}

func (d *driftCheck) fail(r ref, err error) { d.err = cmp.Or(d.err, fmt.Errorf("%s: %w", r, err)) }

// triage settles what it can without the object's manifest, and reports whether it needs that.
func (d *driftCheck) triage(ctx context.Context, o *observation) bool {
	switch known, found := d.findings[o.ref]; {
	case o.err != nil:
		d.fail(o.ref, o.err)
	case o.LostTo != "":
		d.drifted[o.ref] = "was adopted by Placement " + o.LostTo
	case o.expired:
	case d.contested(o.ref):
	case o.live == nil:
		d.drifted[o.ref] = "was deleted"
		return d.correct
	case o.live.terminating:
		d.drifted[o.ref] = "is being deleted"
	case !mayWrite(d.owner, o.UID, o.live):
		d.drifted[o.ref] = "was replaced by one that Sluice did not make"
	case o.intact(d.owner, o.live) && !o.rescaled(o.live):
	case found && known.revision == o.live.revision:
		d.drifted[o.ref] = known.text
	default:
		if o.intact(d.owner, o.live) {
			if autoscaled, err := d.autoscalers.scale(ctx, o.ref); err != nil {
				d.fail(o.ref, err)
				return false
			} else if autoscaled {
				d.findings[o.ref] = finding{revision: o.live.revision}
				return false
			}
		}
		d.drifted[o.ref] = "was edited"
		return true
	}
	return false
}

// contested also holds just after a correction, so that the report does not flip with each blow.
func (d *driftCheck) contested(r ref) bool {
	limiter := d.corrections[r]
	if limiter == nil || limiter.Tokens() >= 1 {
		return false
	}
	d.drifted[r] = fmt.Sprintf("keeps being changed, and is put back only every %v; if a controller sets a field, take it out of the manifest", correctionInterval)
	d.wakeAfter(d.owner, d.holding, time.Duration((1-limiter.Tokens())*float64(correctionInterval))+time.Millisecond)
	return true
}

// resolve finds the manifest that each suspect was applied from, and corrects or compares it.
func (d *driftCheck) resolve(ctx context.Context, suspects []*observation, bundles Bundles) {
	left := map[ref]*observation{}
	for _, o := range suspects {
		left[o.ref] = o
	}
	for bundle, err := range bundles {
		if err != nil {
			d.err = cmp.Or(d.err, err)
			continue
		}
		p := d.newPlanner(d.owner, Release{Bundle: bundle}, d.inventory)
		steps := p.stepsFor(ctx, left)
		if d.correct {
			d.putBack(ctx, p, steps, left)
		} else {
			d.compare(ctx, p, steps)
		}
		for _, s := range steps {
			delete(left, s.ref)
		}
		if len(left) == 0 {
			return
		}
	}
	for r, o := range left {
		if d.drifted[r] += ", and its manifest is not at hand"; d.err == nil && o.live != nil {
			d.findings[r] = finding{o.live.revision, d.drifted[r]}
		}
	}
}

// stepsFor returns inspected steps for those of objects that were applied from the planner's release.
func (p *planner) stepsFor(ctx context.Context, objects map[ref]*observation) (steps []*step) {
	for _, object := range p.release.Objects {
		r := refOf(object)
		namespaced, global := r, r
		namespaced.Namespace, global.Namespace = cmp.Or(r.Namespace, p.release.DefaultNamespace), ""
		if o := cmp.Or(objects[namespaced], objects[global]); o != nil {
			if s := p.prepare(ctx, object); s.ref == o.ref && s.digest == o.Digest {
				steps = append(steps, s)
			}
		}
	}
	inParallel(steps, func(s *step) { s.err = p.inspect(ctx, s) })
	return steps
}

func (d *driftCheck) putBack(ctx context.Context, p *planner, steps []*step, suspects map[ref]*observation) {
	a := &applier{planner: p, correcting: true}
	for _, wave := range inWaves(steps) {
		a.applyWave(ctx, wave)
	}
	for _, s := range steps {
		switch o := suspects[s.ref]; {
		case errors.Is(s.err, errSharedField) && o.live != nil:
			d.drifted[s.ref] = "is not put back: " + s.err.Error()
			d.findings[s.ref] = finding{o.live.revision, d.drifted[s.ref]}
		case s.err != nil:
			d.drifted[s.ref] += ", and cannot be put back: " + s.err.Error()
			d.err = cmp.Or(d.err, s.err)
		default:
			*o.entry = s.entry
			if delete(d.drifted, s.ref); s.needed {
				log.FromContext(ctx).Info("Put back an object that had drifted", "object", s.String())
				if d.corrections[s.ref] == nil {
					d.corrections[s.ref] = rate.NewLimiter(rate.Every(correctionInterval), correctionBurst)
				}
				d.corrections[s.ref].Allow()
				d.contested(s.ref)
			}
		}
	}
	d.remember(ctx, d.owner, d.holding)
}

// compare asks the API server what an apply would change. A field that was edited and then edited
// back is no longer Sluice's, but is no drift.
func (d *driftCheck) compare(ctx context.Context, p *planner, steps []*step) {
	for _, s := range steps {
		var fields []string
		if s.err == nil && s.live != nil && s.needed {
			fields, s.err = p.changes(ctx, s)
		}
		switch {
		case s.live == nil:
			continue
		case isProblem(s.err): // It cannot be edited back, so it does differ.
		case s.err != nil:
			d.err = cmp.Or(d.err, s.err)
			continue
		case len(fields) == 0:
			d.drifted[s.ref] = ""
		default:
			d.drifted[s.ref] = "differs in " + conditions.Names(fields)
		}
		d.findings[s.ref] = finding{s.live.revision, d.drifted[s.ref]}
	}
}
