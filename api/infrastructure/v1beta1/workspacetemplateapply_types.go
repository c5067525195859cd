package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// WorkspaceTemplateApply runs a WorkspaceTemplate, in Jobs, and keeps its state. Deleting it
// destroys what it built.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=sluice,shortName=wtapply
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1beta1";"clusterctl.cluster.x-k8s.io=";"clusterctl.cluster.x-k8s.io/move="
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="metadata.name must be at most 63 characters"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Synced",type=string,JSONPath=`.status.conditions[?(@.type=="Synced")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Synced")].reason`
// +kubebuilder:printcolumn:name="Template",type=string,JSONPath=`.spec.templateRef.name`
// +kubebuilder:printcolumn:name="Plan",type=string,JSONPath=`.status.pendingPlan.id`
// +kubebuilder:printcolumn:name="Job",type=string,JSONPath=`.status.jobName`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Synced")].message`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type WorkspaceTemplateApply struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says which template to run, with what, and when.
	Spec WorkspaceTemplateApplySpec `json:"spec"`

	// status says what was built, and what waits.
	// +optional
	// +kubebuilder:default={}
	Status WorkspaceTemplateApplyStatus `json:"status,omitzero"`
}

// WorkspaceTemplateApplySpec says which template to run, with what, and when.
type WorkspaceTemplateApplySpec struct {
	// templateRef names the WorkspaceTemplate.
	TemplateRef Reference `json:"templateRef"`

	// variables replace `${key}` in the template. One named `region` also becomes AWS_REGION,
	// unless the template's env sets that, and cannot change while resources exist.
	// +optional
	// +kubebuilder:validation:MaxProperties=128
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.matches('^[A-Za-z_][-A-Za-z0-9_]*$'))",message="a name has letters, digits, _ and -, and starts with a letter or _"
	// +kubebuilder:validation:XValidation:rule="!('WORKSPACE_NAME' in self)",message="WORKSPACE_NAME is set by Sluice"
	Variables map[string]string `json:"variables,omitempty"`

	// writeConnectionSecretToRef replaces the template's field of the same name.
	// +optional
	WriteConnectionSecretToRef *Reference `json:"writeConnectionSecretToRef,omitempty"`

	// waitForSecrets must exist before a plan or an apply starts.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	WaitForSecrets []Reference `json:"waitForSecrets,omitempty"`

	// waitForWorkspaces are other applies that must be Ready before a plan or an apply starts.
	// They, in turn, are not destroyed until this one is gone.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	WaitForWorkspaces []Reference `json:"waitForWorkspaces,omitempty"`

	// retainWorkspaceOnDelete keeps the resources and the state Secret when this object goes. A
	// later apply of the same name takes them over. It can still be set during a deletion.
	// +optional
	RetainWorkspaceOnDelete bool `json:"retainWorkspaceOnDelete,omitempty"`

	// destroyWithoutRefresh destroys what the state lists, without reading resources or data sources first.
	// It is for a data source whose target is gone, and can still be set during a deletion.
	// +optional
	DestroyWithoutRefresh bool `json:"destroyWithoutRefresh,omitempty"`

	// applyPolicy says which plans wait for approval. Until the first success, only one that
	// forgets a resource does.
	// +optional
	// +kubebuilder:default=Manual
	ApplyPolicy ApplyPolicy `json:"applyPolicy,omitempty"`

	// approvedPlan is the id of the pending plan to carry out. It approves no other.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	ApprovedPlan string `json:"approvedPlan,omitempty"`

	// driftCheckInterval is how long after a run to plan again, such as 6h. By default, only a
	// change gives a plan.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 30m or 6h"
	DriftCheckInterval *metav1.Duration `json:"driftCheckInterval,omitempty"`

	// acknowledgedInterruption is the name of an interrupted Job whose status.unaccountedResources
	// you have dealt with. Runs then go on, and those resources are forgotten.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	AcknowledgedInterruption string `json:"acknowledgedInterruption,omitempty"`
}

// ApplyPolicy says which plans wait for approval: under Manual, all that change a resource; under
// Automatic, those that delete, replace or forget one.
// +kubebuilder:validation:Enum=Manual;Automatic
type ApplyPolicy string

// The apply policies.
const (
	ApplyPolicyManual    ApplyPolicy = "Manual"
	ApplyPolicyAutomatic ApplyPolicy = "Automatic"
)

// WorkspaceTemplateApplyStatus says what was built, and what waits.
type WorkspaceTemplateApplyStatus struct {
	// observedGeneration is the generation that this status describes.
	// +optional
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions are Ready, Synced and Paused, and StateAtRisk while it is.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// applied is true from the first success on.
	// +optional
	Applied bool `json:"applied,omitempty"`

	// lastAppliedTime is when a plan was last carried out in full.
	// +optional
	LastAppliedTime *metav1.Time `json:"lastAppliedTime,omitempty"`

	// stateSecretName is the Secret that contains the state.
	// +optional
	StateSecretName string `json:"stateSecretName,omitempty"`

	// jobName is the Job that runs, or that ran last. Its pod's log has OpenTofu's output.
	// +optional
	JobName string `json:"jobName,omitempty"`

	// pendingPlan waits for spec.approvedPlan.
	// +optional
	PendingPlan *Plan `json:"pendingPlan,omitempty"`

	// outputs are those that are not sensitive and fit in 4 KiB. All but strings are JSON.
	// +optional
	Outputs map[string]string `json:"outputs,omitempty"`

	// unaccountedResources may exist, but are not in the state, because the Job jobName was
	// interrupted. Nothing runs until spec.acknowledgedInterruption names it.
	// +optional
	// +listType=atomic
	UnaccountedResources []UnaccountedResource `json:"unaccountedResources,omitempty"`
}

// Plan is what OpenTofu would change.
type Plan struct {
	// id stands for exactly these changes, to exactly this state.
	ID string `json:"id"`

	// summary counts the changes.
	Summary string `json:"summary"`

	// changes are the first 200, with the destructive ones first. The Job's log has them all.
	// +optional
	// +listType=atomic
	Changes []PlannedChange `json:"changes,omitempty"`

	// text is the plan as OpenTofu prints it, with old and new values. Those that are sensitive, or
	// come from a Secret, are masked. A long one is cut, and says so.
	// +optional
	Text string `json:"text,omitempty"`
}

// ChangeAction is what a plan does to a resource. Forget drops it from the state and leaves it be:
// the module says so, or the credentials have changed and no longer find it.
// +kubebuilder:validation:Enum=Create;Update;Import;Replace;Delete;Forget
type ChangeAction string

// The actions of a plan.
const (
	ChangeCreate  ChangeAction = "Create"
	ChangeUpdate  ChangeAction = "Update"
	ChangeImport  ChangeAction = "Import"
	ChangeReplace ChangeAction = "Replace"
	ChangeDelete  ChangeAction = "Delete"
	ChangeForget  ChangeAction = "Forget"
)

// PlannedChange is what a plan does to one resource.
type PlannedChange struct {
	// address of the resource in the module.
	Address string `json:"address"`

	// action is what happens to it.
	Action ChangeAction `json:"action"`

	// attributes that an Update or a Replace gives new values.
	// +optional
	// +listType=atomic
	Attributes []string `json:"attributes,omitempty"`
}

// CreateProgress is how far the creation of a resource is known to have come. Planned means that
// it had not begun, unless in the last instant.
// +kubebuilder:validation:Enum=Planned;Begun;Finished
type CreateProgress string

// The points that a creation passes.
const (
	CreatePlanned  CreateProgress = "Planned"
	CreateBegun    CreateProgress = "Begun"
	CreateFinished CreateProgress = "Finished"
)

// UnaccountedResource may exist, but is not in the state.
type UnaccountedResource struct {
	// address of the resource in the module.
	Address string `json:"address"`

	// progress is how far its creation had come.
	Progress CreateProgress `json:"progress"`

	// id is the provider's id for it, if the creation finished.
	// +optional
	ID string `json:"id,omitempty"`
}

// WorkspaceTemplateApplyList is a list of WorkspaceTemplateApplies.
// +kubebuilder:object:root=true
type WorkspaceTemplateApplyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []WorkspaceTemplateApply `json:"items"`
}
