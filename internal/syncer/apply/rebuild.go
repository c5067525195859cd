package apply

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// FindObjects looks through every kind for the objects that an owner has applied to. An error means
// that there may be more, and comes with those that were found.
func FindObjects(ctx context.Context, client *member.Client, owner member.Owner) (entries []inventory.Entry, _ error) {
	objects, err := client.ListManaged(ctx)
	seen := sets.New[types.UID]()
	for _, object := range objects {
		kind := object.GroupVersionKind()
		entry := inventory.Entry{Ref: member.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: object.Namespace, Name: object.Name}, Version: kind.Version, UID: object.UID}
		// The manager tells it from an object that has copied the annotations, as a ReplicaSet does.
		hasManager := func(mode fleetv1.ApplyMode) bool {
			manager := fieldManager(entry.Ref, mode, owner)
			return slices.ContainsFunc(object.ManagedFields, func(fields metav1.ManagedFieldsEntry) bool { return fields.Manager == manager })
		}
		switch {
		case seen.Has(object.UID), object.Annotations[fleetv1.HookRunAnnotation] != "":
			continue
		case hasManager("") && (isShared(entry.Ref, "") || object.Annotations[fleetv1.OwnerAnnotation] == owner.String()):
		case hasManager(fleetv1.ApplyMerge):
			entry.Mode = fleetv1.ApplyMerge
		default:
			continue
		}
		seen.Insert(object.UID)
		entries = append(entries, entry)
	}
	return entries, err
}

// EntriesOf returns entries for a bundle that is known to have been applied. Those that known does
// not already have lack their fields, so that each such object is compared with its manifest.
func (a Applier) EntriesOf(ctx context.Context, bundle manifest.Bundle, known []inventory.Entry) (entries []inventory.Entry, _ error) {
	p := a.newPlanner(Release{Bundle: bundle}, known)
	for _, object := range bundle.Objects {
		s := p.prepare(ctx, object)
		if s.err != nil && !s.isNotServed {
			return nil, s.err
		}
		entry := s.entry
		if entry.Digest != s.digest || entry.Dropped {
			entry = s.appliedEntry()
			entry.OwnedFields, entry.LastHealthy, entry.Job = "", inventory.HealthyWorkload{}, inventory.ExpiringJob{}
			if _, hasTTL, _ := unstructured.NestedInt64(object.Object, "spec", "ttlSecondsAfterFinished"); hasTTL && s.GroupKind() == member.JobKind {
				entry.Job.Spec = inventory.FieldDigest(s.desired, "spec") // It may have run, so only a run creates it.
			}
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// HasOwnObjects reports whether the plan found an object that the owner's inventory should list.
func (p *Plan) HasOwnObjects() bool {
	return slices.ContainsFunc(p.steps, func(s *step) bool { return s.live != nil && WouldPrune(p.planner.owner, s.entry, s.live) })
}
