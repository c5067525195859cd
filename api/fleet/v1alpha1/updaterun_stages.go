package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DeletionStageName is the deletion stage's name in statuses and ApprovalRequests. No stage of a
// strategy can have it.
const DeletionStageName = "(deletion)"

// StageStatus says how far one stage has come.
type StageStatus struct {
	// stageName is the stage's name in the strategy.
	// +required
	StageName string `json:"stageName"`

	// startTime is when the stage began.
	// +optional
	StartTime *metav1.Time `json:"startTime,omitempty"`

	// endTime is when the stage failed, or succeeded with its tasks.
	// +optional
	EndTime *metav1.Time `json:"endTime,omitempty"`

	// counts are the stage's clusters by phase.
	// +optional
	Counts ClusterCounts `json:"counts,omitzero"`

	// conditions are Progressing, once the stage has begun, and Succeeded, once it has ended.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// readinessWait is present while every cluster that is left must wait, and some of them are not
	// Ready, or lack a dependency that no run is bringing.
	// +optional
	ReadinessWait *Stopwatch `json:"readinessWait,omitempty"`

	// healthWait is present while clusters that this stage updated are unhealthy or disconnected,
	// beyond maxFailures, and so block the run.
	// +optional
	HealthWait *Stopwatch `json:"healthWait,omitempty"`

	// nextWindowTime is when the first of the clusters that wait for an UpdateWindow may be admitted.
	// +optional
	NextWindowTime *metav1.Time `json:"nextWindowTime,omitempty"`

	// beforeStageTaskStatus appears when the run reaches the stage's beforeStageTasks.
	// +optional
	// +listType=atomic
	BeforeStageTaskStatus []TaskStatus `json:"beforeStageTaskStatus,omitempty"`

	// afterStageTaskStatus appears when the run reaches the stage's afterStageTasks.
	// +optional
	// +listType=atomic
	AfterStageTaskStatus []TaskStatus `json:"afterStageTaskStatus,omitempty"`

	// clusters are the stage's clusters, in order.
	// +optional
	// +listType=atomic
	Clusters []ClusterStatus `json:"clusters,omitempty"`
}

// ClusterCounts counts clusters by phase. A count of zero is left out.
type ClusterCounts struct {
	// total is all of them.
	// +optional
	Total int32 `json:"total,omitempty"`

	// pending have not begun.
	// +optional
	Pending int32 `json:"pending,omitempty"`

	// updating are in flight.
	// +optional
	Updating int32 `json:"updating,omitempty"`

	// succeeded turned healthy on the run's snapshot or, in the deletion stage, lost the Placement.
	// +optional
	Succeeded int32 `json:"succeeded,omitempty"`

	// failed could not be updated.
	// +optional
	Failed int32 `json:"failed,omitempty"`

	// skipped were passed over.
	// +optional
	Skipped int32 `json:"skipped,omitempty"`

	// rolledBack are healthy on their earlier content again.
	// +optional
	RolledBack int32 `json:"rolledBack,omitempty"`
}

// TaskStatus says how one task stands.
type TaskStatus struct {
	// type is the task's type.
	// +required
	Type TaskType `json:"type"`

	// state says whether the task still blocks the run.
	// +required
	State TaskState `json:"state"`

	// until is when a TimedWait ends.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$`
	Until *metav1.MicroTime `json:"until,omitempty"`

	// approvalRequestName is the ApprovalRequest that decides an Approval.
	// +optional
	ApprovalRequestName string `json:"approvalRequestName,omitempty"`

	// comment is the approver's.
	// +optional
	Comment string `json:"comment,omitempty"`

	// decidedBy is the approver, if the decision has a name.
	// +optional
	DecidedBy string `json:"decidedBy,omitempty"`

	// decisionTime is when the run saw the decision.
	// +optional
	DecisionTime *metav1.Time `json:"decisionTime,omitempty"`

	// checks sums up those of a Metric or a Job task.
	// +optional
	Checks CheckProgress `json:"checks,omitzero"`
}

// CheckProgress sums up the Checks of one task. There is one for each cluster.
type CheckProgress struct {
	// passed is how many clusters have.
	// +optional
	Passed int32 `json:"passed,omitempty"`

	// failed is how many clusters have.
	// +optional
	Failed int32 `json:"failed,omitempty"`

	// waiting is how many have no result yet.
	// +optional
	Waiting int32 `json:"waiting,omitempty"`

	// creating is true while some of those have no Check.
	// +optional
	Creating bool `json:"creating,omitempty"`

	// wait is present while some have no result. The time in which a Check is at work is added to the stage's timeout.
	// +optional
	Wait *Stopwatch `json:"wait,omitempty"`
}

// TaskState is Waiting, Passed, Rejected or Failed.
type TaskState string

// The states of a task.
const (
	TaskWaiting  TaskState = "Waiting"
	TaskPassed   TaskState = "Passed"
	TaskRejected TaskState = "Rejected"
	TaskFailed   TaskState = "Failed"
)

// Stopwatch times a wait that ends at the stage's timeout. Stopped time does not count.
type Stopwatch struct {
	// since is when the wait began or resumed. It is absent while the run is stopped.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$`
	Since *metav1.MicroTime `json:"since,omitempty"`

	// elapsedMilliseconds is how long the stage waited before that.
	// +optional
	ElapsedMilliseconds int64 `json:"elapsedMilliseconds,omitempty"`
}

// ClusterPhase says where one cluster stands in a run: Pending, Updating, Succeeded, Failed,
// Skipped or RolledBack.
type ClusterPhase string

// The phases of a cluster in a run.
const (
	ClusterPending    ClusterPhase = "Pending"
	ClusterUpdating   ClusterPhase = "Updating"
	ClusterSucceeded  ClusterPhase = "Succeeded"
	ClusterFailed     ClusterPhase = "Failed"
	ClusterSkipped    ClusterPhase = "Skipped"
	ClusterRolledBack ClusterPhase = "RolledBack"
)

// ClusterStatus says where one cluster stands in a run.
type ClusterStatus struct {
	// clusterName is the SyncTarget's name.
	// +required
	ClusterName string `json:"clusterName"`

	// phase is where the cluster stands.
	// +required
	Phase ClusterPhase `json:"phase"`

	// startTime is when the cluster's timeout began to count. It is present only while Updating.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$`
	StartTime *metav1.MicroTime `json:"startTime,omitempty"`

	// untouched is true for a cluster that failed before the run wrote anything to it.
	// +optional
	Untouched bool `json:"untouched,omitempty"`

	// failedCheck is true for a cluster that has failed a Metric or a Job task.
	// +optional
	FailedCheck bool `json:"failedCheck,omitempty"`

	// offline is true for a cluster that timed out in flight while it was not Ready.
	// +optional
	Offline bool `json:"offline,omitempty"`

	// stranded is true for a cluster that a rollback could not return to its earlier content.
	// +optional
	Stranded bool `json:"stranded,omitempty"`

	// message says why the cluster failed, was skipped or is stranded. At most 50 clusters of a
	// run carry one.
	// +optional
	Message string `json:"message,omitempty"`
}
