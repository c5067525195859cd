package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DryRunConditionSucceeded appears when a DryRun ends. It is True when the cluster was compared,
// also if it would refuse some objects.
const DryRunConditionSucceeded = "Succeeded"

// Reasons for a DryRun's Succeeded, which also uses Succeeded, Failed, and those of a Delivery's Applied.
const (
	ReasonRunNotFound       = "RunNotFound"
	ReasonRunNotInitialized = "RunNotInitialized"
	ReasonTargetNotInRun    = "TargetNotInRun"
	ReasonTargetNotReady    = "TargetNotReady"
)

// DryRun asks what one run would change on one cluster. The cluster's syncer answers once, from a
// server-side dry run, and changes nothing. Sluice deletes it after spec.ttlSeconds.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=sluice
// +kubebuilder:selectablefield:JSONPath=`.spec.runName`
// +kubebuilder:selectablefield:JSONPath=`.spec.targetName`
// +kubebuilder:printcolumn:name="Run",type=string,JSONPath=`.spec.runName`
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.spec.targetName`
// +kubebuilder:printcolumn:name="Succeeded",type=string,JSONPath=`.status.conditions[?(@.type=="Succeeded")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Succeeded")].message`
type DryRun struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the question.
	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed; create a new DryRun"
	Spec DryRunSpec `json:"spec"`

	// status is the answer.
	// +optional
	// +kubebuilder:default={}
	Status DryRunStatus `json:"status,omitzero"`
}

// DryRunSpec names a run and one of its clusters.
type DryRunSpec struct {
	// runName is an UpdateRun that has initialized.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	RunName string `json:"runName"`

	// targetName is a SyncTarget in one of the run's stages, or in its deletion stage.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	TargetName string `json:"targetName"`

	// ttlSeconds is how long after its creation the DryRun is deleted, answered or not.
	// +optional
	// +kubebuilder:default=300
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=3600
	TTLSeconds int32 `json:"ttlSeconds,omitempty"`
}

// DryRunStatus says what would change.
type DryRunStatus struct {
	// observedGeneration is the generation that this status describes.
	// +optional
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions has Succeeded, once there is an answer or there can be none.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// delivery is what the run would ask of the cluster. The manager fills it in for the syncer.
	// +optional
	Delivery *DeliverySpec `json:"delivery,omitempty"`

	// changes are the objects that the run would write or delete. Unchanged ones are left out.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=1000
	Changes []ObjectChange `json:"changes,omitempty"`

	// omittedChanges counts the changes that did not fit. Those with an error are the last to go.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	OmittedChanges int32 `json:"omittedChanges,omitempty"`
}

// ObjectChange is what a run would do to one object.
type ObjectChange struct {
	// action is what the syncer would try.
	// +required
	Action ChangeAction `json:"action"`

	// group is the object's API group. It is empty for the core group.
	// +optional
	Group string `json:"group,omitempty"`

	// kind of the object.
	// +required
	Kind string `json:"kind"`

	// namespace of the object, if it has one.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// name of the object.
	// +required
	Name string `json:"name"`

	// diff is YAML for people to read, with `+`, `-` or a space before each line. It has the fields
	// that change and the path to them. A Secret's values are masked.
	// +optional
	Diff string `json:"diff,omitempty"`

	// omittedLines counts the lines at the end of diff that did not fit.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	OmittedLines int32 `json:"omittedLines,omitempty"`

	// error says why the action would fail.
	// +optional
	Error string `json:"error,omitempty"`

	// unchecked says why the cluster could not fully check the object, such as that the run itself
	// creates its Namespace or its CustomResourceDefinition.
	// +optional
	Unchecked string `json:"unchecked,omitempty"`
}

// ChangeAction is Create, Update, Recreate, Prune or RunHook.
// +kubebuilder:validation:Enum=Create;Update;Recreate;Prune;RunHook
type ChangeAction string

// The actions on an object.
const (
	ChangeCreate   ChangeAction = "Create"
	ChangeUpdate   ChangeAction = "Update"
	ChangeRecreate ChangeAction = "Recreate"
	ChangePrune    ChangeAction = "Prune"
	ChangeRunHook  ChangeAction = "RunHook"
)

// DryRunList is a list of DryRuns.
// +kubebuilder:object:root=true
type DryRunList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []DryRun `json:"items"`
}
