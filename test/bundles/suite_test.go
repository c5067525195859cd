// Package bundles_test rolls other projects' manifests out in the sandbox, as they are. It takes
// each *.yaml and *.yaml.gz in the folder that SLUICE_BUNDLES names; see `make test-bundles`.
package bundles_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/sandbox"
)

const maxSyncerMiB = 200

var (
	folder = os.Getenv("SLUICE_BUNDLES")
	box    *sandbox.Sandbox
	ctx    = context.Background()
)

func TestBundles(t *testing.T) {
	if folder == "" {
		t.Skip("SLUICE_BUNDLES is not set")
	}
	if len(files()) == 0 {
		t.Fatalf("%s holds no *.yaml or *.yaml.gz", folder)
	}
	RunSuite(t, "Bundles")
}

func files() []string {
	paths, _ := filepath.Glob(filepath.Join(folder, "*.yaml*")) // The pattern is well-formed.
	return paths
}

var _ = BeforeSuite(func() {
	var err error
	box, err = sandbox.Start(ctx, sandbox.Options{Dir: GinkgoT().TempDir(), Members: 1, ReadyAfter: time.Second})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(box.Stop)
})

// prepare returns a new namespace on the hub, with a Ready target and a Placement of the file.
func prepare(file string, member *rest.Config) Namespace {
	GinkgoHelper()
	hub := NewNamespace(ctx, box.Hub)
	secret, err := sandbox.KubeconfigSecret(hub.Name, "member", member)
	Expect(err).NotTo(HaveOccurred())
	hub.Create(ctx, secret, &fleetv1.SyncTarget{ObjectMeta: hub.Meta("member")}, &fleetv1.Placement{
		ObjectMeta: hub.Meta("app"),
		Spec:       fleetv1.PlacementSpec{Sources: []fleetv1.Source{{ConfigMapRef: &fleetv1.ConfigMapReference{Name: "app"}}}},
	})
	DeferCleanup(func() { hub.Kubectl(ctx, "delete", "synctarget", "member") })
	hub.Kubectl(ctx, "create", "configmap", "app", "--from-file", file)
	hub.Kubectl(ctx, "wait", "--for=condition=Ready", "--timeout=2m", "synctarget/member")
	return hub
}

func start(hub Namespace, run string) {
	GinkgoHelper()
	hub.Create(ctx, &fleetv1.UpdateRun{ObjectMeta: hub.Meta(run), Spec: fleetv1.UpdateRunSpec{PlacementName: "app", Started: new(true)}})
}

// syncerMiB reads a field of /proc/PID/status for the namespace's syncer: VmRSS, or VmHWM for its peak.
func syncerMiB(hub Namespace, field string) int {
	GinkgoHelper()
	commands, err := filepath.Glob("/proc/[0-9]*/cmdline")
	Expect(err).NotTo(HaveOccurred())
	for _, path := range commands {
		if command, _ := os.ReadFile(path); bytes.Contains(command, []byte("\x00syncer\x00")) && bytes.Contains(command, []byte(hub.Name)) {
			status, err := os.ReadFile(filepath.Join(filepath.Dir(path), "status"))
			Expect(err).NotTo(HaveOccurred())
			kiB, err := strconv.Atoi(string(regexp.MustCompile(field + `:\s*(\d+) kB`).FindSubmatch(status)[1]))
			Expect(err).NotTo(HaveOccurred())
			return kiB >> 10
		}
	}
	Fail(fmt.Sprintf("/proc shows no syncer for namespace %s", hub.Name))
	return 0
}
