// Package hooks runs a release's hooks on a member, each once for a revision. It never blocks on one:
// it returns a [Wait], and is called again. What it has done is in the inventory.
package hooks

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/syncer/apply"
	"github.com/sluice-fleet/sluice/internal/syncer/changes"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// Wait is the error of a release that goes on once something on the member has happened.
type Wait struct {
	Reason conditions.Reason
	// Message stays the same while the wait lasts. Detail, which may cost requests, is added to it.
	Message string
	Detail  func(context.Context) string
	// IsOver costs less than trying the release again. With an error, the release has failed.
	IsOver func(context.Context) (bool, error)
}

func (w *Wait) Error() string { return w.Message }

// Runner runs the hooks of an inventory's Revision.
type Runner struct {
	apply.Applier
	Release   apply.Release
	Inventory *inventory.Inventory
	// Save stores the inventory.
	Save   func(context.Context) error
	RunUID types.UID
	// Ordinary are the release's other objects. A hook of the same name only makes sure that one exists.
	Ordinary sets.Set[member.Ref]
	// RetriesDeleted is for a removal, which no new run may follow: a hook that has failed stays, and
	// runs again once someone deletes it.
	RetriesDeleted bool

	hooks []*hook
}

// hook is one of the release's.
type hook struct {
	manifest.Hook
	entry inventory.Entry
	wave  int
}

// runsPods is true of the hooks that are waited for. Any other is done once it is created.
func runsPods(ref member.Ref) bool {
	return ref.GroupKind() == member.JobKind || ref.GroupKind() == member.PodKind
}

// Prepare must be called first. It changes the inventory, and does not store it.
func (r *Runner) Prepare(ctx context.Context) error {
	bundle := r.Release.Bundle
	bundle.Objects = nil
	for _, h := range r.Release.Hooks {
		bundle.Objects = append(bundle.Objects, h.Unstructured)
	}
	entries, err := r.EntriesOf(ctx, bundle, nil)
	if err != nil {
		return err
	}
	for i, h := range r.Release.Hooks {
		r.hooks = append(r.hooks, &hook{h, entries[i], bundle.WaveOf(h.Unstructured)})
	}
	// In one wave, a Job comes after the account and the settings that it may need.
	slices.SortStableFunc(r.hooks, func(a, b *hook) int {
		return cmp.Or(cmp.Compare(a.wave, b.wave), apply.CompareKinds(a.entry.Ref, b.entry.Ref), cmp.Compare(a.entry.Name, b.entry.Name))
	})
	inv := r.Inventory
	inv.Hooks = slices.DeleteFunc(inv.Hooks, func(record *inventory.Hook) bool {
		return record.Revision != inv.Revision.Number && (record.Deleted || r.Ordinary.Has(record.Ref))
	})
	return r.takeOverOrdinary(ctx)
}

// of returns the hooks of a phase, in order.
func (r *Runner) of(phase manifest.Phase) []*hook {
	event := manifest.Event{Phase: phase, Operation: r.Inventory.Revision.Operation}
	return slices.DeleteFunc(slices.Clone(r.hooks), func(h *hook) bool { return !slices.Contains(h.Events, event) })
}

// recordOf returns nil for a hook that this revision has not come to.
func (r *Runner) recordOf(h *hook, phase manifest.Phase) *inventory.Hook {
	for _, record := range r.Inventory.Hooks {
		if record.Ref == h.entry.Ref && record.Phase == phase && record.Revision == r.Inventory.Revision.Number {
			return record
		}
	}
	return nil
}

// addRecord takes the place of any that an earlier revision has for the object.
func (r *Runner) addRecord(h *hook, phase manifest.Phase) *inventory.Hook {
	inv := r.Inventory
	record := &inventory.Hook{Ref: h.entry.Ref, Version: h.entry.Version, Revision: inv.Revision.Number, Phase: phase}
	r.restart(record)
	inv.Hooks = append(slices.DeleteFunc(inv.Hooks, func(old *inventory.Hook) bool { return old.Ref == record.Ref && old.Revision != record.Revision }), record)
	return record
}

// restart makes a record that of a run which is yet to begin.
func (r *Runner) restart(record *inventory.Hook) {
	run := inventory.Digest([]any{r.RunUID, r.Inventory.Revision, record.Phase, record.Run})
	*record = inventory.Hook{Ref: record.Ref, Version: record.Version, Revision: record.Revision, Phase: record.Phase, Run: run, RunUID: r.RunUID}
}

// Pending returns the waves of a phase's hooks that are not done.
func (r *Runner) Pending(phase manifest.Phase) (waves []int) {
	for _, h := range r.of(phase) {
		if record := r.recordOf(h, phase); record == nil || record.Outcome != inventory.JobComplete || !record.CleanedUp {
			waves = append(waves, h.wave)
		}
	}
	return waves
}

// HasBegun reports whether this run has come to a phase's hooks.
func (r *Runner) HasBegun(phase manifest.Phase) bool {
	return slices.ContainsFunc(r.of(phase), func(h *hook) bool {
		record := r.recordOf(h, phase)
		return record != nil && record.RunUID == r.RunUID && record.UID != "" && record.Outcome == ""
	})
}

// Run runs a phase's hooks up to a wave, one after another. A hook that fails is a [conditions.Problem].
func (r *Runner) Run(ctx context.Context, phase manifest.Phase, lastWave int) error {
	hooks := r.of(phase)
	if pending := r.Pending(phase); len(pending) == 0 || pending[0] > lastWave {
		return nil
	}
	for _, h := range hooks {
		switch record := r.recordOf(h, phase); {
		case record == nil:
			r.addRecord(h, phase)
		case record.Outcome != inventory.JobFailed:
		case !r.mayRetry(ctx, record):
			return cmp.Or(r.cleanUp(ctx, phase), r.failureOf(record))
		default:
			r.restart(record)
		}
	}
	if err := r.Save(ctx); err != nil {
		return err
	}
	for _, h := range hooks {
		if h.wave > lastWave {
			return nil
		}
		record := r.recordOf(h, phase)
		if err := r.run(ctx, h, record); err != nil {
			return err
		}
		if record.Outcome == inventory.JobFailed {
			return cmp.Or(r.cleanUp(ctx, phase), r.failureOf(record))
		}
	}
	return r.cleanUp(ctx, phase)
}

func (r *Runner) mayRetry(ctx context.Context, record *inventory.Hook) bool {
	if !r.RetriesDeleted {
		return record.RunUID != r.RunUID
	}
	live, err := r.Member.Get(ctx, record.Ref, record.Version)
	return live == nil && err == nil
}

func (r *Runner) describe(record *inventory.Hook) string {
	return fmt.Sprintf("the %s hook %s", manifest.Event{Phase: record.Phase, Operation: r.Inventory.Revision.Operation}, record.Ref)
}

func (r *Runner) failureOf(record *inventory.Hook) error {
	if r.RetriesDeleted {
		return fmt.Errorf("%s has failed; delete it to run it again: %s", r.describe(record), record.Failure)
	}
	return conditions.Problemf(fleetv1.ReasonHookFailed, "%s has failed: %s", r.describe(record), record.Failure)
}

// IsDropped reports whether a record is that of a finished Job or Pod which the release no longer has.
// Other hooks stay until a removal, since one that only an install creates may well be in use.
func (r *Runner) IsDropped(record *inventory.Hook) bool {
	return runsPods(record.Ref) && record.Outcome != "" && !slices.ContainsFunc(r.hooks, func(h *hook) bool { return h.entry.Ref == record.Ref })
}

// DryRun returns the hooks that would run. Those that run pods come with their manifests.
func (r *Runner) DryRun() (found []fleetv1.ObjectChange) {
	listed := sets.New[*hook]()
	for _, phase := range []manifest.Phase{manifest.Pre, manifest.Sync, manifest.Post} {
		for _, h := range r.of(phase) {
			if record := r.recordOf(h, phase); listed.Has(h) || record != nil && record.Outcome == inventory.JobComplete {
				continue
			}
			listed.Insert(h)
			change := fleetv1.ObjectChange{Action: fleetv1.ChangeRunHook, Group: h.entry.Group, Kind: h.entry.Kind, Namespace: h.entry.Namespace, Name: h.entry.Name}
			if runsPods(h.entry.Ref) {
				change.Diff, _ = changes.Diff(nil, h.Unstructured) // The hook is listed either way.
			}
			found = append(found, change)
		}
	}
	return found
}
