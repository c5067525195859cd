package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// CheckConditionPassed is Unknown until a Check has its result, which then never changes.
const CheckConditionPassed = "Passed"

// Reasons for Passed while it is Unknown. It also uses AddressRefused, MemberUnreachable and UnknownTaskType.
const (
	ReasonSampling              = "Sampling"
	ReasonNoData                = "NoData"
	ReasonQueryFailed           = "QueryFailed"
	ReasonWaitingForCredentials = "WaitingForCredentials"
	ReasonJobNotCreated         = "JobNotCreated"
	ReasonJobRunning            = "JobRunning"
	ReasonCancelled             = "Cancelled"
)

// Reasons for a Check's result. With InvalidCheck and JobLost, False says nothing about the cluster.
const (
	ReasonPassed            = "Passed"
	ReasonThresholdExceeded = "ThresholdExceeded"
	ReasonJobFailed         = "JobFailed"
	ReasonInvalidCheck      = "InvalidCheck"
	ReasonJobLost           = "JobLost"
)

// Check asks one syncer to carry out a run's Metric or Job task, and carries its report. Sluice writes it.
// One that has passed is deleted when a later run takes the Placement, and any other goes with its run.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=sluice
// +kubebuilder:selectablefield:JSONPath=`.spec.runName`
// +kubebuilder:selectablefield:JSONPath=`.spec.targetName`
// +kubebuilder:printcolumn:name="Run",type=string,JSONPath=`.spec.runName`
// +kubebuilder:printcolumn:name="Target",type=string,JSONPath=`.spec.targetName`
// +kubebuilder:printcolumn:name="Side",type=string,JSONPath=`.spec.side`,priority=1
// +kubebuilder:printcolumn:name="Stage",type=string,JSONPath=`.spec.stageName`,priority=1
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Passed")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Passed")].message`
type Check struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is the task, with the cluster's variables replaced.
	// +required
	Spec CheckSpec `json:"spec"`

	// status is the syncer's report.
	// +optional
	// +kubebuilder:default={}
	Status CheckStatus `json:"status,omitzero"`
}

// CheckSpec is one task of one run, for one cluster. Only credentials and cancelled can change.
// +kubebuilder:validation:XValidation:rule="self.runName == oldSelf.runName && self.runUID == oldSelf.runUID && self.stageName == oldSelf.stageName && self.side == oldSelf.side && self.targetName == oldSelf.targetName && self.type == oldSelf.type",message="runName, runUID, stageName, side, targetName and type cannot be changed"
type CheckSpec struct {
	// runName is the run that asks. A run ships one snapshot, so a result is about that content alone.
	// +required
	// +kubebuilder:validation:MaxLength=63
	RunName string `json:"runName"`

	// runUID tells that run from others that had its name.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=128
	RunUID types.UID `json:"runUID"`

	// stageName is the stage.
	// +required
	// +kubebuilder:validation:MaxLength=63
	StageName string `json:"stageName"`

	// side says whether the task is before or after the stage.
	// +required
	Side StageSide `json:"side"`

	// targetName is the SyncTarget.
	// +required
	// +kubebuilder:validation:MaxLength=63
	TargetName string `json:"targetName"`

	// type is Metric or Job.
	// +required
	Type TaskType `json:"type"`

	// metric has the queries as they are sent.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	Metric *MetricTask `json:"metric,omitempty"`

	// job has the Job's spec.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot be changed"
	Job *JobTask `json:"job,omitempty"`

	// allowInsecureAddresses is the manager's flag of that name.
	// +optional
	AllowInsecureAddresses bool `json:"allowInsecureAddresses,omitempty"`

	// credentials are those of metric.secretRef, until the Check has ended.
	// +optional
	Credentials *CheckCredentials `json:"credentials,omitempty"`

	// cancelled says that the run no longer waits for a result.
	// +optional
	Cancelled bool `json:"cancelled,omitempty"`
}

// CheckCredentials are a Secret's, for a syncer, which may not read it.
type CheckCredentials struct {
	// secretVersion is the resourceVersion of the Secret that they are from.
	// +required
	SecretVersion string `json:"secretVersion"`

	// formatVersion says what data has. In format 1, it is JSON.
	// +required
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2147483647
	FormatVersion int32 `json:"formatVersion"`

	// data is encrypted with a key that only the manager and this cluster's syncer may read.
	// +required
	Data []byte `json:"data"`
}

// CheckStatus is a syncer's report.
type CheckStatus struct {
	// observedGeneration is the generation that this report is about.
	// +optional
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions has Passed, once the syncer has begun.
	// +optional
	// +listType=map
	// +listMapKey=type
	// +kubebuilder:validation:MaxItems=16
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// metric is about a Metric task.
	// +optional
	Metric MetricStatus `json:"metric,omitzero"`

	// job is about a Job task.
	// +optional
	Job JobStatus `json:"job,omitzero"`
}

// MetricStatus says what the samples have shown so far.
type MetricStatus struct {
	// startTime is when the initialDelay began, by the syncer's clock.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$`
	StartTime *metav1.MicroTime `json:"startTime,omitempty"`

	// sampledMilliseconds is how much of the duration is over. Only the time between two answers in a row counts.
	// +optional
	SampledMilliseconds int64 `json:"sampledMilliseconds,omitempty"`

	// answeredSamples counts those in which each query has passed or failed.
	// +optional
	AnsweredSamples int64 `json:"answeredSamples,omitempty"`

	// failedSamples counts against failureLimit.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	FailedSamples int32 `json:"failedSamples,omitempty"`

	// queries are as of the last sample.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	Queries []QueryStatus `json:"queries,omitempty"`

	// samples are the last 30, oldest first.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=30
	Samples []MetricSample `json:"samples,omitempty"`
}

// QueryStatus is one query's part of a sample.
type QueryStatus struct {
	// name is the query's.
	// +required
	Name string `json:"name"`

	// query is as it was sent.
	// +required
	Query string `json:"query"`

	// result is Pass, Fail or NoAnswer.
	// +required
	Result QueryResult `json:"result"`

	// value is that of the series that is furthest past a threshold, or else nearest to one. It is absent without any series.
	// +optional
	Value string `json:"value,omitempty"`

	// series has that one's labels.
	// +optional
	Series string `json:"series,omitempty"`
}

// QueryResult is Pass, Fail or NoAnswer.
type QueryResult string

// The results of a query.
const (
	QueryPass     QueryResult = "Pass"
	QueryFail     QueryResult = "Fail"
	QueryNoAnswer QueryResult = "NoAnswer"
)

// MetricSample has the values of one sample.
type MetricSample struct {
	// time is when it ended, by the syncer's clock.
	// +required
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$`
	Time metav1.MicroTime `json:"time"`

	// values are in the order of the queries. That of one without a series is empty.
	// +required
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=10
	Values []string `json:"values"`
}

// JobStatus says what has become of a Check's Job. It has the Check's name.
type JobStatus struct {
	// uid is the Job's, once it was created. No second one is.
	// +optional
	UID types.UID `json:"uid,omitempty"`

	// startTime is when the syncer first saw it, by the syncer's clock.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Format=date-time
	// +kubebuilder:validation:Pattern=`T[0-9:]{8}\.[0-9]{6}(Z|[+-][0-9:]{5})$`
	StartTime *metav1.MicroTime `json:"startTime,omitempty"`

	// log is the end of its newest pod's, on one line, without the values of that pod's Secrets.
	// +optional
	Log string `json:"log,omitempty"`

	// deleted says that the syncer has cleaned up.
	// +optional
	Deleted bool `json:"deleted,omitempty"`
}

// CheckList is a list of Checks.
// +kubebuilder:object:root=true
type CheckList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Check `json:"items"`
}
