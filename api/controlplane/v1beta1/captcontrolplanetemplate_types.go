package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
)

// CAPTControlPlaneTemplate is what a ClusterClass makes CAPTControlPlanes from. Their version comes from the Cluster's topology.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=sluice;cluster-api
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1beta1";"clusterctl.cluster.x-k8s.io="
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="metadata.name must be at most 63 characters"
// +kubebuilder:printcolumn:name="Template",type=string,JSONPath=`.spec.template.spec.workspaceTemplateRef.name`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type CAPTControlPlaneTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec contains the template.
	Spec CAPTControlPlaneTemplateSpec `json:"spec"`
}

// CAPTControlPlaneTemplateSpec contains a template.
type CAPTControlPlaneTemplateSpec struct {
	// template is copied into each CAPTControlPlane.
	Template CAPTControlPlaneTemplateResource `json:"template"`
}

// CAPTControlPlaneTemplateResource is a CAPTControlPlane without a name or a version.
type CAPTControlPlaneTemplateResource struct {
	// metadata of each CAPTControlPlane.
	// +optional
	Metadata infrav1.CAPTClusterTemplateMetadata `json:"metadata,omitzero"`

	// spec of each CAPTControlPlane.
	Spec CAPTControlPlaneSettings `json:"spec"`
}

// CAPTControlPlaneTemplateList is a list of CAPTControlPlaneTemplates.
// +kubebuilder:object:root=true
type CAPTControlPlaneTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []CAPTControlPlaneTemplate `json:"items"`
}
