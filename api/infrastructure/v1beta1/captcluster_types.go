package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// CAPTCluster is a Cluster API infrastructure cluster. Its VPC is built from a WorkspaceTemplate,
// and only while a Cluster owns it or names it in `spec.infrastructureRef`.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=sluice;cluster-api
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1beta1";"clusterctl.cluster.x-k8s.io="
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="metadata.name must be at most 63 characters"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Region",type=string,JSONPath=`.spec.region`
// +kubebuilder:printcolumn:name="VPC",type=string,JSONPath=`.status.vpcId`
// +kubebuilder:printcolumn:name="Paused",type=string,JSONPath=`.status.conditions[?(@.type=="Paused")].status`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type CAPTCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says where the VPC comes from.
	// +kubebuilder:validation:XValidation:rule="self.region == oldSelf.region",message="cannot be changed; create another CAPTCluster",fieldPath=".region"
	// +kubebuilder:validation:XValidation:rule="has(self.existingVpcId) == has(oldSelf.existingVpcId) && (!has(self.existingVpcId) || self.existingVpcId == oldSelf.existingVpcId)",message="cannot be set, changed or removed later; create another CAPTCluster",fieldPath=".existingVpcId"
	Spec CAPTClusterSpec `json:"spec"`

	// status says whether the VPC exists, and what it is waiting for.
	// +optional
	// +kubebuilder:default={}
	Status CAPTClusterStatus `json:"status,omitzero"`
}

// CAPTClusterSpec says where a VPC comes from.
// +kubebuilder:validation:XValidation:rule="has(self.vpcTemplateRef) != has(self.existingVpcId)",message="give exactly one of vpcTemplateRef and existingVpcId"
// +kubebuilder:validation:XValidation:rule="!has(self.existingVpcId) || !has(self.retainVpcOnDelete) || !self.retainVpcOnDelete",message="is only for vpcTemplateRef; an existing VPC is never destroyed",fieldPath=".retainVpcOnDelete"
type CAPTClusterSpec struct {
	// region is the AWS region, such as us-west-2. It reaches the provider as AWS_REGION, and
	// cannot be changed.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]+(-[a-z0-9]+)*$`
	Region string `json:"region"`

	// vpcTemplateRef names the WorkspaceTemplate that builds the VPC. Its module must have the
	// output `vpc_id`. Naming another one later gives a plan.
	// +optional
	VPCTemplateRef *Reference `json:"vpcTemplateRef,omitempty"`

	// existingVpcId is a VPC to use instead. Sluice neither checks, changes nor destroys it.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^vpc-[-0-9a-z]+$`
	ExistingVPCID string `json:"existingVpcId,omitempty"`

	// vpcConfig tunes the VPC that vpcTemplateRef builds.
	// +optional
	VPCConfig *VPCConfig `json:"vpcConfig,omitempty"`

	// retainVpcOnDelete keeps the VPC and its state when this object or its Cluster goes. A later
	// CAPTCluster of the same name takes them over.
	// +optional
	RetainVPCOnDelete bool `json:"retainVpcOnDelete,omitempty"`

	// variables are passed to the template, beside `cluster_name`, `vpc_name` and `region`.
	// `environment` is `production` unless it is given. A change gives a plan.
	// +optional
	// +kubebuilder:validation:MaxProperties=100
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.matches('^[A-Za-z_][-A-Za-z0-9_]*$'))",message="a name has letters, digits, _ and -, and starts with a letter or _"
	// +kubebuilder:validation:XValidation:rule="!['cluster_name', 'vpc_name', 'region', 'WORKSPACE_NAME'].exists(k, k in self)",message="cluster_name, vpc_name, region and WORKSPACE_NAME are set by Sluice"
	Variables map[string]string `json:"variables,omitempty"`

	ApplySettings `json:",inline"`

	// controlPlaneEndpoint is for Cluster API, which copies it to the Cluster. Sluice does not wait for it.
	// +optional
	ControlPlaneEndpoint APIEndpoint `json:"controlPlaneEndpoint,omitzero"`
}

// ApplySettings are copied to the WorkspaceTemplateApply. One that is not given here can be set there.
type ApplySettings struct {
	// applyPolicy says which plans wait for approval.
	// +optional
	ApplyPolicy ApplyPolicy `json:"applyPolicy,omitempty"`

	// driftCheckInterval is how long after a run to plan again, such as 6h.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 30m or 6h"
	DriftCheckInterval *metav1.Duration `json:"driftCheckInterval,omitempty"`
}

// FailureDomain is a zone that Cluster API can spread Machines over.
type FailureDomain struct {
	// name of the zone.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Name string `json:"name"`

	// controlPlane says that it suits control plane Machines too.
	// +optional
	ControlPlane bool `json:"controlPlane,omitempty"`
}

// VPCConfig tunes a VPC.
type VPCConfig struct {
	// name becomes the variable `vpc_name`. The default is `<CAPTCluster name>-vpc`.
	// +optional
	// +kubebuilder:validation:MaxLength=255
	Name string `json:"name,omitempty"`
}

// APIEndpoint is where a cluster's API server listens.
type APIEndpoint struct {
	// host is a name or an address.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Host string `json:"host,omitempty"`

	// port is a TCP port.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=65535
	Port int32 `json:"port,omitempty"`
}

// CAPTClusterStatus says whether a VPC exists.
type CAPTClusterStatus struct {
	// observedGeneration is the generation that this status describes.
	// +optional
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions are WaitingForCluster, VPCReady, VPCSynced, Paused and Ready, and Deleting during a deletion.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// vpcId is the VPC's id, while there is one.
	// +optional
	VPCID string `json:"vpcId,omitempty"`

	// failureDomains are from the module's output `failure_domains`, a list of names, if it has one.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=100
	FailureDomains []FailureDomain `json:"failureDomains,omitempty"`

	// ready is true while there is a vpcId.
	// +optional
	Ready bool `json:"ready,omitempty"`

	// initialization tells Cluster API that it may go on.
	// +optional
	Initialization CAPTClusterInitialization `json:"initialization,omitzero"`

	// orphanedSince is when the VPC was found to have no Cluster. The grace period counts from it.
	// +optional
	OrphanedSince *metav1.Time `json:"orphanedSince,omitempty"`
}

// CAPTClusterInitialization is what Cluster API waits for.
type CAPTClusterInitialization struct {
	// provisioned turns true with the first vpcId, and is never unset.
	// +optional
	Provisioned *bool `json:"provisioned,omitempty"`
}

// CAPTClusterList is a list of CAPTClusters.
// +kubebuilder:object:root=true
type CAPTClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []CAPTCluster `json:"items"`
}
