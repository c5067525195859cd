//go:build pull

// Package pull_test has what is particular to Pull mode. The system, chart and diff tests cover the rest, with PULL set.
package pull_test

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/syncerpod"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/sandbox"
)

func TestPull(t *testing.T) { RunSuite(t, "Pull") }

const (
	target    = "edge"
	heartbeat = 3 * time.Second
	ready     = fleetv1.SyncTargetConditionReady
)

var (
	box *sandbox.Sandbox
	// hub is the spec's namespace. The app goes to one of the same name on edge, which is member-1, and own is the syncer's there.
	hub, edge, own Namespace
	// link is the way from the member to the hub.
	link   *proxy
	syncer sandbox.Syncer
	runs   int
	ctx    = context.Background()
)

var _ = BeforeSuite(func() {
	box = must(sandbox.Start(ctx, sandbox.Options{Dir: GinkgoT().TempDir(), Members: 2, ManagerArgs: []string{"--heartbeat-interval=" + heartbeat.String()}}))
	DeferCleanup(box.Stop)
})

var _ = BeforeEach(func() {
	hub, runs, link = NewNamespace(ctx, box.Hub), 0, startProxy(box.Hub)
	edge, own = Namespace{Name: hub.Name, Cluster: box.Members[0]}, Namespace{Name: names.MemberNamespace, Cluster: box.Members[0]}
	syncer = box.PullSyncer("member-1", hub.Key(target))
	DeferCleanup(func() {
		if CurrentSpecReport().Failed() {
			GinkgoWriter.Println(syncer.Log())
			GinkgoWriter.Println(box.Hub.Kubectl(ctx, "", "--namespace", hub.Name, "get", "sluice", "-o=wide"))
		}
		for _, member := range box.Members {
			must(member.Kubectl(ctx, "", strings.Fields(syncerpod.RemoveCommand(hub.Key(target)))...))
		}
	})
})

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

func tryRegister(args ...string) (string, error) {
	return box.Plugin(ctx, append([]string{"register", target, "--namespace", hub.Name}, args...)...)
}

// register installs the syncer on edge, to reach the hub by link.
func register() {
	GinkgoHelper()
	must(tryRegister("--pull", "--from-context", "member-1", "--hub-address", link.URL))
}

func liveTarget() (*fleetv1.SyncTarget, error) { return Live[fleetv1.SyncTarget](hub, target)() }

func liveDelivery() (*fleetv1.Delivery, error) {
	return Live[fleetv1.Delivery](hub, names.Delivery("shop", target))()
}

// app has a Secret, so its snapshot is encrypted.
func app(value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {value: %[1]q}}\n---\n"+
		"{apiVersion: v1, kind: Secret, metadata: {name: app}, stringData: {password: secret-%[1]s}}", value)
}

// release starts a run of the Placement shop, and returns its name.
func release(manifests, strategy string) string {
	GinkgoHelper()
	placement := &fleetv1.Placement{ObjectMeta: hub.Meta("shop")}
	must(controllerutil.CreateOrPatch(ctx, box.Hub.Client, placement, func() error {
		placement.Spec.DefaultNamespace, placement.Spec.Sources = hub.Name, []fleetv1.Source{{Inline: manifests}}
		return nil
	}))
	runs++
	run := &fleetv1.UpdateRun{ObjectMeta: hub.Meta(fmt.Sprint("run-", runs)), Spec: fleetv1.UpdateRunSpec{PlacementName: "shop", StrategyName: strategy, Started: new(true)}}
	hub.Create(ctx, run)
	return run.Name
}

func awaitPhase(run string, phase fleetv1.RunPhase) {
	GinkgoHelper()
	Eventually(Live[fleetv1.UpdateRun](hub, run)).Should(HaveField("Status.Phase", phase))
}

func ship(manifests string) {
	GinkgoHelper()
	awaitPhase(release(manifests, ""), fleetv1.RunSucceeded)
}

// appValue is that of the app's ConfigMap, or "".
func appValue() (string, error) {
	configMap, err := Live[corev1.ConfigMap](edge, "app")()
	if err != nil {
		return "", client.IgnoreNotFound(err)
	}
	return configMap.Data["value"], nil
}

// appVersions change with any write to the app.
func appVersions() string {
	GinkgoHelper()
	return edge.Kubectl(ctx, "get", "configmap/app", "secret/app", "-o=jsonpath={.items[*].metadata.resourceVersion}")
}

func deleteApp() { edge.Kubectl(ctx, "delete", "configmap/app", "secret/app") }

// copies names the syncer's offline copies.
func copies() []string {
	GinkgoHelper()
	return strings.Fields(own.Kubectl(ctx, "get", "secrets", "-o=name", "-l", "fleet.sluice.dev/copy,"+syncerpod.PullLabels(hub.Key(target)).String()))
}

func killSyncer() {
	GinkgoHelper()
	old := syncer.PID()
	Expect(syncer.Signal(syscall.SIGKILL)).To(Succeed())
	Eventually(syncer.PID).ShouldNot(BeElementOf(0, old))
}

// logFromNow returns a function that gives what the syncer has logged since.
func logFromNow() func() string {
	before := len(must(syncer.Log()))
	return func() string { return must(syncer.Log())[before:] }
}

// cutLink returns once the syncer has noticed.
func cutLink() {
	GinkgoHelper()
	log := logFromNow()
	link.cut()
	Eventually(log).Should(ContainSubstring("Cannot use the hub"))
}
