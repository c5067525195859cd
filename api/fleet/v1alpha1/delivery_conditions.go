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
)

// Reasons for Applied, which also uses MemberUnreachable and SnapshotNotFound.
const (
	ReasonApplied           = "Applied"
	ReasonRemoved           = "Removed"
	ReasonApplyFailed       = "ApplyFailed"
	ReasonDeadlinePassed    = "DeadlinePassed"
	ReasonPruneFailed       = "PruneFailed"
	ReasonInvalidObject     = "InvalidObject"
	ReasonInvalidSnapshot   = "InvalidSnapshot"
	ReasonInvalidInventory  = "InvalidInventory"
	ReasonOwnershipConflict = "OwnershipConflict"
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
