package v1alpha1

// Labels on the objects that Sluice creates on the hub.
const (
	// PlacementLabel names the Placement that an object belongs to.
	PlacementLabel = "fleet.sluice.dev/placement"
	// TargetLabel names the SyncTarget that an object belongs to.
	TargetLabel = "fleet.sluice.dev/target"
	// RunLabel names the UpdateRun that last wrote an object.
	RunLabel = "fleet.sluice.dev/run"
)

// RegisterLabel is "true" on a Cluster API Cluster that is to get a SyncTarget.
const RegisterLabel = "fleet.sluice.dev/register"

// Annotations and finalizers on the hub.
const (
	// SyncTargetFinalizer keeps a SyncTarget until its Deliveries and its syncer are gone.
	SyncTargetFinalizer = "fleet.sluice.dev/synctarget"
	// InitializedAnnotation is set to an UpdateRun's own name once it has initialized. It survives a
	// restore that drops the status, and so tells a restored run from a new one.
	InitializedAnnotation = "fleet.sluice.dev/initialized"
	// StartedByAnnotation, on an UpdateRun, has the user who started it. An admission policy refuses any
	// name but the requester's.
	StartedByAnnotation = "fleet.sluice.dev/started-by"
	// ContentAnnotation is on a run that the manager has made for a change. It has the digest of the
	// content, and the run ships no other.
	ContentAnnotation = "fleet.sluice.dev/content-digest"
	// TargetChangesAnnotation has that run's targetChanges, with commas between. See Attempt.
	TargetChangesAnnotation = "fleet.sluice.dev/target-changes"
	// NewTargetsAnnotation names those of a run's skipTargets that are there only because they never had
	// the Placement, with commas between. They still catch up.
	NewTargetsAnnotation = "fleet.sluice.dev/new-targets"
	// SuspendedAnnotation is "true" on a Delivery while its Placement or its SyncTarget is suspended.
	SuspendedAnnotation = "fleet.sluice.dev/suspended"
	// ClusterUIDAnnotation identifies a cluster by the UID of its kube-system. A SyncTarget in Pull mode
	// gets it from its first syncer, and then admits none on another cluster.
	ClusterUIDAnnotation = "fleet.sluice.dev/cluster-uid"
	// CopiedLabelsAnnotation names the labels that a SyncTarget has from its Cluster, with commas between.
	CopiedLabelsAnnotation = "fleet.sluice.dev/copied-labels"
)

// Labels and annotations on member clusters.
const (
	// ManagedLabel is "true" on every object that a syncer applied. The syncer watches by it.
	ManagedLabel = "fleet.sluice.dev/managed"
	// HubNamespaceLabel and the TargetLabel name the SyncTarget on all that a syncer in Pull mode has of its own.
	HubNamespaceLabel = "fleet.sluice.dev/hub-namespace"
	// OwnerAnnotation names the Placement that owns an object, as "namespace/name".
	OwnerAnnotation = "fleet.sluice.dev/owner"
	// DigestAnnotation identifies the content that was last applied to an object. On an object that
	// Placements share, such as a Namespace, each adds a suffix of its own.
	DigestAnnotation = "fleet.sluice.dev/digest"
	// PruneAnnotation overrides whether an object is deleted when its Placement drops it.
	PruneAnnotation = "fleet.sluice.dev/prune"
	// PruneEnabled lets a Namespace, CustomResourceDefinition or PersistentVolumeClaim be deleted.
	PruneEnabled = "enabled"
	// PruneDisabled keeps an object of any kind from being deleted.
	PruneDisabled = "disabled"
	// RecreateAnnotation says what a run does when it cannot change an immutable field.
	RecreateAnnotation = "fleet.sluice.dev/recreate"
	// RecreateEnabled lets it delete the object, and create it again.
	RecreateEnabled = "enabled"
	// ReplacesAnnotation, in a manifest, names an object of the same kind and namespace that the
	// release drops. That one is deleted first, so that this one can have what it holds.
	ReplacesAnnotation = "fleet.sluice.dev/replaces"
	// ApplyAnnotation, in a manifest, has an ApplyMode.
	ApplyAnnotation = "fleet.sluice.dev/apply"
	// AdoptedFromAnnotation is on an object that existed before its Placement first applied it, and that
	// a rollback therefore never deletes. It has the Placement that owned the object, or AdoptedFromNone.
	AdoptedFromAnnotation = "fleet.sluice.dev/adopted-from"
	// AdoptedFromNone says that no Placement owned the object.
	AdoptedFromNone = "none"
	// HealthAnnotation, in a manifest, says whether the object's health counts.
	HealthAnnotation = "fleet.sluice.dev/health"
	// HealthDisabled makes the object healthy once it is applied.
	HealthDisabled = "disabled"
	// WaveAnnotation, in a manifest, is an integer. Objects with a lower one are applied, and healthy,
	// before the next begin. The default is 0.
	WaveAnnotation = "fleet.sluice.dev/wave"
	// ConfidentialAnnotation is "true" on an object whose values are hidden as a Secret's are. On the
	// hub, "false" on the Secret of a source says that its files may be shown, but for their own Secrets.
	ConfidentialAnnotation = "fleet.sluice.dev/confidential"
	// SaltAnnotation goes into an object's digests, so that whoever cannot read the object cannot
	// test guesses of its values against them.
	SaltAnnotation = "fleet.sluice.dev/digest-salt"
	// HookRunAnnotation tells one run of a hook from another.
	HookRunAnnotation = "fleet.sluice.dev/hook-run"
	// CheckAnnotation, on the Job of a Check, has the Check's UID.
	CheckAnnotation = "fleet.sluice.dev/check"
	// CRDsFolderAnnotation is "true" on an object from a chart's crds folder, which is applied first.
	CRDsFolderAnnotation = "fleet.sluice.dev/from-crds-folder"
)

// ApplyMode says how much of an object is the Placement's. Without one, all of it is.
type ApplyMode string

// The apply modes.
const (
	// ApplyCreateOnly creates the object if it is missing, and never changes it.
	ApplyCreateOnly ApplyMode = "create-only"
	// ApplyMerge sets fields in someone else's object, which is never created or deleted.
	ApplyMerge ApplyMode = "merge"
)
