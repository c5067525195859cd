package v1alpha1

// Condition types of a SyncTarget.
const (
	// SyncTargetConditionDeploymentReady is True while the syncer's Deployment is available. It is absent in Pull mode.
	SyncTargetConditionDeploymentReady = "DeploymentReady"
	// SyncTargetConditionConnected is True while the syncer is alive and reaches the member.
	SyncTargetConditionConnected = "Connected"
	// SyncTargetConditionReady is True while both of the above are.
	SyncTargetConditionReady = "Ready"
	// SyncTargetConditionDeleting says what a deletion is waiting for.
	SyncTargetConditionDeleting = "Deleting"
	// SyncTargetConditionSyncerRefused is present, and True, after a syncer in Pull mode has found that it may not act for the target.
	SyncTargetConditionSyncerRefused = "SyncerRefused"
)

// Reasons for SyncerRefused.
const (
	ReasonWrongCluster = "WrongCluster"
	ReasonHubTooOld    = "HubTooOld"
)

// Reasons for DeploymentReady.
const (
	ReasonDeploymentAvailable = "DeploymentAvailable"
	ReasonDeploymentNotFound  = "DeploymentNotFound"
	ReasonDeploymentNotReady  = "DeploymentNotReady"
	ReasonChildNotOwned       = "ChildNotOwned"
	ReasonChildRefused        = "ChildRefused"
)

// Reasons for Connected.
const (
	ReasonConnected          = "Connected"
	ReasonWaitingForSyncer   = "WaitingForSyncer"
	ReasonKubeconfigNotFound = "KubeconfigNotFound"
	ReasonKubeconfigInvalid  = "KubeconfigInvalid"
	ReasonUnreachable        = "Unreachable"
	ReasonUnauthorized       = "Unauthorized"
	ReasonHeartbeatLost      = "HeartbeatLost"
)

// Reasons for Ready, which otherwise carries the reason of its cause.
const (
	ReasonReady    = "Ready"
	ReasonDeleting = "Deleting"
)

// Reasons for Deleting.
const (
	ReasonRemovingObjects   = "RemovingObjects"
	ReasonMemberUnreachable = "MemberUnreachable"
	ReasonRemovingSyncer    = "RemovingSyncer"
	ReasonDeleteFailed      = "DeleteFailed"
)

// ClusterConditionRegistered is on a Cluster API Cluster that has the RegisterLabel. It is True once
// the Cluster has its SyncTarget.
const ClusterConditionRegistered = "SyncTargetRegistered"

// Reasons for SyncTargetRegistered, which also uses KubeconfigNotFound and ChildRefused.
const (
	ReasonRegistered         = "Registered"
	ReasonSyncTargetNotOwned = "SyncTargetNotOwned"
)
