package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// PlacementFinalizer keeps a Placement until its deletionPolicy has been carried out.
const PlacementFinalizer = "fleet.sluice.dev/placement"

// Condition types of a Placement.
const (
	// PlacementConditionReady is True unless the Placement is being deleted. Under the runPolicy
	// Automatic, it follows UpToDate.
	PlacementConditionReady = "Ready"
	// PlacementConditionSourcesReady is True while every source can be fetched and built.
	PlacementConditionSourcesReady = "SourcesReady"
	// PlacementConditionUpToDate is True while every selected cluster that is schedulable holds the
	// sources' content, and has been healthy on it.
	PlacementConditionUpToDate = "UpToDate"
	// PlacementConditionStalled is present, and True, when an Automatic Placement needs a person.
	PlacementConditionStalled = "Stalled"
)

// Reasons for UpToDate, which also uses NoTargets, NotStarted, Stopped, RolledBack, and the reasons
// of SourcesReady and of a run that is Pending or Waiting.
const (
	ReasonUpToDate       = "UpToDate"
	ReasonReadingSources = "ReadingSources"
	ReasonNeedsRun       = "NeedsRun"
	ReasonCreatingRun    = "CreatingRun"
	ReasonRunFailed      = "RunFailed"
	ReasonCatchingUp     = "CatchingUp"
	ReasonTargetsBehind  = "TargetsBehind"
	ReasonTargetsFailed  = "TargetsFailed"
	ReasonSuspended      = "Suspended"
)

// Reasons for SourcesReady, which also uses SourceNotFound, InvalidManifests and InvalidValues. A run's Initialized uses all but the first.
const (
	ReasonFetched            = "Fetched"
	ReasonSourceUnreachable  = "SourceUnreachable"
	ReasonSourceUnauthorized = "SourceUnauthorized"
	ReasonSourceRateLimited  = "SourceRateLimited"
	ReasonUnknownHostKey     = "UnknownHostKey"
	ReasonAddressRefused     = "AddressRefused"
	ReasonInvalidSource      = "InvalidSource"
)

// PlacementStatus says what a Placement's sources have now, and records the lock that lets one run at
// a time change its clusters.
type PlacementStatus struct {
	// observedGeneration is the generation that this status describes.
	// +optional
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions are Ready, SourcesReady, UpToDate and Stalled.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// content is what the sources had when they could last be built.
	// +optional
	Content *SourceContent `json:"content,omitempty"`

	// sources say which commits, artifacts and charts that was.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Sources []SourceRevision `json:"sources,omitempty"`

	// version is spec.version, or else that of the first of those sources.
	// +optional
	Version string `json:"version,omitempty"`

	// activeRun names the run that holds the lock, from its start to its end, stopped or not.
	// +optional
	ActiveRun string `json:"activeRun,omitempty"`

	// lastRun is the run that most recently took the Placement. A run that initialized before it
	// fails as Stale.
	// +optional
	LastRun *RunRecord `json:"lastRun,omitempty"`

	// catchUpRun is the catch-up run that is under way. It has a lock of its own, and no other run
	// takes the Placement until it has ended.
	// +optional
	CatchUpRun *RunRecord `json:"catchUpRun,omitempty"`

	// lastRelease is what a cluster catches up to.
	// +optional
	LastRelease *Release `json:"lastRelease,omitempty"`

	// lastAttempt is the last change that has had a run.
	// +optional
	LastAttempt *Attempt `json:"lastAttempt,omitempty"`

	// upToDate is the selected clusters that hold the sources' content out of all, such as `2/5`. While
	// a run is under way, it changes only with the run's phase.
	// +optional
	UpToDate string `json:"upToDate,omitempty"`
}

// RunRecord identifies an UpdateRun, also after it is deleted.
type RunRecord struct {
	// name of the run.
	// +required
	Name string `json:"name"`

	// uid of the run.
	// +required
	UID types.UID `json:"uid"`

	// initializedTime is when the run fixed its plan.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$`
	InitializedTime metav1.MicroTime `json:"initializedTime"`
}
