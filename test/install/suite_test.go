// Package install_test checks what ships in config/, with kubectl and an API server. test/e2e
// has the real pods.
package install_test

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
)

func TestInstall(t *testing.T) { RunSuite(t, "Install") }

var (
	hub *controlplane.Cluster
	ns  Namespace
	ctx = context.Background()
)

var _ = BeforeSuite(func() { hub = StartHub(ctx) })

var _ = BeforeEach(func() { ns = NewNamespace(ctx, hub) })

// kustomize builds a kustomization of the user's own, beside a copy of config/.
func kustomize(kustomization string, files map[string]string) string {
	GinkgoHelper()
	dir := GinkgoT().TempDir()
	Expect(os.CopyFS(filepath.Join(dir, "config"), os.DirFS(filepath.Join(controlplane.Root(), "config")))).To(Succeed())
	Expect(os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(kustomization), 0o600)).To(Succeed())
	for name, text := range files {
		Expect(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)).To(Succeed())
	}
	return ns.Kubectl(ctx, "kustomize", dir)
}

// all returns the objects of one kind in a YAML stream.
func all[T any](text, kind string) (found []T) {
	GinkgoHelper()
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var object unstructured.Unstructured
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return found
		}
		Expect(err).NotTo(HaveOccurred())
		if object.GetKind() == kind {
			var typed T
			Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed)).To(Succeed())
			found = append(found, typed)
		}
	}
}

// script runs a script in hack/ against a cluster.
func script(cluster *controlplane.Cluster, name string, args ...string) (string, error) {
	GinkgoHelper()
	kubectl, err := controlplane.Program("kubectl")
	Expect(err).NotTo(HaveOccurred())
	cmd := exec.CommandContext(ctx, filepath.Join(controlplane.Root(), "hack", name), args...)
	cmd.Env = append(os.Environ(),
		"KUBECONFIG="+cluster.KubeconfigPath(), "KUBECACHEDIR="+GinkgoT().TempDir(), "PATH="+filepath.Dir(kubectl)+":"+os.Getenv("PATH"))
	output, err := cmd.CombinedOutput()
	return string(output), err
}
