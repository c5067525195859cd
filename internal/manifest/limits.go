package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"math"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/sluice-fleet/sluice/internal/conditions"
)

// The limits of one Placement.
const (
	// MaxTextBytes bounds the manifests once they are decompressed, and their YAML aliases expanded.
	MaxTextBytes = 32 << 20
	// maxCopiedBytes bounds what the copy operations of one patch add. Each can double the object.
	maxCopiedBytes = 1 << 20
	// MaxObjects lets one ConfigMap list the objects of two releases.
	MaxObjects = 5000

	// A value can take one byte of text and hundreds of bytes of memory, so the size of the text
	// does not bound the memory. Ordinary manifests have a value for every 20 to 50 bytes.
	maxValues         = 2_000_000
	maxDocumentValues = 750_000
	// An item's location in errors names every list around it, so deep nesting would cost quadratic memory.
	maxListDepth = 10
)

// Limits bound the size of a Placement's objects, as they are read and as each cluster gets them.
type Limits struct {
	// Values counts keys too.
	Bytes, Values int
}

// MaxLimits are those of any Placement. Lower ones tell whether a Placement is small, at a small cost.
var MaxLimits = Limits{MaxTextBytes, maxValues}

// ErrTooLarge means that the manifests exceed a limit.
var ErrTooLarge = errors.New("the manifests are too large")

// parsedSize is the size of some YAML or JSON once it is parsed.
type parsedSize struct {
	values, bytes int
}

// plus stops short of overflowing, as aliases of aliases would.
func (s parsedSize) plus(other parsedSize) parsedSize {
	const most = math.MaxInt / 2
	return parsedSize{min(s.values+other.values, most), min(s.bytes+other.bytes, most)}
}

func (s parsedSize) minus(other parsedSize) parsedSize {
	return parsedSize{s.values - other.values, s.bytes - other.bytes}
}

func sizeOf(value any) parsedSize {
	size := parsedSize{values: 1}
	switch value := value.(type) {
	case string:
		size.bytes = len(value)
	case []any:
		for _, item := range value {
			size = size.plus(sizeOf(item))
		}
	case map[string]any:
		for key, inner := range value {
			size = size.plus(parsedSize{1, len(key)}).plus(sizeOf(inner))
		}
	}
	return size
}

// sizeOfAll passes over an object that is nil.
func sizeOfAll(objects []*unstructured.Unstructured) (size parsedSize) {
	for _, object := range objects {
		if object != nil {
			size = size.plus(sizeOf(object.Object))
		}
	}
	return size
}

// budget is what the objects amount to so far.
type budget struct {
	limits Limits
	spent  parsedSize
}

// spend refuses only growth, so a patch may shrink what is too large.
func (b *budget) spend(added parsedSize) error {
	b.spent = b.spent.plus(added)
	if added.bytes > 0 && b.spent.bytes > b.limits.Bytes || added.values > 0 && b.spent.values > b.limits.Values {
		return fmt.Errorf("%w: with aliases, patches and variables expanded they reach %s in %d keys and values, where the limits are %s and %d",
			ErrTooLarge, conditions.Size(b.spent.bytes), b.spent.values, conditions.Size(b.limits.Bytes), b.limits.Values)
	}
	return nil
}

// estimate counts, without parsing, the separator characters. Every value needs at least one.
func (b *budget) estimate(text []byte) (parsedSize, error) {
	values := 0
	for _, mark := range []string{",", "[", "{", ": ", ":\n", ":\t", "- ", "-\n", "-\t", "? ", "?\n", "?\t"} {
		values += bytes.Count(text, []byte(mark))
	}
	if limit := min(maxDocumentValues, b.limits.Values); values > limit {
		return parsedSize{}, fmt.Errorf("%w: this document of %s has about %d values, where the limit is %d; give each object a document of its own",
			ErrTooLarge, conditions.Size(len(text)), values, limit)
	}
	return parsedSize{values, len(text)}, nil
}
