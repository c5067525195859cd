// Package inventory is the record, stored on a member, of the objects that one Placement applied.
// Kept there, it survives the loss of the hub, and costs the hub nothing.
package inventory

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

const formatVersion = 1

// Inventory lists a Placement's objects, in the order of their first apply.
type Inventory struct {
	Version int `json:"version"`
	// Target is the SyncTarget that applied last. Two can name one cluster, as during a rename.
	Target      string               `json:"target"`
	HealthRules []fleetv1.HealthRule `json:"healthRules,omitempty"`
	// Content is what was last applied, in part or in full. An inventory of the first release has none.
	Content *Content `json:"content,omitempty"`
	// LastHealthy is what was last healthy before Content, which a deleted Delivery would take with it.
	LastHealthy *fleetv1.DeliveryContent `json:"lastHealthy,omitempty"`
	// Incomplete says that the inventory was lost and only partly rebuilt, and that no Delivery has said so yet.
	Incomplete bool    `json:"incomplete,omitempty"`
	Objects    []Entry `json:"objects"`

	Revision Revision `json:"revision,omitzero"`
	// Hooks are the runs of this Revision's, and what is left of earlier ones.
	Hooks []*Hook `json:"hooks,omitempty"`
	// DeleteHooksOf is the content that was last applied, if it has hooks for a removal.
	DeleteHooksOf *fleetv1.DeliveryContent `json:"deleteHooksOf,omitempty"`
	// HasRendered says that the member has Secrets with what the Placement's charts rendered.
	HasRendered bool `json:"hasRendered,omitempty"`

	// meta and checksum are those of what is stored.
	meta     metav1.ObjectMeta
	checksum [sha256.Size]byte
}

// Content is a Delivery's content, and the request that first brought it to the member.
type Content struct {
	fleetv1.DeliveryContent `json:",inline"`

	RunUID      types.UID `json:"runUID,omitempty"`
	DeliveryUID types.UID `json:"deliveryUID,omitempty"`
	Generation  int64     `json:"generation,omitempty"`
	// Applied says that every object was written. Some may be left to prune.
	Applied bool `json:"applied,omitempty"`
}

// Is reports whether c, which may be nil, is this content.
func (c *Content) Is(content fleetv1.DeliveryContent) bool {
	return c != nil && manifest.SameContent(c.DeliveryContent, content)
}

// Entry is an object that may be on the member. The fields after Mode are set once an apply has returned.
type Entry struct {
	member.Ref

	Version string            `json:"version"`
	Mode    fleetv1.ApplyMode `json:"mode,omitempty"`
	UID     types.UID         `json:"uid,omitempty"`
	// Digest identifies the content that was applied.
	Digest string `json:"digest,omitempty"`
	// OwnedFields is a digest of the names of the fields that Sluice owned after that apply.
	OwnedFields string `json:"ownedFields,omitempty"`
	// Replicas is what spec.replicas would be without an autoscaler, if the manifest sets it.
	Replicas *int64 `json:"replicas,omitempty"`

	// HealthExempt says that the object's health does not count.
	HealthExempt bool `json:"exempt,omitempty"`
	// Keep says that the manifest forbids pruning an object whose annotations are not kept current.
	Keep bool `json:"keep,omitempty"`
	// Replaces is the name of the object that this one replaced, which a rollback brings back.
	Replaces string `json:"replaces,omitempty"`
	// FailedBefore says that the object had failed before that apply, which is then not to blame.
	FailedBefore bool `json:"failedBefore,omitempty"`
	// LastHealthy is set once a workload has been healthy on this content.
	LastHealthy HealthyWorkload `json:"settled,omitzero"`
	// Job is set for a Job with a TTL.
	Job ExpiringJob `json:"job,omitzero"`

	// AdoptedBy is another Placement that has adopted the object.
	AdoptedBy string `json:"lostTo,omitempty"`
	// Dropped says that the manifests no longer list the object, which waits to be pruned.
	Dropped bool `json:"dropped,omitempty"`
	// Unexpected says that a Dropped object was found when the inventory was rebuilt. Only a run prunes it.
	Unexpected bool `json:"unexpected,omitempty"`
}

// HealthyWorkload is a workload as it was when it was last healthy.
type HealthyWorkload struct {
	// Template is a digest of its pods' template.
	Template string `json:"template"`
	// Pods is how many were available, or the fewest that it has wanted since.
	Pods int `json:"pods"`
}

// Digest hashes a value that came from JSON, and so always encodes. Inventories and applied
// objects store its results, so they must not change.
func Digest(value any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(value)
	return fmt.Sprintf("%x", hash.Sum(nil)[:10])
}

// FieldDigest hashes a field of an object, with the object's salt if it has one.
func FieldDigest(object *unstructured.Unstructured, path ...string) string {
	field, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	if salt, _, _ := unstructured.NestedString(object.Object, "metadata", "annotations", fleetv1.SaltAnnotation); salt != "" {
		return Digest([]any{salt, field})
	}
	return Digest(field)
}

// IsEmpty reports whether nothing is left to remove or to run.
func (inv *Inventory) IsEmpty() bool {
	return len(inv.Objects)+len(inv.Hooks) == 0 && inv.DeleteHooksOf == nil && !inv.HasRendered
}

// IsStored reports whether the member has the inventory.
func (inv *Inventory) IsStored() bool { return inv.meta.ResourceVersion != "" }

// IsStoredAs reports whether two inventories were read from, or written as, the same ConfigMap. A
// resourceVersion alone can come round again after a restore.
func (inv *Inventory) IsStoredAs(other *Inventory) bool {
	return inv.meta.ResourceVersion == other.meta.ResourceVersion && inv.checksum == other.checksum
}

// Set adds or replaces entries.
func (inv *Inventory) Set(entries []Entry) {
	if len(entries) == 0 {
		return
	}
	positions := make(map[member.Ref]int, len(inv.Objects))
	for i := range inv.Objects {
		positions[inv.Objects[i].Ref] = i
	}
	for _, entry := range entries {
		if i, found := positions[entry.Ref]; found {
			inv.Objects[i] = entry
		} else {
			inv.Objects = append(inv.Objects, entry)
		}
	}
}

// DropAllBut marks every other entry as Dropped.
func (inv *Inventory) DropAllBut(wanted sets.Set[member.Ref]) {
	for i := range inv.Objects {
		inv.Objects[i].Dropped = !wanted.Has(inv.Objects[i].Ref)
	}
}

// Remove takes entries out.
func (inv *Inventory) Remove(refs sets.Set[member.Ref]) {
	inv.Objects = slices.DeleteFunc(inv.Objects, func(entry Entry) bool { return refs.Has(entry.Ref) })
}
