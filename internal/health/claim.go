package health

import (
	"cmp"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// The scheduler sets this annotation once a pod needs the claim.
const selectedNodeAnnotation = "volume.kubernetes.io/selected-node"

// UnusedClaimClass returns the StorageClass of a pending PersistentVolumeClaim that no pod needs yet,
// and "" for any other object. Only the class says whether such a claim is meant to wait.
func UnusedClaimClass(object *unstructured.Unstructured) string {
	if object.GroupVersionKind().GroupKind() != (schema.GroupKind{Kind: "PersistentVolumeClaim"}) {
		return ""
	}
	field := func(path string) string { return status.GetStringField(object.Object, path, "") }
	annotations := object.GetAnnotations()
	if field(".status.phase") != string(corev1.ClaimPending) || field(".spec.volumeName") != "" ||
		annotations[selectedNodeAnnotation] != "" || object.GetDeletionTimestamp() != nil {
		return ""
	}
	return cmp.Or(annotations[corev1.BetaStorageClassAnnotation], field(".spec.storageClassName"))
}
