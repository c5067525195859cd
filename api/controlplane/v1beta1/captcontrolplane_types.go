package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
)

// CAPTControlPlane is a managed control plane for Cluster API. It is built from a WorkspaceTemplate,
// and only while a Cluster owns it or names it in `spec.controlPlaneRef`.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=sluice;cluster-api
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1beta1";"clusterctl.cluster.x-k8s.io="
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="metadata.name must be at most 63 characters"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.version`
// +kubebuilder:printcolumn:name="Endpoint",type=string,JSONPath=`.spec.controlPlaneEndpoint.host`
// +kubebuilder:printcolumn:name="Paused",type=string,JSONPath=`.status.conditions[?(@.type=="Paused")].status`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type CAPTControlPlane struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says where the control plane comes from.
	Spec CAPTControlPlaneSpec `json:"spec"`

	// status says whether the control plane exists, and what it is waiting for.
	// +optional
	// +kubebuilder:default={}
	Status CAPTControlPlaneStatus `json:"status,omitzero"`
}

// CAPTControlPlaneSpec says where a control plane comes from.
type CAPTControlPlaneSpec struct {
	// version of Kubernetes, such as v1.34.1 or 1.34. It becomes the variable `kubernetes_version`, so a change gives a plan.
	// +kubebuilder:validation:MaxLength=256
	Version string `json:"version"`

	CAPTControlPlaneSettings `json:",inline"`

	// controlPlaneEndpoint is set by Sluice, from the output `endpoint`. Cluster API copies it to the Cluster.
	// +optional
	ControlPlaneEndpoint infrav1.APIEndpoint `json:"controlPlaneEndpoint,omitzero"`
}

// CAPTControlPlaneSettings are the fields that a template can give.
type CAPTControlPlaneSettings struct {
	// workspaceTemplateRef names the WorkspaceTemplate. Its module must have the output `endpoint`, and
	// the sensitive output `kubeconfig`.
	WorkspaceTemplateRef infrav1.Reference `json:"workspaceTemplateRef"`

	// variables are passed to the template, beside `cluster_name`, `kubernetes_version`, and the
	// CAPTCluster's `region` and outputs. They win over those outputs. A change gives a plan.
	// +optional
	// +kubebuilder:validation:MaxProperties=100
	// +kubebuilder:validation:XValidation:rule="self.all(k, k.matches('^[A-Za-z_][-A-Za-z0-9_]*$'))",message="a name has letters, digits, _ and -, and starts with a letter or _"
	// +kubebuilder:validation:XValidation:rule="!['cluster_name', 'kubernetes_version', 'WORKSPACE_NAME'].exists(k, k in self)",message="cluster_name, kubernetes_version and WORKSPACE_NAME are set by Sluice"
	Variables map[string]string `json:"variables,omitempty"`

	// retainWorkspaceOnDelete keeps the control plane and its state when this object or its Cluster goes.
	// +optional
	RetainWorkspaceOnDelete bool `json:"retainWorkspaceOnDelete,omitempty"`

	infrav1.ApplySettings `json:",inline"`
}

// CAPTControlPlaneStatus says whether a control plane exists.
type CAPTControlPlaneStatus struct {
	// observedGeneration is the generation that this status describes.
	// +optional
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions are WaitingForCluster, Available, ControlPlaneSynced, Paused and Ready, and Deleting during a deletion.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// version is the last that was applied in full.
	// +optional
	Version string `json:"version,omitempty"`

	// externalManagedControlPlane is always true. It tells Cluster API to expect no Machines for the control plane.
	// +optional
	// +kubebuilder:default=true
	ExternalManagedControlPlane bool `json:"externalManagedControlPlane,omitempty"`

	// initialization tells Cluster API that it may go on.
	// +optional
	Initialization CAPTControlPlaneInitialization `json:"initialization,omitzero"`

	// orphanedSince is when the control plane was found to have no Cluster. The grace period counts from it.
	// +optional
	OrphanedSince *metav1.Time `json:"orphanedSince,omitempty"`
}

// CAPTControlPlaneInitialization is what Cluster API waits for.
type CAPTControlPlaneInitialization struct {
	// controlPlaneInitialized turns true when the control plane is first Available, and is never unset.
	// +optional
	ControlPlaneInitialized *bool `json:"controlPlaneInitialized,omitempty"`
}

// CAPTControlPlaneList is a list of CAPTControlPlanes.
// +kubebuilder:object:root=true
type CAPTControlPlaneList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []CAPTControlPlane `json:"items"`
}
