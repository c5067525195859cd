package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// NotifierConditionReady is False while a Notifier cannot send. Its messages wait.
const NotifierConditionReady = "Ready"

// Reasons for a Notifier's Ready, which also uses Ready, AddressRefused and UnknownPolicy.
const (
	ReasonSecretNotFound = "SecretNotFound"
	ReasonInvalidSecret  = "InvalidSecret"
	ReasonSendFailed     = "SendFailed"
)

// Notifier tells a webhook about the runs and the clusters of its namespace. Each message is sent at least
// once, and in order.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=sluice
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="metadata.name must be at most 63 characters"
// +kubebuilder:printcolumn:name="Format",type=string,JSONPath=`.spec.format`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Last Sent",type=date,JSONPath=`.status.lastSentTime`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Notifier struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says whom to tell, and about what.
	// +required
	Spec NotifierSpec `json:"spec"`

	// status has the messages that are still to be sent.
	// +optional
	// +kubebuilder:default={}
	Status NotifierStatus `json:"status,omitzero"`
}

// NotifierSpec says whom to tell, and about what.
type NotifierSpec struct {
	// secretRef names a Secret with the webhook's URL in `address`. With `hmacKey`, each request is
	// signed. It may also have bearerToken, username and password, ca.crt, tls.crt and tls.key.
	// +required
	SecretRef SecretReference `json:"secretRef"`

	// format is that of the requests.
	// +required
	Format NotificationFormat `json:"format"`

	// placementSelector picks the Placements whose runs and clusters it reports. The default is every run and
	// every SyncTarget of the namespace.
	// +optional
	// +kubebuilder:validation:XValidation:rule="!has(self.matchLabels) || self.matchLabels.all(key, !format.qualifiedName().validate(key).hasValue())",message="a key in matchLabels is not that of a label"
	PlacementSelector LabelSelector `json:"placementSelector,omitzero"`

	// events are those to report. The default is all.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	Events []NotificationEvent `json:"events,omitempty"`
}

// NotificationFormat is Slack, for an incoming webhook, or CloudEvents, as JSON in structured mode.
// +kubebuilder:validation:Enum=Slack;CloudEvents
type NotificationFormat string

// The formats.
const (
	FormatSlack       NotificationFormat = "Slack"
	FormatCloudEvents NotificationFormat = "CloudEvents"
)

// NotificationEvent is what a message is about.
// +kubebuilder:validation:Enum=ApprovalNeeded;RunStarted;RunStopped;RunSucceeded;RunFailed;TargetLost;TargetRecovered
type NotificationEvent string

// The events.
const (
	NotifyApprovalNeeded  NotificationEvent = "ApprovalNeeded"
	NotifyRunStarted      NotificationEvent = "RunStarted"
	NotifyRunStopped      NotificationEvent = "RunStopped"
	NotifyRunSucceeded    NotificationEvent = "RunSucceeded"
	NotifyRunFailed       NotificationEvent = "RunFailed"
	NotifyTargetLost      NotificationEvent = "TargetLost"
	NotifyTargetRecovered NotificationEvent = "TargetRecovered"
)

// NotifierStatus has the messages that are still to be sent.
type NotifierStatus struct {
	// observedGeneration is the generation that the conditions describe.
	// +optional
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions has Ready.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// pending are the messages that the receiver has not accepted yet, oldest first.
	// +optional
	// +listType=atomic
	Pending []Notification `json:"pending,omitempty"`

	// lastSentTime is when the receiver last accepted one.
	// +optional
	LastSentTime *metav1.Time `json:"lastSentTime,omitempty"`

	// retry is present while the first of pending has failed.
	// +optional
	Retry *NotifierRetry `json:"retry,omitempty"`

	// observed is what the manager has seen so far, so that it reports each change once.
	// +optional
	Observed NotifierObservations `json:"observed,omitzero"`
}

// Notification is one message.
type Notification struct {
	// id is the same each time that the message is sent, and no other has it.
	// +required
	ID string `json:"id"`

	// event is what it is about.
	// +required
	Event NotificationEvent `json:"event"`

	// time is when that happened.
	// +required
	Time metav1.Time `json:"time"`

	// placementName is the run's.
	// +optional
	PlacementName string `json:"placementName,omitempty"`

	// runName is absent in a message about clusters.
	// +optional
	RunName string `json:"runName,omitempty"`

	// version is what the run ships.
	// +optional
	Version string `json:"version,omitempty"`

	// targetNames are the first five of the clusters that were lost, or have recovered.
	// +optional
	// +listType=atomic
	TargetNames []string `json:"targetNames,omitempty"`

	// targetCount is how many those are in all.
	// +optional
	TargetCount int64 `json:"targetCount,omitempty"`

	// cause says why, for people.
	// +optional
	Cause string `json:"cause,omitempty"`
}

// NotifierRetry says when a message is sent again. A change to the Notifier or its Secret ends the wait.
type NotifierRetry struct {
	// time is when.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$`
	Time metav1.MicroTime `json:"time"`

	// failures counts those in a row.
	// +required
	Failures int64 `json:"failures"`

	// secretVersion is the resourceVersion of the Secret that was tried.
	// +required
	SecretVersion string `json:"secretVersion"`
}

// NotifierObservations are what the manager has seen of the runs and the clusters.
type NotifierObservations struct {
	// messageCount is how many messages there have been.
	// +optional
	MessageCount int64 `json:"messageCount,omitempty"`

	// since is the time before which all that happened has been seen. The default is the Notifier's creation.
	// +optional
	Since *metav1.Time `json:"since,omitempty"`

	// runs are those that have begun, and had not ended by then.
	// +optional
	// +mapType=atomic
	Runs map[types.UID]ObservedRun `json:"runs,omitempty"`

	// targets are the SyncTargets that are not Ready, or were not a short time ago, by name.
	// +optional
	// +mapType=atomic
	Targets map[string]ObservedTarget `json:"targets,omitempty"`

	// lostReportTime is when those that are Down or Flapping are reported, in one message.
	// +optional
	LostReportTime *metav1.Time `json:"lostReportTime,omitempty"`
}

// ObservedRun is how a run stood.
type ObservedRun struct {
	// event is the last of RunStarted, RunStopped, RunSucceeded and RunFailed.
	// +required
	Event NotificationEvent `json:"event"`

	// approvalRequestName is that of its last ApprovalNeeded.
	// +optional
	ApprovalRequestName string `json:"approvalRequestName,omitempty"`
}

// ObservedTarget is Down, Back, Flapping or Lost.
type ObservedTarget string

// What has been seen of a SyncTarget.
const (
	// TargetDown is not Ready, and has not been reported yet.
	TargetDown ObservedTarget = "Down"
	// TargetBack was Ready again before it was reported.
	TargetBack ObservedTarget = "Back"
	// TargetFlapping was Back, and then not Ready again. It is reported, however it stands by then.
	TargetFlapping ObservedTarget = "Flapping"
	// TargetLost has been reported.
	TargetLost ObservedTarget = "Lost"
)

// NotifierList is a list of Notifiers.
// +kubebuilder:object:root=true
type NotifierList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Notifier `json:"items"`
}
