package v1alpha1

// Condition types of an UpdateRun. A stage has the last two.
const (
	// StagedUpdateRunConditionInitialized is True once the snapshot and the stages are fixed.
	StagedUpdateRunConditionInitialized = "Initialized"
	// StagedUpdateRunConditionStarted is True while the run may admit clusters.
	StagedUpdateRunConditionStarted = "Started"
	// StagedUpdateRunConditionProgressing is True while clusters are in flight.
	StagedUpdateRunConditionProgressing = "Progressing"
	// StagedUpdateRunConditionSucceeded appears when the run ends, and says how.
	StagedUpdateRunConditionSucceeded = "Succeeded"
)

// Reasons for Initialized, which also uses InvalidCheck.
const (
	ReasonInitialized         = "Initialized"
	ReasonPlacementNotFound   = "PlacementNotFound"
	ReasonStrategyNotFound    = "StrategyNotFound"
	ReasonStrategyMismatch    = "StrategyMismatch"
	ReasonSourceNotFound      = "SourceNotFound"
	ReasonInvalidManifests    = "InvalidManifests"
	ReasonInvalidValues       = "InvalidValues"
	ReasonSnapshotNotFound    = "SnapshotNotFound"
	ReasonSnapshotNotOwned    = "SnapshotNotOwned"
	ReasonSnapshotRefused     = "SnapshotRefused"
	ReasonInvalidSelector     = "InvalidSelector"
	ReasonInvalidSortingLabel = "InvalidSortingLabel"
	ReasonNoTargets           = "NoTargets"
	ReasonTooManyTargets      = "TooManyTargets"
	ReasonUnassignedTargets   = "UnassignedTargets"
	ReasonEmptyStage          = "EmptyStage"
	ReasonUnknownSourceKind   = "UnknownSourceKind"
	ReasonUnknownTaskType     = "UnknownTaskType"
	ReasonUnknownPolicy       = "UnknownPolicy"
	ReasonWaitingForVersion   = "WaitingForVersion"
	ReasonSourcesChanged      = "SourcesChanged"
	ReasonNoRelease           = "NoRelease"
	ReasonDependencyNotFound  = "DependencyNotFound"
	ReasonDependencyCycle     = "DependencyCycle"
)

// Reasons for Started.
const (
	ReasonNotStarted       = "NotStarted"
	ReasonStarted          = "Started"
	ReasonStartedByDefault = "StartedByDefault"
	ReasonStopping         = "Stopping"
	ReasonStopped          = "Stopped"
)

// Reasons for Progressing, which also uses Stopping, Stopped, Succeeded, Suspended and UnknownTaskType.
const (
	ReasonUpdating               = "Updating"
	ReasonWaitingForPlacement    = "WaitingForPlacement"
	ReasonWaitingForTargets      = "WaitingForTargets"
	ReasonWaitingForApproval     = "WaitingForApproval"
	ReasonWaitingForTimer        = "WaitingForTimer"
	ReasonWaitingForChecks       = "WaitingForChecks"
	ReasonWaitingForWindow       = "WaitingForWindow"
	ReasonWaitingForHealth       = "WaitingForHealth"
	ReasonWaitingForDependencies = "WaitingForDependencies"
	ReasonWaitingForDependents   = "WaitingForDependents"
	ReasonRollingBack            = "RollingBack"
	ReasonFailed                 = "Failed"
)

// Reasons for Succeeded, which also uses PlacementNotFound, SnapshotNotFound, InvalidCheck and JobLost.
const (
	ReasonSucceeded          = "Succeeded"
	ReasonClustersFailed     = "ClustersFailed"
	ReasonRolledBack         = "RolledBack"
	ReasonRollbackIncomplete = "RollbackIncomplete"
	ReasonRejected           = "Rejected"
	ReasonCheckTimedOut      = "CheckTimedOut"
	ReasonSuperseded         = "Superseded"
	ReasonStale              = "Stale"
	ReasonStatusLost         = "StatusLost"
)
