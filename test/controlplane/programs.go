package controlplane

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// Root is the top of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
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
