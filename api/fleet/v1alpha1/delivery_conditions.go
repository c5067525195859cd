package v1alpha1

// Condition types of a Delivery.
const (
	// DeliveryConditionApplied is True once the spec has been carried out on the member.
	DeliveryConditionApplied = "Applied"
	// DeliveryConditionHealthy is True while every applied object is healthy.
	DeliveryConditionHealthy = "Healthy"
	// DeliveryConditionReady is True while both of the above are.
	DeliveryConditionReady = "Ready"
	// DeliveryConditionStalled is present, and True, when a retry cannot help.
	DeliveryConditionStalled = "Stalled"
	// DeliveryConditionDrifted is True while an object differs from what was applied. It has no part
	// in Ready, and is absent under the drift policy Ignore.
	DeliveryConditionDrifted = "Drifted"
	// DeliveryConditionRebuilt is present, and True, while the member lacks what it lost together with the inventory.
	DeliveryConditionRebuilt = "Rebuilt"
)

// ReasonClusterRebuilt is the reason for Rebuilt.
const ReasonClusterRebuilt = "ClusterRebuilt"

// Reasons for Applied, which also uses MemberUnreachable, SnapshotNotFound, InvalidValues and ObjectFailed.
const (
	ReasonApplied           = "Applied"
	ReasonRemoved           = "Removed"
	ReasonApplyFailed       = "ApplyFailed"
	ReasonDeadlinePassed    = "DeadlinePassed"
	ReasonPruneFailed       = "PruneFailed"
	ReasonInvalidObject     = "InvalidObject"
	ReasonImmutableField    = "ImmutableField"
	ReasonInvalidSnapshot   = "InvalidSnapshot"
	ReasonInvalidInventory  = "InvalidInventory"
	ReasonInventoryLost     = "InventoryLost"
	ReasonOwnershipConflict = "OwnershipConflict"
	ReasonKeyNotFound       = "KeyNotFound"
	ReasonRenderFailed      = "RenderFailed"
	ReasonHookFailed        = "HookFailed"
	ReasonWaitingForHook    = "WaitingForHook"
	ReasonWaitingForWave    = "WaitingForWave"
	ReasonSyncerTooOld      = "SyncerTooOld"
)

// Reasons for Healthy, which also uses MemberUnreachable and Removed.
const (
	ReasonHealthy          = "Healthy"
	ReasonNotApplied       = "NotApplied"
	ReasonObjectInProgress = "ObjectInProgress"
	ReasonObjectMissing    = "ObjectMissing"
	ReasonObjectFailed     = "ObjectFailed"
	ReasonHealthUnknown    = "HealthUnknown"
)

// Reasons for Drifted, which also uses MemberUnreachable.
const (
	ReasonNoDrift           = "NoDrift"
	ReasonDriftDetected     = "DriftDetected"
	ReasonDriftNotCorrected = "DriftNotCorrected"
	ReasonDriftUnknown      = "DriftUnknown"
)

// ReasonUndefinedVariable says that a SyncTarget lacks a value that the manifests use, so that no
// Delivery can be written for it.
const ReasonUndefinedVariable = "UndefinedVariable"

// ReasonInvalidVariable says likewise that a SyncTarget's value is not the number or the boolean that
// the manifests ask for.
const ReasonInvalidVariable = "InvalidVariable"
