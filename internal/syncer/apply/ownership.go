package apply

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/livecache"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

const sharedManagerPrefix = member.FieldManager + "-"

// isShared reports whether several Placements may list an object.
func isShared(r member.Ref, mode fleetv1.ApplyMode) bool {
	return r.GroupKind() == member.NamespaceKind || mode == fleetv1.ApplyMerge
}

// MayBeAdopted reports whether another Placement's name on an object means that the entry's has lost it.
func MayBeAdopted(entry inventory.Entry) bool {
	return entry.Mode == "" && !isShared(entry.Ref, entry.Mode)
}

// isMadeByKubernetes is true of the objects that a cluster creates by itself, and would create again.
func isMadeByKubernetes(r member.Ref) bool {
	return r.Group == "" && (r.Kind == "ServiceAccount" && r.Name == "default" || r.Kind == "ConfigMap" && r.Name == "kube-root-ca.crt" ||
		r.Kind == "Service" && r.Namespace == "default" && r.Name == "kubernetes")
}

// fieldManager is the same for all Placements, so that an adoption replaces the old owner's fields.
// A shared object has one per Placement, so that none removes another's fields.
func fieldManager(r member.Ref, mode fleetv1.ApplyMode, owner member.Owner) string {
	if isShared(r, mode) {
		return sharedManagerPrefix + names.Inventory(owner.Namespace, owner.Name)
	}
	return member.FieldManager
}

// digestAnnotation is the key under which an object says what content was applied to it. The
// inventory alone would be wrong after a crash between the two writes.
func digestAnnotation(r member.Ref, mode fleetv1.ApplyMode, owner member.Owner) string {
	if isShared(r, mode) {
		return fleetv1.DigestAnnotation + "-" + inventory.Digest(owner)
	}
	return fleetv1.DigestAnnotation
}

// addOwnerMetadata adds what Sluice keeps on the step's object, and sets its digest.
func (s *step) addOwnerMetadata(owner member.Owner) {
	s.desired.SetLabels(labels.Merge(s.desired.GetLabels(), labels.Set{fleetv1.ManagedLabel: "true"}))
	if !isShared(s.Ref, s.mode) {
		annotate(s.desired, fleetv1.OwnerAnnotation, owner.String())
	}
	if s.digest = inventory.Digest(s.desired.Object); len(s.ignored) > 0 {
		// A release that stops ignoring a field must write it.
		s.digest = inventory.Digest([]any{s.digest, s.ignored})
	}
	annotate(s.desired, digestAnnotation(s.Ref, s.mode, owner), s.digest)
}

func annotate(object *unstructured.Unstructured, key, value string) {
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{key: value}))
}

// MayWrite reports whether the owner can apply to live without adopting it. The UID that it last
// applied to still tells when someone has removed the annotation.
func MayWrite(owner member.Owner, entry inventory.Entry, live *livecache.Object) bool {
	return live.GroupKind() == member.NamespaceKind || live.Owner() == owner.String() ||
		live.Owner() == "" && (entry.Mode == "" && live.UID == entry.UID || isMadeByKubernetes(live.Ref))
}

// isOwn asks for more than MayWrite: that live is the owner's alone, and that it did not merely
// copy the annotations of an object that was.
func isOwn(owner member.Owner, entry inventory.Entry, live *livecache.Object) bool {
	_, appliedTo := live.OwnedFields[fieldManager(live.Ref, entry.Mode, owner)]
	if isShared(live.Ref, entry.Mode) {
		return entry.Mode != fleetv1.ApplyMerge && appliedTo && len(live.OwnedFields) == 1
	}
	return live.Owner() == owner.String() && (appliedTo || live.UID == entry.UID)
}

// IsUnedited reports whether live is as the apply left it, apart from its replicas.
func IsUnedited(owner member.Owner, entry inventory.Entry, live *livecache.Object) bool {
	return live != nil && !live.Terminating && live.UID == entry.UID &&
		live.OwnedFields[fieldManager(entry.Ref, entry.Mode, owner)] == entry.OwnedFields &&
		live.Annotations[digestAnnotation(entry.Ref, entry.Mode, owner)] == entry.Digest
}

// IsRescaled reports whether the manifest sets spec.replicas, and live has another number.
func IsRescaled(entry inventory.Entry, live *livecache.Object) bool {
	return entry.Replicas != nil && !ptr.Equal(entry.Replicas, live.Replicas)
}

// checkOwnership refuses someone else's object, unless the release may adopt it or only merges into it.
func (p *planner) checkOwnership(s *step, live *livecache.Object) error {
	if s.mode == fleetv1.ApplyMerge || MayWrite(p.owner, s.entry, live) || p.release.Adoption == fleetv1.AdoptionPolicyAlways {
		return nil
	}
	whose := "was not made by Sluice"
	if live.Owner() != "" {
		whose = "belongs to Placement " + live.Owner()
	}
	return conditions.Problemf(fleetv1.ReasonOwnershipConflict,
		"%s exists and %s; delete it, or set the Placement's adoptionPolicy to Always, and create a new run", live.Ref, whose)
}

// isAdopting reports whether a step takes its object over, or is the retry of a step that began to.
func (p *planner) isAdopting(s *step) bool {
	return s.live != nil && !isShared(s.Ref, s.mode) && (s.live.UID != s.entry.UID || !MayWrite(p.owner, s.entry, s.live))
}

// adoptedFrom returns what the step's existing object is to say in its AdoptedFromAnnotation, or "".
func (p *planner) adoptedFrom(s *step) string {
	_, appliedTo := s.live.OwnedFields[p.manager(s)]
	switch {
	case s.mode == fleetv1.ApplyMerge:
		return ""
	case !MayWrite(p.owner, s.entry, s.live), isShared(s.Ref, s.mode) && !appliedTo && s.live.UID != s.entry.UID:
		return cmp.Or(s.live.Owner(), fleetv1.AdoptedFromNone)
	}
	return s.live.Annotations[fleetv1.AdoptedFromAnnotation]
}

func (p *planner) manager(s *step) string { return fieldManager(s.Ref, s.mode, p.owner) }
