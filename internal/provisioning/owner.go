package provisioning

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/cluster-api/util/annotations"
	capilabels "sigs.k8s.io/cluster-api/util/labels"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// Owner is what an apply's own settings and its CAPTCluster or CAPTControlPlane, if it has one, allow it to do.
type Owner struct {
	Paused conditions.State
	// RetainReason is why a deletion must leave the resources, or "".
	RetainReason string
	// Orphaned is true while the owner has lost its Cluster.
	Orphaned bool
	// PausesWithCluster says that clusterctl can pause the apply, by pausing its Cluster.
	PausesWithCluster bool
	// InUse is a [conditions.Problem] while something of the Cluster's needs the resources. It is looked for only during a deletion.
	InUse error
}

// OwnerOf takes the object that OwnerReference names, or nil. That itself counts, because the
// garbage collector can delete an apply before a retain has been copied to it.
func OwnerOf(apply *infrav1.WorkspaceTemplateApply, object Object) Owner {
	owner := Owner{Paused: conditions.False(infrav1.ReasonNotPaused, "")}
	switch ref, kind := OwnerReference(apply); {
	case ref == nil:
	case object != nil && object.GetUID() == ref.UID:
		described, isManaged := DescribeOwner(object), !annotations.IsExternallyManaged(object)
		owner = Owner{Paused: pausedBy(described), RetainReason: retainedBy(described), Orphaned: described.OrphanedSince != nil && isManaged, PausesWithCluster: isManaged}
	case !apply.DeletionTimestamp.IsZero():
		// An owner that wants its resources destroyed stays until that is done.
		owner.RetainReason = "its " + kind.Kind + " was removed without asking for a destroy"
	default:
		owner.Paused = conditions.Unknown(infrav1.ReasonPaused, "%s %s, which controls this apply, is gone", kind.Kind, ref.Name)
	}
	if annotations.HasPaused(apply) {
		owner.Paused = conditions.True(infrav1.ReasonPaused, "the apply has the annotation %s", clusterv1.PausedAnnotation)
	}
	if apply.Spec.RetainWorkspaceOnDelete {
		owner.RetainReason = "it has retainWorkspaceOnDelete"
	}
	return owner
}

// IsManaged reports whether a manager with this --watch-filter acts on an object.
func IsManaged(object metav1.Object, watchFilter string) bool {
	return (watchFilter == "" || capilabels.HasWatchLabel(object, watchFilter)) && !IsBeingMoved(object)
}

// BlocksMove reports whether clusterctl must wait for the apply. It looks once, before it pauses the
// Cluster, so the block has to stand until the apply has seen that pause.
func (f Facts) BlocksMove() bool {
	return f.State.Record != nil && f.State.Record.Run != nil || f.Owner.PausesWithCluster && !f.Owner.Paused.IsTrue()
}

func retainedBy(owner OwnerObject) string {
	switch {
	case owner.Retain:
		return "its " + owner.Kind.Kind + " has " + owner.Kind.RetainField
	case annotations.IsExternallyManaged(owner.Object) && !owner.Object.GetDeletionTimestamp().IsZero():
		return "its " + owner.Kind.Kind + " is managed by something else"
	}
	return ""
}

// pausedBy takes a missing condition as a pause, since a move drops the status.
func pausedBy(owner OwnerObject) conditions.State {
	switch paused := conditions.Get(owner.Conditions, infrav1.PausedCondition); {
	case annotations.HasPaused(owner.Object), IsBeingMoved(owner.Object), paused.IsTrue():
		return conditions.True(infrav1.ReasonPaused, "%s %s is paused", owner.Kind.Kind, owner.Object.GetName())
	case paused.IsFalse(), annotations.IsExternallyManaged(owner.Object):
		return conditions.False(infrav1.ReasonNotPaused, "")
	}
	return conditions.Unknown(infrav1.ReasonPaused, "waiting for %s %s to say whether it is paused", owner.Kind.Kind, owner.Object.GetName())
}

// IsBeingMoved is true for an object that clusterctl has copied to another hub, and now deletes here.
func IsBeingMoved(object metav1.Object) bool {
	_, found := object.GetAnnotations()[clusterctlv1.DeleteForMoveAnnotation]
	return found
}
