// Package goinstall_test checks what someone has who never cloned the repository: the binaries from
// `go install`, and the installer YAML. `make test-go-install` runs it.
package goinstall_test

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/sandbox"
)

const module = "github.com/sluice-fleet/sluice"

var installer = flag.String("installer", "", "The file that `make build-installer` wrote.")

func TestGoInstall(t *testing.T) {
	if *installer == "" {
		t.Skip("`make test-go-install` runs this")
	}
	RunSuite(t, "go install")
}

var _ = It("gives a manager and a plugin that know their version, and runs a rollout", func(ctx context.Context) {
	dir := GinkgoT().TempDir()
	commit := goInstall(ctx, dir)
	image := filepath.Join(dir, "bin")
	Expect(os.Rename(filepath.Join(image, "cmd"), filepath.Join(image, "manager"))).To(Succeed())
	Expect(run(ctx, dir, nil, filepath.Join(image, "manager"), "--version")).To(ContainSubstring(commit[:12]))
	Expect(run(ctx, dir, nil, filepath.Join(image, "kubectl-sluice"), "version")).To(ContainSubstring(commit[:12]))

	box, err := sandbox.Start(ctx, sandbox.Options{Dir: dir, Members: 1, Image: image, Installer: *installer})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(box.Stop)
	hub := NewNamespace(ctx, box.Hub)
	Expect(box.Register(ctx, hub.Name)).To(Succeed())
	hub.Kubectl(ctx, "apply", "--kustomize", filepath.Join(controlplane.Root(), "config", "samples"))
	hub.Kubectl(ctx, "patch", "updatestrategy", "canary-first", "--type=json", "--patch", `[{"op":"remove","path":"/spec/stages/1"}]`)
	hub.Create(ctx, &fleetv1.UpdateRun{ObjectMeta: hub.Meta("hello-1"), Spec: fleetv1.UpdateRunSpec{PlacementName: "hello", Started: new(true)}})

	Eventually(Live[fleetv1.UpdateRun](hub, "hello-1")).Should(HaveField("Status.Phase", fleetv1.RunSucceeded))
	Expect(Get[corev1.ConfigMap](Namespace{Name: "hello", Cluster: box.Members[0]}, "hello").Data).To(HaveKey("index.html"))
})

// goInstall commits the checkout's files to a new repository in dir, installs from that into
// dir/bin, and returns the commit. The fixed date gives equal files an equal version, and so
// one entry in the module cache.
func goInstall(ctx context.Context, dir string) string {
	repository := filepath.Join(dir, "sluice.git")
	git := func(args ...string) string {
		GinkgoHelper()
		return run(ctx, controlplane.Root(), []string{
			"GIT_DIR=" + repository, "GIT_WORK_TREE=" + controlplane.Root(), "GIT_CONFIG_GLOBAL=" + os.DevNull,
			"GIT_AUTHOR_DATE=2000-01-01T00:00:00Z", "GIT_COMMITTER_DATE=2000-01-01T00:00:00Z",
		}, "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	}
	git("init")
	git("add", "--all")
	git("commit", "--message=The checkout's files")
	commit := git("rev-parse", "HEAD")

	run(ctx, dir, []string{
		"GOBIN=" + filepath.Join(dir, "bin"), "GOPRIVATE=" + module, "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}, "go", "install", module+"/cmd@"+commit, module+"/cmd/kubectl-sluice@"+commit)
	return commit
}

func run(ctx context.Context, dir string, env []string, program string, args ...string) string {
	GinkgoHelper()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), env...), GinkgoWriter
	output, err := cmd.Output()
	Expect(err).NotTo(HaveOccurred(), "%s", cmd)
	return strings.TrimSpace(string(output))
}
