package apply

import (
	"context"
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/livecache"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

const sharedManagerPrefix = member.FieldManager + "-"

// IsShared reports whether several Placements may list the object.
func IsShared(r member.Ref) bool { return r.GroupKind() == member.NamespaceKind }

// fieldManager is the same for all Placements, so that an adoption replaces the old owner's fields.
// A shared object has one per Placement, so that none removes another's fields.
func fieldManager(r member.Ref, owner member.Owner) string {
	if IsShared(r) {
		return sharedManagerPrefix + names.Inventory(owner.Namespace, owner.Name)
	}
	return member.FieldManager
}

// digestAnnotation is the key under which an object says what content was applied to it. The
// inventory alone would be wrong after a crash between the two writes.
func digestAnnotation(r member.Ref, owner member.Owner) string {
	if IsShared(r) {
		return fleetv1.DigestAnnotation + "-" + inventory.Digest(owner)
	}
	return fleetv1.DigestAnnotation
}

// addOwnerMetadata adds what Sluice keeps on an object, and returns its digest.
func addOwnerMetadata(object *unstructured.Unstructured, owner member.Owner) string {
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{fleetv1.ManagedLabel: "true"}))
	if !IsShared(member.RefOf(object)) {
		object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{fleetv1.OwnerAnnotation: owner.String()}))
	}
	sum := inventory.Digest(object.Object)
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{digestAnnotation(member.RefOf(object), owner): sum}))
	return sum
}

// MayWrite reports whether the owner can apply to live without adopting it. applied is the UID
// that it last applied to, which still tells when someone has removed the annotation.
func MayWrite(owner member.Owner, applied types.UID, live *livecache.Object) bool {
	return IsShared(live.Ref) || live.Owner() == owner.String() || live.Owner() == "" && live.UID == applied
}

// mayDelete asks for more than MayWrite: that live is the owner's alone, and that it did not
// merely copy the annotations of an object that was.
func mayDelete(owner member.Owner, applied types.UID, live *livecache.Object) bool {
	_, appliedTo := live.OwnedFields[fieldManager(live.Ref, owner)]
	if IsShared(live.Ref) {
		return appliedTo && len(live.OwnedFields) == 1
	}
	return live.Owner() == owner.String() && (appliedTo || live.UID == applied)
}

// IsUnedited reports whether live is as the apply left it, apart from its replicas.
func IsUnedited(owner member.Owner, entry inventory.Entry, live *livecache.Object) bool {
	return live != nil && !live.Terminating && live.UID == entry.UID &&
		live.OwnedFields[fieldManager(entry.Ref, owner)] == entry.OwnedFields && live.Annotations[digestAnnotation(entry.Ref, owner)] == entry.Digest
}

// IsRescaled reports whether the manifest sets spec.replicas, and live has another number.
func IsRescaled(entry inventory.Entry, live *livecache.Object) bool {
	return entry.Replicas != nil && !ptr.Equal(entry.Replicas, live.Replicas)
}

// checkOwnership refuses someone else's object, unless the release may adopt it.
func (p *planner) checkOwnership(s *step, live *livecache.Object) error {
	if MayWrite(p.owner, s.entry.UID, live) || p.release.Adoption == fleetv1.AdoptionPolicyAlways {
		return nil
	}
	whose := "was not made by Sluice"
	if live.Owner() != "" {
		whose = "belongs to Placement " + live.Owner()
	}
	return conditions.Problemf(fleetv1.ReasonOwnershipConflict,
		"%s exists and %s; delete it, or set the Placement's adoptionPolicy to Always, and create a new run", live.Ref, whose)
}

// deployers are the field managers of the tools that an adopted object may have come from.
var deployers = sets.New("kubectl", "kubectl-create", "kubectl-client-side-apply", "kubectl-last-applied", "before-first-apply",
	"helm", "helm-controller", "kustomize-controller", "argocd-controller")

// removeDeployerManagers takes them out of an adopted object's managedFields, and changes no value.
// While they share a field with Sluice, a release that drops it would not remove it.
func removeDeployerManagers(ctx context.Context, client dynamic.ResourceInterface, name string) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		live, err := client.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		all := live.GetManagedFields()
		kept := slices.DeleteFunc(slices.Clone(all), func(fields metav1.ManagedFieldsEntry) bool { return deployers.Has(fields.Manager) })
		if len(kept) == len(all) {
			return nil
		}
		patch, err := json.Marshal(metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: live.GetResourceVersion(), ManagedFields: kept}})
		if err == nil {
			_, err = client.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: member.FieldManager})
		}
		return err
	})
}

// editors are the field managers of a person with kubectl.
var editors = sets.New("kubectl-edit", "kubectl-patch", "kubectl-set", "kubectl-replace", "kubectl-client-side-apply")

// takeOverEditedFields makes Sluice the manager of what people have added, so that the next apply removes it.
func takeOverEditedFields(ctx context.Context, client dynamic.ResourceInterface, name string) (taken bool, err error) {
	live, err := client.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	patch, err := csaupgrade.UpgradeManagedFieldsPatch(live, editors, member.FieldManager)
	if patch == nil || err != nil {
		return false, err
	}
	_, err = client.Patch(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: member.FieldManager})
	return err == nil, err
}
