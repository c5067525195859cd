package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

func heading(format string, args ...any) { fmt.Printf("\n"+format+"\n", args...) }

func figure(name, format string, args ...any) {
	fmt.Printf("  %-34s %s\n", name, fmt.Sprintf(format, args...))
}

func median[T cmp.Ordered](samples []T) T {
	return slices.Sorted(slices.Values(samples))[len(samples)/2]
}

// short rounds to three or four digits.
func short(d time.Duration) time.Duration {
	if d >= time.Second {
		return d.Round(10 * time.Millisecond)
	}
	return d.Round(100 * time.Microsecond)
}

func spread(times []time.Duration) string {
	return fmt.Sprintf("%v (%v to %v)", short(median(times)), short(slices.Min(times)), short(slices.Max(times)))
}

func againstFloor(name string, took, floor []time.Duration) {
	figure(name, "%s, %.2f× the floor of %v", spread(took), float64(median(took))/float64(median(floor)), short(median(floor)))
}
