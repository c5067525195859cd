package member

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// FieldManager is the syncer's name in an object's managedFields.
const FieldManager = "sluice"

// IsSluice reports whether a field manager is the syncer's, for any Placement.
func IsSluice(manager string) bool {
	return manager == FieldManager || strings.HasPrefix(manager, FieldManager+"-")
}

// The kinds that get special treatment.
var (
	NamespaceKind   = schema.GroupKind{Kind: "Namespace"}
	PVCKind         = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	SecretKind      = schema.GroupKind{Kind: "Secret"}
	ServiceKind     = schema.GroupKind{Kind: "Service"}
	PodKind         = schema.GroupKind{Kind: "Pod"}
	JobKind         = schema.GroupKind{Group: "batch", Kind: "Job"}
	HPAKind         = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	ClusterRoleKind = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}
	CRDKind         = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// Owner is the Placement, on the hub, that objects on the member belong to.
type Owner = types.NamespacedName

// ParseOwner is the inverse of an Owner's String.
func ParseOwner(text string) Owner {
	namespace, name, _ := strings.Cut(text, "/")
	return Owner{Namespace: namespace, Name: name}
}

// Ref names an object, whichever API version it is read through. Inventories store it.
type Ref struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// RefOf names an object.
func RefOf(object *unstructured.Unstructured) Ref {
	return Ref{object.GroupVersionKind().Group, object.GetKind(), object.GetNamespace(), object.GetName()}
}

// GroupKind returns the object's kind.
func (r Ref) GroupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind + " " + r.Name
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}
