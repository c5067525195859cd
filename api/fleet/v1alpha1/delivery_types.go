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
// +kubebuilder:selectablefield:JSONPath=`.spec.placementName`
// +kubebuilder:printcolumn:name="Placement",type=string,JSONPath=`.spec.placementName`
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.spec.targetName`
// +kubebuilder:printcolumn:name="Snapshot",type=integer,JSONPath=`.spec.resourceSnapshotIndex`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Drifted",type=string,JSONPath=`.status.conditions[?(@.type=="Drifted")].status`
// +kubebuilder:printcolumn:name="Corrections",type=integer,JSONPath=`.status.corrections.count`,priority=1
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

	// rollback says that the content is older than what the cluster was last given. An object that
	// is refused then does not keep the others from going back, and no adopted object is deleted.
	// +optional
	Rollback bool `json:"rollback,omitempty"`

	// driftPolicy is the Placement's, as the run found it.
	// +optional
	DriftPolicy DriftPolicy `json:"driftPolicy,omitempty"`

	// adoptionPolicy is the Placement's, as the run found it.
	// +optional
	AdoptionPolicy AdoptionPolicy `json:"adoptionPolicy,omitempty"`

	// applyDeadline is when the run gives up on the cluster. After it, a syncer begins no write to
	// apply, prune or remove an object, so a slow cluster does not pick up a halted release. Skipping
	// the cluster, or superseding the run, brings it forward.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$`
	ApplyDeadline *metav1.MicroTime `json:"applyDeadline,omitempty"`

	// releaseTime is when the run initialized or, for a catch-up run, when its release did. It tells a
	// cluster that is behind a release from one that a later run has changed.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$`
	ReleaseTime *metav1.MicroTime `json:"releaseTime,omitempty"`

	// lastHealthyReleaseTime is the releaseTime that lastHealthy had. A rollback puts it back.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$`
	LastHealthyReleaseTime *metav1.MicroTime `json:"lastHealthyReleaseTime,omitempty"`

	// requiredFeatures are what a syncer must know of to carry this out. One that lacks any writes
	// nothing, and names it. This release defines none: they are for a later hub to use.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=63
	RequiredFeatures []string `json:"requiredFeatures,omitempty"`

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

	// snapshotKey decrypts the snapshot. It is itself encrypted, with a key that only this cluster's
	// syncer may read. It has no bearing on the objects.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	SnapshotKey []byte `json:"snapshotKey,omitempty"`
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

	// lastHealthy stands in for spec.lastHealthy in a Delivery that was deleted and written again.
	// It comes from the cluster's inventory.
	// +optional
	LastHealthy *DeliveryContent `json:"lastHealthy,omitempty"`

	// corrections are the times that the syncer has put back an object that had drifted.
	// +optional
	Corrections Corrections `json:"corrections,omitzero"`

	// conditions are Applied, Healthy, Ready and Drifted, and Stalled and Rebuilt while they are True.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Corrections are the times that a syncer has put back an object.
type Corrections struct {
	// count is how many there have been since the Delivery was created.
	// +optional
	Count int64 `json:"count,omitempty"`

	// recent are the last ten, newest first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	Recent []Correction `json:"recent,omitempty"`
}

// Correction is one object that was put back.
type Correction struct {
	// time is when it was put back.
	// +required
	Time metav1.Time `json:"time"`

	// group is the object's API group. It is empty for the core group.
	// +optional
	Group string `json:"group,omitempty"`

	// kind is the object's kind.
	// +required
	Kind string `json:"kind"`

	// namespace is the object's, if it has one.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// name is the object's name.
	// +required
	Name string `json:"name"`

	// created is true if the object had been deleted.
	// +optional
	Created bool `json:"created,omitempty"`

	// fields are the paths of the first ten fields that were put back. Values are never reported.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	Fields []string `json:"fields,omitempty"`
}

// DeliveryList is a list of Deliveries.
// +kubebuilder:object:root=true
type DeliveryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Delivery `json:"items"`
}
