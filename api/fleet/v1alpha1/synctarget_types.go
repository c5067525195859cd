package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SyncTarget registers a member cluster. One syncer acts for it: on the hub, in the Deployment
// `synctarget-<name>`, or in Pull mode on the cluster itself.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=sluice
// +kubebuilder:metadata:labels="clusterctl.cluster.x-k8s.io="
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="metadata.name must be at most 63 characters"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.kubernetesVersion`
// +kubebuilder:printcolumn:name="Location",type=string,JSONPath=`.spec.location`
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.spec.mode`,priority=1
// +kubebuilder:printcolumn:name="Syncer",type=string,JSONPath=`.status.syncerVersion`,priority=1
// +kubebuilder:printcolumn:name="Time Zone",type=string,JSONPath=`.spec.timeZone`,priority=1
// +kubebuilder:printcolumn:name="Unschedulable",type=boolean,JSONPath=`.spec.unschedulable`,priority=1
// +kubebuilder:printcolumn:name="Suspend",type=boolean,JSONPath=`.spec.suspend`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type SyncTarget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says how to reach the cluster. Every field is optional.
	// +optional
	// +kubebuilder:default={}
	Spec SyncTargetSpec `json:"spec,omitzero"`

	// status says whether the syncer runs and reaches the cluster.
	// +optional
	// +kubebuilder:default={}
	Status SyncTargetStatus `json:"status,omitzero"`
}

// SyncTargetSpec says how to reach a cluster.
type SyncTargetSpec struct {
	// mode says where the syncer runs. Changing it writes to none of the cluster's applied objects.
	// +optional
	// +kubebuilder:default=Push
	Mode SyncMode `json:"mode,omitempty"`

	// location says where the cluster is, such as a region. Manifests read it as `${target.location}`.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Location string `json:"location,omitempty"`

	// timeZone is the one in which UpdateWindows open and close for this cluster. The default is UTC.
	// +optional
	TimeZone TimeZone `json:"timeZone,omitempty"`

	// kubeconfigSecretRef names the cluster's kubeconfig. The default is the Secret that Cluster
	// API writes for a Cluster of the same name. Changing it restarts the syncer. Pull mode uses none.
	// +optional
	KubeconfigSecretRef KubeconfigSecretReference `json:"kubeconfigSecretRef,omitzero"`

	// vars are values that manifests read as `${target.vars.KEY}`. A change reaches the cluster with
	// the next run. They are copied into Deliveries, so they are no place for secrets.
	// +optional
	// +kubebuilder:validation:MaxProperties=100
	// +kubebuilder:validation:XValidation:rule="self.all(key, key.matches('^[-._a-zA-Z0-9]{1,63}$'))",message="a key is up to 63 letters, digits, dashes, dots and underscores"
	Vars map[string]VariableValue `json:"vars,omitempty"`

	// unschedulable makes runs skip this cluster. It keeps what it has.
	// +optional
	Unschedulable bool `json:"unschedulable,omitempty"`

	// suspend makes runs wait for this cluster, and ends the correction of drift on it.
	// +optional
	Suspend bool `json:"suspend,omitempty"`

	// deletionPolicy says what deleting this SyncTarget does to the objects that Sluice applied
	// to the cluster. It can still be changed while the deletion is under way.
	// +optional
	// +kubebuilder:default=Orphan
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`

	// syncer tunes the syncer's pod. Changing it restarts the syncer. In Pull mode it takes effect
	// when the cluster is next registered.
	// +optional
	Syncer SyncerSpec `json:"syncer,omitzero"`
}

// SyncMode is Push for a syncer on the hub that dials the cluster, or Pull for one on the cluster that dials the hub.
// +kubebuilder:validation:Enum=Push;Pull
type SyncMode string

// The modes.
const (
	SyncModePush SyncMode = "Push"
	SyncModePull SyncMode = "Pull"
)

// VariableValue is the text that replaces a variable.
// +kubebuilder:validation:MaxLength=4096
type VariableValue string

// DeletionPolicy says what happens to applied objects: Orphan leaves them, Delete removes them.
// +kubebuilder:validation:Enum=Orphan;Delete
type DeletionPolicy string

// The deletion policies.
const (
	DeletionPolicyOrphan DeletionPolicy = "Orphan"
	DeletionPolicyDelete DeletionPolicy = "Delete"
)

// KubeconfigSecretReference names a key of a Secret in the same namespace.
type KubeconfigSecretReference struct {
	// name of the Secret. The default is `<SyncTarget name>-kubeconfig`.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Name string `json:"name,omitempty"`

	// key that contains the kubeconfig. The default is `value`.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[-._a-zA-Z0-9]+$`
	Key string `json:"key,omitempty"`
}

// SyncerSpec tunes a syncer's pod.
type SyncerSpec struct {
	// resources of the syncer's container. With none given, it requests 10m of CPU and 96Mi of memory.
	// +optional
	Resources SyncerResources `json:"resources,omitzero"`

	// nodeSelector of the pod.
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// tolerations of the pod.
	// +optional
	// +listType=atomic
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
}

// SyncerResources are a container's requests and limits.
type SyncerResources struct {
	// requests are what the container is sure to get.
	// +optional
	Requests ComputeResources `json:"requests,omitzero"`

	// limits are what the container may not exceed.
	// +optional
	Limits ComputeResources `json:"limits,omitzero"`
}

// ComputeResources are amounts of CPU, memory and scratch space.
type ComputeResources struct {
	// cpu in cores, such as 100m.
	// +optional
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^[0-9]{1,19}([.][0-9]{1,9})?([mkMGTPE]|[KMGTPE]i)?$')",message="must be an amount such as 100m, 2 or 128Mi"
	CPU *resource.Quantity `json:"cpu,omitempty"`

	// memory in bytes, such as 128Mi.
	// +optional
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^[0-9]{1,19}([.][0-9]{1,9})?([mkMGTPE]|[KMGTPE]i)?$')",message="must be an amount such as 100m, 2 or 128Mi"
	Memory *resource.Quantity `json:"memory,omitempty"`

	// ephemeral-storage in bytes, such as 100Mi.
	// +optional
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^[0-9]{1,19}([.][0-9]{1,9})?([mkMGTPE]|[KMGTPE]i)?$')",message="must be an amount such as 100m, 2 or 128Mi"
	EphemeralStorage *resource.Quantity `json:"ephemeral-storage,omitempty"`
}

// SyncTargetStatus says whether a syncer runs and reaches its cluster.
type SyncTargetStatus struct {
	// observedGeneration is the generation that this status describes.
	// +optional
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// conditions are Connected and Ready, DeploymentReady in Push mode, and Deleting and SyncerRefused while they are True.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// replicas mirrors the syncer Deployment's status.
	// +optional
	Replicas int32 `json:"replicas,omitempty"`

	// readyReplicas mirrors the syncer Deployment's status.
	// +optional
	ReadyReplicas int32 `json:"readyReplicas,omitempty"`

	// availableReplicas mirrors the syncer Deployment's status.
	// +optional
	AvailableReplicas int32 `json:"availableReplicas,omitempty"`

	// kubernetesVersion is the cluster's version when it was last reached.
	// +optional
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`

	// syncerVersion is the version of Sluice that the syncer last reported.
	// +optional
	SyncerVersion string `json:"syncerVersion,omitempty"`

	// syncerImage, in Pull mode, is the image that registering the cluster now would install.
	// +optional
	SyncerImage string `json:"syncerImage,omitempty"`

	// tokenExpirationTime, in Pull mode, is when the syncer's token for the hub expires unless it is renewed.
	// +optional
	TokenExpirationTime *metav1.Time `json:"tokenExpirationTime,omitempty"`
}

// SyncTargetList is a list of SyncTargets.
// +kubebuilder:object:root=true
type SyncTargetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []SyncTarget `json:"items"`
}
