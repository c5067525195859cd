package v1beta1

// Labels on the objects that Sluice creates.
const (
	// CAPTClusterLabel names the CAPTCluster that a WorkspaceTemplateApply was made for.
	CAPTClusterLabel = "provisioning.sluice.dev/captcluster"
	// ApplyLabel names the WorkspaceTemplateApply that a Job, a Secret or a right belongs to.
	ApplyLabel = "provisioning.sluice.dev/apply"
)

// Annotations on a WorkspaceTemplateApply.
const (
	// HasStateAnnotation is set to the apply's own name once it has a state Secret. It survives a move
	// or a restore that drops the status, and so tells lost state from none yet.
	HasStateAnnotation = "provisioning.sluice.dev/has-state"
	// DestroyedAnnotation is set to the apply's UID once its deletion has nothing left to destroy.
	DestroyedAnnotation = "provisioning.sluice.dev/destroyed"
	// RetainedByClusterAnnotation says that retainWorkspaceOnDelete was set by the apply's owner,
	// which may therefore unset it.
	RetainedByClusterAnnotation = "provisioning.sluice.dev/retained-by-cluster"
	// SetByOwnerAnnotation names the other fields of which that is true, with commas between.
	SetByOwnerAnnotation = "provisioning.sluice.dev/set-by-owner"
)

// DestroyWhileInUseAnnotation is "true" on a CAPTCluster or a CAPTControlPlane whose destroy is not to
// wait for its Cluster's Machines, MachinePools, control plane or SyncTarget.
const DestroyWhileInUseAnnotation = "provisioning.sluice.dev/destroy-while-in-use"

// Finalizers.
const (
	// CAPTClusterFinalizer keeps a CAPTCluster until its WorkspaceTemplateApply is gone.
	CAPTClusterFinalizer = "provisioning.sluice.dev/captcluster"
	// ApplyFinalizer keeps a WorkspaceTemplateApply until its resources are destroyed or retained.
	ApplyFinalizer = "provisioning.sluice.dev/apply"
	// CAPTApplyFinalizer is on an apply that the CAPT project has left. Sluice removes it as it does its own.
	CAPTApplyFinalizer = "infrastructure.cluster.x-k8s.io/finalizer"
	// StateFinalizer keeps a state Secret until its resources are destroyed.
	StateFinalizer = "provisioning.sluice.dev/state"
	// InUseFinalizerPrefix, followed by an apply's name, keeps a Secret that its runs need.
	InUseFinalizerPrefix = "in-use.provisioning.sluice.dev/"
)
