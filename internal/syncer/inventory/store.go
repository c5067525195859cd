package inventory

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/gzipped"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// Namespace has, on the member, one ConfigMap per Placement.
const Namespace = names.MemberNamespace

const (
	plainKey = "inventory.json"
	// An inventory is left readable up to maxPlainBytes, and gzipped beyond.
	gzippedKey    = plainKey + ".gz"
	maxPlainBytes = 128 << 10
	maxBytes      = 32 << 20
)

// Store reads and writes the inventories on a member.
type Store struct{ Member *member.Client }

// Load returns an empty inventory when none is stored.
func (s Store) Load(ctx context.Context, owner member.Owner) (*Inventory, error) {
	name := names.Inventory(owner.Namespace, owner.Name)
	stored, err := s.Member.Core.ConfigMaps(Namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &Inventory{
			Version: formatVersion,
			meta:    metav1.ObjectMeta{Name: name, Annotations: map[string]string{fleetv1.OwnerAnnotation: owner.String()}},
		}, nil
	} else if err != nil {
		return nil, fmt.Errorf("reading the inventory: %w", err)
	}
	return decode(stored)
}

// OtherEntries returns the objects of every Placement but one, and the Placements whose inventories are invalid.
func (s Store) OtherEntries(ctx context.Context, except member.Owner) (entries []Entry, unreadable []member.Owner, _ error) {
	list, err := s.Member.Core.ConfigMaps(Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, nil, fmt.Errorf("listing the inventories: %w", err)
	}
	for i, stored := range list.Items {
		if owner := stored.Annotations[fleetv1.OwnerAnnotation]; owner == "" || owner == except.String() {
			continue
		} else if inv, err := decode(&list.Items[i]); err == nil {
			entries = append(entries, inv.Objects...)
		} else {
			unreadable = append(unreadable, member.ParseOwner(owner))
		}
	}
	return entries, unreadable, nil
}

// Save writes only a change, and deletes an inventory that has become empty. It fails with a
// conflict if someone else has written since inv was read.
func (s Store) Save(ctx context.Context, inv *Inventory) error {
	encoded, err := json.Marshal(inv)
	if err != nil || sha256.Sum256(encoded) == inv.checksum {
		return err
	}
	stored := configMapOf(inv.meta, encoded)
	configMaps := s.Member.Core.ConfigMaps(Namespace)
	switch exists := stored.ResourceVersion != ""; {
	case inv.IsEmpty():
		if exists {
			err = client.IgnoreNotFound(configMaps.Delete(ctx, stored.Name, *metav1.NewRVDeletionPrecondition(stored.ResourceVersion)))
		}
	case exists:
		stored, err = configMaps.Update(ctx, stored, metav1.UpdateOptions{})
	default:
		if err = s.Member.EnsureNamespace(ctx, Namespace); err == nil {
			stored, err = configMaps.Create(ctx, stored, metav1.CreateOptions{})
		}
	}
	if err != nil {
		return fmt.Errorf("writing the inventory: %w", err)
	}
	inv.meta, inv.checksum = stored.ObjectMeta, sha256.Sum256(encoded)
	return nil
}

func decode(stored *corev1.ConfigMap) (*Inventory, error) {
	encoded := []byte(stored.Data[plainKey])
	var err error
	if compressed := stored.BinaryData[gzippedKey]; gzipped.Is(compressed) {
		encoded, err = gzipped.Decompress(compressed, maxBytes)
	}
	inv := &Inventory{meta: stored.ObjectMeta, checksum: sha256.Sum256(encoded)}
	if err != nil || json.Unmarshal(encoded, inv) != nil || inv.Version != formatVersion {
		return nil, conditions.Problemf(fleetv1.ReasonInvalidInventory,
			"ConfigMap %s/%s on the cluster is not an inventory of version %d; upgrade Sluice, or delete it to have it rebuilt",
			Namespace, stored.Name, formatVersion)
	}
	return inv, nil
}

func configMapOf(meta metav1.ObjectMeta, encoded []byte) *corev1.ConfigMap {
	if len(encoded) <= maxPlainBytes {
		return &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{plainKey: string(encoded)}}
	}
	return &corev1.ConfigMap{ObjectMeta: meta, BinaryData: map[string][]byte{gzippedKey: gzipped.Compress(encoded)}}
}
