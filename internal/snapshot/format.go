// Package snapshot is how a Placement's content is stored on the hub: the format of a
// ResourceSnapshot, and taking, reading and trimming them.
package snapshot

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/gzipped"
	"github.com/sluice-fleet/sluice/internal/manifest"
)

const (
	// MaxCompressedBytes bounds a snapshot's content, with all of its parts.
	MaxCompressedBytes = 16 << 20
	// maxObjectBytes keeps a snapshot or a part, in base64, under etcd's default 1.5 MiB per object.
	maxObjectBytes = 1 << 20
	// JSON spells some characters longer than YAML does.
	maxEncodedBytes = 2 * manifest.MaxTextBytes
)

// The formats. A Placement is stored in the first that has all it needs, so that an upgrade leaves its
// digest as it was.
const (
	formatV1 = 1
	formatV2 = 2
	formatV3 = 3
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
	Charts           []storedChart        `json:"charts,omitempty"`
}

// storedChart has a chart's text as text, which compresses better than base64.
type storedChart struct {
	Name        string            `json:"name"`
	Version     string            `json:"version"`
	ReleaseName string            `json:"releaseName"`
	Files       map[string]string `json:"files"`
	BinaryFiles map[string][]byte `json:"binaryFiles,omitempty"`
	Values      []manifest.Values `json:"values,omitempty"`
}

func storeChart(chart manifest.Chart) storedChart {
	stored := storedChart{chart.Name, chart.Version, chart.ReleaseName, map[string]string{}, map[string][]byte{}, chart.Values}
	for name, data := range chart.Files {
		if utf8.Valid(data) {
			stored.Files[name] = string(data)
		} else {
			stored.BinaryFiles[name] = data
		}
	}
	return stored
}

func (s storedChart) chart() manifest.Chart {
	chart := manifest.Chart{Name: s.Name, Version: s.Version, ReleaseName: s.ReleaseName, Files: map[string][]byte{}, Values: s.Values}
	for name, text := range s.Files {
		chart.Files[name] = []byte(text)
	}
	maps.Copy(chart.Files, s.BinaryFiles)
	return chart
}

// needsV2 reports whether a syncer that knows only format 1 would apply a bundle wrongly.
func needsV2(bundle manifest.Bundle) bool {
	hasMode := func(object *unstructured.Unstructured) bool {
		return object.GetAnnotations()[fleetv1.ApplyAnnotation] != ""
	}
	return len(bundle.Overrides) > 0 && !bundle.HasV1Patches || len(bundle.IgnoreFields) > 0 || slices.ContainsFunc(bundle.Objects, hasMode)
}

// Pack checks and encodes a bundle, whole and not encrypted. It leaves the Placement's name and the index unset.
func Pack(ctx context.Context, limits manifest.Limits, bundle manifest.Bundle) (fleetv1.ResourceSnapshotSpec, error) {
	return pack(ctx, limits, bundle, bundle.NeedsEncryption())
}

func pack(ctx context.Context, limits manifest.Limits, bundle manifest.Bundle, forEncryption bool) (spec fleetv1.ResourceSnapshotSpec, err error) {
	spec = fleetv1.ResourceSnapshotSpec{ObjectCount: int32(len(bundle.Objects)), ChartCount: int32(len(bundle.Charts))}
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
	switch {
	case forEncryption || len(bundle.Charts) > 0 || bundle.HasHooksOrWaves() || manifest.UsesTypedVariables(&spec):
		content.Version = formatV3
	case needsV2(bundle):
		content.Version = formatV2
	}
	for _, object := range bundle.Objects {
		content.Objects = append(content.Objects, object.Object)
	}
	for _, chart := range bundle.Charts {
		content.Charts = append(content.Charts, storeChart(chart))
	}
	if spec, err = encode(spec, content); err != nil || content.Version == formatV3 || len(spec.Content) <= roomIn(spec) {
		return spec, err
	}
	content.Version = formatV3
	return encode(spec, content)
}

func encode(spec fleetv1.ResourceSnapshotSpec, content storedContent) (fleetv1.ResourceSnapshotSpec, error) {
	encoded, err := json.Marshal(content)
	if err != nil {
		return spec, fmt.Errorf("encoding the objects: %w", err)
	}
	spec.FormatVersion, spec.Digest, spec.Content = max(content.Version, formatV1), digest(encoded), gzipped.Compress(encoded)
	if len(spec.Content) > MaxCompressedBytes || len(encoded) > maxEncodedBytes {
		return spec, fmt.Errorf("%w: %s as JSON and %s compressed, where the limits are %s and %s; split the Placement", manifest.ErrTooLarge,
			conditions.Size(len(encoded)), conditions.Size(len(spec.Content)), conditions.Size(maxEncodedBytes), conditions.Size(MaxCompressedBytes))
	}
	if roomIn(spec) <= 0 {
		return spec, fmt.Errorf("%w: the overrides' selectors and the names of the variables take over %s", manifest.ErrTooLarge, conditions.Size(maxObjectBytes))
	}
	return spec, nil
}

// roomIn returns how much content fits beside the selectors and the variables.
func roomIn(spec fleetv1.ResourceSnapshotSpec) int {
	// These types always encode.
	summary, _ := json.Marshal(fleetv1.ResourceSnapshotSpec{FormatVersion: spec.FormatVersion, ObjectCount: spec.ObjectCount, Variables: spec.Variables, Overrides: spec.Overrides})
	return maxObjectBytes - len(summary)
}

// Unpack is the inverse of Pack. A stored snapshot needs [Open] first. A cluster gets what [Render] returns, not this.
func Unpack(spec fleetv1.ResourceSnapshotSpec) (manifest.Bundle, error) {
	if spec.FormatVersion < formatV1 || spec.FormatVersion > formatV3 {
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
	for _, stored := range content.Charts {
		bundle.Charts = append(bundle.Charts, stored.chart())
	}
	bundle.IgnoresHooks = spec.FormatVersion < formatV3 && bundle.HasHooksOrWaves()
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

func digest(encoded []byte) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(encoded))
}
