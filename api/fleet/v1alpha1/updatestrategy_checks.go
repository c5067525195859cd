package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// MetricTask asks Prometheus about each cluster, again and again for some time.
// +kubebuilder:validation:XValidation:rule="has(self.service) != has(self.address)",message="set exactly one of service and address"
// +kubebuilder:validation:XValidation:rule="has(self.address) || !has(self.secretRef)",message="goes with address; a service is reached with the cluster's own credentials",fieldPath=".secretRef"
type MetricTask struct {
	// service is a Prometheus on the cluster itself. It is reached through the cluster's API server.
	// +optional
	Service *MetricService `json:"service,omitempty"`

	// address is the URL of a server with Prometheus' query API, as the syncer's pod reaches it.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:XValidation:rule="self.matches('^https?://[^/@?# ]+(/[^?# ]*)?$') && isURL(self)",message="must be a URL such as https://thanos.example.com, without a password or a query"
	Address string `json:"address,omitempty"`

	// secretRef names a Secret with credentials for address: username and password, or bearerToken, and
	// ca.crt, tls.crt and tls.key. They are sent to the syncer of each cluster that is checked.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`

	// initialDelay comes before the first sample. A query over the last 2m needs as long to see nothing of the release before.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$') && duration(self) >= duration('0s')",message="must be a duration, such as 90s, 10m or 1h30m"
	InitialDelay *metav1.Duration `json:"initialDelay,omitempty"`

	// duration is how long the samples must pass. Time without an answer does not count. Without it,
	// one sample decides.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 90s, 10m or 1h30m"
	Duration *metav1.Duration `json:"duration,omitempty"`

	// interval is the time from one sample to the next.
	// +optional
	// +kubebuilder:default="30s"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 90s, 10m or 1h30m"
	Interval *metav1.Duration `json:"interval,omitempty"`

	// failureLimit is how many samples may fail without failing the cluster. The default is 0.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	FailureLimit int32 `json:"failureLimit,omitempty"`

	// noData says what a query counts as that returns no series. The default is Wait.
	// +optional
	NoData NoDataPolicy `json:"noData,omitempty"`

	// queries make up one sample. It passes if all of them do.
	// +required
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=10
	Queries []MetricQuery `json:"queries"`
}

// MetricService names a Service on a member.
type MetricService struct {
	// namespace of the Service.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace"`

	// name of the Service.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// port is one of the Service's, which serves plain HTTP.
	// +optional
	// +kubebuilder:default=9090
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`

	// path comes before `/api/v1/query`, such as `/prometheus`.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:Pattern=`^(/[-_A-Za-z0-9]+)*/?$`
	Path string `json:"path,omitempty"`
}

// MetricQuery is a query, and the range that each of its series must be in.
// +kubebuilder:validation:XValidation:rule="has(self.min) || has(self.max)",message="needs a threshold: set min, max or both"
// +kubebuilder:validation:XValidation:rule="!has(self.min) || !has(self.max) || double(self.min) <= double(self.max)",message="must not be above max",fieldPath=".min"
type MetricQuery struct {
	// name tells the query from the others in messages.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?$`
	Name string `json:"name"`

	// query is PromQL that returns a number, or one for each series. A variable such as `${target.name}`
	// is escaped for the string or the regular expression that it is in.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Query string `json:"query"`

	// min is the lowest value that passes.
	// +optional
	Min Threshold `json:"min,omitempty"`

	// max is the highest value that passes.
	// +optional
	Max Threshold `json:"max,omitempty"`
}

// Threshold is a number in quotes, such as "0.01" or "1e6".
// +kubebuilder:validation:MaxLength=32
// +kubebuilder:validation:Pattern=`^-?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?$`
type Threshold string

// NoDataPolicy is Wait, or Pass. Neither lets NaN, an infinity or a server that does not answer pass.
// +kubebuilder:validation:Enum=Wait;Pass
type NoDataPolicy string

// The policies for a query without series.
const (
	NoDataWait NoDataPolicy = "Wait"
	NoDataPass NoDataPolicy = "Pass"
)

// JobTask runs a Job once on each cluster. The cluster passes if the Job completes.
type JobTask struct {
	// namespace is where the Job runs. It must exist on the cluster.
	// +required
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Namespace string `json:"namespace"`

	// timeout is how long the Job has. After it, the cluster fails.
	// +optional
	// +kubebuilder:default="5m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 90s, 10m or 1h30m"
	Timeout *metav1.Duration `json:"timeout,omitempty"`

	// template is the Job's spec, and may use variables such as `${target.name}`. Its backoffLimit defaults to 0, and its
	// pod's restartPolicy to Never.
	// +required
	// +kubebuilder:pruning:PreserveUnknownFields
	Template runtime.RawExtension `json:"template"`
}
