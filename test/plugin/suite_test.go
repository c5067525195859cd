// Package plugin_test drives bin/kubectl-sluice against the sandbox: real API servers, with the
// manager and the syncers as processes.
package plugin_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/sandbox"
)

func TestPlugin(t *testing.T) { RunSuite(t, "Plugin") }

var (
	box *sandbox.Sandbox
	// hasControllers is true when the hub and member-1 have a kube-controller-manager. member-2 never does.
	hasControllers bool
	// hub has member-1 and member-2. The specs share it, since a syncer takes seconds to start.
	hub Namespace
	// app names the spec's Placement, and its namespace on canary and prod.
	app          string
	canary, prod Namespace
	ctx          = context.Background()
)

const gated = `
apiVersion: fleet.sluice.dev/v1alpha1
kind: UpdateStrategy
metadata: {name: gated}
spec:
  stages:
  - {name: canary, labelSelector: {matchLabels: {env: canary}}, afterStageTasks: [{type: Approval}]}
  - {name: prod, labelSelector: {}}`

var _ = BeforeSuite(func() {
	var err error
	box, err = sandbox.Start(ctx, sandbox.Options{Dir: GinkgoT().TempDir(), Members: 2, ReadyAfter: 50 * time.Millisecond, Pull: sandbox.IsPullRequested()})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(box.Stop)
	if _, err := controlplane.Program("kube-controller-manager"); err == nil {
		hasControllers = true
		Expect(box.Hub.StartControllerManager()).To(Succeed())
		Expect(box.Members[0].StartControllerManager()).To(Succeed())
	}
	hub = NewNamespace(ctx, box.Hub)
	apply(hub, gated)
	for _, role := range []string{"viewer", "operator", "releaser", "approver"} {
		hub.Kubectl(ctx, "create", "rolebinding", role, "--clusterrole=sluice-"+role, "--user="+role)
	}
	Expect(box.Register(ctx, hub.Name)).To(Succeed())
})

var _ = BeforeEach(func() {
	app = "app-" + rand.String(5)
	canary, prod = Namespace{Name: app, Cluster: box.Members[0]}, Namespace{Name: app, Cluster: box.Members[1]}
})

// needControllers skips a spec for those whose Kubernetes came from setup-envtest, but not in CI.
func needControllers() {
	if !hasControllers && os.Getenv("CI") == "" {
		Skip("there is no kube-controller-manager")
	}
	Expect(hasControllers).To(BeTrue(), "kube-controller-manager is missing")
}

func program(name string) string { return filepath.Join(controlplane.Root(), "bin", name) }

// command is the plugin in the shared namespace. Its environment has only the sandbox's kubeconfig.
func command(args ...string) *exec.Cmd {
	limited, cancel := context.WithTimeout(ctx, 2*time.Minute)
	DeferCleanup(cancel)
	cmd := exec.CommandContext(limited, program("kubectl-sluice"), slices.Concat([]string{"-n", hub.Name}, args)...)
	cmd.Env = []string{"KUBECONFIG=" + box.Kubeconfig}
	return cmd
}

// outcome is how a command ended.
type outcome struct {
	Code     int
	Out, Err string
}

func finish(cmd *exec.Cmd) outcome {
	GinkgoHelper()
	var out, errOut bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &errOut
	err := cmd.Run()
	Expect(cmd.ProcessState).NotTo(BeNil(), "%v; run `make build`", err)
	GinkgoWriter.Printf("$ %s\n%s%s", strings.Join(cmd.Args[1:], " "), &out, &errOut)
	return outcome{cmd.ProcessState.ExitCode(), out.String(), errOut.String()}
}

func sluice(args ...string) outcome {
	GinkgoHelper()
	return finish(command(args...))
}

// release pipes manifests to the spec's Placement.
func release(manifests string, args ...string) outcome {
	GinkgoHelper()
	cmd := command(slices.Concat([]string{"release", app, "-f", "-", "--default-namespace", app, "--as=operator"}, args)...)
	cmd.Stdin = strings.NewReader(manifests)
	return finish(cmd)
}

// ship releases manifests and waits for the run, which must be the nth, to succeed.
func ship(n int, manifests string, args ...string) {
	GinkgoHelper()
	Expect(release(manifests, append(args, "--start")...)).To(exit(0))
	awaitSuccess(n)
}

// exit matches an outcome with this code, and each of parts on standard output.
func exit(code int, parts ...string) types.GomegaMatcher {
	return And(HaveField("Code", code), HaveField("Out", containing(parts)))
}

// refuse matches a failure with this code, whose one line on standard error has each of parts.
func refuse(code int, parts ...string) types.GomegaMatcher {
	return And(HaveField("Code", code), HaveField("Err", And(MatchRegexp(`^error: .*\n$`), containing(parts))))
}

func containing(parts []string) types.GomegaMatcher {
	var matchers []types.GomegaMatcher
	for _, part := range parts {
		matchers = append(matchers, ContainSubstring(part))
	}
	return And(matchers...)
}

// run names the spec's nth run.
func run(n int) string { return fmt.Sprintf("%s-%d", app, n) }

func awaitSuccess(n int) {
	GinkgoHelper()
	Eventually(Live[fleetv1.UpdateRun](hub, run(n))).Should(HaveField("Status.Phase", fleetv1.RunSucceeded))
}

func awaitGate(n int) {
	GinkgoHelper()
	Eventually(Live[fleetv1.UpdateRun](hub, run(n))).Should(HaveCondition(fleetv1.StagedUpdateRunConditionProgressing, "False", fleetv1.ReasonWaitingForApproval))
}

func apply(n Namespace, manifests string) {
	GinkgoHelper()
	Expect(n.Cluster.Kubectl(ctx, manifests, "apply", "--namespace", n.Name, "-f", "-")).Error().NotTo(HaveOccurred())
}

// made lists what the plugin has made for the spec's Placement.
func made(resources string) []string {
	GinkgoHelper()
	return strings.Fields(hub.Kubectl(ctx, "get", resources, "-o=jsonpath={.items[*].metadata.name}", "-l", fleetv1.PlacementLabel+"="+app))
}

func web(image string) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  progressDeadlineSeconds: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "%s"}]}
`, image)
}

// slowWeb stays in flight until its annotation is changed.
func slowWeb(image string) string {
	return strings.Replace(web(image), "{name: web}", "{name: web, annotations: {sandbox.sluice.dev/ready-after: 1h}}", 1)
}

func configMap(name, data string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {%s}}\n", name, data)
}

// imageOn returns a function that gives the app's image on a member, or "".
func imageOn(member Namespace) func() (string, error) {
	return func() (string, error) {
		deployment, err := Live[appsv1.Deployment](member, "web")()
		if err != nil {
			return "", client.IgnoreNotFound(err)
		}
		return deployment.Spec.Template.Spec.Containers[0].Image, nil
	}
}

// folder writes files, given as path and content in turn.
func folder(files ...string) string {
	GinkgoHelper()
	root := GinkgoT().TempDir()
	for file := range slices.Chunk(files, 2) {
		path := filepath.Join(root, file[0])
		Expect(os.MkdirAll(filepath.Dir(path), 0o700)).To(Succeed())
		Expect(os.WriteFile(path, []byte(file[1]), 0o700)).To(Succeed())
	}
	return root
}
