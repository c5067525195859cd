package manifest

import (
	"bytes"
	"errors"
	"fmt"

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

// ErrTooLarge means that the manifests exceed a limit.
var ErrTooLarge = errors.New("the manifests are too large")

// parsedSize is the size of some YAML or JSON once it is parsed.
type parsedSize struct {
	values, bytes int64
}

// plus stops short of overflowing, as aliases of aliases would.
func (s parsedSize) plus(other parsedSize) parsedSize {
	const most = 1 << 60
	return parsedSize{min(s.values+other.values, most), min(s.bytes+other.bytes, most)}
}

// budget is what the documents read so far amount to.
type budget struct {
	spent parsedSize
}

func (b *budget) spend(document parsedSize) error {
	b.spent = b.spent.plus(document)
	if b.spent.bytes > MaxTextBytes || b.spent.values > maxValues {
		return fmt.Errorf("%w: with any aliases expanded they reach %s in %d keys and values, where the limits are %s and %d",
			ErrTooLarge, conditions.Size(b.spent.bytes), b.spent.values, conditions.Size(MaxTextBytes), maxValues)
	}
	return nil
}

// estimate counts, without parsing, the separator characters. Every value needs at least one.
func estimate(text []byte) (parsedSize, error) {
	values := 0
	for _, mark := range []string{",", "[", "{", ": ", ":\n", ":\t", "- ", "-\n", "-\t", "? ", "?\n", "?\t"} {
		values += bytes.Count(text, []byte(mark))
	}
	if values > maxDocumentValues {
		return parsedSize{}, fmt.Errorf("%w: this document of %s has about %d values, where the limit is %d; give each object a document of its own",
			ErrTooLarge, conditions.Size(len(text)), values, maxDocumentValues)
	}
	return parsedSize{int64(values), int64(len(text))}, nil
}
