package member

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/names"
)

const (
	// One manager for all Placements lets an adoption replace the old owner's fields.
	soleManager = "sluice"
	// A shared object has a manager per Placement, so that none removes another's fields.
	sharedManagerPrefix = "sluice-"
)

// shared reports whether several Placements may list the object.
func shared(r ref) bool { return r.groupKind() == namespaceKind }

func isSluice(manager string) bool {
	return manager == soleManager || strings.HasPrefix(manager, sharedManagerPrefix)
}

func fieldManager(r ref, owner Owner) string {
	if shared(r) {
		return sharedManagerPrefix + names.Inventory(owner.Namespace, owner.Name)
	}
	return soleManager
}

// digestAnnotation is the key under which an object says what content was applied to it. The
// inventory alone would be wrong after a crash between the two writes.
func digestAnnotation(r ref, owner Owner) string {
	if shared(r) {
		return fleetv1.DigestAnnotation + "-" + digest(owner)
	}
	return fleetv1.DigestAnnotation
}

// mark adds what Sluice keeps on an object, and returns its digest.
func mark(object *unstructured.Unstructured, owner Owner) string {
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{fleetv1.ManagedLabel: "true"}))
	if !shared(refOf(object)) {
		object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{fleetv1.OwnerAnnotation: owner.String()}))
	}
	sum := digest(object.Object)
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{digestAnnotation(refOf(object), owner): sum}))
	return sum
}

// mayWrite reports whether the owner can apply to live without adopting it. applied is the UID
// that it last applied to, which still tells when someone has removed the annotation.
func mayWrite(owner Owner, applied types.UID, live *sighting) bool {
	return shared(live.ref) || live.owner() == owner.String() || live.owner() == "" && live.uid == applied
}

// mayDelete asks for more than mayWrite: that live is the owner's alone, and that it did not
// merely copy the annotations of an object that was.
func mayDelete(owner Owner, applied types.UID, live *sighting) bool {
	_, appliedTo := live.ownedFields[fieldManager(live.ref, owner)]
	if shared(live.ref) {
		return appliedTo && len(live.ownedFields) == 1
	}
	return live.owner() == owner.String() && (appliedTo || live.uid == applied)
}

func ownershipConflict(live *sighting) error {
	whose := "was not made by Sluice"
	if live.owner() != "" {
		whose = "belongs to Placement " + live.owner()
	}
	return conditions.Problemf(fleetv1.ReasonOwnershipConflict,
		"%s exists and %s; delete it, or set the Placement's adoptionPolicy to Always, and create a new run", live.ref, whose)
}

// deployers are the field managers of the tools that an adopted object may have come from.
var deployers = sets.New("kubectl", "kubectl-create", "kubectl-client-side-apply", "kubectl-last-applied", "before-first-apply",
	"helm", "helm-controller", "kustomize-controller", "argocd-controller")

// dismissDeployers ends their claim on an adopted object's fields, and changes no value. While they
// share a field with Sluice, a release that drops it would not remove it.
func dismissDeployers(ctx context.Context, client dynamic.ResourceInterface, name string) error {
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
			_, err = client.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: soleManager})
		}
		return err
	})
}

// editors are the field managers of a person with kubectl.
var editors = sets.New("kubectl-edit", "kubectl-patch", "kubectl-set", "kubectl-replace", "kubectl-client-side-apply")

// claimEdits makes Sluice the manager of what people have added, so that the next apply removes it.
func claimEdits(ctx context.Context, client dynamic.ResourceInterface, name string) (claimed bool, err error) {
	live, err := client.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return false, err
	}
	patch, err := csaupgrade.UpgradeManagedFieldsPatch(live, editors, soleManager)
	if patch == nil || err != nil {
		return false, err
	}
	_, err = client.Patch(ctx, name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: soleManager})
	return err == nil, err
}
