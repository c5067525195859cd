// Package race lets a test that limits time allow for the race detector.
package race

import (
	"runtime/debug"
	"slices"
	"time"
)

// slowdown is how much longer code can take under the race detector.
const slowdown = 10

// Allow returns limit, or a longer one if this binary has the race detector.
func Allow(limit time.Duration) time.Duration {
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return limit * slowdown
	}
	return limit
}
