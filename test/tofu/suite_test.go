//go:build tofu

// Package tofu_test drives the built binary in the sandbox, where each Job runs the real tofu.
// `make test-tofu` fetches what it needs, and runs it.
package tofu_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/sandbox"
)

func TestTofu(t *testing.T) { RunSuite(t, "OpenTofu") }

const (
	name = "net"

	ready  = infrav1.ReadyCondition
	synced = infrav1.SyncedCondition
)

var (
	box  *sandbox.Sandbox
	logs string

	ns    Namespace
	apply *infrav1.WorkspaceTemplateApply
	// resourceDir is a folder in which modules make files, as they would resources in a cloud.
	resourceDir string
	ctx         = context.Background()

	beSynced = HaveCondition(synced, "True", infrav1.ReasonApplied)
)

var _ = BeforeSuite(func() {
	SetDefaultEventuallyTimeout(3 * time.Minute)
	SetDefaultEventuallyPollingInterval(100 * time.Millisecond)
	Expect(controlplane.Tofu()).Error().NotTo(HaveOccurred(), "run `make opentofu`")
	dir := GinkgoT().TempDir()
	logs = filepath.Join(dir, "logs")
	var err error
	box, err = sandbox.Start(ctx, sandbox.Options{Dir: dir})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(box.Stop)
	Expect(box.Hub.InstallClusterAPI(ctx)).To(Succeed())
})

var _ = BeforeEach(func() {
	ns, resourceDir = NewNamespace(ctx, box.Hub), GinkgoT().TempDir()
	apply = ns.Apply(name, name)
	DeferCleanup(func() {
		if CurrentSpecReport().Failed() {
			GinkgoWriter.Println(ns.Kubectl(ctx, "get", "captclusters,wtapply,jobs", "-o=wide"), jobLogs())
		}
		// Or a failure would go on being retried beside later specs.
		ns.Kubectl(ctx, "annotate", "wtapply", "--all", "cluster.x-k8s.io/paused=")
	})
})

func jobLogs() string {
	var all strings.Builder
	files, _ := filepath.Glob(filepath.Join(logs, ns.Name+"-*"))
	for _, file := range files {
		text, _ := os.ReadFile(file)
		fmt.Fprintf(&all, "%s:\n%s\n", file, text)
	}
	return all.String()
}

func liveApply() (*infrav1.WorkspaceTemplateApply, error) {
	return Live[infrav1.WorkspaceTemplateApply](ns, name)()
}

func status() infrav1.WorkspaceTemplateApplyStatus {
	GinkgoHelper()
	return Get[infrav1.WorkspaceTemplateApply](ns, name).Status
}

// file is a resource that needs no provider, and is a file in world for as long as it exists. A
// change to version replaces it.
func file(name, version string) string {
	return fmt.Sprintf(`
resource "terraform_data" %[1]q {
  triggers_replace = %[2]q
  provisioner "local-exec" { command = "echo %[2]s >> %[3]s" }
  provisioner "local-exec" {
    when    = destroy
    command = "rm %[3]s"
  }
}
`, name, version, filepath.Join(resourceDir, name))
}

// files returns what is in world.
func files() map[string]string {
	found := map[string]string{}
	entries, err := os.ReadDir(resourceDir)
	Expect(err).NotTo(HaveOccurred())
	for _, entry := range entries {
		text, _ := os.ReadFile(filepath.Join(resourceDir, entry.Name()))
		found[entry.Name()] = strings.TrimSpace(string(text))
	}
	return found
}

func build(module string) {
	GinkgoHelper()
	ns.Create(ctx, ns.Template(name, module), apply)
	Eventually(liveApply).Should(beSynced)
}

// awaitReconcile approves a plan that does not exist, which changes nothing but the generation.
func awaitReconcile() {
	GinkgoHelper()
	ns.PatchAndAwait(ctx, ns.Apply(name, name), `{"spec": {"approvedPlan": "none"}}`)
}

func setModule(module string) { setParameters(map[string]any{"module": module}) }

func setParameters(parameters map[string]any) {
	GinkgoHelper()
	text, err := json.Marshal(parameters)
	Expect(err).NotTo(HaveOccurred())
	ns.Patch(ctx, ns.Template(name, ""), `{"spec": {"template": {"spec": {"forProvider": `+string(text)+`}}}}`)
}

func secret(name string, data map[string]string) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: ns.Meta(name), StringData: data}
}
