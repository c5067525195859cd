package manifest

import (
	"maps"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

const boundByController = "pv.kubernetes.io/bound-by-controller"

var serverMetadata = []string{
	"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
	"deletionGracePeriodSeconds", "managedFields", "selfLink", "ownerReferences",
}

// serverAnnotations are kept by tools and controllers, with which the syncer would fight for them.
var serverAnnotations = []string{
	corev1.LastAppliedConfigAnnotation, "deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation",
	"pv.kubernetes.io/bind-completed", boundByController, "volume.kubernetes.io/selected-node",
	"volume.kubernetes.io/storage-provisioner", "volume.beta.kubernetes.io/storage-provisioner", fleetv1.OwnerAnnotation,
	fleetv1.AdoptedFromAnnotation, fleetv1.HookRunAnnotation,
}

// dropServerFields makes the output of `kubectl get` fit to apply elsewhere.
func dropServerFields(object *unstructured.Unstructured) {
	// In a manifest that no server has seen, these are the author's choice.
	if object.GetUID() != "" || object.GetResourceVersion() != "" {
		dropAllocated(object)
	}
	delete(object.Object, "status")
	for _, field := range serverMetadata {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	dropKeys(object, func(key string) bool { return key == fleetv1.ManagedLabel }, "metadata", "labels")
	dropKeys(object, func(key string) bool {
		return slices.Contains(serverAnnotations, key) || strings.HasPrefix(key, fleetv1.DigestAnnotation)
	}, "metadata", "annotations")
}

// dropAllocated removes what one cluster chose for an object, and another would refuse.
func dropAllocated(object *unstructured.Unstructured) {
	spec, _ := object.Object["spec"].(map[string]any)
	switch object.GroupVersionKind().GroupKind().String() {
	case "Service":
		if spec["clusterIP"] != corev1.ClusterIPNone {
			delete(spec, "clusterIP")
			delete(spec, "clusterIPs")
		}
		delete(spec, "healthCheckNodePort")
	case "Job.batch":
		if manual, _ := spec["manualSelector"].(bool); !manual {
			generated := func(key string) bool {
				return slices.Contains([]string{batchv1.ControllerUidLabel, batchv1.JobNameLabel, "controller-uid", "job-name"}, key)
			}
			delete(spec, "selector")
			dropKeys(object, generated, "metadata", "labels")
			dropKeys(object, generated, "spec", "template", "metadata", "labels")
		}
	case "PersistentVolumeClaim":
		if object.GetAnnotations()[boundByController] != "" {
			delete(spec, "volumeName")
		}
	case "PersistentVolume":
		unstructured.RemoveNestedField(spec, "claimRef", "uid")
		unstructured.RemoveNestedField(spec, "claimRef", "resourceVersion")
	case "Pod":
		delete(spec, "nodeName")
	}
}

// dropKeys removes keys from the map at path, and the map if that leaves it empty.
func dropKeys(object *unstructured.Unstructured, drop func(key string) bool, path ...string) {
	field, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	entries, _ := field.(map[string]any)
	maps.DeleteFunc(entries, func(key string, _ any) bool { return drop(key) })
	if len(entries) == 0 {
		unstructured.RemoveNestedField(object.Object, path...)
	}
}
