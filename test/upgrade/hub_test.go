//go:build upgrade

package upgrade_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/sandbox"
)

// fleet is a sandbox in which a release is installed, and then upgraded.
type fleet struct {
	dir string
	box *sandbox.Sandbox
	// The hub's namespace has the Placements, and those of the members their objects.
	hub, canary, prod Namespace
}

func startFleet(ctx context.Context, release build) *fleet {
	GinkgoHelper()
	f := &fleet{dir: GinkgoT().TempDir()}
	var err error
	f.box, err = sandbox.Start(ctx, sandbox.Options{
		Dir: f.dir, Members: 2, Installer: f.installer(ctx, release, release),
		Images: map[string]string{release.image(): release.path("bin")},
		// The first release lacks the flag.
		RefuseInsecureAddresses: true,
	})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(f.box.Stop)
	Expect(f.box.Hub.InstallClusterAPI(ctx)).To(Succeed())
	f.hub = NewNamespace(ctx, f.box.Hub)
	f.canary, f.prod = Namespace{Name: "app", Cluster: f.box.Members[0]}, Namespace{Name: "app", Cluster: f.box.Members[1]}
	Expect(f.box.Register(ctx, f.hub.Name)).To(Succeed())
	return f
}

const overlay = `
resources: [%s]
patches:
- target: {kind: Deployment, name: sluice-manager}
  patch: |
    - {op: replace, path: /spec/template/spec/containers/0/image, value: '%[2]s'}
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: '--runner-image=%[2]s'}
    - {op: add, path: /spec/template/spec/containers/0/args/-, value: '--syncer-image=%[3]s'}
`

// installer writes a build's own config/default, with its image, and the image of syncer for the syncers.
func (f *fleet) installer(ctx context.Context, manager, syncer build) (file string) {
	GinkgoHelper()
	dir, err := filepath.EvalSymlinks(GinkgoT().TempDir())
	Expect(err).NotTo(HaveOccurred())
	base, err := filepath.Rel(dir, manager.path("config", "default")) // kustomize takes no absolute path.
	Expect(err).NotTo(HaveOccurred())
	Expect(os.WriteFile(filepath.Join(dir, "kustomization.yaml"), fmt.Appendf(nil, overlay, base, manager.image(), syncer.image()), 0o600)).To(Succeed())
	kubectl, err := controlplane.Program("kubectl")
	Expect(err).NotTo(HaveOccurred())
	file = filepath.Join(dir, "install.yaml")
	Expect(exec.CommandContext(ctx, kubectl, "kustomize", dir, "--output", file).CombinedOutput()).To(BeEmpty())
	return file
}

// upgrade applies the checkout as docs/install.md says, and waits until the manager and the syncers run their images.
func (f *fleet) upgrade(ctx context.Context, syncer build) {
	GinkgoHelper()
	system := Namespace{Name: sandbox.Manager.Namespace, Cluster: f.box.Hub}
	system.Kubectl(ctx, "apply", "--server-side", "--filename", f.installer(ctx, checkout, syncer))
	awaitImage := func(n Namespace, deployment string, b build) {
		GinkgoHelper()
		Eventually(func() string { return f.box.Pods.ReadyProgram(n.Key(deployment)) }).Should(Equal(b.path("bin", "manager")))
	}
	awaitImage(system, sandbox.Manager.Name, checkout)
	for _, member := range f.box.Members {
		awaitImage(f.hub, names.Syncer(member.Name), syncer)
	}
}

// sluice runs a build's plugin, with input on its standard input.
func (f *fleet) sluice(ctx context.Context, b build, input string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, b.path("bin", "kubectl-sluice"), append([]string{"--namespace", f.hub.Name}, args...)...)
	cmd.Env, cmd.Stdin = []string{"KUBECONFIG=" + f.box.Kubeconfig}, strings.NewReader(input)
	text, err := cmd.CombinedOutput()
	GinkgoWriter.Printf("$ %s %s\n%s", b.image(), strings.Join(args, " "), text)
	return string(text), err
}

func (f *fleet) awaitSuccess(name string) *fleetv1.UpdateRun {
	GinkgoHelper()
	Eventually(Live[fleetv1.UpdateRun](f.hub, name)).Should(HaveField("Status.Phase", fleetv1.RunSucceeded))
	return Get[fleetv1.UpdateRun](f.hub, name)
}

func (f *fleet) awaitGate(name string) {
	GinkgoHelper()
	Eventually(Live[fleetv1.UpdateRun](f.hub, name)).Should(
		HaveCondition(fleetv1.StagedUpdateRunConditionProgressing, "False", fleetv1.ReasonWaitingForApproval))
}

var writeCounter = regexp.MustCompile(
	`(?m)^apiserver_request_total\{.*dry_run="".*resource="(configmaps|secrets|services|deployments)".*subresource="",verb="(POST|PUT|PATCH|APPLY|DELETE)".*$`)

// memberWrites returns the members' own counts of writes to the kinds that are rolled out, and so to
// inventories too. They include a write that changes nothing, which a resourceVersion would not show.
func (f *fleet) memberWrites(ctx context.Context) (counters []string) {
	GinkgoHelper()
	for _, member := range []Namespace{f.canary, f.prod} {
		counters = append(counters, writeCounter.FindAllString(member.Kubectl(ctx, "get", "--raw", "/metrics"), -1)...)
	}
	Expect(counters).To(ContainElement(ContainSubstring("deployments")))
	return counters
}

// series returns the manager's sluice_ metrics with the names of their labels.
func (f *fleet) series(ctx context.Context) []string {
	GinkgoHelper()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+f.box.Pods.Address(sandbox.Manager, sandbox.ManagerMetricsPort)+"/metrics", nil)
	Expect(err).NotTo(HaveOccurred())
	response, err := http.DefaultClient.Do(request)
	Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	Expect(err).NotTo(HaveOccurred())
	withoutValues := regexp.MustCompile(`="[^"]*"`).ReplaceAllString(string(text), "")
	return sets.List(sets.New(matches(`(?m)^(sluice_\S+) `, withoutValues)...))
}

func (f *fleet) printLogs() {
	files, _ := filepath.Glob(filepath.Join(f.dir, "logs", f.hub.Name+"-*")) // The pattern is well-formed.
	for _, file := range append(files, filepath.Join(f.dir, "logs", "sluice-system-sluice-manager.log")) {
		text, err := os.ReadFile(file)
		GinkgoWriter.Printf("%s (%v):\n%s\n", file, err, text[max(0, len(text)-4000):])
	}
}

func imageOn(member Namespace) string {
	GinkgoHelper()
	return Get[appsv1.Deployment](member, "web").Spec.Template.Spec.Containers[0].Image
}
