package controlplane

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// Root is the top of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// OpenTofu is the folder that `make opentofu` and `make aws-stand-in` fill.
func OpenTofu() string { return filepath.Join(Root(), "bin", "opentofu") }

// Tofu returns the path of tofu: the one that was fetched, or else the one on the PATH.
func Tofu() (string, error) {
	if path, err := exec.LookPath(filepath.Join(OpenTofu(), "tofu")); err == nil {
		return path, nil
	}
	return exec.LookPath("tofu")
}

// Program returns the path of a Kubernetes program, such as etcd or kubectl.
func Program(name string) (string, error) {
	path, err := filepath.Abs(filepath.Join(cmp.Or(os.Getenv("KUBEBUILDER_ASSETS"), filepath.Join(Root(), "bin", "kubernetes")), name))
	if err == nil {
		_, err = os.Stat(path)
	}
	if err != nil {
		return "", fmt.Errorf("%s is missing; run `make kubernetes`, or point KUBEBUILDER_ASSETS at it: %w", name, err)
	}
	return path, nil
}
