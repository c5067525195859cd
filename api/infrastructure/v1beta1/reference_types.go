package v1beta1

// Reference names an object in the same namespace.
type Reference struct {
	// name of the object.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// namespace may be left out. If given, it must be the namespace of the object that refers.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Namespace string `json:"namespace,omitempty"`

	// type is only for writeConnectionSecretToRef: the type of that Secret. It cannot change while the Secret exists.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Type string `json:"type,omitempty"`

	// labels are only for writeConnectionSecretToRef, and are added to that Secret.
	// +optional
	Labels *SecretLabels `json:"labels,omitempty"`
}

// SecretLabels are labels for a Secret. A Reference points to them so that it stays comparable in Go.
// +kubebuilder:validation:MaxProperties=32
type SecretLabels map[string]string

// KeyReference names a key of a Secret or ConfigMap in the same namespace.
type KeyReference struct {
	Reference `json:",inline"`

	// key that contains the value.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[-._a-zA-Z0-9]+$`
	Key string `json:"key"`
}
