package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// UpdateStrategy says in what order, and how many at a time, a run updates clusters.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=sluice
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="metadata.name must be at most 63 characters"
// +kubebuilder:printcolumn:name="First Stage",type=string,JSONPath=`.spec.stages[0].name`
// +kubebuilder:printcolumn:name="On Failure",type=string,JSONPath=`.spec.onFailure`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type UpdateStrategy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec lists the stages.
	// +required
	Spec UpdateStrategySpec `json:"spec"`
}

// UpdateStrategySpec lists the stages. A run copies it when it initializes, so an edit affects
// later runs only.
type UpdateStrategySpec struct {
	// stages run one after the other. A cluster belongs to the first that selects it.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=31
	// +kubebuilder:validation:XValidation:rule="self.all(a, self.exists_one(b, b.name == a.name))",message="two stages must not share a name"
	Stages []Stage `json:"stages"`

	// onFailure says what happens once a stage is past its maxFailures and nothing is in flight.
	// +optional
	// +kubebuilder:default=Halt
	OnFailure FailurePolicy `json:"onFailure,omitempty"`

	// deletionStage follows the last stage. It takes the Placement off the clusters that are no
	// longer selected, one at a time.
	// +optional
	// +kubebuilder:default={}
	DeletionStage DeletionStage `json:"deletionStage,omitzero"`
}

// FailurePolicy is Halt, which fails the run, or Rollback, which first returns each cluster that
// the run changed to the content that was last healthy on it.
// +kubebuilder:validation:Enum=Halt;Rollback
type FailurePolicy string

// The failure policies.
const (
	FailurePolicyHalt     FailurePolicy = "Halt"
	FailurePolicyRollback FailurePolicy = "Rollback"
)

// DeletionStage has the settings of the deletion stage.
type DeletionStage struct {
	// requireApproval makes the run ask before it removes anything.
	// +optional
	// +kubebuilder:default=true
	RequireApproval *bool `json:"requireApproval,omitempty"`
}

// Stage is a group of clusters that must finish before the next group begins.
type Stage struct {
	// name of the stage.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`

	// labelSelector picks from the Placement's targets. `{}` takes every one that no earlier stage took.
	// +required
	LabelSelector LabelSelector `json:"labelSelector"`

	// sortingLabelKey orders the clusters by this label's value, as an integer, then by name.
	// Clusters without the label go last. The default is to order by name.
	// +optional
	SortingLabelKey LabelKey `json:"sortingLabelKey,omitempty"`

	// maxConcurrency is how many clusters may be updating at once: a number, or a percentage of
	// the stage's clusters, rounded down and at least 1.
	// +optional
	// +kubebuilder:default=1
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(100|[1-9][0-9]?)%$`
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 && self <= 10000 : self.endsWith('%')",message="must be a number from 1 to 10000, or a percentage from 1% to 100%"
	MaxConcurrency *intstr.IntOrString `json:"maxConcurrency,omitempty"`

	// maxFailures is how many of the stage's clusters may fail without ending the run: a number,
	// or a percentage of them, rounded down.
	// +optional
	// +kubebuilder:default=0
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^(100|[1-9]?[0-9])%$`
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 10000 : self.endsWith('%')",message="must be a number from 0 to 10000, or a percentage from 0% to 100%"
	MaxFailures *intstr.IntOrString `json:"maxFailures,omitempty"`

	// timeout is how long each cluster has to turn healthy. It is also how long the run waits for a
	// cluster that is not Ready, that has turned unhealthy before the next stage, or whose check has no answer.
	// +optional
	// +kubebuilder:default="10m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 90s, 10m or 1h30m"
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// allowEmpty passes over this stage when it takes no cluster, or only ones that are unschedulable
	// or deleted. By default the run waits instead, so that a mistyped label or a canary under
	// maintenance cannot send a release straight to production.
	// +optional
	AllowEmpty bool `json:"allowEmpty,omitempty"`

	// beforeStageTasks must all pass before the stage's first cluster begins. They run side by
	// side, and there is at most one of each type.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=4
	BeforeStageTasks []StageTask `json:"beforeStageTasks,omitempty"`

	// afterStageTasks must all pass once the stage's clusters have finished, before the run goes
	// on. They run side by side, and there is at most one of each type.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=4
	AfterStageTasks []StageTask `json:"afterStageTasks,omitempty"`
}

// StageTask is one condition for passing a gate.
// +kubebuilder:validation:XValidation:rule="self.type != 'TimedWait' || has(self.waitTime)",message="a TimedWait needs one, such as 10m",fieldPath=".waitTime",reason=FieldValueRequired
// +kubebuilder:validation:XValidation:rule="self.type == 'TimedWait' || !has(self.waitTime)",message="only a TimedWait takes one",fieldPath=".waitTime",reason=FieldValueForbidden
// +kubebuilder:validation:XValidation:rule="self.type == 'Approval' || !has(self.requireIdentity)",message="only an Approval takes it",fieldPath=".requireIdentity",reason=FieldValueForbidden
// +kubebuilder:validation:XValidation:rule="(self.type == 'Metric') == has(self.metric)",message="a Metric task needs it, and no other takes it",fieldPath=".metric"
// +kubebuilder:validation:XValidation:rule="(self.type == 'Job') == has(self.job)",message="a Job task needs it, and no other takes it",fieldPath=".job"
type StageTask struct {
	// type says what to wait for.
	// +required
	Type TaskType `json:"type"`

	// waitTime is how long a TimedWait lasts, from when the run reaches it. A stop does not pause it.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 90s, 10m or 1h30m"
	WaitTime *metav1.Duration `json:"waitTime,omitempty"`

	// requireIdentity makes an Approval refuse a decision that does not say who made it.
	// +optional
	RequireIdentity bool `json:"requireIdentity,omitempty"`

	// metric has the queries of a Metric task.
	// +optional
	Metric *MetricTask `json:"metric,omitempty"`

	// job has the Job of a Job task.
	// +optional
	Job *JobTask `json:"job,omitempty"`
}

// TaskType is TimedWait, which lets time pass; Approval, which asks through an ApprovalRequest; or Metric
// or Job, which ask each cluster's syncer through a Check.
// +kubebuilder:validation:Enum=TimedWait;Approval;Metric;Job
// +kubebuilder:validation:MaxLength=32
type TaskType string

// The task types.
const (
	TaskTimedWait TaskType = "TimedWait"
	TaskApproval  TaskType = "Approval"
	TaskMetric    TaskType = "Metric"
	TaskJob       TaskType = "Job"
)

// UpdateStrategyList is a list of UpdateStrategies.
// +kubebuilder:object:root=true
type UpdateStrategyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []UpdateStrategy `json:"items"`
}
