package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ResourceSnapshot is the content of a Placement at one moment. Sluice writes it, as
// `<placement>-<index>`, and it never changes.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=sluice
// +kubebuilder:printcolumn:name="Placement",type=string,JSONPath=`.spec.placementName`
// +kubebuilder:printcolumn:name="Index",type=integer,JSONPath=`.spec.index`
// +kubebuilder:printcolumn:name="Objects",type=integer,JSONPath=`.spec.objectCount`
// +kubebuilder:printcolumn:name="Digest",type=string,JSONPath=`.spec.digest`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ResourceSnapshot struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the content.
	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a ResourceSnapshot cannot be changed"
	Spec ResourceSnapshotSpec `json:"spec"`
}

// ResourceSnapshotSpec is the content of a Placement at one moment.
type ResourceSnapshotSpec struct {
	// placementName is the Placement that this was taken from.
	// +required
	// +kubebuilder:validation:MaxLength=63
	PlacementName string `json:"placementName"`

	// index numbers a Placement's snapshots, from 1.
	// +required
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	Index int32 `json:"index"`

	// formatVersion says how content is encoded. Version 1 is a gzipped JSON object with the
	// fields `defaultNamespace`, `objects`, `overrides` and `healthRules`. Version 2 adds
	// `version` and `ignoreFields`, and its patches mean what they mean to kustomize.
	// +required
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	FormatVersion int32 `json:"formatVersion"`

	// digest is the SHA-256 of content before compression, as `sha256:<hex>`.
	// +required
	// +kubebuilder:validation:MaxLength=128
	Digest string `json:"digest"`

	// objectCount is the number of objects in content.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	ObjectCount int32 `json:"objectCount"`

	// variables are those that the objects use, such as `vars.tier`.
	// +optional
	// +listType=atomic
	Variables []string `json:"variables,omitempty"`

	// overrides say whom each of the overrides in content is for.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Overrides []OverrideSummary `json:"overrides,omitempty"`

	// content is the objects, encoded.
	// +required
	Content []byte `json:"content"`
}

// OverrideSummary is an override without its patches.
type OverrideSummary struct {
	// targetSelector picks the SyncTargets that get the patches.
	// +required
	TargetSelector LabelSelector `json:"targetSelector"`

	// variables are those that the patches use.
	// +optional
	// +listType=atomic
	Variables []string `json:"variables,omitempty"`
}

// ResourceSnapshotList is a list of ResourceSnapshots.
// +kubebuilder:object:root=true
type ResourceSnapshotList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ResourceSnapshot `json:"items"`
}
