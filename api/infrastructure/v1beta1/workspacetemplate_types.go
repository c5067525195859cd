package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// WorkspaceTemplate is an OpenTofu module, with its inputs and credentials. It does nothing until
// a WorkspaceTemplateApply names it. A change gives each such apply a plan.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=sluice
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1beta1";"clusterctl.cluster.x-k8s.io=";"clusterctl.cluster.x-k8s.io/move="
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="metadata.name must be at most 63 characters"
// +kubebuilder:printcolumn:name="Source",type=string,JSONPath=`.spec.template.spec.forProvider.source`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.spec.template.metadata.version`
// +kubebuilder:printcolumn:name="Description",type=string,JSONPath=`.spec.template.metadata.description`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type WorkspaceTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec contains the template.
	Spec WorkspaceTemplateSpec `json:"spec"`
}

// WorkspaceTemplateSpec contains a template.
type WorkspaceTemplateSpec struct {
	// template describes a workspace.
	Template WorkspaceTemplateDefinition `json:"template"`

	// writeConnectionSecretToRef is where CAPT has it. The one in template.spec wins.
	// +optional
	WriteConnectionSecretToRef *Reference `json:"writeConnectionSecretToRef,omitempty"`
}

// WorkspaceTemplateDefinition describes a workspace.
type WorkspaceTemplateDefinition struct {
	// metadata is for people. Changing it runs nothing.
	// +optional
	Metadata WorkspaceTemplateMetadata `json:"metadata,omitzero"`

	// spec says what to run. In vars values, env values and the names of references, `${key}`
	// stands for the apply's variable of that name and `${WORKSPACE_NAME}` for the apply's own
	// name. `$${` is a plain `${`.
	Spec WorkspaceSpec `json:"spec"`
}

// WorkspaceTemplateMetadata describes a template to people.
type WorkspaceTemplateMetadata struct {
	// description says what the template builds.
	// +optional
	Description string `json:"description,omitempty"`

	// version is any text. `kubectl get` shows it.
	// +optional
	Version string `json:"version,omitempty"`

	// tags are notes on the template. They do not reach the module.
	// +optional
	Tags map[string]string `json:"tags,omitempty"`
}

// WorkspaceSpec says what to run, and as whom.
type WorkspaceSpec struct {
	// providerConfigRef names a Secret whose keys become OpenTofu's environment, such as
	// AWS_ACCESS_KEY_ID. A workload identity needs none.
	// +optional
	ProviderConfigRef *Reference `json:"providerConfigRef,omitempty"`

	// writeConnectionSecretToRef names a Secret to create with every output, sensitive or not.
	// +optional
	WriteConnectionSecretToRef *Reference `json:"writeConnectionSecretToRef,omitempty"`

	// forProvider is the module and its inputs.
	ForProvider WorkspaceParameters `json:"forProvider"`

	// runner tunes the pod that runs OpenTofu.
	// +optional
	Runner RunnerSpec `json:"runner,omitzero"`
}

// ModuleSource says what the field module contains: Inline is HCL, Remote is an address.
// +kubebuilder:validation:Enum=Inline;Remote
type ModuleSource string

// The sources of a module.
const (
	ModuleSourceInline ModuleSource = "Inline"
	ModuleSourceRemote ModuleSource = "Remote"
)

// WorkspaceParameters are a module and its inputs.
// +kubebuilder:validation:XValidation:rule="self.source == 'Remote' || !has(self.entrypoint) || size(self.entrypoint) == 0",message="is only for source Remote",fieldPath=".entrypoint"
type WorkspaceParameters struct {
	// source says what module contains.
	// +optional
	// +kubebuilder:default=Inline
	Source ModuleSource `json:"source,omitempty"`

	// module is the text of main.tf, or any address that OpenTofu takes as a module's source.
	// Nothing in it is replaced, and its own backend is ignored.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=262144
	Module string `json:"module"`

	// entrypoint is the folder to run in, within a Remote module. The default is its top.
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('/') && !('/' + self + '/').contains('/../')",message="must be a relative path without .."
	Entrypoint string `json:"entrypoint,omitempty"`

	// vars set the module's variables, and win over varFiles.
	// +optional
	// +listType=map
	// +listMapKey=key
	// +kubebuilder:validation:MaxItems=256
	Vars []Var `json:"vars,omitempty"`

	// varFiles set the module's variables. A later file wins.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	VarFiles []VarFile `json:"varFiles,omitempty"`

	// env adds to OpenTofu's environment, and wins over providerConfigRef.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=128
	Env []EnvVar `json:"env,omitempty"`

	// enableTerraformCLILogging is accepted for CAPT's templates, and ignored: a Job's log always has OpenTofu's output.
	// +optional
	EnableTerraformCLILogging bool `json:"enableTerraformCLILogging,omitempty"`
}

// Var sets one of a module's variables.
type Var struct {
	// key is a variable that the module declares.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[A-Za-z_][-A-Za-z0-9_]*$`
	Key string `json:"key"`

	// value is plain text. For a variable that is declared as a list, map or object, it is HCL.
	// +kubebuilder:validation:MaxLength=32768
	Value string `json:"value"`
}

// VarFileSource says where a file of variables is kept.
// +kubebuilder:validation:Enum=ConfigMapKey;SecretKey
type VarFileSource string

// The sources of a file of variables.
const (
	VarFileSourceConfigMapKey VarFileSource = "ConfigMapKey"
	VarFileSourceSecretKey    VarFileSource = "SecretKey"
)

// VarFileFormat is the syntax of a file of variables.
// +kubebuilder:validation:Enum=HCL;JSON
type VarFileFormat string

// The formats of a file of variables.
const (
	VarFileFormatHCL  VarFileFormat = "HCL"
	VarFileFormatJSON VarFileFormat = "JSON"
)

// VarFile is a file of variables.
// +kubebuilder:validation:XValidation:rule="has(self.configMapKeyRef) == (self.source == 'ConfigMapKey') && has(self.secretKeyRef) == (self.source == 'SecretKey')",message="give configMapKeyRef for source ConfigMapKey, or secretKeyRef for source SecretKey"
type VarFile struct {
	// source says which reference is used.
	Source VarFileSource `json:"source"`

	// format of the file.
	// +optional
	// +kubebuilder:default=HCL
	Format VarFileFormat `json:"format,omitempty"`

	// configMapKeyRef names the file, for source ConfigMapKey.
	// +optional
	ConfigMapKeyRef *KeyReference `json:"configMapKeyRef,omitempty"`

	// secretKeyRef names the file, for source SecretKey.
	// +optional
	SecretKeyRef *KeyReference `json:"secretKeyRef,omitempty"`
}

// EnvVar is a variable in OpenTofu's environment.
// +kubebuilder:validation:XValidation:rule="[has(self.value), has(self.secretKeyRef), has(self.configMapKeyRef)].filter(given, given).size() <= 1",message="give only one of value, secretKeyRef and configMapKeyRef"
type EnvVar struct {
	// name of the variable.
	// +kubebuilder:validation:MaxLength=200
	// +kubebuilder:validation:Pattern=`^[A-Za-z_][-.A-Za-z0-9_]*$`
	Name string `json:"name"`

	// value is plain text.
	// +optional
	// +kubebuilder:validation:MaxLength=32768
	Value string `json:"value,omitempty"`

	// secretKeyRef names the value.
	// +optional
	SecretKeyRef *KeyReference `json:"secretKeyRef,omitempty"`

	// configMapKeyRef names the value.
	// +optional
	ConfigMapKeyRef *KeyReference `json:"configMapKeyRef,omitempty"`
}

// RunnerSpec tunes the pod that runs OpenTofu.
type RunnerSpec struct {
	// serviceAccountName is an account of yours to run as, for a cloud's workload identity. Sluice
	// lets it read and update the state Secret. By default each apply gets an account of its own.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	ServiceAccountName string `json:"serviceAccountName,omitempty"`

	// memory is the pod's request and its limit. The default, 1536Mi, suits the AWS provider.
	// +optional
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self > 0 : self.matches('^[1-9][0-9]{0,18}([.][0-9]{1,9})?([kMGT]|[KMGT]i)?$')",message="must be an amount such as 512Mi or 2Gi"
	Memory *resource.Quantity `json:"memory,omitempty"`

	// nodeSelector of the pod.
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// tolerations of the pod.
	// +optional
	// +listType=atomic
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// podAnnotations are added to the pod, such as one that keeps a mesh from injecting its sidecar.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	PodAnnotations map[string]string `json:"podAnnotations,omitempty"`

	// files are put in OpenTofu's home folder, such as the key for a private Git module.
	// +optional
	// +listType=map
	// +listMapKey=path
	// +kubebuilder:validation:MaxItems=16
	Files []RunnerFile `json:"files,omitempty"`

	// timeout ends a run that takes longer. OpenTofu is interrupted, and has 5 minutes to save its
	// state. By default there is no limit.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ns|us|µs|ms|s|m|h))+$') && duration(self) >= duration('1s')",message="must be a duration of at least 1s, such as 30m or 2h"
	Timeout *metav1.Duration `json:"timeout,omitempty"`
}

// RunnerFile is a file that only the runner's user can read.
type RunnerFile struct {
	// path is relative to $HOME, such as `.netrc` or `.ssh/id_ed25519`.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule="!self.startsWith('/') && !('/' + self + '/').contains('/../')",message="must be a relative path without .."
	Path string `json:"path"`

	// secretKeyRef names its content.
	SecretKeyRef KeyReference `json:"secretKeyRef"`
}

// WorkspaceTemplateList is a list of WorkspaceTemplates.
// +kubebuilder:object:root=true
type WorkspaceTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []WorkspaceTemplate `json:"items"`
}
