package v1beta1

// Condition types of both a CAPTCluster and a WorkspaceTemplateApply.
const (
	// ReadyCondition is True while what the object stands for exists and can be used.
	ReadyCondition = "Ready"
	// PausedCondition is True while Sluice starts nothing for the object.
	PausedCondition = "Paused"
)

// Condition types of a CAPTCluster.
const (
	// WaitingForClusterCondition is True while there is no parent Cluster.
	WaitingForClusterCondition = "WaitingForCluster"
	// VPCReadyCondition is True while the VPC exists.
	VPCReadyCondition = "VPCReady"
	// VPCSyncedCondition mirrors Synced of the WorkspaceTemplateApply, while there is one.
	VPCSyncedCondition = "VPCSynced"
	// DeletingCondition is present, and True, during a deletion. It says what that is waiting for.
	DeletingCondition = "Deleting"
)

// Condition types of a WorkspaceTemplateApply.
const (
	// SyncedCondition is True while the resources match the template, as of the last run.
	SyncedCondition = "Synced"
	// StateAtRiskCondition is present, and True, while the state Secret needs a person's care.
	StateAtRiskCondition = "StateAtRisk"
)

// Reasons on both kinds.
const (
	ReasonReady            = "Ready"
	ReasonDeleting         = "Deleting"
	ReasonPaused           = "Paused"
	ReasonNotPaused        = "NotPaused"
	ReasonInvalidReference = "InvalidReference"
	ReasonChildNotOwned    = "ChildNotOwned"
	ReasonChildRefused     = "ChildRefused"
)

// Reasons on a CAPTCluster, whose conditions otherwise carry those of its WorkspaceTemplateApply.
const (
	ReasonClusterFound      = "ClusterFound"
	ReasonClusterNotFound   = "ClusterNotFound"
	ReasonClusterUnreadable = "ClusterUnreadable"
	ReasonClusterLost       = "ClusterLost"
	ReasonVPCCreating       = "VPCCreating"
	ReasonVPCCreated        = "VPCCreated"
	ReasonExistingVPC       = "ExistingVPC"
	ReasonVPCIDMissing      = "VPCIDMissing"
)

// Reasons on a WorkspaceTemplateApply that is getting on, or waits for something expected.
const (
	ReasonApplied              = "Applied"
	ReasonQueued               = "Queued"
	ReasonRunning              = "Running"
	ReasonDestroying           = "Destroying"
	ReasonPlanPending          = "PlanPending"
	ReasonTemplateNotFound     = "TemplateNotFound"
	ReasonWaitingForSecret     = "WaitingForSecret"
	ReasonWaitingForConfigMap  = "WaitingForConfigMap"
	ReasonWaitingForWorkspace  = "WaitingForWorkspace"
	ReasonWaitingForDependents = "WaitingForDependents"
)

// Reasons on a WorkspaceTemplateApply that is failing.
const (
	ReasonVariableMissing      = "VariableMissing"
	ReasonRegionChanged        = "RegionChanged"
	ReasonRunnerImageNotSet    = "RunnerImageNotSet"
	ReasonRunFailed            = "RunFailed"
	ReasonDestroyFailed        = "DestroyFailed"
	ReasonInterrupted          = "Interrupted"
	ReasonStateMissing         = "StateMissing"
	ReasonStateUnreadable      = "StateUnreadable"
	ReasonNamespaceTerminating = "NamespaceTerminating"
)

// Reasons of the Event that ends a deleted WorkspaceTemplateApply.
const (
	ReasonDestroyed = "Destroyed"
	ReasonRetained  = "Retained"
)

// Reasons for StateAtRisk.
const (
	ReasonStateNearLimit     = "StateNearLimit"
	ReasonStateSecretDeleted = "StateSecretDeleted"
)
