// Package offline is what a syncer in Pull mode keeps on its member to work without the hub: copies of
// its Deliveries and snapshots, and the claim that lets it act on them.
package offline

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/gzipped"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/snapshot"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	"github.com/sluice-fleet/sluice/internal/syncer/secretstore"
	"github.com/sluice-fleet/sluice/internal/syncerpod"
)

// Each type has the version of a format, which is gzipped JSON. The type is part of a copy's name, so a
// syncer does not see a copy in a format that it does not know, and writes its own.
const (
	deliveryType corev1.SecretType = "fleet.sluice.dev/delivery.v1"
	snapshotType corev1.SecretType = "fleet.sluice.dev/snapshot.v1"

	// copyLabel is the same on the pieces of one copy.
	copyLabel = "fleet.sluice.dev/copy"

	maxBytes = 3 * manifest.MaxTextBytes
)

// Snapshot is whole and decrypted, and still compressed.
type Snapshot struct {
	Name    string          `json:"name"`
	Digest  string          `json:"digest"`
	Content snapshot.Opened `json:"content"`
}

// Copies keeps one target's in Secrets.
type Copies struct {
	Member *member.Client
	Target client.ObjectKey
}

// Owners returns the Placements that have any copy.
func (c *Copies) Owners(ctx context.Context) (owners []member.Owner, _ error) {
	secrets, err := c.list(ctx, nil)
	for _, secret := range secrets {
		if owner := c.owner(secret.Labels[fleetv1.PlacementLabel]); !slices.Contains(owners, owner) {
			owners = append(owners, owner)
		}
	}
	return owners, err
}

// Delivery returns nil if there is no copy.
func (c *Copies) Delivery(ctx context.Context, placement string) (*fleetv1.Delivery, error) {
	return load[fleetv1.Delivery](ctx, c.valueOf(placement, deliveryType, ""))
}

// SaveDelivery replaces the copy of a Delivery.
func (c *Copies) SaveDelivery(ctx context.Context, delivery *fleetv1.Delivery) error {
	delivery = delivery.DeepCopy()
	delivery.ManagedFields = nil
	return save(ctx, c.valueOf(delivery.Spec.PlacementName, deliveryType, ""), delivery)
}

// DeleteDelivery leaves the Placement's snapshots.
func (c *Copies) DeleteDelivery(ctx context.Context, placement string) error {
	return c.deleteMatching(ctx, c.valueOf(placement, deliveryType, "").Labels)
}

// Snapshot returns nil if there is no copy.
func (c *Copies) Snapshot(ctx context.Context, placement, digest string) (*Snapshot, error) {
	return load[Snapshot](ctx, c.valueOf(placement, snapshotType, digest))
}

// SaveSnapshot adds a copy of a Placement's snapshot.
func (c *Copies) SaveSnapshot(ctx context.Context, placement string, snapshot Snapshot) error {
	return save(ctx, c.valueOf(placement, snapshotType, snapshot.Digest), &snapshot)
}

// Trim deletes a Placement's other snapshots than those of these contents, and returns the contents that have no copy.
func (c *Copies) Trim(ctx context.Context, placement string, keep []fleetv1.DeliveryContent) (missing []fleetv1.DeliveryContent, _ error) {
	secrets, err := c.list(ctx, labels.Set{fleetv1.PlacementLabel: placement})
	if err != nil {
		return nil, err
	}
	kept := []string{c.valueOf(placement, deliveryType, "").Labels[copyLabel]}
	for _, content := range keep {
		value := c.valueOf(placement, snapshotType, content.ResourceSnapshotDigest)
		kept = append(kept, value.Labels[copyLabel])
		if !slices.ContainsFunc(secrets, func(secret metav1.PartialObjectMetadata) bool { return secret.Name == value.SecretName(0) }) {
			missing = append(missing, content)
		}
	}
	return missing, c.delete(ctx, slices.DeleteFunc(secrets, func(secret metav1.PartialObjectMetadata) bool { return slices.Contains(kept, secret.Labels[copyLabel]) }))
}

// Delete deletes a Placement's copies.
func (c *Copies) Delete(ctx context.Context, placement string) error {
	return c.deleteMatching(ctx, labels.Set{fleetv1.PlacementLabel: placement})
}

// DeleteAll deletes those of every Placement.
func (c *Copies) DeleteAll(ctx context.Context) error { return c.deleteMatching(ctx, nil) }

func (c *Copies) deleteMatching(ctx context.Context, matching labels.Set) error {
	secrets, err := c.list(ctx, matching)
	if err != nil {
		return err
	}
	return c.delete(ctx, secrets)
}

func (c *Copies) delete(ctx context.Context, secrets []metav1.PartialObjectMetadata) error {
	for _, secret := range secrets {
		if err := c.Member.Core.Secrets(secret.Namespace).Delete(ctx, secret.Name, metav1.DeleteOptions{}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting an offline copy: %w", err)
		}
	}
	return nil
}

func (c *Copies) list(ctx context.Context, matching labels.Set) ([]metav1.PartialObjectMetadata, error) {
	secrets, err := c.Member.ListSecretMetadata(ctx, names.MemberNamespace, copyLabel+","+labels.Merge(syncerpod.PullLabels(c.Target), matching).String())
	if err != nil {
		return nil, fmt.Errorf("listing the offline copies: %w", err)
	}
	return secrets, nil
}

func (c *Copies) owner(placement string) member.Owner {
	return member.Owner{Namespace: c.Target.Namespace, Name: placement}
}

func (c *Copies) valueOf(placement string, format corev1.SecretType, digest string) secretstore.Value {
	name, id := names.OfflineCopy(c.Target.Namespace, c.Target.Name, placement, string(format)+digest)
	return secretstore.Value{
		Member: c.Member, Owner: c.owner(placement), Name: name, Type: format,
		Labels: labels.Merge(syncerpod.PullLabels(c.Target), labels.Set{fleetv1.PlacementLabel: placement, copyLabel: id}),
	}
}

// load takes a damaged copy for a missing one, since the hub has the original.
func load[T fleetv1.Delivery | Snapshot](ctx context.Context, value secretstore.Value) (*T, error) {
	data, err := value.Load(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading an offline copy: %w", err)
	} else if data == nil {
		return nil, nil
	}
	object := new(T)
	if data, err = gzipped.Decompress(data, maxBytes); err == nil {
		err = json.Unmarshal(data, object)
	}
	if err != nil {
		log.FromContext(ctx).Error(err, "Ignoring a damaged offline copy", "secret", value.SecretName(0))
		return nil, nil
	}
	return object, nil
}

func save[T fleetv1.Delivery | Snapshot](ctx context.Context, value secretstore.Value, object *T) error {
	encoded, err := json.Marshal(object)
	if err == nil {
		err = value.Save(ctx, gzipped.Compress(encoded))
	}
	if err != nil {
		return fmt.Errorf("storing an offline copy: %w", err)
	}
	return nil
}
