// Package inventory is the record, stored on a member, of the objects that one Placement applied.
// Kept there, it survives the loss of the hub, and costs the hub nothing.
package inventory

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

const formatVersion = 1

// Inventory lists a Placement's objects, in the order of their first apply.
type Inventory struct {
	Version int `json:"version"`
	// Target is the SyncTarget that applied last. Two can name one cluster, as during a rename.
	Target      string               `json:"target"`
	HealthRules []fleetv1.HealthRule `json:"healthRules,omitempty"`
	Objects     []Entry              `json:"objects"`

	// meta and checksum are those of what is stored.
	meta     metav1.ObjectMeta
	checksum [sha256.Size]byte
}

// Entry is an object that may be on the member. The fields after Version are set once an apply has returned.
type Entry struct {
	member.Ref

	Version string    `json:"version"`
	UID     types.UID `json:"uid,omitempty"`
	// Digest identifies the content that was applied.
	Digest string `json:"digest,omitempty"`
	// OwnedFields is a digest of the names of the fields that Sluice owned after that apply.
	OwnedFields string `json:"ownedFields,omitempty"`
	// Replicas is what spec.replicas would be without an autoscaler, if the manifest sets it.
	Replicas *int64 `json:"replicas,omitempty"`

	// HealthExempt says that the object's health does not count.
	HealthExempt bool `json:"exempt,omitempty"`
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

// ResourceVersion is that of the stored inventory, or "" if none is stored.
func (inv *Inventory) ResourceVersion() string { return inv.meta.ResourceVersion }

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
