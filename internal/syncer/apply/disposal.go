package apply

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/syncer/inventory"
	"github.com/sluice-fleet/sluice/internal/syncer/livecache"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// disposal is what is done with an object that its Placement drops.
type disposal int

const (
	keepObject disposal = iota
	deleteObject
	// removeFields takes the Placement's fields out of an object that is not its own.
	removeFields
	// handBack leaves an adopted object as it is, and no longer the Placement's.
	handBack
)

func disposalOf(owner member.Owner, entry inventory.Entry, live *livecache.Object, rollback bool) disposal {
	_, appliedTo := live.OwnedFields[fieldManager(entry.Ref, entry.Mode, owner)]
	switch choice := live.Annotations[fleetv1.PruneAnnotation]; {
	case entry.Keep:
	case entry.Mode == fleetv1.ApplyMerge:
		if appliedTo {
			return removeFields
		}
	case !isOwn(owner, entry, live):
	case isMadeByKubernetes(entry.Ref):
		if choice == "" || choice == fleetv1.PruneEnabled {
			return removeFields
		}
	case rollback && live.Annotations[fleetv1.AdoptedFromAnnotation] != "":
		if !isShared(entry.Ref, entry.Mode) {
			return handBack
		}
	case IsPrunable(entry.GroupKind(), live.Annotations):
		return deleteObject
	}
	return keepObject
}

// WouldPrune reports whether a release that drops an object deletes it, or takes fields out of it.
func WouldPrune(owner member.Owner, entry inventory.Entry, live *livecache.Object) bool {
	return disposalOf(owner, entry, live, false) != keepObject
}

// IsPrunable is false by default for the kinds whose deletion takes data with it.
func IsPrunable(kind schema.GroupKind, annotations map[string]string) bool {
	if choice := annotations[fleetv1.PruneAnnotation]; choice != "" {
		return choice == fleetv1.PruneEnabled // A mistyped "disabled" must not delete.
	}
	return kind != member.NamespaceKind && kind != member.CRDKind && kind != member.PVCKind && annotations[livecache.HelmPolicyAnnotation] != "keep"
}

// deleteUnchanged deletes an object, provided that it is still as it was seen.
func deleteUnchanged(ctx context.Context, resource dynamic.ResourceInterface, live *livecache.Object) error {
	return client.IgnoreNotFound(resource.Delete(ctx, live.Name, metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &live.UID, ResourceVersion: &live.ResourceVersion},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	}))
}

// applyNothing removes the fields that only manager owns.
func applyNothing(ctx context.Context, resource dynamic.ResourceInterface, manager string, live *unstructured.Unstructured, dryRun []string) (*unstructured.Unstructured, error) {
	body := &unstructured.Unstructured{}
	body.SetGroupVersionKind(live.GroupVersionKind())
	body.SetName(live.GetName())
	body.SetUID(live.GetUID()) // So that it is never created.
	body.SetResourceVersion(live.GetResourceVersion())
	return serverSideApply(ctx, resource, body, metav1.ApplyOptions{FieldManager: manager, DryRun: dryRun})
}

// giveUp ends the owner's part in an object that stays on the member.
func (p Pruner) giveUp(ctx context.Context, resource dynamic.ResourceInterface, r *removal, live *unstructured.Unstructured) error {
	manager := fieldManager(r.Ref, r.Mode, p.Owner)
	if r.disposal == removeFields {
		// An object that cannot do without a field, such as an image, keeps its values.
		if _, err := applyNothing(ctx, resource, manager, live, nil); err == nil || !isInvalid(err) {
			return err
		}
	}
	_, err := editObject(ctx, resource, manager, live, func(object *unstructured.Unstructured) error {
		if former := object.GetAnnotations()[fleetv1.AdoptedFromAnnotation]; r.disposal == handBack && former != fleetv1.AdoptedFromNone {
			// That Placement then corrects it. Whether it had adopted the object is no longer known.
			annotate(object, fleetv1.OwnerAnnotation, former)
			annotate(object, fleetv1.AdoptedFromAnnotation, fleetv1.AdoptedFromNone)
		} else {
			disown(object, manager, digestAnnotation(r.Ref, r.Mode, p.Owner))
		}
		return nil
	})
	return err
}
