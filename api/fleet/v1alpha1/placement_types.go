package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Placement says which manifests go to which clusters. Editing it changes no cluster: an
// UpdateRun does that.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=sluice
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="metadata.name must be at most 63 characters"
// +kubebuilder:printcolumn:name="Strategy",type=string,JSONPath=`.spec.strategyName`
// +kubebuilder:printcolumn:name="Active Run",type=string,JSONPath=`.status.activeRun`
// +kubebuilder:printcolumn:name="Last Run",type=string,JSONPath=`.status.lastRun.name`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type Placement struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says what goes where.
	// +required
	Spec PlacementSpec `json:"spec"`

	// status says which run holds the Placement.
	// +optional
	Status PlacementStatus `json:"status,omitzero"`
}

// PlacementSpec says what goes where. A run reads it once, when it initializes.
type PlacementSpec struct {
	// targetSelector picks SyncTargets by label. `{}` picks every one in the namespace.
	// +required
	TargetSelector LabelSelector `json:"targetSelector"`

	// defaultNamespace is for namespaced objects that name none. It is created if missing.
	// +optional
	// +kubebuilder:default=default
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	DefaultNamespace string `json:"defaultNamespace,omitempty"`

	// strategyName, when set, is the UpdateStrategy that this Placement's runs use, and no other.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	StrategyName string `json:"strategyName,omitempty"`

	// adoptionPolicy says what to do about an object that exists on a cluster and is not this
	// Placement's.
	// +optional
	// +kubebuilder:default=Never
	AdoptionPolicy AdoptionPolicy `json:"adoptionPolicy,omitempty"`

	// sources hold the manifests, and are read in order.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	Sources []Source `json:"sources"`
}

// AdoptionPolicy says what to do about someone else's object: Never fails the cluster, Always
// takes the object over.
// +kubebuilder:validation:Enum=Never;Always
type AdoptionPolicy string

// The adoption policies.
const (
	AdoptionPolicyNever  AdoptionPolicy = "Never"
	AdoptionPolicyAlways AdoptionPolicy = "Always"
)

// Source is one place to read manifests from.
// +kubebuilder:validation:XValidation:rule="has(self.configMapRef) != has(self.inline)",message="set exactly one of configMapRef and inline"
type Source struct {
	// configMapRef reads every key of a ConfigMap's data and binaryData, sorted by name. A value
	// may be gzipped.
	// +optional
	ConfigMapRef *ConfigMapReference `json:"configMapRef,omitempty"`

	// inline is YAML or JSON text, with any number of documents.
	// +optional
	// +kubebuilder:validation:MinLength=1
	Inline string `json:"inline,omitempty"`
}

// ConfigMapReference names a ConfigMap in the same namespace.
type ConfigMapReference struct {
	// name of the ConfigMap.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Name string `json:"name"`
}

// PlacementStatus is the lock that lets one run at a time change a Placement's clusters.
type PlacementStatus struct {
	// activeRun names the run that holds the Placement, from its start to its end, stopped or not.
	// +optional
	ActiveRun string `json:"activeRun,omitempty"`

	// lastRun is the run that most recently took the Placement. A run that initialized before it
	// fails as Stale.
	// +optional
	LastRun *RunRecord `json:"lastRun,omitempty"`
}

// RunRecord identifies an UpdateRun, also after it is deleted.
type RunRecord struct {
	// name of the run.
	// +required
	Name string `json:"name"`

	// uid of the run.
	// +required
	UID types.UID `json:"uid"`

	// initializedTime is when the run fixed its plan.
	// +required
	InitializedTime metav1.MicroTime `json:"initializedTime"`
}

// PlacementList is a list of Placements.
// +kubebuilder:object:root=true
type PlacementList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Placement `json:"items"`
}
