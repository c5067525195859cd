package health

import (
	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Pods counts a workload's pods.
type Pods struct {
	Wanted, Available int
}

// PodsOf reports false for a kind that does not keep a number of pods running.
func PodsOf(object *unstructured.Unstructured) (Pods, bool) {
	count := func(wanted, available string) (Pods, bool) {
		return Pods{status.GetIntField(object.Object, wanted, 0), status.GetIntField(object.Object, available, 0)}, true
	}
	switch object.GroupVersionKind().GroupKind().String() {
	case "Deployment.apps", "ReplicaSet.apps":
		return count(".spec.replicas", ".status.availableReplicas")
	case "StatefulSet.apps":
		return count(".spec.replicas", ".status.readyReplicas")
	case "DaemonSet.apps":
		return count(".status.desiredNumberScheduled", ".status.numberAvailable")
	}
	return Pods{}, false
}
