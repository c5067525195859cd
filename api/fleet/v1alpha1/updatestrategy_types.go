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

	// timeout is how long each cluster has to turn healthy, and how long the run waits for a
	// cluster that is not Ready.
	// +optional
	// +kubebuilder:default="10m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 90s, 10m or 1h30m"
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// allowEmpty passes over this stage when it takes no cluster. By default the run stays
	// Pending instead, so that a mistyped canary label cannot send a release straight to production.
	// +optional
	AllowEmpty bool `json:"allowEmpty,omitempty"`
}

// UpdateStrategyList is a list of UpdateStrategies.
// +kubebuilder:object:root=true
type UpdateStrategyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []UpdateStrategy `json:"items"`
}
