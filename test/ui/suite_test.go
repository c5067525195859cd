//go:build ui

// Package ui_test drives `kubectl sluice ui` in Chromium, against the sandbox.
package ui_test

import (
	"bufio"
	"context"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/sandbox"
)

func TestUI(t *testing.T) { RunSuite(t, "UI") }

var (
	box *sandbox.Sandbox
	hub Namespace
	ctx = context.Background()
)

var _ = BeforeSuite(func() {
	box = must(sandbox.Start(ctx, sandbox.Options{Dir: GinkgoT().TempDir(), Members: 3, ReadyAfter: 50 * time.Millisecond}))
	DeferCleanup(box.Stop)
})

var _ = BeforeEach(func() {
	hub = NewNamespace(ctx, box.Hub)
	for _, role := range []string{"viewer", "operator", "releaser", "approver"} {
		hub.Kubectl(ctx, "create", "rolebinding", role, "--clusterrole=sluice-"+role, "--user="+role)
	}
})

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// server is a running `kubectl sluice ui`.
type server struct {
	*exec.Cmd

	// link is what it has printed.
	link *url.URL
}

func serve(kubeconfig string, args ...string) server {
	GinkgoHelper()
	running, stop := context.WithCancel(ctx)
	cmd := exec.CommandContext(running, filepath.Join(controlplane.Root(), "bin", "kubectl-sluice"), append([]string{"ui", "--no-browser", "--port=0", "-n", hub.Name}, args...)...)
	cmd.Env, cmd.Stderr = []string{"KUBECONFIG=" + kubeconfig}, GinkgoWriter
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	out := must(cmd.StdoutPipe())
	Expect(cmd.Start()).To(Succeed())
	DeferCleanup(func() {
		stop()
		_ = cmd.Wait() // It reports the signal.
	})
	return server{cmd, must(url.Parse(strings.TrimSpace(must(bufio.NewReader(out).ReadString('\n')))))}
}

func apply(manifests string) {
	GinkgoHelper()
	must(hub.Cluster.Kubectl(ctx, manifests, "apply", "--namespace", hub.Name, "-f", "-"))
}

const password = "correct-horse-battery"

// release creates a run of the Placement shop, which is not started.
func release(n int, strategy, image string) string {
	GinkgoHelper()
	manifests := fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, annotations: {sandbox.sluice.dev/error-rate: "0.002"}}
spec:
  progressDeadlineSeconds: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: %q}]}
---
{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: %s-%d}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: banner}, data: {html: "<img src=x onerror=alert(%[3]d)>"}}`, image, password, n)
	run := fmt.Sprint("shop-", n)
	apply(fmt.Sprintf(`
apiVersion: fleet.sluice.dev/v1alpha1
kind: Placement
metadata: {name: shop}
spec: {targetSelector: {}, defaultNamespace: %s, strategyName: %q, version: 1.%d.0, sources: [{inline: %q}]}
---
{apiVersion: fleet.sluice.dev/v1alpha1, kind: UpdateRun, metadata: {name: %s}, spec: {placementName: shop}}`, hub.Name, strategy, n, manifests, run))
	awaitPhase(run, fleetv1.RunInitialized)
	return run
}

func start(run string) {
	GinkgoHelper()
	hub.Patch(ctx, &fleetv1.UpdateRun{ObjectMeta: hub.Meta(run)}, `{"spec":{"started":true}}`)
}

func awaitPhase(run string, phase fleetv1.RunPhase) {
	GinkgoHelper()
	Eventually(Live[fleetv1.UpdateRun](hub, run)).Should(HaveField("Status.Phase", phase))
}

// givenFleet registers the members, ships a first release, and adds the strategy gated with these tasks around its canary.
func givenFleet(before, after string) {
	GinkgoHelper()
	Expect(box.Register(ctx, hub.Name)).To(Succeed())
	DeferCleanup(func() { hub.Kubectl(ctx, "delete", "synctargets", "--all", "--wait=false") })
	apply(`
{apiVersion: fleet.sluice.dev/v1alpha1, kind: UpdateStrategy, metadata: {name: fast}, spec: {stages: [{name: all, labelSelector: {}, maxConcurrency: 100%}]}}
---
apiVersion: fleet.sluice.dev/v1alpha1
kind: UpdateStrategy
metadata: {name: gated}
spec:
  stages:
  - {name: canary, labelSelector: {matchLabels: {env: canary}}, beforeStageTasks: [` + before + `], afterStageTasks: [` + after + `]}
  - {name: prod, labelSelector: {}}`)
	start(release(1, "fast", "web:1"))
	awaitPhase("shop-1", fleetv1.RunSucceeded)
}
