// Package standin stands in for the kubelet and the workload controllers, which the sandbox lacks.
// It is no part of the product.
//
// [Pods] runs Sluice's own Deployments and Jobs as real local processes. For all others on a member,
// [SimulateWorkloads] runs nothing at all: it only writes the status that a workload would get.
package standin

import (
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/sluice-fleet/sluice/test/controlplane"
)

// newManager watches one namespace, or all for "". A nil shutdownTimeout is the default.
func newManager(cluster *controlplane.Cluster, namespace string, shutdownTimeout *time.Duration) (ctrl.Manager, error) {
	var watched cache.Options
	if namespace != "" {
		watched.DefaultNamespaces = map[string]cache.Config{namespace: {}}
	}
	return ctrl.NewManager(cluster.Config, ctrl.Options{
		GracefulShutdownTimeout: shutdownTimeout,

		Scheme:     controlplane.Scheme(),
		Cache:      watched,
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true), MaxConcurrentReconciles: 4},
	})
}
