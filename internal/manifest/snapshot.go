package manifest

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/health"
)

const formatVersion = 1

var (
	// ErrUnknownFormat means that a newer Sluice wrote the snapshot.
	ErrUnknownFormat = errors.New("unknown snapshot format")
	// ErrCorrupt means that a snapshot's content does not match its digest.
	ErrCorrupt = errors.New("the content does not match its digest")
)

// stored is a Bundle as a snapshot holds it.
type stored struct {
	DefaultNamespace string               `json:"defaultNamespace"`
	Objects          []map[string]any     `json:"objects"`
	Overrides        []fleetv1.Override   `json:"overrides,omitempty"`
	HealthRules      []fleetv1.HealthRule `json:"healthRules,omitempty"`
}

// Pack checks and encodes b. The caller sets the Placement's name and the index.
func (b Bundle) Pack() (fleetv1.ResourceSnapshotSpec, error) {
	snapshot := fleetv1.ResourceSnapshotSpec{FormatVersion: formatVersion, ObjectCount: int32(len(b.Objects))}
	if err := b.checkHealthRules(); err != nil {
		return snapshot, err
	}
	for i := range b.Overrides {
		summary, err := b.summarize(int32(i))
		if err != nil {
			return snapshot, err
		}
		snapshot.Overrides = append(snapshot.Overrides, summary)
	}
	content, used := stored{DefaultNamespace: b.DefaultNamespace, Overrides: b.Overrides, HealthRules: b.HealthRules}, sets.New[string]()
	for _, object := range b.Objects {
		if err := collectVariables(object.Object, used); err != nil {
			return snapshot, fmt.Errorf("%s %s: %w", object.GetKind(), object.GetName(), err)
		}
		content.Objects = append(content.Objects, object.Object)
	}
	snapshot.Variables = sets.List(used)

	encoded, err := json.Marshal(content)
	if err != nil {
		return snapshot, fmt.Errorf("encoding the objects: %w", err)
	}
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err = writer.Write(encoded)
	if err = errors.Join(err, writer.Close()); err != nil {
		return snapshot, fmt.Errorf("compressing the objects: %w", err)
	}
	// What stands beside the content takes room too.
	summary, err := json.Marshal(snapshot)
	if err != nil {
		return snapshot, err
	}
	size := compressed.Len() + len(summary)
	if size > MaxCompressedBytes || len(encoded) > maxEncodedBytes {
		return snapshot, fmt.Errorf("%w: %s as JSON and %s compressed, where the limits are %s and %s; split the Placement",
			ErrTooLarge, byteSize(len(encoded)), byteSize(size), byteSize(maxEncodedBytes), byteSize(MaxCompressedBytes))
	}
	snapshot.Digest, snapshot.Content = digest(encoded), compressed.Bytes()
	return snapshot, nil
}

func (b Bundle) checkHealthRules() error {
	for i, rule := range b.HealthRules {
		kind := schema.GroupKind{Group: rule.Group, Kind: rule.Kind}
		if !slices.ContainsFunc(b.Objects, func(object *unstructured.Unstructured) bool { return b.identify(object).kind == kind }) {
			return fmt.Errorf("healthRules[%d]: %w; check its group %q and kind %q", i, ErrNoMatch, rule.Group, rule.Kind)
		}
	}
	_, err := health.Compile(b.HealthRules)
	return err
}

func (b Bundle) summarize(override int32) (fleetv1.OverrideSummary, error) {
	summary := fleetv1.OverrideSummary{TargetSelector: b.Overrides[override].TargetSelector}
	if _, err := summary.TargetSelector.AsSelector(); err != nil {
		return summary, fmt.Errorf("overrides[%d].targetSelector: %w", override, err)
	}
	patches, err := b.patchesOf(override)
	if err != nil {
		return summary, err
	}
	used := sets.New[string]()
	for _, p := range patches {
		if !slices.ContainsFunc(b.Objects, p.selects) {
			return summary, fmt.Errorf("%s: %w", p.origin, ErrNoMatch)
		}
		if err := collectVariables(p.content, used); err != nil {
			return summary, fmt.Errorf("%s: %w", p.origin, err)
		}
	}
	summary.Variables = sets.List(used)
	return summary, nil
}

// Unpack is the inverse of Pack. A cluster gets what [Render] returns, not this.
func Unpack(snapshot fleetv1.ResourceSnapshotSpec) (Bundle, error) {
	if snapshot.FormatVersion != formatVersion {
		return Bundle{}, fmt.Errorf("%w %d; upgrade Sluice", ErrUnknownFormat, snapshot.FormatVersion)
	}
	encoded, err := gunzip(snapshot.Content, maxEncodedBytes)
	if err != nil {
		return Bundle{}, err
	}
	if digest(encoded) != snapshot.Digest {
		return Bundle{}, ErrCorrupt
	}
	var content stored
	if err := utiljson.Unmarshal(encoded, &content); err != nil {
		return Bundle{}, fmt.Errorf("decoding the objects: %w", err)
	}
	b := Bundle{DefaultNamespace: content.DefaultNamespace, Overrides: content.Overrides, HealthRules: content.HealthRules}
	for _, fields := range content.Objects {
		b.Objects = append(b.Objects, &unstructured.Unstructured{Object: fields})
	}
	return b, nil
}

func digest(encoded []byte) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(encoded))
}
