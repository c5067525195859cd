package v1beta1

// Condition types of a CAPTControlPlane, which also has Ready, Paused, WaitingForCluster and Deleting as a CAPTCluster does.
const (
	// AvailableCondition is True while the control plane exists, and its endpoint and kubeconfig are published.
	AvailableCondition = "Available"
	// ControlPlaneSyncedCondition mirrors Synced of the WorkspaceTemplateApply, while there is one.
	ControlPlaneSyncedCondition = "ControlPlaneSynced"
)

// Reasons on a CAPTControlPlane, whose conditions otherwise carry those of its WorkspaceTemplateApply.
const (
	ReasonWaitingForVPC        = "WaitingForVPC"
	ReasonControlPlaneCreating = "ControlPlaneCreating"
	ReasonAvailable            = "Available"
	ReasonInvalidVersion       = "InvalidVersion"
	ReasonInvalidOutput        = "InvalidOutput"
	ReasonKubeconfigNotOwned   = "KubeconfigNotOwned"
)

const (
	// CAPTControlPlaneLabel names the CAPTControlPlane that a WorkspaceTemplateApply or a Secret was made for.
	CAPTControlPlaneLabel = "provisioning.sluice.dev/captcontrolplane"
	// CAPTControlPlaneFinalizer keeps a CAPTControlPlane until its WorkspaceTemplateApply is gone.
	CAPTControlPlaneFinalizer = "provisioning.sluice.dev/captcontrolplane"
)
