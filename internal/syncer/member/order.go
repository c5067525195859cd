package member

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	claimKind     = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	secretKind    = schema.GroupKind{Kind: "Secret"}
	podKind       = schema.GroupKind{Kind: "Pod"}
	jobKind       = schema.GroupKind{Group: "batch", Kind: "Job"}
)

// waves splits off the objects without which the others cannot even be looked up. Within a
// wave, the file's order holds among objects of one rank.
func waves(objects []*unstructured.Unstructured) [2][]*unstructured.Unstructured {
	var definitions, rest []*unstructured.Unstructured
	for _, object := range objects {
		if kind := refOf(object).groupKind(); kind == namespaceKind || kind == crdKind {
			definitions = append(definitions, object)
		} else {
			rest = append(rest, object)
		}
	}
	slices.SortStableFunc(rest, func(a, b *unstructured.Unstructured) int { return cmp.Compare(rank(refOf(a)), rank(refOf(b))) })
	return [2][]*unstructured.Unstructured{definitions, rest}
}

func rank(r ref) int {
	switch r.groupKind().String() {
	// A pod that starts before these would run without its rights, or on the old settings.
	case "ServiceAccount", "ConfigMap", "Secret", "Role.rbac.authorization.k8s.io", "ClusterRole.rbac.authorization.k8s.io":
		return -2
	case "RoleBinding.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io":
		return -1
	}
	// These would block the objects that serve them.
	if r.Group == "admissionregistration.k8s.io" || r.Group == "apiregistration.k8s.io" {
		return 1
	}
	return 0
}
