package member

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/names"
)

const (
	// InventoryNamespace holds, on the member, one ConfigMap per Placement. Kept there, the list
	// survives the loss of the hub, and costs the hub nothing.
	InventoryNamespace = "sluice-inventory"

	inventoryVersion = 1
	inventoryKey     = "inventory.json"
	// An inventory is left readable up to maxPlainBytes, and gzipped beyond.
	gzippedKey        = inventoryKey + ".gz"
	maxPlainBytes     = 128 << 10
	maxInventoryBytes = 32 << 20
)

// entry is an object that may be on the member. The fields after Version are set once an apply has returned.
type entry struct {
	ref

	Version string    `json:"version"`
	UID     types.UID `json:"uid,omitempty"`
	// Digest identifies the content that was applied.
	Digest string `json:"digest,omitempty"`
	// OwnedFields is a digest of the names of the fields that Sluice owned after that apply.
	OwnedFields string `json:"ownedFields,omitempty"`
	// Replicas is what spec.replicas would be without an autoscaler, if the manifest sets it.
	Replicas *int64 `json:"replicas,omitempty"`

	// Exempt says that the object's health does not count.
	Exempt bool `json:"exempt,omitempty"`
	// FailedBefore says that a failure is not news, since the object showed one before that apply.
	FailedBefore bool `json:"failedBefore,omitempty"`
	// Settled is set once a workload has been healthy on this content.
	Settled settled `json:"settled,omitzero"`
	// Job is set for a Job with a TTL.
	Job expiringJob `json:"job,omitzero"`

	// LostTo is the Placement that has adopted the object.
	LostTo string `json:"lostTo,omitempty"`
	// Dropped says that the object only waits to be pruned.
	Dropped bool `json:"dropped,omitempty"`
}

// intact reports whether live is as the apply left it, apart from its replicas.
func (e *entry) intact(owner Owner, live *sighting) bool {
	return live != nil && !live.terminating && live.uid == e.UID &&
		live.ownedFields[fieldManager(e.ref, owner)] == e.OwnedFields && live.annotations[digestAnnotation(e.ref, owner)] == e.Digest
}

func (e *entry) rescaled(live *sighting) bool {
	return e.Replicas != nil && !ptr.Equal(e.Replicas, live.replicas)
}

// inventory lists a Placement's objects, in the order of their first apply.
type inventory struct {
	Version int `json:"version"`
	// Target is the SyncTarget that applied last. Two can name one cluster, as during a rename.
	Target      string               `json:"target"`
	HealthRules []fleetv1.HealthRule `json:"healthRules,omitempty"`
	Objects     []entry              `json:"objects"`

	// meta and checksum are those of what is stored.
	meta     metav1.ObjectMeta
	checksum [sha256.Size]byte
}

// index is good until an entry is added or removed.
func (inv *inventory) index() map[ref]*entry {
	entries := make(map[ref]*entry, len(inv.Objects))
	for i := range inv.Objects {
		entries[inv.Objects[i].ref] = &inv.Objects[i]
	}
	return entries
}

// set adds or replaces entries.
func (inv *inventory) set(entries []entry) {
	inv.Objects = slices.Grow(inv.Objects, len(entries)) // So that appending leaves the index good.
	known := inv.index()
	for _, e := range entries {
		if existing := known[e.ref]; existing != nil {
			*existing = e
		} else {
			inv.Objects = append(inv.Objects, e)
		}
	}
}

// loadInventory returns an empty inventory when none is stored.
func (c *Cluster) loadInventory(ctx context.Context, owner Owner) (*inventory, error) {
	name := names.Inventory(owner.Namespace, owner.Name)
	stored, err := c.core.ConfigMaps(InventoryNamespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &inventory{
			Version: inventoryVersion,
			meta:    metav1.ObjectMeta{Name: name, Annotations: map[string]string{fleetv1.OwnerAnnotation: owner.String()}},
		}, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the inventory: %w", err)
	}
	return decodeInventory(stored)
}

func decodeInventory(stored *corev1.ConfigMap) (*inventory, error) {
	var source io.Reader = strings.NewReader(stored.Data[inventoryKey])
	if unzipped, err := gzip.NewReader(bytes.NewReader(stored.BinaryData[gzippedKey])); err == nil {
		source = io.LimitReader(unzipped, maxInventoryBytes)
	}
	encoded, err := io.ReadAll(source)
	inv := &inventory{meta: stored.ObjectMeta, checksum: sha256.Sum256(encoded)}
	if err != nil || json.Unmarshal(encoded, inv) != nil || inv.Version != inventoryVersion {
		return nil, conditions.Problemf(fleetv1.ReasonInvalidInventory,
			"ConfigMap %s/%s on the cluster is not an inventory of version %d; upgrade Sluice, or delete it to start afresh",
			InventoryNamespace, stored.Name, inventoryVersion)
	}
	return inv, nil
}

// otherInventories returns the objects of every Placement but one.
func (c *Cluster) otherInventories(ctx context.Context, except Owner) ([]entry, error) {
	list, err := c.core.ConfigMaps(InventoryNamespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, fmt.Errorf("listing the inventories: %w", err)
	}
	var entries []entry
	for i, stored := range list.Items {
		if owner := stored.Annotations[fleetv1.OwnerAnnotation]; owner != "" && owner != except.String() {
			inv, err := decodeInventory(&list.Items[i])
			if err != nil {
				return nil, err
			}
			entries = append(entries, inv.Objects...)
		}
	}
	return entries, nil
}

// saveInventory writes only a change, and deletes an inventory that has become empty. It fails
// with a conflict if someone else has written since inv was read.
func (c *Cluster) saveInventory(ctx context.Context, inv *inventory) error {
	encoded, err := json.Marshal(inv)
	if err != nil || sha256.Sum256(encoded) == inv.checksum {
		return err
	}
	stored, err := configMapOf(inv.meta, encoded)
	if err != nil {
		return err
	}
	configMaps := c.core.ConfigMaps(InventoryNamespace)
	switch exists := stored.ResourceVersion != ""; {
	case len(inv.Objects) == 0:
		if exists {
			err = client.IgnoreNotFound(configMaps.Delete(ctx, stored.Name, *metav1.NewRVDeletionPrecondition(stored.ResourceVersion)))
		}
	case exists:
		stored, err = configMaps.Update(ctx, stored, metav1.UpdateOptions{})
	default:
		if err = c.ensureNamespace(ctx, InventoryNamespace); err == nil {
			stored, err = configMaps.Create(ctx, stored, metav1.CreateOptions{})
		}
	}
	if err != nil {
		return fmt.Errorf("writing the inventory: %w", err)
	}
	inv.meta, inv.checksum = stored.ObjectMeta, sha256.Sum256(encoded)
	return nil
}

func configMapOf(meta metav1.ObjectMeta, encoded []byte) (*corev1.ConfigMap, error) {
	if len(encoded) <= maxPlainBytes {
		return &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{inventoryKey: string(encoded)}}, nil
	}
	var zipped bytes.Buffer
	writer := gzip.NewWriter(&zipped)
	_, err := writer.Write(encoded)
	err = errors.Join(err, writer.Close())
	return &corev1.ConfigMap{ObjectMeta: meta, BinaryData: map[string][]byte{gzippedKey: zipped.Bytes()}}, err
}

// ensureNamespace goes on when it may not look: narrow credentials come with their namespaces made.
func (c *Cluster) ensureNamespace(ctx context.Context, name string) error {
	_, err := c.core.Namespaces().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsForbidden(err) {
		return nil
	}
	if apierrors.IsNotFound(err) {
		_, err = c.core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	}
	if client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("creating Namespace %s: %w", name, err)
	}
	return nil
}
