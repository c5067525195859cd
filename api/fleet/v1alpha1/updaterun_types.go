package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// UpdateRun is one rollout of a Placement. Creating it fixes what will ship and where; nothing
// moves until spec.started is true. Deleting it leaves every cluster as it is.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=sluice
// +kubebuilder:selectablefield:JSONPath=`.spec.placementName`
// +kubebuilder:selectablefield:JSONPath=`.status.phase`
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="metadata.name must be at most 63 characters"
// +kubebuilder:printcolumn:name="Placement",type=string,JSONPath=`.spec.placementName`,priority=1
// +kubebuilder:printcolumn:name="Snapshot",type=integer,JSONPath=`.status.resourceSnapshotIndexUsed`,priority=1
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.versionUsed`,priority=1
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

// UpdateRunSpec says what to roll out. Only started, skipTargets, supersedes and ignoreWindows can change.
// +kubebuilder:validation:XValidation:rule="has(self.strategyName) == has(oldSelf.strategyName) && (!has(self.strategyName) || self.strategyName == oldSelf.strategyName)",message="cannot be changed, added or removed; create a new run",fieldPath=".strategyName"
// +kubebuilder:validation:XValidation:rule="has(self.resourceSnapshotIndex) == has(oldSelf.resourceSnapshotIndex) && (!has(self.resourceSnapshotIndex) || self.resourceSnapshotIndex == oldSelf.resourceSnapshotIndex)",message="cannot be changed, added or removed; create a new run",fieldPath=".resourceSnapshotIndex"
// +kubebuilder:validation:XValidation:rule="has(self.version) == has(oldSelf.version) && (!has(self.version) || self.version == oldSelf.version)",message="cannot be changed, added or removed; create a new run",fieldPath=".version"
// +kubebuilder:validation:XValidation:rule="has(self.strategyOverride) == has(oldSelf.strategyOverride) && (!has(self.strategyOverride) || self.strategyOverride == oldSelf.strategyOverride)",message="cannot be changed, added or removed; create a new run",fieldPath=".strategyOverride"
// +kubebuilder:validation:XValidation:rule="self.?catchUp.orValue(false) == oldSelf.?catchUp.orValue(false)",message="cannot be changed, added or removed; create a new run",fieldPath=".catchUp"
// +kubebuilder:validation:XValidation:rule="!has(self.version) || !has(self.resourceSnapshotIndex)",message="set only one of version and resourceSnapshotIndex",fieldPath=".version"
// +kubebuilder:validation:XValidation:rule="!has(self.strategyOverride) || !has(self.strategyName)",message="set only one of strategyOverride and strategyName",fieldPath=".strategyOverride"
// +kubebuilder:validation:XValidation:rule="!self.?catchUp.orValue(false) || !(has(self.resourceSnapshotIndex) || has(self.version) || has(self.strategyName) || has(self.strategyOverride) || has(self.supersedes) || self.?ignoreWindows.orValue(false))",message="a catch-up run ships the last release with its strategy, keeps to windows, and supersedes no run",fieldPath=".catchUp"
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

	// strategyOverride is an UpdateStrategy to follow in place of the Placement's, for this run only. It
	// needs the verb `override-strategy` on the Placement.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	StrategyOverride string `json:"strategyOverride,omitempty"`

	// version keeps the run Pending until the Placement has this version. So the two can be applied
	// together, in either order.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=128
	Version string `json:"version,omitempty"`

	// catchUp ships the last release that succeeded, without any stage's tasks, to the selected clusters
	// that lack it.
	// +optional
	CatchUp bool `json:"catchUp,omitempty"`

	// resourceSnapshotIndex ships an earlier snapshot. The default is to ship the Placement's
	// sources as they are when the run initializes.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	ResourceSnapshotIndex *int32 `json:"resourceSnapshotIndex,omitempty"`

	// started executes the run while it is true. Setting it to false, or removing it, stops the
	// run: clusters in flight finish and no other begins. Setting it to true again resumes.
	// +optional
	Started *bool `json:"started,omitempty"`

	// skipTargets names SyncTargets to pass over, also when they are in flight. Naming one that has
	// failed takes it out of the failure budget, if the run has not ended yet.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=10000
	// +kubebuilder:validation:items:MaxLength=63
	SkipTargets []string `json:"skipTargets,omitempty"`

	// supersedes names an older run to take the Placement from. That happens once this run is
	// started and that one is stopping or stopped; it then fails as Superseded.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Supersedes string `json:"supersedes,omitempty"`

	// ignoreWindows admits clusters whatever their UpdateWindows say. Setting it needs the verb
	// `override-strategy` on the Placement.
	// +optional
	IgnoreWindows bool `json:"ignoreWindows,omitempty"`
}

// RunPhase sums up a run's conditions in one word: Pending, Initialized, Running, Waiting,
// Stopping, Stopped, RollingBack, Succeeded or Failed.
type RunPhase string

// The phases of a run.
const (
	RunPending     RunPhase = "Pending"
	RunInitialized RunPhase = "Initialized"
	RunRunning     RunPhase = "Running"
	RunWaiting     RunPhase = "Waiting"
	RunStopping    RunPhase = "Stopping"
	RunStopped     RunPhase = "Stopped"
	RunRollingBack RunPhase = "RollingBack"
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
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$`
	InitializedTime *metav1.MicroTime `json:"initializedTime,omitempty"`

	// placementUID tells the run's Placement from others that had its name.
	// +optional
	PlacementUID types.UID `json:"placementUID,omitempty"`

	// catchUp is present in a catch-up run.
	// +optional
	CatchUp *CatchUpStatus `json:"catchUp,omitempty"`

	// resourceSnapshotIndexUsed is the snapshot that the run ships.
	// +optional
	ResourceSnapshotIndexUsed int32 `json:"resourceSnapshotIndexUsed,omitempty"`

	// resourceSnapshotDigestUsed is that snapshot's digest.
	// +optional
	ResourceSnapshotDigestUsed string `json:"resourceSnapshotDigestUsed,omitempty"`

	// versionUsed names the release for people: the Placement's version, or its first source's.
	// +optional
	VersionUsed string `json:"versionUsed,omitempty"`

	// sourcesUsed say which commits, artifacts and charts the run ships.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	SourcesUsed []SourceRevision `json:"sourcesUsed,omitempty"`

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

	// deletionStageStatus lists the clusters that have the Placement's objects but were no longer selected
	// when the run initialized. They lose it after the last stage. It is absent when there are none.
	// +optional
	DeletionStageStatus *StageStatus `json:"deletionStageStatus,omitempty"`

	// rollback is present once the run has turned back. From then on, a cluster that is Updating
	// is returning to its earlier content.
	// +optional
	Rollback *RollbackStatus `json:"rollback,omitempty"`
}

// CatchUpStatus says what a catch-up run's plan rests on.
type CatchUpStatus struct {
	// releaseTime is the initializedTime of the release that it ships.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$`
	ReleaseTime metav1.MicroTime `json:"releaseTime"`

	// lastRunUID is that of the Placement's lastRun. The run is Stale if another takes the Placement
	// before it has begun.
	// +optional
	LastRunUID types.UID `json:"lastRunUID,omitempty"`
}

// RollbackStatus says why a run turned back.
type RollbackStatus struct {
	// startTime is when the rollback began.
	// +required
	StartTime metav1.Time `json:"startTime"`

	// cause is the failure that set it off.
	// +required
	Cause string `json:"cause"`
}

// UpdateRunList is a list of UpdateRuns.
// +kubebuilder:object:root=true
type UpdateRunList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []UpdateRun `json:"items"`
}
