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

// PlacementStatus records the lock that lets one run at a time change a Placement's clusters.
type PlacementStatus struct {
	// observedGeneration is the generation that this status describes.
	// +optional
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions has Ready, which says what a deletion is waiting for.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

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
