package manifest

import (
	"bytes"
	"errors"
	"fmt"
)

// The limits of one Placement.
const (
	// MaxTextBytes bounds the manifests once they are decompressed, and their YAML aliases expanded.
	MaxTextBytes = 32 << 20
	// MaxCompressedBytes keeps a snapshot, in base64, under etcd's default 1.5 MiB per object.
	MaxCompressedBytes = 1 << 20
	// MaxObjects lets one ConfigMap list the objects of two releases.
	MaxObjects = 5000

	// A value can take one byte of text and hundreds of bytes of memory, so the size of the text
	// does not bound the memory. Ordinary manifests have a value for every 20 to 50 bytes.
	maxValues         = 2_000_000
	maxDocumentValues = 750_000
	// An item's place names every list around it, so deep nesting would cost memory by its square.
	maxListDepth = 10
	// JSON spells some characters longer than YAML does.
	maxEncodedBytes = 2 * MaxTextBytes
)

// ErrTooLarge means that the manifests exceed a limit.
var ErrTooLarge = errors.New("the manifests are too large")

// bulk is how much some YAML or JSON amounts to once it is parsed.
type bulk struct {
	values, bytes int64
}

// plus stops short of overflowing, as aliases of aliases would.
func (b bulk) plus(other bulk) bulk {
	const most = 1 << 60
	return bulk{min(b.values+other.values, most), min(b.bytes+other.bytes, most)}
}

// budget is what the documents read so far amount to.
type budget struct {
	spent bulk
}

func (b *budget) spend(document bulk) error {
	b.spent = b.spent.plus(document)
	if b.spent.bytes > MaxTextBytes || b.spent.values > maxValues {
		return fmt.Errorf("%w: with any aliases expanded they reach %s in %d keys and values, where the limits are %s and %d",
			ErrTooLarge, byteSize(b.spent.bytes), b.spent.values, byteSize(MaxTextBytes), maxValues)
	}
	return nil
}

// estimate counts, without parsing, the marks of which every value needs one.
func estimate(text []byte) (bulk, error) {
	values := 0
	for _, mark := range []string{",", "[", "{", ": ", ":\n", ":\t", "- ", "-\n", "-\t", "? ", "?\n", "?\t"} {
		values += bytes.Count(text, []byte(mark))
	}
	if values > maxDocumentValues {
		return bulk{}, fmt.Errorf("%w: this document of %s has about %d values, where the limit is %d; give each object a document of its own",
			ErrTooLarge, byteSize(len(text)), values, maxDocumentValues)
	}
	return bulk{int64(values), int64(len(text))}, nil
}

func byteSize[N int | int64](n N) string {
	if n >= 10<<20 {
		return fmt.Sprintf("%d MiB", n>>20)
	}
	return fmt.Sprintf("%d KiB", (n+1023)>>10)
}
