package changes

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// With these, an answer stays under etcd's default 1.5 MiB per object.
const (
	maxChanges = 1000
	// Both count bytes as JSON.
	maxHeadingBytes, maxDiffBytes = 400 << 10, 600 << 10
)

// Fit cuts changes down to what fits in a DryRun, and says how many it left out. Errors are the
// last to go, then prunes. Long diffs lose their ends before short ones lose anything.
func Fit(changes []fleetv1.ObjectChange) (kept []fleetv1.ObjectChange, omitted int32) {
	kept = slices.SortedStableFunc(slices.Values(changes), func(a, b fleetv1.ObjectChange) int { return cmp.Compare(priority(b), priority(a)) })
	room := maxHeadingBytes
	for i := range kept {
		kept[i].Error = conditions.Truncate(kept[i].Error, conditions.MaxMessageBytes)
		heading := kept[i]
		heading.Diff = ""
		if room -= encodedSize(heading); room < 0 || i == maxChanges {
			kept = kept[:i]
			break
		}
	}

	sizes := make([]int, len(kept))
	for i := range kept {
		sizes[i] = encodedSize(kept[i].Diff)
	}
	limit := fairShare(sizes, maxDiffBytes)
	for i := range kept {
		if sizes[i] > limit {
			cut(&kept[i], limit)
		}
	}
	return kept, int32(len(changes) - len(kept))
}

// Compare orders changes by their objects.
func Compare(a, b fleetv1.ObjectChange) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Group, b.Group))
}

func priority(change fleetv1.ObjectChange) int {
	switch {
	case change.Error != "":
		return 2
	case change.Action == fleetv1.ChangePrune || change.Action == fleetv1.ChangeRecreate:
		return 1
	}
	return 0
}

// fairShare returns a limit under which the sizes fit in room. It is a power of two, so that clusters
// whose answers differ a little still cut a diff at the same line, and are grouped.
func fairShare(sizes []int, room int) int {
	for limit := 1 << 20; ; limit /= 2 {
		total := 0
		for _, size := range sizes {
			total += min(size, limit)
		}
		if total <= room {
			return limit
		}
	}
}

func cut(change *fleetv1.ObjectChange, room int) {
	end := 0
	for text := range strings.Lines(change.Diff) {
		if room -= encodedSize(text); room < 0 {
			change.OmittedLines++
		} else {
			end += len(text)
		}
	}
	change.Diff = change.Diff[:end]
}

func encodedSize[T string | fleetv1.ObjectChange](value T) int {
	encoded, _ := json.Marshal(value) // These types always encode.
	return len(encoded)
}
