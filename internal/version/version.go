// Package version says which build of Sluice this is.
package version

import (
	"cmp"
	"runtime/debug"
)

// stamp is set by the linker in an image's build, which has no Git history for Go to look at.
var stamp string

// String returns the version, or "(devel)" for a build that has none.
func String() string {
	var module string
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return cmp.Or(stamp, module, "(devel)")
}
