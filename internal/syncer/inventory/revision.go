package inventory

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// Revision is one change of content, as in Helm. It is zero in an inventory from before hooks.
type Revision struct {
	Number int `json:"number"`
	// Operation is set until the objects are written and the hooks have run.
	Operation manifest.Operation `json:"operation,omitempty"`
}

// Hook is one run of a hook. It is recorded before the object is created.
type Hook struct {
	member.Ref
	Version  string         `json:"version"`
	Revision int            `json:"revision,omitempty"`
	Phase    manifest.Phase `json:"phase,omitempty"`
	// Run is what the object has in its HookRunAnnotation.
	Run string `json:"run,omitempty"`
	// RunUID is the UpdateRun that waits for it. Another one runs it again if it has failed.
	RunUID  types.UID  `json:"runUID,omitempty"`
	UID     types.UID  `json:"uid,omitempty"`
	Outcome JobOutcome `json:"outcome,omitempty"`
	// Failure says why it failed, since its pod may be gone.
	Failure string `json:"failure,omitempty"`
	// CleanedUp says that its delete policy has been carried out, and Deleted that this removed it.
	CleanedUp bool `json:"cleanedUp,omitempty"`
	Deleted   bool `json:"deleted,omitempty"`
}

// Entry returns the hook's object as one that can be watched, or pruned.
func (h *Hook) Entry() Entry { return Entry{Ref: h.Ref, Version: h.Version, UID: h.UID} }

// NextRevision returns the one that applying some content belongs to.
func (inv *Inventory) NextRevision(content fleetv1.DeliveryContent, rollback bool) Revision {
	// An inventory from before hooks has had one at least.
	next := Revision{max(inv.Revision.Number, 1) + 1, manifest.Upgrade}
	switch pending := inv.Revision.Operation; {
	case !inv.IsStored():
		return Revision{1, manifest.Install}
	case pending != manifest.Delete && inv.Content != nil && manifest.ContentID(inv.Content.DeliveryContent) == manifest.ContentID(content):
		return inv.Revision
	case pending == manifest.Install || len(inv.Objects) == 0:
		next.Operation = manifest.Install
	case rollback:
		next.Operation = manifest.Rollback
	}
	return next
}

// IsApplied reports whether every object of the content was written, and every hook has run.
func (inv *Inventory) IsApplied() bool {
	return inv.Content != nil && inv.Content.Applied && inv.Revision.Operation == ""
}

// Watched returns the objects, and the hooks that are running.
func (inv *Inventory) Watched() []Entry {
	entries := slices.Clip(inv.Objects)
	for _, hook := range inv.Hooks {
		if hook.Revision == inv.Revision.Number && hook.UID != "" && hook.Outcome == "" {
			entries = append(entries, hook.Entry())
		}
	}
	return entries
}

// DropHooks turns what some hooks have left into objects that wait to be pruned.
func (inv *Inventory) DropHooks(drop func(*Hook) bool) {
	listed := sets.New[member.Ref]()
	for _, entry := range inv.Objects {
		listed.Insert(entry.Ref)
	}
	inv.Hooks = slices.DeleteFunc(inv.Hooks, func(hook *Hook) bool {
		if !drop(hook) {
			return false
		}
		if entry := hook.Entry(); !hook.Deleted && !listed.Has(hook.Ref) {
			entry.Dropped = true
			inv.Objects = append(inv.Objects, entry)
			listed.Insert(hook.Ref)
		}
		return true
	})
}
