// Package e2e_test installs Sluice on a real cluster, uses it as a person would, and removes it.
// That one cluster is the hub and every member. `make test-e2e` runs it.
package e2e_test

import (
	"context"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var (
	kubeContext     = flag.String("change-context", "", "The kubeconfig context of a cluster that the suite may change.")
	image           = flag.String("image", "", "The manager's image.")
	runnerImage     = flag.String("runner-image", "", "The runner's image, unless it is the manager's with -runner after its name.")
	workloadImage   = flag.String("workload-image", "", "An image that runs until it is stopped, as any user.")
	shellImage      = flag.String("shell-image", "", "An image with /bin/busybox.")
	prometheusImage = flag.String("prometheus-image", "", "An image whose entrypoint is Prometheus.")
)

const (
	system  = "sluice-system"
	timeout = 3 * time.Minute
)

var (
	cluster *controlplane.Cluster
	// hub has the spec's Sluice objects, and member what they roll out.
	hub, member Namespace
	ctx         = context.Background()
)

func TestE2E(t *testing.T) {
	if *kubeContext == "" {
		t.Skip("`make test-e2e` runs this")
	}
	RunSuite(t, "End to end")
}

var _ = SynchronizedBeforeSuite(install, func() {
	SetDefaultEventuallyTimeout(timeout)
	SetDefaultEventuallyPollingInterval(250 * time.Millisecond)
	rest, err := config.GetConfigWithContext(*kubeContext)
	Expect(err).NotTo(HaveOccurred())
	cluster = &controlplane.Cluster{Config: rest}
	cluster.Client, err = client.NewWithWatch(rest, client.Options{Scheme: controlplane.Scheme()})
	Expect(err).NotTo(HaveOccurred())
})

func install() {
	// Removing them at the end would take someone's objects along.
	Expect(kubectl("get", "crds,namespaces", "--output=name")).NotTo(MatchRegexp(`sluice|\.cluster\.x-k8s\.io`),
		"Sluice or Cluster API is installed already. The suite needs a cluster without them.")

	installer := run("", script("render.sh"), "config/default", *image, *runnerImage)
	DeferCleanup(func() {
		run("", script("undeploy.sh"), "--context", *kubeContext)
		Eventually(kubectl).WithArguments("get", "crds,clusterroles,validatingadmissionpolicies,namespaces", "--output=name").ShouldNot(ContainSubstring("sluice"))
	})
	apply(system, installer)
	account := filepath.Join(controlplane.Root(), "config", "member-with-charts")
	kubectl("apply", "--kustomize", account)
	DeferCleanup(func() { kubectl("delete", "--kustomize", account, "--wait=false") })

	await(system, "deployment/sluice-manager", "condition=Available")
}

var _ = BeforeEach(func() {
	hub, member = NewNamespace(ctx, cluster), NewNamespace(ctx, cluster)
	DeferCleanup(func() {
		kubectl("delete", "namespace", hub.Name, member.Name, "--ignore-not-found", "--timeout", timeout.String())
	})
	kubectl("-n", member.Name, "create", "rolebinding", "sluice", "--clusterrole=edit", "--serviceaccount=sluice-inventory:sluice")
})

var _ = JustAfterEach(func() {
	if !CurrentSpecReport().Failed() {
		return
	}
	for _, args := range [][]string{
		{"-n", hub.Name, "get", "sluice,pods,jobs,events", "--output=wide"},
		{"-n", member.Name, "get", "pods,events"},
		{"-n", hub.Name, "logs", "--selector=app.kubernetes.io/name=sluice", "--prefix", "--tail=30"},
		{"-n", system, "logs", "deployment/sluice-manager", "--tail=50"},
	} {
		output, _ := command("kubectl", inContext(args)...).CombinedOutput() // Its error is in the output.
		GinkgoWriter.Printf("%s\n", output)
	}
})

func kubectl(args ...string) string {
	GinkgoHelper()
	return run("", "kubectl", inContext(args)...)
}

func apply(namespace, manifests string) {
	GinkgoHelper()
	run(manifests, "kubectl", inContext([]string{"-n", namespace, "apply", "--server-side", "--filename=-"})...)
}

func await(namespace, object, condition string) {
	GinkgoHelper()
	kubectl("-n", namespace, "wait", object, "--for", condition, "--timeout", timeout.String())
}

func inContext(args []string) []string { return append([]string{"--context", *kubeContext}, args...) }

func script(name string) string { return filepath.Join(controlplane.Root(), "hack", name) }

func command(program string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, program, args...)
}

func run(input, program string, args ...string) string {
	GinkgoHelper()
	cmd := command(program, args...)
	var complaint strings.Builder
	cmd.Stdin, cmd.Stderr = strings.NewReader(input), &complaint
	output, err := cmd.Output()
	if err != nil {
		Fail(fmt.Sprintf("%s: %v\n%s", cmd, err, &complaint))
	}
	return string(output)
}

// start runs a program until the spec ends.
func start(cmd *exec.Cmd) {
	GinkgoHelper()
	Expect(cmd.Start()).To(Succeed())
	DeferCleanup(func() {
		_ = cmd.Process.Kill() // It may have ended.
		_ = cmd.Wait()         // It reports the signal.
	})
}
