package apply

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	"github.com/sluice-fleet/sluice/internal/syncer/merge"
)

// formerManager gets the fields that Sluice leaves behind. Server-side apply removes a field that
// nobody owns along with the last one beside it that somebody does.
const formerManager = "formerly-" + member.FieldManager

// deployers are the field managers of the tools that an adopted object may have come from.
var deployers = sets.New("kubectl", "kubectl-create", "kubectl-client-side-apply", "kubectl-last-applied", "before-first-apply",
	"helm", "helm-controller", "kustomize-controller", "argocd-controller", "argocd-application-controller", formerManager)

// dismissed picks the field managers that writing a step ends. While they share a field with Sluice,
// a server-side apply that drops it would not remove it.
func (p *planner) dismissed(s *step) func(manager string) bool {
	adopting, merging := p.isAdopting(s), fieldManager(s.Ref, fleetv1.ApplyMerge, p.owner)
	return func(manager string) bool { return adopting && (deployers.Has(manager) || manager == merging) }
}

// settleOwnership leaves the object that a step has written with the managers that it should have,
// and changes no value of its manifest.
func (p *planner) settleOwnership(ctx context.Context, s *step, written *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	manager, dismissed := p.manager(s), p.dismissed(s)
	return editObject(ctx, p.resource(s), manager, written, func(object *unstructured.Unstructured) error {
		if s.mode == fleetv1.ApplyMerge && object.GetAnnotations()[fleetv1.OwnerAnnotation] == p.owner.String() {
			disown(object, member.FieldManager, fleetv1.DigestAnnotation) // It was wholly the Placement's until now.
		}
		if s.wasMerged {
			// The write was an update, which makes its manager own defaults, and not what it left as it was.
			live, err := merge.NewLive(object, manager, dismissed)
			if err != nil {
				return err
			}
			entry := metav1.ManagedFieldsEntry{
				Manager: manager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: object.GetAPIVersion(), Time: new(metav1.Now()), FieldsType: "FieldsV1",
			}
			if entry.FieldsV1, err = live.FieldsOf(s.body.Object); err != nil {
				return err
			}
			removeManagers(object, func(name string) bool { return name == manager })
			object.SetManagedFields(append(object.GetManagedFields(), entry))
		}
		removeManagers(object, dismissed)
		return nil
	})
}

func removeManagers(object *unstructured.Unstructured, remove func(manager string) bool) {
	all := object.GetManagedFields()
	if kept := slices.DeleteFunc(slices.Clone(all), func(entry metav1.ManagedFieldsEntry) bool { return remove(entry.Manager) }); len(kept) < len(all) {
		object.SetManagedFields(kept)
	}
}

// disown takes one of Sluice's managers off an object, with the annotations that say whose it is.
func disown(object *unstructured.Unstructured, manager, digestKey string) {
	entries := object.GetManagedFields()
	for i := range entries {
		if entries[i].Manager == manager {
			entries[i].Manager, entries[i].Operation = formerManager, metav1.ManagedFieldsOperationUpdate
		}
	}
	object.SetManagedFields(entries)
	annotations := object.GetAnnotations()
	if delete(annotations, digestKey); manager == member.FieldManager {
		delete(annotations, fleetv1.OwnerAnnotation)
		delete(annotations, fleetv1.AdoptedFromAnnotation)
	}
	object.SetAnnotations(annotations)
	if !slices.ContainsFunc(object.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return member.IsSluice(entry.Manager) }) {
		unstructured.RemoveNestedField(object.Object, "metadata", "labels", fleetv1.ManagedLabel)
	}
}

// editObject patches an object's metadata as edit changes it, and reads it again after a conflict.
func editObject(ctx context.Context, resource dynamic.ResourceInterface, manager string, live *unstructured.Unstructured,
	edit func(*unstructured.Unstructured) error,
) (result *unstructured.Unstructured, err error) {
	name := live.GetName()
	err = retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		if result = live; result == nil {
			if result, err = resource.Get(ctx, name, metav1.GetOptions{}); err != nil {
				return err
			}
		}
		live = nil
		edited := shallowCopy(result)
		edited.SetLabels(result.GetLabels()) // A copy, which edit may change.
		if err := edit(edited); err != nil || equality.Semantic.DeepEqual(edited.Object["metadata"], result.Object["metadata"]) {
			return err
		}
		result, err = patchTo(ctx, resource, result, edited, metav1.PatchOptions{FieldManager: manager})
		return err
	})
	return result, err
}

// patchTo writes the difference between live and edited, provided that live is still current.
func patchTo(ctx context.Context, resource dynamic.ResourceInterface, live, edited *unstructured.Unstructured, options metav1.PatchOptions) (*unstructured.Unstructured, error) {
	patch, err := client.MergeFromWithOptions(live, client.MergeFromWithOptimisticLock{}).Data(edited)
	if err != nil {
		return nil, err
	}
	return resource.Patch(ctx, live.GetName(), types.MergePatchType, patch, options)
}
