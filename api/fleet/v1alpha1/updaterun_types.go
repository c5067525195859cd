package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// UpdateRun is one rollout of a Placement. Creating it fixes what will ship and where; nothing
// moves until spec.started is true. Deleting it leaves every cluster as it is.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=sluice
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="metadata.name must be at most 63 characters"
// +kubebuilder:printcolumn:name="Placement",type=string,JSONPath=`.spec.placementName`,priority=1
// +kubebuilder:printcolumn:name="Snapshot",type=integer,JSONPath=`.status.resourceSnapshotIndexUsed`,priority=1
// +kubebuilder:printcolumn:name="Started",type=string,JSONPath=`.status.conditions[?(@.type=="Started")].status`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Updated",type=string,JSONPath=`.status.progress`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.message`
type UpdateRun struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says what to roll out, and whether to go.
	// +required
	Spec UpdateRunSpec `json:"spec"`

	// status is the run's plan and how far it has come.
	// +optional
	// +kubebuilder:default={}
	Status UpdateRunStatus `json:"status,omitzero"`
}

// UpdateRunSpec says what to roll out. Only started and skipTargets can change.
// +kubebuilder:validation:XValidation:rule="has(self.strategyName) == has(oldSelf.strategyName) && (!has(self.strategyName) || self.strategyName == oldSelf.strategyName)",message="cannot be changed, added or removed; create a new run",fieldPath=".strategyName"
// +kubebuilder:validation:XValidation:rule="has(self.resourceSnapshotIndex) == has(oldSelf.resourceSnapshotIndex) && (!has(self.resourceSnapshotIndex) || self.resourceSnapshotIndex == oldSelf.resourceSnapshotIndex)",message="cannot be changed, added or removed; create a new run",fieldPath=".resourceSnapshotIndex"
type UpdateRunSpec struct {
	// placementName is the Placement to roll out.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed; create a new run"
	PlacementName string `json:"placementName"`

	// strategyName is the UpdateStrategy to follow. The default is the Placement's. With none
	// there either, the run has one stage and updates one cluster at a time.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	StrategyName string `json:"strategyName,omitempty"`

	// resourceSnapshotIndex ships an earlier snapshot. The default is to ship the Placement's
	// sources as they are when the run initializes.
	// +optional
	// +kubebuilder:validation:Minimum=1
	ResourceSnapshotIndex *int32 `json:"resourceSnapshotIndex,omitempty"`

	// started executes the run while it is true. Setting it to false, or removing it, stops the
	// run: clusters in flight finish and no other begins. Setting it to true again resumes.
	// +optional
	Started *bool `json:"started,omitempty"`

	// skipTargets names SyncTargets to pass over, also when they are in flight.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=10000
	// +kubebuilder:validation:items:MaxLength=63
	SkipTargets []string `json:"skipTargets,omitempty"`
}

// RunPhase sums up a run's conditions in one word: Pending, Initialized, Running, Waiting,
// Stopping, Stopped, Succeeded or Failed.
type RunPhase string

// The phases of a run.
const (
	RunPending     RunPhase = "Pending"
	RunInitialized RunPhase = "Initialized"
	RunRunning     RunPhase = "Running"
	RunWaiting     RunPhase = "Waiting"
	RunStopping    RunPhase = "Stopping"
	RunStopped     RunPhase = "Stopped"
	RunSucceeded   RunPhase = "Succeeded"
	RunFailed      RunPhase = "Failed"
)

// UpdateRunStatus is a run's plan and how far it has come.
type UpdateRunStatus struct {
	// observedGeneration is the generation that this status describes.
	// +optional
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// phase sums up the conditions.
	// +optional
	Phase RunPhase `json:"phase,omitempty"`

	// message says what the run is doing or waiting for.
	// +optional
	Message string `json:"message,omitempty"`

	// progress is the clusters that succeeded out of all, such as `2/5`.
	// +optional
	Progress string `json:"progress,omitempty"`

	// conditions are Initialized, Started, Progressing and Succeeded.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// initializedTime is when the run fixed its plan. Runs of one Placement go in this order.
	// +optional
	InitializedTime *metav1.MicroTime `json:"initializedTime,omitempty"`

	// resourceSnapshotIndexUsed is the snapshot that the run ships.
	// +optional
	ResourceSnapshotIndexUsed int32 `json:"resourceSnapshotIndexUsed,omitempty"`

	// resourceSnapshotDigestUsed is that snapshot's digest.
	// +optional
	ResourceSnapshotDigestUsed string `json:"resourceSnapshotDigestUsed,omitempty"`

	// adoptionPolicyUsed is the Placement's adoptionPolicy when the run initialized.
	// +optional
	AdoptionPolicyUsed AdoptionPolicy `json:"adoptionPolicyUsed,omitempty"`

	// driftPolicyUsed is the Placement's driftPolicy when the run initialized.
	// +optional
	DriftPolicyUsed DriftPolicy `json:"driftPolicyUsed,omitempty"`

	// strategyUsed is the strategy as it was when the run initialized.
	// +optional
	StrategyUsed *UpdateStrategySpec `json:"strategyUsed,omitempty"`

	// stagesStatus lists the stages and their clusters, in order.
	// +optional
	// +listType=atomic
	StagesStatus []StageStatus `json:"stagesStatus,omitempty"`
}

// StageStatus says how far one stage has come.
type StageStatus struct {
	// stageName is the stage's name in the strategy.
	// +required
	StageName string `json:"stageName"`

	// startTime is when the stage began.
	// +optional
	StartTime *metav1.Time `json:"startTime,omitempty"`

	// endTime is when the stage succeeded or failed.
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

	// readinessWait is present while every cluster that is left is not Ready.
	// +optional
	ReadinessWait *ReadinessWait `json:"readinessWait,omitempty"`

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

	// succeeded turned healthy on the run's snapshot.
	// +optional
	Succeeded int32 `json:"succeeded,omitempty"`

	// failed could not be updated.
	// +optional
	Failed int32 `json:"failed,omitempty"`

	// skipped were passed over.
	// +optional
	Skipped int32 `json:"skipped,omitempty"`
}

// ReadinessWait times a stage's wait for clusters that are not Ready. Stopped time does not count.
type ReadinessWait struct {
	// since is when the wait began or resumed. It is absent while the run is stopped.
	// +optional
	Since *metav1.MicroTime `json:"since,omitempty"`

	// elapsedMilliseconds is how long the stage waited before that.
	// +optional
	ElapsedMilliseconds int64 `json:"elapsedMilliseconds,omitempty"`
}

// ClusterPhase says where one cluster stands in a run: Pending, Updating, Succeeded, Failed or Skipped.
type ClusterPhase string

// The phases of a cluster in a run.
const (
	ClusterPending   ClusterPhase = "Pending"
	ClusterUpdating  ClusterPhase = "Updating"
	ClusterSucceeded ClusterPhase = "Succeeded"
	ClusterFailed    ClusterPhase = "Failed"
	ClusterSkipped   ClusterPhase = "Skipped"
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
	StartTime *metav1.MicroTime `json:"startTime,omitempty"`

	// message says why the cluster failed or was skipped. At most 50 clusters of a run carry one.
	// +optional
	Message string `json:"message,omitempty"`
}

// UpdateRunList is a list of UpdateRuns.
// +kubebuilder:object:root=true
type UpdateRunList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []UpdateRun `json:"items"`
}
