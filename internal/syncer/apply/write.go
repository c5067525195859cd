package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/livecache"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

const (
	// maxTries bounds the writes of one step. An object's status may change between a read and a write.
	maxTries = 8
	// crdDelay is how long the API server is given to serve a CRD that has changed.
	crdDelay = 5 * time.Second
)

// writer carries out the steps of a planner.
type writer struct {
	planner *planner

	// crdsServedAt is when the API server can be expected to serve the CRDs that were just applied.
	crdsServedAt        time.Time
	hasDefaultNamespace bool
}

// writeBatch leaves in each step its error, or its new entry.
func (w *writer) writeBatch(ctx context.Context, steps []*step) {
	p := w.planner
	for _, s := range steps {
		if s.err == nil && s.needsWrite && s.live == nil && s.Namespace == p.release.DefaultNamespace && !w.hasDefaultNamespace {
			s.err = p.member.EnsureNamespace(ctx, s.Namespace)
			w.hasDefaultNamespace = s.err == nil
		}
	}
	member.InParallel(steps, func(s *step) {
		if s.isDone = true; s.err != nil {
			return
		}
		before := s.live
		if s.err = w.write(ctx, s); s.err != nil {
			return
		}
		s.entry = w.entryAfter(s, before)
		// The watch starts at once, or a short Job could finish and expire unseen.
		if store := p.cache.Watch(p.owner, livecache.ScopeOf(s.entry), s.at); s.live != nil && !s.isFromWatch {
			store.Put(s.live)
		}
	})
	if slices.ContainsFunc(steps, func(s *step) bool { return s.needsWrite && s.GroupKind() == member.CRDKind }) {
		w.crdsServedAt = time.Now().Add(crdDelay)
	}
}

// write applies a step's object if it needs that, and leaves the result in s.live.
func (w *writer) write(ctx context.Context, s *step) error {
	p := w.planner
	if s.needsWrite {
		if err := p.deleteReplaced(ctx, s); err != nil {
			return err
		}
	}
	for try := 1; s.needsWrite; try++ {
		if p.correcting && isShared(s.Ref, s.mode) {
			if err := p.checkSharedFields(ctx, s); err != nil {
				return err
			}
		}
		written, refused := p.send(ctx, s, nil)
		if refused == nil {
			return w.handleWritten(ctx, s, written)
		}
		if try >= maxTries && time.Now().After(w.crdsServedAt) {
			return s.writeError(refused)
		}
		if err := w.handleApplyError(ctx, s, refused, try); err != nil {
			return err
		}
		if err := p.inspect(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) handleWritten(ctx context.Context, s *step, written *unstructured.Unstructured) error {
	p := w.planner
	if s.before != nil {
		s.changed = changedFields(s.before, written)
	}
	// The summary is of the object that was written, where it can be, so that an edit since is seen as one.
	summary := p.cache.Summarize(written)
	if s.wasMerged || p.isAdopting(s) || s.mode == fleetv1.ApplyMerge {
		settled, err := p.settleOwnership(ctx, s, written)
		if err != nil {
			return fmt.Errorf("%s: recording its field managers: %s", s.Ref, s.describeError(err))
		}
		if s.wasMerged {
			summary = p.cache.Summarize(settled)
		}
	}
	s.live, s.before, s.body = summary, nil, nil
	return nil
}

// handleApplyError removes the cause of an error where it can. It returns nil when another try may succeed.
func (w *writer) handleApplyError(ctx context.Context, s *step, refused error, try int) error {
	p := w.planner
	switch {
	case hasChanged(refused):
		return nil
	case s.batch() == customBatch && time.Now().Before(w.crdsServedAt) && (kubeapi.IsKindNotServed(refused) || isInvalid(refused)):
		// Nothing can be watched for this: a CRD is Established before every API server serves it.
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(time.Duration(try*try) * 10 * time.Millisecond):
			return nil
		}
	case w.planner.correcting:
		return s.writeError(refused)
	}

	if recreate, err := p.mayRecreate(ctx, s, refused); err != nil {
		return err
	} else if !recreate {
		return p.refusalOf(s, refused)
	}
	log.FromContext(ctx).Info("Deleting an object to create it again", "object", s.String())
	if err := deleteUnchanged(ctx, p.resource(s), s.live); err != nil && !apierrors.IsConflict(err) {
		return fmt.Errorf("deleting it to create it again: %w", s.writeError(err))
	}
	return nil
}

// entryAfter returns the inventory entry of a step that was written, and whose object was before until then.
func (w *writer) entryAfter(s *step, before *livecache.Object) inventory.Entry {
	e := s.appliedEntry()
	if s.live == nil {
		return e // A Job that has run and expired.
	}
	if e.UID, e.OwnedFields = s.live.UID, ""; s.mode != fleetv1.ApplyCreateOnly {
		e.OwnedFields = s.live.OwnedFields[w.planner.manager(s)]
	}
	if e.Replicas != nil && !s.autoscaled {
		e.Replicas = s.live.Replicas // Admission may have changed it.
	}
	if !w.planner.correcting {
		e.FailedBefore = before != nil && mayRecover(before)
	}
	if e.UID != s.entry.UID || e.Digest != s.entry.Digest {
		e.LastHealthy = inventory.HealthyWorkload{}
	}
	switch {
	case !s.live.HasTTL:
		e.Job = inventory.ExpiringJob{}
	case e.UID != s.entry.UID:
		e.Job = inventory.ExpiringJob{Spec: inventory.FieldDigest(s.desired, "spec"), Attempt: cmp.Or(w.planner.release.Attempt, s.entry.Job.Attempt)}
	default:
		e.Job.Spec = inventory.FieldDigest(s.desired, "spec")
	}
	e.Job.RecordOutcome(s.live.Health)
	return e
}

// mayRecover reports whether an object has failed in a way that a release can fix without changing
// it, such as a Deployment that lacked its ConfigMap. A failed Job or Pod stays failed.
func mayRecover(live *livecache.Object) bool {
	return live.GroupKind() != member.JobKind && live.GroupKind() != member.PodKind && live.Health.Reason == fleetv1.ReasonObjectFailed
}
