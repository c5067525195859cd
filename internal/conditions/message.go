package conditions

import (
	"fmt"
	"slices"
	"strings"
)

// MaxMessageBytes bounds a condition's message. It is also the limit of an Event's note.
const MaxMessageBytes = 1024

const maxNames = 5

// Truncate cuts message to at most limit bytes, on a character boundary.
func Truncate(message string, limit int) string {
	const mark = "..."
	if len(message) <= limit {
		return message
	}
	return strings.ToValidUTF8(message[:limit-len(mark)], "") + mark
}

// Names lists names for a message: sorted, so that it is stable, and only the first few.
func Names(names []string) string {
	sorted := slices.Sorted(slices.Values(names))
	if len(sorted) <= maxNames {
		return strings.Join(sorted, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(sorted[:maxNames], ", "), len(sorted)-maxNames)
}

// Count returns "1 cluster" or "2 clusters", for nouns with a regular plural.
func Count[N int | int32](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Size returns "3 KiB" or "32 MiB".
func Size[N int | int64](bytes N) string {
	if bytes >= 10<<20 {
		return fmt.Sprintf("%d MiB", bytes>>20)
	}
	return fmt.Sprintf("%d KiB", (bytes+1023)>>10)
}
