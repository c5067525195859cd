package controlplane

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// ClusterAPIProgram returns the path of cluster-api-manager or clusterctl.
func ClusterAPIProgram(name string) (string, error) {
	path := filepath.Join(Root(), "bin", name)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%s is missing; run `make cluster-api`: %w", name, err)
	}
	return path, nil
}

// InstallClusterAPI installs the real CRDs of Cluster and of further resources, such as machines, from the
// module that Sluice is built with.
func (c *Cluster) InstallClusterAPI(ctx context.Context, resources ...string) error {
	dir, err := clusterAPICRDs(ctx)
	for _, resource := range append(resources, "clusters") {
		if err == nil {
			err = c.InstallCRDs(filepath.Join(dir, "cluster.x-k8s.io_"+resource+".yaml"))
		}
	}
	return err
}

// StartClusterAPI installs all its CRDs, and runs its own manager. That listens on no port, and so has no webhooks.
func (c *Cluster) StartClusterAPI(ctx context.Context) error {
	program, err := ClusterAPIProgram("cluster-api-manager")
	if err != nil {
		return err
	}
	dir, err := clusterAPICRDs(ctx)
	if err == nil {
		err = c.InstallCRDs(dir)
	}
	if err == nil {
		// `clusterctl init` would add this label, by which `clusterctl move` finds the kinds.
		_, err = c.Kubectl(ctx, "", "label", "--filename", dir, "clusterctl.cluster.x-k8s.io=")
	}
	if err != nil {
		return err
	}
	return c.startBeside(program, "--webhook-port=-1", "--health-addr=0", "--diagnostics-address=0", "--feature-gates=ClusterTopology=true")
}

func clusterAPICRDs(ctx context.Context) (string, error) {
	list := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/cluster-api")
	list.Dir = Root()
	dir, err := list.Output()
	if err != nil {
		return "", fmt.Errorf("finding Cluster API's module: %w", err)
	}
	return filepath.Join(strings.TrimSpace(string(dir)), "core", "config", "crd", "bases"), nil
}
