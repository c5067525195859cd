//go:build upgrade

// Package upgrade_test checks the two promises to users of a release: what they stored still opens,
// and every public name still exists. `make test-upgrade` builds the releases, and runs it.
package upgrade_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
)

func TestUpgrade(t *testing.T) { RunSuite(t, "Upgrade") }

// build is a folder with one version of the repository, and its programs in bin.
type build string

var checkout = build(controlplane.Root())

func (b build) path(parts ...string) string { return filepath.Join(string(b), filepath.Join(parts...)) }

// image is the name under which the sandbox runs the build's manager.
func (b build) image() string {
	if b == checkout {
		return "checkout"
	}
	return filepath.Base(string(b))[:7]
}

// releases panics on an error, since Ginkgo calls it while it builds the tree of specs.
func releases() (builds []build) {
	list, err := os.ReadFile(checkout.path("hack", "releases.txt"))
	if err != nil {
		panic(err)
	}
	for commit := range strings.FieldsSeq(string(list)) {
		builds = append(builds, build(checkout.path("bin", "releases", commit)))
	}
	if len(builds) == 0 {
		panic("hack/releases.txt lists no release")
	}
	return builds
}
