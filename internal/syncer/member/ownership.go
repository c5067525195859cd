package member

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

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

func fieldManager(r ref, owner Owner) string {
	if shared(r) {
		return sharedManagerPrefix + names.Inventory(owner.Namespace, owner.Name)
	}
	return soleManager
}

// digestAnnotation is the key under which an object says what content was applied to it. It is
// kept on the object, not in the inventory, so that the two change in one write.
func digestAnnotation(r ref, owner Owner) string {
	if shared(r) {
		return fleetv1.DigestAnnotation + "-" + digest(owner)
	}
	return fleetv1.DigestAnnotation
}

func digest[T *unstructured.Unstructured | *metav1.FieldsV1 | Owner](value T) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(value) // These types always encode, and a hash takes any write.
	return fmt.Sprintf("%x", hash.Sum(nil)[:10])
}

// mark adds what Sluice keeps on an object.
func mark(object *unstructured.Unstructured, owner Owner) {
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{fleetv1.ManagedLabel: "true"}))
	if !shared(refOf(object)) {
		object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{fleetv1.OwnerAnnotation: owner.String()}))
	}
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{digestAnnotation(refOf(object), owner): digest(object)}))
}

// owns reports whether live is this owner's, and no other's.
func owns(owner Owner, live *unstructured.Unstructured) bool {
	r := refOf(live)
	if !shared(r) {
		return live.GetAnnotations()[fleetv1.OwnerAnnotation] == owner.String()
	}
	sharers := slices.DeleteFunc(live.GetManagedFields(), func(fields metav1.ManagedFieldsEntry) bool {
		return fields.Operation != metav1.ManagedFieldsOperationApply || !strings.HasPrefix(fields.Manager, sharedManagerPrefix)
	})
	return len(sharers) == 1 && sharers[0].Manager == fieldManager(r, owner)
}

func ownershipConflict(live *unstructured.Unstructured) error {
	whose := "was not made by Sluice"
	if other := live.GetAnnotations()[fleetv1.OwnerAnnotation]; other != "" {
		whose = "belongs to Placement " + other
	}
	return conditions.Problemf(fleetv1.ReasonOwnershipConflict,
		"%s exists and %s; delete it, or set the Placement's adoptionPolicy to Always, and create a new run", refOf(live), whose)
}
