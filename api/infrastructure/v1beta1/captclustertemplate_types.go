package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// CAPTClusterTemplate is what a ClusterClass makes CAPTClusters from.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=sluice;cluster-api
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1beta1";"clusterctl.cluster.x-k8s.io="
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="metadata.name must be at most 63 characters"
// +kubebuilder:printcolumn:name="Region",type=string,JSONPath=`.spec.template.spec.region`
// +kubebuilder:printcolumn:name="Template",type=string,JSONPath=`.spec.template.spec.vpcTemplateRef.name`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type CAPTClusterTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec contains the template.
	Spec CAPTClusterTemplateSpec `json:"spec"`
}

// CAPTClusterTemplateSpec contains a template.
type CAPTClusterTemplateSpec struct {
	// template is copied into each CAPTCluster.
	Template CAPTClusterTemplateResource `json:"template"`
}

// CAPTClusterTemplateResource is a CAPTCluster without a name.
type CAPTClusterTemplateResource struct {
	// metadata of each CAPTCluster.
	// +optional
	Metadata CAPTClusterTemplateMetadata `json:"metadata,omitzero"`

	// spec of each CAPTCluster.
	Spec CAPTClusterSpec `json:"spec"`
}

// CAPTClusterTemplateMetadata is the metadata that a template can give.
type CAPTClusterTemplateMetadata struct {
	// labels of each object.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// annotations of each object.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
}

// CAPTClusterTemplateList is a list of CAPTClusterTemplates.
// +kubebuilder:object:root=true
type CAPTClusterTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []CAPTClusterTemplate `json:"items"`
}
