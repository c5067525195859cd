package hooks

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

const ttlField = "ttlSecondsAfterFinished"

// cleanUp carries out the delete policies of the hooks that have ended. It comes at the end of a phase,
// since a later hook may need an earlier one.
func (r *Runner) cleanUp(ctx context.Context, phase manifest.Phase) error {
	hooks := r.of(phase)
	hasFailed := slices.ContainsFunc(hooks, func(h *hook) bool {
		record := r.recordOf(h, phase)
		return record != nil && record.Outcome == inventory.JobFailed
	})
	for _, h := range slices.Backward(hooks) {
		record := r.recordOf(h, phase)
		if record == nil || record.Outcome == "" || record.CleanedUp {
			continue
		}
		if err := r.cleanUpOne(ctx, h, record); err != nil {
			return err
		}
		// The next try of the hook that has failed may need it again.
		if record.CleanedUp = true; hasFailed && record.Deleted && !runsPods(record.Ref) {
			r.restart(record)
		}
	}
	return nil
}

func (r *Runner) cleanUpOne(ctx context.Context, h *hook, record *inventory.Hook) error {
	failed := record.Outcome == inventory.JobFailed
	ttl, hasTTL, _ := unstructured.NestedInt64(h.Object, "spec", ttlField)
	switch {
	case record.UID == "" || r.Ordinary.Has(record.Ref) || failed && r.RetriesDeleted:
	case mayDelete(h) && (failed && h.DeleteOnFailure || !failed && h.DeleteOnSuccess):
		err := r.delete(ctx, record, record.UID)
		record.Deleted = err == nil
		return err
	case hasTTL && record.GroupKind() == member.JobKind:
		resource, err := r.resourceOf(ctx, record)
		if err == nil {
			patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"spec":{%q:%d}}`, record.UID, ttlField, ttl)
			_, err = resource.Patch(ctx, record.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: member.FieldManager})
		}
		// An error about the UID means that the Job is another one.
		if kubeapi.IgnoreStale(err) != nil && !apierrors.IsInvalid(err) {
			return fmt.Errorf("setting the TTL of the hook %s: %w", record.Ref, err)
		}
	}
	return nil
}

// takeOverOrdinary moves the hooks that were applied as ordinary objects, as all were before format 3, out
// of the inventory's objects. So they are not pruned, and one that is unchanged does not run again.
func (r *Runner) takeOverOrdinary(ctx context.Context) error {
	inv, applied := r.Inventory, map[member.Ref]inventory.Entry{}
	for _, entry := range inv.Objects {
		if !r.Ordinary.Has(entry.Ref) && slices.ContainsFunc(r.hooks, func(h *hook) bool { return h.entry.Ref == entry.Ref }) {
			applied[entry.Ref] = entry
			inv.Hooks = append(inv.Hooks, &inventory.Hook{Ref: entry.Ref, Version: entry.Version, UID: entry.UID})
		}
	}
	if len(applied) == 0 {
		return nil
	}
	inv.Remove(sets.KeySet(applied))
	for _, phase := range []manifest.Phase{manifest.Pre, manifest.Sync, manifest.Post} {
		hooks, done := r.of(phase), []*hook{}
		for _, h := range hooks {
			if hasRun, err := r.hasRunAs(ctx, h, applied[h.entry.Ref]); err != nil {
				return err
			} else if hasRun {
				done = append(done, h)
			}
		}
		for _, h := range done {
			// A hook that does run gets its account and settings as it would otherwise.
			if len(done) == len(hooks) || runsPods(h.entry.Ref) {
				record := r.addRecord(h, phase)
				record.UID, record.Outcome, record.CleanedUp = applied[h.entry.Ref].UID, inventory.JobComplete, true
			}
		}
	}
	return nil
}

func (r *Runner) hasRunAs(ctx context.Context, h *hook, entry inventory.Entry) (bool, error) {
	if entry.Digest != h.entry.Digest || entry.Job.Outcome == inventory.JobFailed {
		return false, nil
	}
	live, err := r.Member.Get(ctx, entry.Ref, entry.Version)
	if live == nil || !runsPods(entry.Ref) {
		return true, err
	}
	outcome, _ := outcomeOf(live)
	return outcome != inventory.JobFailed, nil
}
