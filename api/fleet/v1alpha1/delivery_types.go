package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Delivery tells one syncer which snapshot of one Placement to apply, and carries its report.
// Sluice writes it. Deleting it removes nothing from the cluster.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=sluice
// +kubebuilder:printcolumn:name="Placement",type=string,JSONPath=`.spec.placementName`
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.spec.targetName`
// +kubebuilder:printcolumn:name="Snapshot",type=integer,JSONPath=`.spec.resourceSnapshotIndex`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Drifted",type=string,JSONPath=`.status.conditions[?(@.type=="Drifted")].status`
// +kubebuilder:printcolumn:name="Run",type=string,JSONPath=`.spec.runName`,priority=1
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.spec.state`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Delivery struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is what the cluster should have.
	// +required
	Spec DeliverySpec `json:"spec"`

	// status is the syncer's report.
	// +optional
	// +kubebuilder:default={}
	Status DeliveryStatus `json:"status,omitzero"`
}

// DeliverySpec is what one cluster should have of one Placement.
type DeliverySpec struct {
	// placementName is the Placement. It cannot change.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	PlacementName string `json:"placementName"`

	// targetName is the SyncTarget. It cannot change.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	TargetName string `json:"targetName"`

	// state says whether the objects should be on the cluster.
	// +optional
	// +kubebuilder:default=Present
	State DeliveryState `json:"state,omitempty"`

	// The content to apply.
	DeliveryContent `json:",inline"`

	// lastHealthy is the content that was last healthy on the cluster before this one. A rollback
	// returns to it.
	// +optional
	LastHealthy *DeliveryContent `json:"lastHealthy,omitempty"`

	// driftPolicy is the Placement's, as the run found it.
	// +optional
	DriftPolicy DriftPolicy `json:"driftPolicy,omitempty"`

	// adoptionPolicy is the Placement's, as the run found it.
	// +optional
	AdoptionPolicy AdoptionPolicy `json:"adoptionPolicy,omitempty"`

	// applyDeadline is when the run gives up on the cluster. A syncer that has not applied or
	// removed the objects by then does not, so a cluster that returns late does not pick up a halted
	// release or removal.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$`
	ApplyDeadline *metav1.MicroTime `json:"applyDeadline,omitempty"`

	// runName is the run that wrote this.
	// +optional
	RunName string `json:"runName,omitempty"`

	// runUID is that run's UID. It gives each run a generation of its own, and so a fresh report.
	// +optional
	RunUID types.UID `json:"runUID,omitempty"`
}

// DeliveryContent fixes the objects that one cluster gets. Equal contents give equal objects.
type DeliveryContent struct {
	// resourceSnapshotIndex is the snapshot to apply.
	// +required
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	ResourceSnapshotIndex int32 `json:"resourceSnapshotIndex"`

	// resourceSnapshotDigest, when set, must match the snapshot's. A Placement that was re-created
	// numbers its snapshots afresh, so the index alone could name other content.
	// +optional
	ResourceSnapshotDigest string `json:"resourceSnapshotDigest,omitempty"`

	// overrides are the positions, from 0, of the snapshot's overrides that selected the cluster.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:items:Minimum=0
	// +kubebuilder:validation:items:Maximum=99
	Overrides []int32 `json:"overrides,omitempty"`

	// variables are the cluster's values for those that the snapshot uses, by names such as `vars.tier`.
	// +optional
	Variables map[string]VariableValue `json:"variables,omitempty"`
}

// DeliveryState is Present to install a snapshot, or Absent to remove what was installed.
// +kubebuilder:validation:Enum=Present;Absent
type DeliveryState string

// The states of a Delivery.
const (
	DeliveryPresent DeliveryState = "Present"
	DeliveryAbsent  DeliveryState = "Absent"
)

// DeliveryStatus is a syncer's report.
type DeliveryStatus struct {
	// observedGeneration is the generation that this report is about.
	// +optional
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// lastHealthyGeneration is the latest generation that was Ready, if only for a time.
	// +optional
	LastHealthyGeneration int64 `json:"lastHealthyGeneration,omitempty"`

	// conditions are Applied, Healthy, Ready and Drifted, and Stalled when a retry cannot help.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// DeliveryList is a list of Deliveries.
// +kubebuilder:object:root=true
type DeliveryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Delivery `json:"items"`
}
