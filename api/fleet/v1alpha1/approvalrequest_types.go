package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// ApprovalRequest asks a person whether a run may pass a gate. Sluice creates it when the run
// reaches the gate, and an approver sets spec.decision. One made in advance does not count: the run
// picks the name only when it asks.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=sluice
// +kubebuilder:selectablefield:JSONPath=`.spec.runName`
// +kubebuilder:printcolumn:name="Run",type=string,JSONPath=`.spec.runName`
// +kubebuilder:printcolumn:name="Side",type=string,JSONPath=`.spec.side`
// +kubebuilder:printcolumn:name="Stage",type=string,JSONPath=`.spec.stageName`
// +kubebuilder:printcolumn:name="Decision",type=string,JSONPath=`.spec.decision`
// +kubebuilder:printcolumn:name="Decided By",type=string,JSONPath=`.spec.decidedBy`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ApprovalRequest struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec names the gate, and takes the decision.
	// +required
	Spec ApprovalRequestSpec `json:"spec"`
}

// ApprovalRequestSpec names one gate of one run. Only decision, decidedBy and comment can be added.
// +kubebuilder:validation:XValidation:rule="has(self.decision) || !has(self.decidedBy)",message="is written together with decision",fieldPath=".decidedBy"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.decision) || has(self.decidedBy) == has(oldSelf.decidedBy) && (!has(self.decidedBy) || self.decidedBy == oldSelf.decidedBy)",message="is written once, together with decision",fieldPath=".decidedBy"
// +kubebuilder:validation:XValidation:rule="!has(self.decision) || has(self.decidedBy) || !self.?requireIdentity.orValue(false)",message="this gate needs your user name, as 'kubectl auth whoami' prints it",fieldPath=".decidedBy",reason=FieldValueRequired
// +kubebuilder:validation:XValidation:rule="self.?requireIdentity.orValue(false) == oldSelf.?requireIdentity.orValue(false)",message="cannot be changed",fieldPath=".requireIdentity"
// +kubebuilder:validation:XValidation:rule="self.runName == oldSelf.runName && self.runUID == oldSelf.runUID && self.stageName == oldSelf.stageName && self.side == oldSelf.side",message="runName, runUID, stageName and side cannot be changed"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.decision) || has(self.decision) && self.decision == oldSelf.decision",message="is written once; stop the run, or create a new one",fieldPath=".decision"
type ApprovalRequestSpec struct {
	// runName is the run that waits.
	// +required
	// +kubebuilder:validation:MaxLength=63
	RunName string `json:"runName"`

	// runUID tells that run from others that had its name.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	RunUID types.UID `json:"runUID"`

	// stageName is the stage. The deletion stage is called `(deletion)`.
	// +required
	// +kubebuilder:validation:MaxLength=63
	StageName string `json:"stageName"`

	// side says whether the gate is before or after the stage.
	// +required
	Side StageSide `json:"side"`

	// decision opens the gate, or fails the run. It is written once.
	// +optional
	Decision Decision `json:"decision,omitempty"`

	// decidedBy is the user who has decided. An admission policy refuses any name but the requester's.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	DecidedBy string `json:"decidedBy,omitempty"`

	// requireIdentity is the task's. It refuses a decision without decidedBy.
	// +optional
	RequireIdentity bool `json:"requireIdentity,omitempty"`

	// comment says why. The run repeats it when it is rejected.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Comment string `json:"comment,omitempty"`
}

// StageSide is Before or After.
// +kubebuilder:validation:Enum=Before;After
type StageSide string

// The sides of a stage.
const (
	SideBefore StageSide = "Before"
	SideAfter  StageSide = "After"
)

// Decision is Approved or Rejected.
// +kubebuilder:validation:Enum=Approved;Rejected
type Decision string

// The decisions.
const (
	DecisionApproved Decision = "Approved"
	DecisionRejected Decision = "Rejected"
)

// ApprovalRequestList is a list of ApprovalRequests.
// +kubebuilder:object:root=true
type ApprovalRequestList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ApprovalRequest `json:"items"`
}
