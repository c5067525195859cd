package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/syncer/apply"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/livecache"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// An object is corrected at once up to correctionBurst times, and then once per correctionInterval,
// so that another controller which keeps changing it does not flood the member.
const (
	correctionBurst    = 20
	correctionInterval = 10 * time.Second
)

// correctionLimit is one object's.
type correctionLimit struct {
	*rate.Limiter

	// changedNothing says that the last write put nothing back, as when an ignored field has changed.
	changedNothing bool
}

// driftAt is how one revision of an object differs from its manifest. An empty text means no drift.
type driftAt struct{ revision, text string }

// DriftCheck is one comparison of the owner's objects with what was applied to them.
type DriftCheck struct {
	// Changed are the entries of the objects that were corrected.
	Changed []inventory.Entry
	// Corrections are those of them that had a field put back, or were created again.
	Corrections []apply.Correction
	// RecheckAfter is set when a correction is waiting for its rate limit.
	RecheckAfter time.Duration
	// Err asks for a retry.
	Err error

	monitor     *Monitor
	correct     bool
	autoscalers *apply.Autoscalers
	// drifted says what is wrong with each object that is left as it is.
	drifted map[member.Ref]string
	// unresolved are the objects that cannot be compared or corrected without their manifests.
	unresolved map[member.Ref]*observedObject
}

// CheckDrift finds the objects that may have drifted. While none has, it sends no request.
func (m *Monitor) CheckDrift(ctx context.Context, observation *Observation, correct bool) *DriftCheck {
	if m.corrects != correct {
		m.corrects = correct
		clear(m.knownDrift)
	}
	d := &DriftCheck{
		monitor: m, correct: correct, autoscalers: apply.NewAutoscalers(m.member),
		drifted: map[member.Ref]string{}, unresolved: map[member.Ref]*observedObject{},
	}
	for _, o := range observation.objects {
		if d.classify(ctx, o) {
			d.unresolved[o.Ref] = o
		}
	}
	for _, o := range observation.unexpected {
		if o.err != nil {
			d.fail(o.Ref, o.err)
		} else if o.live != nil && apply.WouldPrune(m.owner, o.Entry, o.live) {
			d.drifted[o.Ref] = "is left from other content, and the next run prunes it"
		}
	}
	return d
}

// NeedsManifests reports whether Resolve has anything to do.
func (d *DriftCheck) NeedsManifests() bool { return len(d.unresolved) > 0 }

// Resolve finds the manifest that each changed object was applied from, and corrects or compares it.
func (d *DriftCheck) Resolve(ctx context.Context, bundles apply.Bundles) {
	applier := apply.Applier{Member: d.monitor.member, Cache: d.monitor.cache, Owner: d.monitor.owner}
	for bundle, err := range bundles {
		if err != nil {
			d.Err = cmp.Or(d.Err, err)
			continue
		}
		var entries []inventory.Entry
		for _, o := range d.unresolved {
			entries = append(entries, o.Entry)
		}
		if d.correct {
			d.recordCorrections(ctx, applier.Correct(ctx, bundle, entries))
		} else {
			d.recordComparisons(applier.Compare(ctx, bundle, entries))
		}
		if !d.NeedsManifests() {
			return
		}
	}
	for ref, o := range d.unresolved {
		if d.drifted[ref] += ", and its manifest is not at hand"; d.Err == nil && o.live != nil {
			d.rememberDrift(o.live)
		}
	}
}

// State returns the Drifted condition.
func (d *DriftCheck) State() conditions.State {
	var lines []string
	for ref, text := range d.drifted {
		if text != "" {
			lines = append(lines, ref.String()+" "+text)
		}
	}
	slices.Sort(lines)
	switch {
	case len(lines) > 0 && d.correct:
		return conditions.True(fleetv1.ReasonDriftNotCorrected, "%s", joinFirst(lines))
	case len(lines) > 0:
		return conditions.True(fleetv1.ReasonDriftDetected, "%s", joinFirst(lines))
	case d.Err != nil:
		return conditions.Unknown(fleetv1.ReasonDriftUnknown, "%v", d.Err)
	}
	return conditions.False(fleetv1.ReasonNoDrift, "the objects are as they were applied")
}

// classify records what can be told without the object's manifest, and reports whether it needs that.
func (d *DriftCheck) classify(ctx context.Context, o *observedObject) (needsManifest bool) {
	owner := d.monitor.owner
	switch known, found := d.monitor.knownDrift[o.Ref]; {
	case o.err != nil:
		d.fail(o.Ref, o.err)
	case o.AdoptedBy != "":
		d.drifted[o.Ref] = "was adopted by Placement " + o.AdoptedBy
	case o.expired:
	case d.rateLimited(o.Ref):
	case o.live == nil:
		d.drifted[o.Ref] = "was deleted"
		return d.correct
	case o.live.Terminating:
		d.drifted[o.Ref] = "is being deleted"
	case o.Mode == fleetv1.ApplyCreateOnly:
	case o.Mode != fleetv1.ApplyMerge && !apply.MayWrite(owner, o.Entry, o.live):
		d.drifted[o.Ref] = "was replaced by one that Sluice did not make"
	case apply.IsUnedited(owner, o.Entry, o.live) && !apply.IsRescaled(o.Entry, o.live):
	case found && known.revision == o.live.Revision:
		d.drifted[o.Ref] = known.text
	default:
		if apply.IsUnedited(owner, o.Entry, o.live) {
			if autoscaled, err := d.autoscalers.Scales(ctx, o.Ref); err != nil {
				d.fail(o.Ref, err)
				return false
			} else if autoscaled {
				d.rememberDrift(o.live)
				return false
			}
		}
		d.drifted[o.Ref] = "was edited"
		return true
	}
	return false
}

// rateLimited reports an object as drifted while it may not be corrected again. That includes the
// time just after a correction, so that the condition does not flip with each one.
func (d *DriftCheck) rateLimited(ref member.Ref) bool {
	limiter := d.monitor.limiters[ref]
	if limiter == nil || limiter.Tokens() >= 1 {
		return false
	}
	if !limiter.changedNothing {
		d.drifted[ref] = fmt.Sprintf("keeps being changed, and is put back only every %v; if a controller sets a field, name that in ignoreFields", correctionInterval)
	}
	delay := time.Duration((1-limiter.Tokens())*float64(correctionInterval)) + time.Millisecond
	d.RecheckAfter = min(cmp.Or(d.RecheckAfter, delay), delay)
	return true
}

func (d *DriftCheck) recordCorrections(ctx context.Context, corrections []apply.Correction) {
	for _, c := range corrections {
		ref := c.Entry.Ref
		live := d.unresolved[ref].live
		switch {
		case errors.Is(c.Err, apply.ErrSharedField) && live != nil:
			d.drifted[ref] = "is not put back: " + c.Err.Error()
			d.rememberDrift(live)
		case c.Err != nil:
			d.drifted[ref] += ", and cannot be put back: " + c.Err.Error()
			d.Err = cmp.Or(d.Err, c.Err)
		default:
			d.Changed = append(d.Changed, c.Entry)
			if delete(d.drifted, ref); c.Written {
				d.recordWrite(ctx, c)
			}
		}
	}
	for _, c := range corrections {
		delete(d.unresolved, c.Entry.Ref)
	}
}

func (d *DriftCheck) recordWrite(ctx context.Context, c apply.Correction) {
	ref := c.Entry.Ref
	if d.monitor.limiters[ref] == nil {
		d.monitor.limiters[ref] = &correctionLimit{Limiter: rate.NewLimiter(rate.Every(correctionInterval), correctionBurst)}
	}
	limiter := d.monitor.limiters[ref]
	if limiter.changedNothing = !c.Created && len(c.Fields) == 0; !limiter.changedNothing {
		log.FromContext(ctx).Info("Put back an object that had drifted", "object", ref.String())
		d.Corrections = append(d.Corrections, c)
	}
	limiter.Allow()
	d.rateLimited(ref)
}

func (d *DriftCheck) recordComparisons(comparisons []apply.Comparison) {
	for _, c := range comparisons {
		delete(d.unresolved, c.Ref)
		switch {
		case c.Live == nil:
			continue
		case conditions.IsProblem(c.Err): // The API server refuses the manifest's values, so they differ.
		case c.Err != nil:
			d.Err = cmp.Or(d.Err, c.Err)
			continue
		case len(c.Fields) == 0:
			d.drifted[c.Ref] = ""
		default:
			d.drifted[c.Ref] = "differs in " + conditions.Names(c.Fields)
		}
		d.rememberDrift(c.Live)
	}
}

// rememberDrift keeps what was found about an object, for as long as it has this revision.
func (d *DriftCheck) rememberDrift(live *livecache.Object) {
	d.monitor.knownDrift[live.Ref] = driftAt{live.Revision, d.drifted[live.Ref]}
}

func (d *DriftCheck) fail(ref member.Ref, err error) {
	d.Err = cmp.Or(d.Err, fmt.Errorf("%s: %w", ref, err))
}
