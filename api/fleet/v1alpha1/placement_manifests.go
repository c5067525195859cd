package v1alpha1

import "k8s.io/apimachinery/pkg/runtime"

// Override changes the values and patches the manifests for the clusters that it selects.
// +kubebuilder:validation:XValidation:rule="has(self.patches) || has(self.values)",message="set patches, values or both"
type Override struct {
	// targetSelector picks SyncTargets by label. `{}` picks every one.
	// +required
	TargetSelector LabelSelector `json:"targetSelector"`

	// patches apply in order, also to what a chart renders.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	Patches []Patch `json:"patches,omitempty"`

	// values are merged over those of each chart among the sources.
	// +optional
	Values *runtime.RawExtension `json:"values,omitempty"`
}

// Patch is written like an entry of a kustomization's `patches`. It must match an object.
type Patch struct {
	// patch is YAML or JSON: a strategic merge patch, or a list of JSON Patch operations.
	// +required
	// +kubebuilder:validation:MinLength=1
	Patch string `json:"patch"`

	// target picks the objects to patch. Without it, a strategic merge patch applies to the object
	// that it names.
	// +optional
	Target *PatchTarget `json:"target,omitempty"`
}

// PatchTarget picks the objects that match all of its fields. The first five are regular
// expressions, which must match the whole value.
type PatchTarget struct {
	// group is the API group, such as apps.
	// +optional
	Group string `json:"group,omitempty"`

	// version is the API version, such as v1.
	// +optional
	Version string `json:"version,omitempty"`

	// kind is the kind, such as Deployment.
	// +optional
	Kind string `json:"kind,omitempty"`

	// namespace is the object's, or the Placement's defaultNamespace if it names none.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// name is the object's, before variables are replaced.
	// +optional
	Name string `json:"name,omitempty"`

	// labelSelector is written as for `kubectl get --selector`.
	// +optional
	LabelSelector string `json:"labelSelector,omitempty"`

	// annotationSelector is like labelSelector, for annotations.
	// +optional
	AnnotationSelector string `json:"annotationSelector,omitempty"`
}

// IgnoreRule names fields of some objects. It must match an object.
type IgnoreRule struct {
	// target picks the objects, as it does for a patch. `{}` picks every one.
	// +required
	Target PatchTarget `json:"target"`

	// paths name the fields.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	Paths []FieldPath `json:"paths"`
}

// FieldPath is a JSON pointer, such as /webhooks/*/failurePolicy. A `*` stands for any item or key.
// Write a slash inside a key as `~1`, and a tilde as `~0`.
// +kubebuilder:validation:MaxLength=512
// +kubebuilder:validation:Pattern=`^(/([^/~]|~[01])+)+$`
type FieldPath string

// HealthRule assesses the objects of one kind with CEL expressions, in which `self` is the object.
// An expression that reads a missing field counts as false.
type HealthRule struct {
	// group is the kind's API group, such as cert-manager.io. The default is the core group.
	// +optional
	// +kubebuilder:default=""
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[-.a-z0-9]*$`
	Group string `json:"group"`

	// kind must be that of an object in the manifests.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	// healthy is true of a healthy object.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=2048
	Healthy string `json:"healthy"`

	// failed is true of an object that is not worth waiting for, and fails the cluster at once. It
	// is tried first.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	Failed string `json:"failed,omitempty"`
}
