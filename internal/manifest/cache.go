package manifest

import (
	"crypto/sha256"

	"github.com/sluice-fleet/sluice/internal/bytelru"
)

// Cache remembers YAML documents as JSON. Parsing YAML is most of the cost of reading manifests, and a
// change leaves most documents as they were. It is safe for concurrent use, and may be nil.
type Cache struct {
	documents *bytelru.Cache[[sha256.Size]byte, converted]
}

// converted is a YAML document that has passed every check.
type converted struct {
	json []byte
	size parsedSize
}

// NewCache returns one that has room for the largest Placement.
func NewCache() *Cache { return &Cache{bytelru.New[[sha256.Size]byte, converted](MaxTextBytes)} }

// convert is [document.convert], with the same charge to the budget.
func (c *Cache) convert(d document, b *budget) (converted, error) {
	if c == nil {
		return d.convert(b)
	}
	key := sha256.Sum256(d.text)
	if known, found := c.documents.Get(key); found {
		return known, b.spend(known.size)
	}
	result, err := d.convert(b)
	if err == nil {
		const overhead = 256
		c.documents.Put(key, result, cap(result.json)+overhead)
	}
	return result, err
}
