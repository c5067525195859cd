// Package snapshot is how a Placement's content is stored on the hub: the format of a
// ResourceSnapshot, and taking, reading and trimming them.
package snapshot

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/gzipped"
	"github.com/sluice-fleet/sluice/internal/manifest"
)

const (
	// MaxCompressedBytes keeps a snapshot, in base64, under etcd's default 1.5 MiB per object.
	MaxCompressedBytes = 1 << 20
	// JSON spells some characters longer than YAML does.
	maxEncodedBytes = 2 * manifest.MaxTextBytes
)

// The formats. A Placement that needs nothing of format 2 is stored in format 1, so that an upgrade
// leaves its digest as it was.
const (
	formatV1 = 1
	formatV2 = 2
)

var (
	// ErrUnknownFormat means that a newer Sluice wrote the snapshot.
	ErrUnknownFormat = errors.New("unknown snapshot format")
	// ErrCorrupt means that a snapshot's content does not match its digest.
	ErrCorrupt = errors.New("the content does not match its digest")
)

// storedContent is what spec.content has, as gzipped JSON.
type storedContent struct {
	// Version is absent in format 1. It is here so that the digest depends on it.
	Version          int32                `json:"version,omitempty"`
	DefaultNamespace string               `json:"defaultNamespace"`
	Objects          []map[string]any     `json:"objects"`
	Overrides        []fleetv1.Override   `json:"overrides,omitempty"`
	HealthRules      []fleetv1.HealthRule `json:"healthRules,omitempty"`
	IgnoreFields     []fleetv1.IgnoreRule `json:"ignoreFields,omitempty"`
}

// needsV2 reports whether a syncer that knows only format 1 would apply a bundle wrongly.
func needsV2(bundle manifest.Bundle) bool {
	hasMode := func(object *unstructured.Unstructured) bool {
		return object.GetAnnotations()[fleetv1.ApplyAnnotation] != ""
	}
	return len(bundle.Overrides) > 0 && !bundle.HasV1Patches || len(bundle.IgnoreFields) > 0 || slices.ContainsFunc(bundle.Objects, hasMode)
}

// Pack checks and encodes a bundle. It leaves the Placement's name and the index unset.
func Pack(ctx context.Context, limits manifest.Limits, bundle manifest.Bundle) (spec fleetv1.ResourceSnapshotSpec, err error) {
	spec = fleetv1.ResourceSnapshotSpec{FormatVersion: formatV1, ObjectCount: int32(len(bundle.Objects))}
	if err := bundle.CheckRules(); err != nil {
		return spec, err
	}
	if spec.Overrides, err = bundle.SummarizeOverrides(ctx, limits); err != nil {
		return spec, err
	}
	if spec.Variables, err = bundle.Variables(); err != nil {
		return spec, err
	}
	content := storedContent{DefaultNamespace: bundle.DefaultNamespace, Overrides: bundle.Overrides, HealthRules: bundle.HealthRules, IgnoreFields: bundle.IgnoreFields}
	if needsV2(bundle) {
		spec.FormatVersion, content.Version = formatV2, formatV2
	}
	for _, object := range bundle.Objects {
		content.Objects = append(content.Objects, object.Object)
	}

	encoded, err := json.Marshal(content)
	if err != nil {
		return spec, fmt.Errorf("encoding the objects: %w", err)
	}
	compressed := gzipped.Compress(encoded)
	// The spec's other fields count towards the limit too.
	summary, err := json.Marshal(spec)
	if err != nil {
		return spec, err
	}
	size := len(compressed) + len(summary)
	if size > MaxCompressedBytes || len(encoded) > maxEncodedBytes {
		return spec, fmt.Errorf("%w: %s as JSON and %s compressed, where the limits are %s and %s; split the Placement", manifest.ErrTooLarge,
			conditions.Size(len(encoded)), conditions.Size(size), conditions.Size(maxEncodedBytes), conditions.Size(MaxCompressedBytes))
	}
	spec.Digest, spec.Content = digest(encoded), compressed
	return spec, nil
}

// Unpack is the inverse of Pack. A cluster gets what [Render] returns, not this.
func Unpack(spec fleetv1.ResourceSnapshotSpec) (manifest.Bundle, error) {
	if spec.FormatVersion != formatV1 && spec.FormatVersion != formatV2 {
		return manifest.Bundle{}, fmt.Errorf("%w %d; upgrade Sluice", ErrUnknownFormat, spec.FormatVersion)
	}
	encoded, err := gzipped.Decompress(spec.Content, maxEncodedBytes)
	if err != nil {
		return manifest.Bundle{}, err
	}
	if digest(encoded) != spec.Digest {
		return manifest.Bundle{}, ErrCorrupt
	}
	var content storedContent
	if err := utiljson.Unmarshal(encoded, &content); err != nil {
		return manifest.Bundle{}, fmt.Errorf("decoding the objects: %w", err)
	}
	bundle := manifest.Bundle{
		DefaultNamespace: content.DefaultNamespace, Overrides: content.Overrides, HealthRules: content.HealthRules, IgnoreFields: content.IgnoreFields,
		HasV1Patches: spec.FormatVersion == formatV1 && len(content.Overrides) > 0,
	}
	for _, fields := range content.Objects {
		bundle.Objects = append(bundle.Objects, &unstructured.Unstructured{Object: fields})
	}
	return bundle, nil
}

// Render returns the objects that a Delivery's content stands for.
func Render(ctx context.Context, spec fleetv1.ResourceSnapshotSpec, content fleetv1.DeliveryContent) (manifest.Bundle, error) {
	bundle, err := Unpack(spec)
	if err != nil {
		return manifest.Bundle{}, err
	}
	return bundle.Render(ctx, content)
}

// UnpackedBytes returns the size of a snapshot's content as JSON, without unpacking it.
func UnpackedBytes(spec fleetv1.ResourceSnapshotSpec) int64 { return gzipped.Size(spec.Content) }

func digest(encoded []byte) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(encoded))
}
