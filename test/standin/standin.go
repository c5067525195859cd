// Package standin stands in for the kubelet and the workload controllers, which the sandbox lacks.
// It is no part of the product.
//
// On the hub, [Pods] runs Sluice's own Deployments and Jobs as real local processes. On a member,
// [SimulateWorkloads] runs nothing at all: it only writes the status that a workload would get.
package standin

import (
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/sluice-fleet/sluice/test/controlplane"
)

func newManager(cluster *controlplane.Cluster) (ctrl.Manager, error) {
	return ctrl.NewManager(cluster.Config, ctrl.Options{
		Scheme:     controlplane.Scheme(),
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true), MaxConcurrentReconciles: 4},
	})
}
