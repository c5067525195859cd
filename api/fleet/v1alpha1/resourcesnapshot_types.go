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
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.version`,priority=1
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
	// `version` and `ignoreFields`, and its patches mean what they mean to kustomize. Version 3 adds
	// `charts`, honours hooks and waves, and may have parts and be encrypted.
	// +required
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	FormatVersion int32 `json:"formatVersion"`

	// digest is the SHA-256 of content before compression, as `sha256:<hex>`. That of an encrypted
	// snapshot is keyed, as `hmac-sha256:<hex>`.
	// +required
	// +kubebuilder:validation:MaxLength=128
	Digest string `json:"digest"`

	// objectCount is the number of objects in content, without those that charts render.
	// +required
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	ObjectCount int32 `json:"objectCount"`

	// chartCount is the number of charts in content.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	ChartCount int32 `json:"chartCount,omitempty"`

	// version names the release for people, as it was named when the snapshot was taken.
	// +optional
	// +kubebuilder:validation:MaxLength=255
	Version string `json:"version,omitempty"`

	// sources say which commits, artifacts and charts the snapshot was taken from.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Sources []SourceRevision `json:"sources,omitempty"`

	// keyID is set if content is encrypted. It identifies the Placement's key.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	KeyID string `json:"keyID,omitempty"`

	// parts name the ResourceSnapshotParts in which content continues, in order.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=253
	Parts []string `json:"parts,omitempty"`

	// variables are those that the objects and the values use, such as `vars.tier` or `vars.size:int`.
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

// ResourceSnapshotPart is a piece of a ResourceSnapshot that is too large for one object. Sluice
// writes it, and it never changes.
// +kubebuilder:object:root=true
type ResourceSnapshotPart struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the piece.
	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="a ResourceSnapshotPart cannot be changed"
	Spec ResourceSnapshotPartSpec `json:"spec"`
}

// ResourceSnapshotPartSpec is a piece of a snapshot's content.
type ResourceSnapshotPartSpec struct {
	// content follows that of the snapshot, or of the part before.
	// +required
	Content []byte `json:"content"`
}

// ResourceSnapshotPartList is a list of ResourceSnapshotParts.
// +kubebuilder:object:root=true
type ResourceSnapshotPartList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ResourceSnapshotPart `json:"items"`
}
