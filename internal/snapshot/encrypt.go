package snapshot

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/gzipped"
	"github.com/sluice-fleet/sluice/internal/keys"
	"github.com/sluice-fleet/sluice/internal/manifest"
)

// All of a Placement's keys derive from the one in its Secret. Each snapshot has its own, so that a
// syncer which is sent one can read no other. What that key encrypts is the Placement's salt, the
// SHA-256 of the content, and the content.

func contentKey(placementKey keys.Key, digest string) keys.Key {
	return placementKey.Derive("snapshot " + digest)
}

// encrypt returns a packed spec with a digest and a content that tell nothing without the key.
func encrypt(spec fleetv1.ResourceSnapshotSpec, placementKey keys.Key) fleetv1.ResourceSnapshotSpec {
	salt := placementKey.Derive("salt")
	plain := slices.Concat(salt[:], []byte(spec.Digest+"\n"), spec.Content)
	spec.KeyID, spec.Digest = placementKey.ID(), keyedDigest(spec.Digest, placementKey)
	spec.Content = contentKey(placementKey, spec.Digest).Encrypt(plain)
	return spec
}

func keyedDigest(digest string, placementKey keys.Key) string {
	return fmt.Sprintf("hmac-sha256:%x", placementKey.Derive("digest").Sum(digest))
}

// DigestOf returns the digest that [Take] would store. It creates the Placement's key, if that is needed.
func DigestOf(ctx context.Context, live client.Reader, writer client.Writer, placement *fleetv1.Placement, built Built) (string, error) {
	if !built.needsEncryption {
		return built.Digest, nil
	}
	key, err := keys.Ensure(ctx, live, writer, keys.OfPlacement(placement.Namespace, placement.Name))
	return keyedDigest(built.Digest, key), explainRefusal(err)
}

// Key returns the key of an encrypted snapshot. It is a [conditions.Problem] if the Placement's is gone.
func Key(ctx context.Context, live client.Reader, namespace string, spec *fleetv1.ResourceSnapshotSpec) (keys.Key, error) {
	ref := keys.OfPlacement(namespace, spec.PlacementName)
	placementKey, err := keys.Get(ctx, live, ref)
	if conditions.IsProblem(err) || err == nil && placementKey.ID() != spec.KeyID {
		return keys.Key{}, conditions.Problemf(fleetv1.ReasonKeyNotFound,
			"Secret %s does not have the key of snapshot %d; restore it, or create a run of the sources", ref.Name, spec.Index)
	}
	return contentKey(placementKey, spec.Digest), err
}

// KeyFor returns a Delivery's snapshotKey: a snapshot's key, encrypted for one SyncTarget.
func KeyFor(ctx context.Context, live client.Reader, writer client.Writer, target client.ObjectKey, snapshotKey keys.Key) ([]byte, error) {
	targetKey, err := keys.Ensure(ctx, live, writer, keys.OfTarget(target.Namespace, target.Name))
	if err != nil {
		return nil, err
	}
	return targetKey.Encrypt(snapshotKey[:]), nil
}

// KeyFrom is the inverse of KeyFor.
func KeyFrom(ctx context.Context, hub client.Reader, target client.ObjectKey, encrypted []byte) (keys.Key, error) {
	ref := keys.OfTarget(target.Namespace, target.Name)
	targetKey, err := keys.Get(ctx, hub, ref)
	if err != nil {
		return keys.Key{}, err
	}
	plain, err := targetKey.Decrypt(encrypted)
	if err != nil || len(plain) != keys.Size {
		return keys.Key{}, conditions.Problemf(fleetv1.ReasonKeyNotFound, "Secret %s does not have the key that the Delivery was written for; create a new run", ref.Name)
	}
	return keys.Key(plain), nil
}

// Opened is a snapshot as Pack returned it.
type Opened struct {
	packed fleetv1.ResourceSnapshotSpec
	salt   *keys.Key
}

// Open reads a snapshot's parts, and decrypts it. key is used only if it has a KeyID.
func Open(ctx context.Context, hub client.Reader, stored *fleetv1.ResourceSnapshot, key keys.Key) (Opened, error) {
	spec := stored.Spec
	var err error
	if spec.Content, err = joinParts(ctx, hub, stored); err != nil || spec.KeyID == "" {
		return Opened{packed: spec}, err
	}
	plain, err := key.Decrypt(spec.Content)
	if err != nil || len(plain) < keys.Size {
		return Opened{}, conditions.Problemf(fleetv1.ReasonInvalidSnapshot, "ResourceSnapshot %s: %v", stored.Name, keys.ErrWrongKey)
	}
	digest, content, _ := bytes.Cut(plain[keys.Size:], []byte("\n"))
	spec.Digest, spec.Content = string(digest), content
	return Opened{spec, new(keys.Key(plain))}, nil
}

// openedJSON is how a syncer in Pull mode stores an Opened.
type openedJSON struct {
	Spec fleetv1.ResourceSnapshotSpec `json:"spec"`
	Salt []byte                       `json:"salt,omitempty"`
}

// MarshalJSON returns the snapshot without encryption.
func (o Opened) MarshalJSON() ([]byte, error) {
	encoded := openedJSON{Spec: o.packed}
	if o.salt != nil {
		encoded.Salt = o.salt[:]
	}
	return json.Marshal(encoded)
}

// UnmarshalJSON is the inverse of MarshalJSON.
func (o *Opened) UnmarshalJSON(data []byte) error {
	var decoded openedJSON
	err := json.Unmarshal(data, &decoded)
	if *o = (Opened{packed: decoded.Spec}); len(decoded.Salt) == keys.Size {
		o.salt = new(keys.Key(decoded.Salt))
	}
	return err
}

// Unpack returns the bundle, with its salt.
func (o Opened) Unpack() (manifest.Bundle, error) {
	bundle, err := Unpack(o.packed)
	if o.salt != nil {
		bundle.Salt = o.salt.Sum
	}
	return bundle, err
}

// UnpackedBytes returns the size of the content as JSON, without unpacking it.
func (o Opened) UnpackedBytes() int64 { return gzipped.Size(o.packed.Content) }

// HasCharts reports whether a cluster's objects take more than the snapshot to tell.
func (o Opened) HasCharts() bool { return o.packed.ChartCount > 0 }
