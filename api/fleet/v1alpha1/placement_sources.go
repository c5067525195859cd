package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Source is one place to read manifests or a chart from.
// +kubebuilder:validation:XValidation:rule="[has(self.configMapRef), has(self.inline), has(self.secretRef), has(self.git), has(self.oci), has(self.chart)].exists_one(set, set)",message="set exactly one of configMapRef, inline, secretRef, git, oci and chart"
// +kubebuilder:validation:XValidation:rule="!has(self.helm) || !has(self.inline)",message="an inline source cannot be a chart",fieldPath=".helm"
type Source struct {
	// configMapRef reads every key of a ConfigMap's data and binaryData, sorted by name. A value
	// may be gzipped. A single key that ends in `.tgz` is a packaged chart.
	// +optional
	ConfigMapRef *ConfigMapReference `json:"configMapRef,omitempty"`

	// inline is YAML or JSON text, with any number of documents.
	// +optional
	// +kubebuilder:validation:MinLength=1
	Inline string `json:"inline,omitempty"`

	// secretRef reads a Secret as configMapRef reads a ConfigMap. Its objects are encrypted in
	// snapshots, and masked in diffs.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`

	// git reads a path of a Git repository.
	// +optional
	Git *GitSource `json:"git,omitempty"`

	// oci reads a path of an artifact in an OCI registry.
	// +optional
	OCI *OCISource `json:"oci,omitempty"`

	// chart reads a Helm chart from a chart repository or an OCI registry.
	// +optional
	Chart *ChartSource `json:"chart,omitempty"`

	// helm has the release name and the values, for any source that is a chart.
	// +optional
	Helm *HelmOptions `json:"helm,omitempty"`
}

// ConfigMapReference names a ConfigMap in the same namespace.
type ConfigMapReference struct {
	// name of the ConfigMap.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Name string `json:"name"`
}

// SecretReference names a Secret in the same namespace.
type SecretReference struct {
	// name of the Secret.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Name string `json:"name"`
}

// FetchOptions say how a server is asked.
type FetchOptions struct {
	// secretRef has the credentials: `username` and `password`, `bearerToken`, or `.dockerconfigjson`;
	// `identity` and `known_hosts` for SSH; `ca.crt`, `tls.crt` and `tls.key` for TLS.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`

	// interval is how often the server is asked for changes. A new run always asks.
	// +optional
	// +kubebuilder:default="1m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 90s, 10m or 1h30m"
	Interval *metav1.Duration `json:"interval,omitempty"`
}

// GitSource is a path of a Git repository.
type GitSource struct {
	// url is `https://host/repository`, `ssh://user@host/repository` or `user@host:repository`.
	// +required
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^(https?://[^/@]+(/|$)|ssh://([^/@:]+@)?[^/@]+/|[^/@:]+@[^/@:]+:)')",message="must be https://host/repository, ssh://user@host/repository or user@host:repository; credentials belong in secretRef"
	URL string `json:"url"`

	// ref is a branch, a tag or a full commit hash. The default is the repository's HEAD.
	// +optional
	// +kubebuilder:validation:MaxLength=255
	Ref string `json:"ref,omitempty"`

	// path is a chart, a kustomization, a file of manifests, or a folder whose manifests are all read.
	// The default is the repository's root.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Path string `json:"path,omitempty"`

	FetchOptions `json:",inline"`
}

// OCISource is a path of an artifact in an OCI registry.
type OCISource struct {
	// url is `oci://host/repository`, without a tag.
	// +required
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^oci://[^/@]+/[^:@]+$')",message="must be oci://host/repository; a tag belongs in ref, and credentials in secretRef"
	URL string `json:"url"`

	// ref is a tag, or a digest such as `sha256:...`. The default is `latest`.
	// +optional
	// +kubebuilder:validation:MaxLength=255
	Ref string `json:"ref,omitempty"`

	// path is read as that of a Git source is.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Path string `json:"path,omitempty"`

	FetchOptions `json:",inline"`
}

// ChartSource is a published Helm chart.
type ChartSource struct {
	// repository is the `https://` URL of a chart repository, or an `oci://` URL without the chart's name.
	// +required
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:XValidation:rule="self.matches('^(https?|oci)://[^/@]+(/|$)')",message="must start with https:// or oci://; credentials belong in secretRef"
	Repository string `json:"repository"`

	// name of the chart.
	// +required
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9][-._A-Za-z0-9]*$`
	Name string `json:"name"`

	// version is exact, or a range such as `1.21.x`, of which the highest is taken. The default is the
	// highest that is no prerelease.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Version string `json:"version,omitempty"`

	FetchOptions `json:",inline"`
}

// HelmOptions say how a chart is rendered. Its namespace is the Placement's defaultNamespace.
type HelmOptions struct {
	// releaseName is `.Release.Name`. The default is the Placement's name.
	// +optional
	// +kubebuilder:validation:MaxLength=53
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	ReleaseName string `json:"releaseName,omitempty"`

	// valuesFrom are merged over the chart's own values, in order.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=20
	ValuesFrom []ValuesSource `json:"valuesFrom,omitempty"`

	// values are merged last. They may use variables. Whoever can read the Placement can read them.
	// +optional
	Values *runtime.RawExtension `json:"values,omitempty"`
}

// ValuesSource is one place to read a chart's values from.
// +kubebuilder:validation:XValidation:rule="[has(self.configMapRef), has(self.secretRef), has(self.path)].exists_one(set, set)",message="set exactly one of configMapRef, secretRef and path"
type ValuesSource struct {
	// configMapRef reads every key of a ConfigMap as a file of values, sorted by name.
	// +optional
	ConfigMapRef *ConfigMapReference `json:"configMapRef,omitempty"`

	// secretRef reads a Secret likewise. An object that contains one of its values is masked in diffs.
	// +optional
	SecretRef *SecretReference `json:"secretRef,omitempty"`

	// path is a file of the same source, relative to the chart's folder.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=1024
	Path string `json:"path,omitempty"`
}

// SourceRevision says what a source was when it was read.
type SourceRevision struct {
	// index is the source's position in the Placement, from 0.
	// +required
	Index int32 `json:"index"`

	// url is the server's, for a source that has one.
	// +optional
	// +kubebuilder:validation:MaxLength=2400
	URL string `json:"url,omitempty"`

	// revision is the commit, or the digest of the artifact or the packaged chart.
	// +optional
	// +kubebuilder:validation:MaxLength=255
	Revision string `json:"revision,omitempty"`

	// version is the chart's version, or else the tag, or else the start of the revision.
	// +optional
	// +kubebuilder:validation:MaxLength=255
	Version string `json:"version,omitempty"`
}
