package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RunPolicy says who makes a Placement's runs. With Manual, people do. With Automatic, the manager makes
// and starts one for each change. With Propose, it makes the run and leaves it unstarted.
// +kubebuilder:validation:Enum=Manual;Propose;Automatic
type RunPolicy string

// The run policies.
const (
	RunPolicyManual    RunPolicy = "Manual"
	RunPolicyPropose   RunPolicy = "Propose"
	RunPolicyAutomatic RunPolicy = "Automatic"
)

// NewTargetPolicy says what happens to a selected cluster that lacks the last release that succeeded.
// With CatchUp, the manager gives it that release. With Wait, it waits for the next run.
// +kubebuilder:validation:Enum=CatchUp;Wait
type NewTargetPolicy string

// The policies for new targets.
const (
	NewTargetPolicyCatchUp NewTargetPolicy = "CatchUp"
	NewTargetPolicyWait    NewTargetPolicy = "Wait"
)

// PlacementReference names a Placement in the same namespace.
type PlacementReference struct {
	// name of the Placement.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Name string `json:"name"`
}

// SourceContent is what a snapshot of the sources would say of itself.
type SourceContent struct {
	// digest identifies the content.
	// +required
	Digest string `json:"digest"`

	// variables are those that the content uses.
	// +optional
	// +listType=atomic
	Variables []string `json:"variables,omitempty"`

	// overrides say whom each override selects, and which variables it uses.
	// +optional
	// +listType=atomic
	Overrides []OverrideSummary `json:"overrides,omitempty"`
}

// Release is a run that has succeeded, and has updated a cluster. It is kept after the run is deleted.
type Release struct {
	// runName is the run.
	// +required
	RunName string `json:"runName"`

	// initializedTime is when the run fixed its plan.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$`
	InitializedTime metav1.MicroTime `json:"initializedTime"`

	// resourceSnapshotIndex is the snapshot that it shipped.
	// +required
	ResourceSnapshotIndex int32 `json:"resourceSnapshotIndex"`

	// resourceSnapshotDigest is that snapshot's digest.
	// +optional
	ResourceSnapshotDigest string `json:"resourceSnapshotDigest,omitempty"`

	// version names the release for people.
	// +optional
	Version string `json:"version,omitempty"`

	// sources say which commits, artifacts and charts it shipped.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Sources []SourceRevision `json:"sources,omitempty"`

	// strategyName is the one that the run named, if any.
	// +optional
	StrategyName string `json:"strategyName,omitempty"`

	// adoptionPolicy is the one that the run used.
	// +optional
	AdoptionPolicy AdoptionPolicy `json:"adoptionPolicy,omitempty"`

	// driftPolicy is the one that the run used.
	// +optional
	DriftPolicy DriftPolicy `json:"driftPolicy,omitempty"`

	// excludedTargets have failed on this release, or a person has skipped them. They do not catch up.
	// +optional
	// +listType=atomic
	ExcludedTargets []string `json:"excludedTargets,omitempty"`
}

// Attempt is a change that has had its run, however that has ended. The manager makes no other for it.
type Attempt struct {
	// runName is the run.
	// +required
	RunName string `json:"runName"`

	// initializedTime is when the run fixed its plan.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$`
	InitializedTime metav1.MicroTime `json:"initializedTime"`

	// digest is that of the sources' content.
	// +optional
	Digest string `json:"digest,omitempty"`

	// isRollback says that a person has shipped an earlier snapshot in place of that content.
	// +optional
	IsRollback bool `json:"isRollback,omitempty"`

	// targetChanges has a hash for each cluster that was to get other variables or overrides, or to lose
	// the Placement, and has not yet.
	// +optional
	// +listType=atomic
	TargetChanges []string `json:"targetChanges,omitempty"`
}
