package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// UpdateWindowConditionReady is False for a window that cannot be read, and so holds all that it selects.
const UpdateWindowConditionReady = "Ready"

// ReasonUnknownTimeZone is one for an UpdateWindow's Ready, which also uses Ready and InvalidSelector.
const ReasonUnknownTimeZone = "UnknownTimeZone"

// UpdateWindow says when runs may admit some clusters. All that select a cluster must be open. A change
// holds at once, also for runs that are under way. Rollbacks and the correction of drift are exempt.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=sluice
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="metadata.name must be at most 63 characters"
// +kubebuilder:printcolumn:name="Time Zone",type=string,JSONPath=`.spec.timeZone`,priority=1
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type UpdateWindow struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says whom it selects, and when it is open.
	// +required
	Spec UpdateWindowSpec `json:"spec"`

	// status says whether the manager can read it.
	// +optional
	// +kubebuilder:default={}
	Status UpdateWindowStatus `json:"status,omitzero"`
}

// UpdateWindowSpec says whom a window selects, and when it is open.
type UpdateWindowSpec struct {
	// targetSelector picks SyncTargets by label. `{}` picks every one in the namespace.
	// +required
	// +kubebuilder:validation:XValidation:rule="!has(self.matchLabels) || self.matchLabels.all(key, !format.qualifiedName().validate(key).hasValue())",message="a key in matchLabels is not that of a label"
	TargetSelector LabelSelector `json:"targetSelector"`

	// placementSelector picks Placements by label. The default is every one in the namespace.
	// +optional
	// +kubebuilder:validation:XValidation:rule="!has(self.matchLabels) || self.matchLabels.all(key, !format.qualifiedName().validate(key).hasValue())",message="a key in matchLabels is not that of a label"
	PlacementSelector LabelSelector `json:"placementSelector,omitzero"`

	// allow are the times of the week at which it is open. With none, it is open but for its freezes.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	Allow []WeeklyPeriod `json:"allow,omitempty"`

	// timeZone is the one that allow is in. The default is each cluster's own.
	// +optional
	TimeZone TimeZone `json:"timeZone,omitempty"`

	// freezes close it, whatever allow says.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=100
	Freezes []Freeze `json:"freezes,omitempty"`
}

// WeeklyPeriod goes by the wall clock, also on the days that the clocks change.
// +kubebuilder:validation:XValidation:rule="self.start != self.end",message="must differ from start; a whole day is from 00:00 to 24:00",fieldPath=".end"
type WeeklyPeriod struct {
	// days are those on which it starts. The default is every day.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=7
	Days []Weekday `json:"days,omitempty"`

	// start is its first minute, such as "22:00".
	// +required
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([01][0-9]|2[0-3]):[0-5][0-9]$')",message="must be a time from 00:00 to 23:59, with two digits for the hour"
	Start TimeOfDay `json:"start"`

	// end is the first minute after it. One that is earlier than start is on the next day.
	// +required
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(([01][0-9]|2[0-3]):[0-5][0-9]|24:00)$')",message="must be a time from 00:00 to 24:00, with two digits for the hour"
	End TimeOfDay `json:"end"`
}

// TimeOfDay is an hour and a minute, such as "04:30".
type TimeOfDay string

// Weekday is the first three letters of a day's name.
// +kubebuilder:validation:Enum=Mon;Tue;Wed;Thu;Fri;Sat;Sun
type Weekday string

// TimeZone is a name from the tz database, such as Europe/Berlin.
// +kubebuilder:validation:MaxLength=64
type TimeZone string

// Freeze is one stretch of time in which a window is closed.
// +kubebuilder:validation:XValidation:rule="self.from < self.until",message="must be later than from",fieldPath=".until"
type Freeze struct {
	// from is when it begins, such as "2026-12-20T00:00:00Z".
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`T[0-9:]{8}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	From metav1.Time `json:"from"`

	// until is when it ends.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`T[0-9:]{8}(\.[0-9]+)?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	Until metav1.Time `json:"until"`

	// reason is repeated by the runs that wait.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Reason string `json:"reason,omitempty"`
}

// UpdateWindowStatus says whether the manager can read a window.
type UpdateWindowStatus struct {
	// observedGeneration is the generation that this status describes.
	// +optional
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions has Ready.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// UpdateWindowList is a list of UpdateWindows.
// +kubebuilder:object:root=true
type UpdateWindowList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []UpdateWindow `json:"items"`
}
