//go:build sources

// Package sources_test ships charts, repositories and artifacts in the sandbox, from real servers on loopback.
package sources_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/yaml"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/sandbox"
	"github.com/sluice-fleet/sluice/test/servers"
)

func TestSources(t *testing.T) { RunSuite(t, "Sources") }

var (
	box  *sandbox.Sandbox
	logs string
	// hub has member-1 and member-2. The specs share it, since a syncer takes seconds to start.
	hub Namespace
	// app names the spec's Placement, and its namespace on canary and prod.
	app          string
	canary, prod Namespace
	// runs counts the spec's.
	runs int
	ctx  = context.Background()
)

var _ = BeforeSuite(func() {
	dir := GinkgoT().TempDir()
	var err error
	box, err = sandbox.Start(ctx, sandbox.Options{Dir: dir, Members: 2, Pull: sandbox.IsPullRequested()})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(box.Stop)
	hub, logs = NewNamespace(ctx, box.Hub), filepath.Join(dir, "logs")
	for _, role := range []string{"viewer", "operator"} {
		hub.Kubectl(ctx, "create", "rolebinding", role, "--clusterrole=sluice-"+role, "--user="+role)
	}
	Expect(box.Register(ctx, hub.Name)).To(Succeed())
})

var _ = BeforeEach(func() {
	app, runs = "app-"+rand.String(5), 0
	canary, prod = Namespace{Name: app, Cluster: box.Members[0]}, Namespace{Name: app, Cluster: box.Members[1]}
	DeferCleanup(func() {
		if CurrentSpecReport().Failed() {
			GinkgoWriter.Println(hub.Kubectl(ctx, "get", "updateruns,deliveries", "-o=wide"))
		}
		// Or they would go on asking servers that are gone.
		hub.Kubectl(ctx, "delete", "placements,updateruns", "--all", "--wait=false")
	})
})

// must returns a value that came without an error.
func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// need skips a spec for those who lack helm or the registry, but not in CI.
func need(program string) {
	GinkgoHelper()
	_, err := servers.Program(program)
	if err != nil && os.Getenv("CI") == "" {
		Skip(err.Error())
	}
	Expect(err).NotTo(HaveOccurred())
}

func newHelm() servers.Helm {
	GinkgoHelper()
	need("helm")
	return servers.Helm{Dir: GinkgoT().TempDir()}
}

func newGit(files servers.Files) servers.Git {
	GinkgoHelper()
	git := must(servers.NewGit(ctx, GinkgoT().TempDir()))
	must(git.Commit(ctx, files))
	return git
}

func serve(git servers.Git, secure bool) *servers.HTTP {
	GinkgoHelper()
	server := must(git.Serve(secure))
	DeferCleanup(server.Close)
	return server
}

func startRegistry(secure bool) *servers.Registry {
	GinkgoHelper()
	need("registry")
	registry := must(servers.StartRegistry(ctx, GinkgoT().TempDir(), secure))
	DeferCleanup(registry.Stop)
	return registry
}

// shop returns the test chart with an image, and with definitions that no other spec has.
func shop(image string) servers.Files {
	GinkgoHelper()
	files := must(servers.ReadFiles("testdata/shop"))
	for name, text := range files {
		files[name] = strings.NewReplacer("GROUP", app+".example.com", "web:1", image).Replace(text)
	}
	return files
}

func folderOf(files servers.Files) string {
	GinkgoHelper()
	dir := GinkgoT().TempDir()
	Expect(files.WriteTo(dir)).To(Succeed())
	return dir
}

func web(image string) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "%s"}]}
`, image)
}

// putSecret stores a Secret of the spec's, and returns its name.
func putSecret(suffix string, data map[string]string) string {
	GinkgoHelper()
	secret := &corev1.Secret{ObjectMeta: hub.Meta(app + "-" + suffix)}
	must(controllerutil.CreateOrUpdate(ctx, box.Hub.Client, secret, func() error {
		secret.Data, secret.StringData = nil, data
		return nil
	}))
	return secret.Name
}

// place applies the spec's Placement. Its spec has these lines too.
func place(format string, args ...any) {
	GinkgoHelper()
	placeAs(app, fmt.Sprintf(format, args...))
}

func placeAs(name, spec string) {
	GinkgoHelper()
	placement := &fleetv1.Placement{ObjectMeta: hub.Meta(name)}
	Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		_, err := controllerutil.CreateOrUpdate(ctx, box.Hub.Client, placement, func() error {
			placement.Spec = fleetv1.PlacementSpec{DefaultNamespace: app}
			return yaml.UnmarshalStrict([]byte(spec), &placement.Spec)
		})
		return err
	})).To(Succeed())
}

// lastRun names the spec's newest run, as the plugin does.
func lastRun() string { return fmt.Sprintf("%s-%d", app, runs) }

func newRun(started bool) func() (*fleetv1.UpdateRun, error) {
	GinkgoHelper()
	runs++
	hub.Create(ctx, &fleetv1.UpdateRun{ObjectMeta: hub.Meta(lastRun()), Spec: fleetv1.UpdateRunSpec{PlacementName: app, Started: &started}})
	return Live[fleetv1.UpdateRun](hub, lastRun())
}

// ended waits for the last run, and returns its status.
func ended() fleetv1.UpdateRunStatus {
	GinkgoHelper()
	Eventually(Live[fleetv1.UpdateRun](hub, lastRun())).Should(HaveField("Status.Phase", BeElementOf(fleetv1.RunSucceeded, fleetv1.RunFailed)))
	return Get[fleetv1.UpdateRun](hub, lastRun()).Status
}

func expectSuccess() fleetv1.UpdateRunStatus {
	GinkgoHelper()
	status := ended()
	Expect(status.Phase).To(Equal(fleetv1.RunSucceeded), status.Message)
	return status
}

// ship rolls the Placement out.
func ship() fleetv1.UpdateRunStatus {
	GinkgoHelper()
	newRun(true)
	return expectSuccess()
}

// diff makes a run that is not started, and returns what it would change.
func diff() string {
	GinkgoHelper()
	Eventually(newRun(false)).Should(HaveField("Status.Phase", fleetv1.RunInitialized))
	output, code := plugin("diff", lastRun())
	Expect(code).To(BeNumerically("<=", 1), output)
	return output
}

func plugin(args ...string) (output string, code int) {
	cmd := exec.CommandContext(ctx, filepath.Join(controlplane.Root(), "bin", "kubectl-sluice"), append([]string{"-n", hub.Name}, args...)...)
	cmd.Env = []string{"KUBECONFIG=" + box.Kubeconfig}
	text, _ := cmd.CombinedOutput() // The code tells.
	GinkgoWriter.Printf("$ %s\n%s", strings.Join(args, " "), text)
	return string(text), cmd.ProcessState.ExitCode()
}

func sluice(args ...string) string {
	GinkgoHelper()
	output, code := plugin(args...)
	Expect(code).To(BeZero(), output)
	return output
}

// releaseChart ships a chart from disk.
func releaseChart(chart servers.Files, args ...string) fleetv1.UpdateRunStatus {
	GinkgoHelper()
	runs++
	sluice(append([]string{"release", app, "--chart", folderOf(chart), "--default-namespace", app, "--start"}, args...)...)
	return ended()
}

func succeed() types.GomegaMatcher { return HaveField("Phase", fleetv1.RunSucceeded) }

func imageOn(member Namespace) string {
	GinkgoHelper()
	return Get[appsv1.Deployment](member, "web").Spec.Template.Spec.Containers[0].Image
}

func dataOn(member Namespace, configMap string) map[string]string {
	GinkgoHelper()
	return Get[corev1.ConfigMap](member, configMap).Data
}

func jobsOn(member Namespace) []string {
	GinkgoHelper()
	return strings.Fields(member.Kubectl(ctx, "get", "jobs", "-o=jsonpath={.items[*].metadata.name}"))
}

func contain(parts ...string) types.GomegaMatcher {
	var matchers []types.GomegaMatcher
	for _, part := range parts {
		matchers = append(matchers, ContainSubstring(part))
	}
	return And(matchers...)
}
