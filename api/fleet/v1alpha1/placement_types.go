package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Placement says which manifests go to which clusters. Only an UpdateRun changes a cluster, and
// runPolicy says who makes those.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=sluice
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="metadata.name must be at most 63 characters"
// +kubebuilder:printcolumn:name="Strategy",type=string,JSONPath=`.spec.strategyName`
// +kubebuilder:printcolumn:name="Active Run",type=string,JSONPath=`.status.activeRun`
// +kubebuilder:printcolumn:name="Last Run",type=string,JSONPath=`.status.lastRun.name`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.version`
// +kubebuilder:printcolumn:name="Up-to-date",type=string,JSONPath=`.status.upToDate`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="UpToDate")].reason`
// +kubebuilder:printcolumn:name="Run Policy",type=string,JSONPath=`.spec.runPolicy`,priority=1
// +kubebuilder:printcolumn:name="Suspend",type=boolean,JSONPath=`.spec.suspend`,priority=1
// +kubebuilder:printcolumn:name="Sources",type=string,JSONPath=`.status.conditions[?(@.type=="SourcesReady")].reason`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Placement struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says what goes where.
	// +required
	Spec PlacementSpec `json:"spec"`

	// status says what the sources have now, and which run holds the Placement's lock.
	// +optional
	// +kubebuilder:default={}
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

	// runPolicy says who makes this Placement's runs. The default is Manual.
	// +optional
	RunPolicy RunPolicy `json:"runPolicy,omitempty"`

	// newTargetPolicy says whether a selected cluster that lacks the last release gets it without a
	// person. The default is Wait under the runPolicy Manual, and CatchUp otherwise.
	// +optional
	NewTargetPolicy NewTargetPolicy `json:"newTargetPolicy,omitempty"`

	// dependsOn are Placements that must be Ready on a cluster before this one changes there, and that
	// are removed from it after this one. A run reads it afresh for each cluster.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=50
	DependsOn []PlacementReference `json:"dependsOn,omitempty"`

	// suspend takes effect without a run: no cluster is admitted, no drift is corrected, and the manager
	// makes no run. Clusters in flight finish.
	// +optional
	Suspend bool `json:"suspend,omitempty"`

	// adoptionPolicy says what to do about an object that exists on a cluster and is not this
	// Placement's.
	// +optional
	// +kubebuilder:default=Never
	AdoptionPolicy AdoptionPolicy `json:"adoptionPolicy,omitempty"`

	// driftPolicy says what a syncer does when someone edits or deletes an applied object. A
	// change reaches each cluster with the next run.
	// +optional
	// +kubebuilder:default=Correct
	DriftPolicy DriftPolicy `json:"driftPolicy,omitempty"`

	// deletionPolicy says what deleting this Placement does to its objects on the clusters. It
	// needs no run, and can still be changed while the deletion is under way.
	// +optional
	// +kubebuilder:default=Orphan
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// revisionHistoryLimit is how many of the newest snapshots to keep. An older one stays while
	// a cluster has it or could roll back to it, or an unfinished run ships it. The manager trims its
	// own runs to the same number.
	// +optional
	// +kubebuilder:default=10
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000
	RevisionHistoryLimit *int32 `json:"revisionHistoryLimit,omitempty"`

	// version names the release for people. The default is the first source's chart version, tag
	// or commit.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Version string `json:"version,omitempty"`

	// sources contain the manifests and charts, and are read in order.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=100
	Sources []Source `json:"sources"`

	// overrides change the values and patch the manifests for some clusters. Every one that selects
	// a cluster applies, in order, before variables are replaced.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Overrides []Override `json:"overrides,omitempty"`

	// healthRules say when objects of a kind are healthy, in place of the built-in rules.
	// +optional
	// +listType=map
	// +listMapKey=group
	// +listMapKey=kind
	// +kubebuilder:validation:MaxItems=100
	HealthRules []HealthRule `json:"healthRules,omitempty"`

	// ignoreFields are fields that something else is meant to change. They are set when an object is
	// created, and never corrected or overwritten after that.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	IgnoreFields []IgnoreRule `json:"ignoreFields,omitempty"`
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

// DriftPolicy says what to do about an applied object that was edited or deleted: Correct puts
// it back, Report says so, Ignore does neither.
// +kubebuilder:validation:Enum=Correct;Report;Ignore
type DriftPolicy string

// The drift policies.
const (
	DriftPolicyCorrect DriftPolicy = "Correct"
	DriftPolicyReport  DriftPolicy = "Report"
	DriftPolicyIgnore  DriftPolicy = "Ignore"
)

// PlacementList is a list of Placements.
// +kubebuilder:object:root=true
type PlacementList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Placement `json:"items"`
}
