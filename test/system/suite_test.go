// Package system_test drives the built binary in the sandbox: the manager and every syncer are
// processes, under the RBAC that ships, beside a garbage collector where there is one.
package system_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/sandbox"
)

func TestSystem(t *testing.T) { RunSuite(t, "System") }

var (
	box                  *sandbox.Sandbox
	logs                 string
	hasControllerManager bool
	// hub is the spec's namespace on the hub. Its app goes to one of the same name on each member.
	hub, first, second Namespace
	ctx                = context.Background()
)

var _ = BeforeSuite(func() {
	_, err := controlplane.Program("kube-controller-manager")
	hasControllerManager = err == nil
	dir := GinkgoT().TempDir()
	logs = filepath.Join(dir, "logs")
	box, err = sandbox.Start(ctx, sandbox.Options{
		Dir: dir, Members: 2, ReadyAfter: 100 * time.Millisecond, ControllerManager: hasControllerManager, Pull: sandbox.IsPullRequested(),
	})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(box.Stop)
})

var _ = BeforeEach(func() {
	hub = NewNamespace(ctx, box.Hub)
	first, second = Namespace{Name: hub.Name, Cluster: box.Members[0]}, Namespace{Name: hub.Name, Cluster: box.Members[1]}
	DeferCleanup(func() {
		if CurrentSpecReport().Failed() {
			GinkgoWriter.Println(hub.Kubectl(ctx, "get", "sluice,deployments", "-o=wide"))
			files, _ := filepath.Glob(filepath.Join(logs, "*"+hub.Name+"-*"))
			for _, file := range append(files, filepath.Join(logs, "sluice-system-sluice-manager.log")) {
				text, _ := os.ReadFile(file)
				GinkgoWriter.Printf("%s:\n%s\n", file, text[max(0, len(text)-8000):])
			}
		}
	})
})

// needControllerManager skips a spec for those whose Kubernetes came from setup-envtest, but not in CI.
func needControllerManager() {
	if !hasControllerManager && os.Getenv("CI") == "" {
		Skip("there is no kube-controller-manager")
	}
	Expect(hasControllerManager).To(BeTrue(), "kube-controller-manager is missing")
}

// app is a Deployment that takes readyAfter to become available.
func app(image, readyAfter string) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, annotations: {sandbox.sluice.dev/ready-after: %s}}
spec:
  progressDeadlineSeconds: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "%s"}]}`, readyAfter, image)
}

// release puts manifests in the Placement shop, and creates a started run.
func release(name, manifests string) { releaseBy("", name, manifests) }

func releaseBy(strategy, name, manifests string) {
	GinkgoHelper()
	placement := &fleetv1.Placement{ObjectMeta: hub.Meta("shop")}
	Expect(controllerutil.CreateOrPatch(ctx, box.Hub.Client, placement, func() error {
		placement.Spec.DefaultNamespace, placement.Spec.Sources = hub.Name, []fleetv1.Source{{Inline: manifests}}
		placement.Spec.DriftPolicy = fleetv1.DriftPolicyReport // Or makeAvailable's edit would be put back.
		return nil
	})).Error().NotTo(HaveOccurred())
	hub.Create(ctx, &fleetv1.UpdateRun{ObjectMeta: hub.Meta(name), Spec: fleetv1.UpdateRunSpec{PlacementName: "shop", StrategyName: strategy, Started: new(true)}})
}

func awaitPhase(name string, phase fleetv1.RunPhase) *fleetv1.UpdateRun {
	GinkgoHelper()
	Eventually(Live[fleetv1.UpdateRun](hub, name)).Should(HaveField("Status.Phase", phase))
	return Get[fleetv1.UpdateRun](hub, name)
}

// imageOn returns a function that gives the app's image on a member, or "".
func imageOn(member Namespace) func() (string, error) {
	return func() (string, error) {
		web, err := Live[appsv1.Deployment](member, "web")()
		if err != nil {
			return "", client.IgnoreNotFound(err)
		}
		return web.Spec.Template.Spec.Containers[0].Image, nil
	}
}

// makeAvailable ends a long ready-after.
func makeAvailable(member Namespace) {
	GinkgoHelper()
	Eventually(imageOn(member)).ShouldNot(BeEmpty())
	member.Kubectl(ctx, "annotate", "--overwrite", "deployment", "web", "sandbox.sluice.dev/ready-after=0s")
}
