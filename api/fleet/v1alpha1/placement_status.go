package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// PlacementFinalizer keeps a Placement until its deletionPolicy has been carried out.
const PlacementFinalizer = "fleet.sluice.dev/placement"

// PlacementConditionReady is True unless the Placement is being deleted. It says nothing of the
// clusters: runs and Deliveries do.
const PlacementConditionReady = "Ready"

// PlacementConditionSourcesReady is True while every git, oci and chart source can be fetched and
// built. A Placement without such a source does not have it.
const PlacementConditionSourcesReady = "SourcesReady"

// Reasons for SourcesReady, which also uses SourceNotFound. A run's Initialized uses all but the first.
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

	// conditions are Ready, which says what a deletion is waiting for, and SourcesReady.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// sources are the git, oci and chart sources, as they were when all could last be fetched.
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
