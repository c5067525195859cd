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

// Owner is what an apply's own settings and its CAPTCluster, if it has one, allow it to do.
type Owner struct {
	Paused conditions.State
	// RetainReason is why a deletion must leave the resources, or "".
	RetainReason string
	// Orphaned is true while the CAPTCluster has lost its Cluster.
	Orphaned bool
}

// OwnerReference returns the reference to the CAPTCluster that controls an apply, or nil.
func OwnerReference(apply *infrav1.WorkspaceTemplateApply) *metav1.OwnerReference {
	if ref := metav1.GetControllerOfNoCopy(apply); ref != nil && ref.Kind == "CAPTCluster" && ref.APIVersion == infrav1.GroupVersion.String() {
		return ref
	}
	return nil
}

// OwnerOf takes the CAPTCluster that OwnerReference names, or nil. The CAPTCluster itself counts,
// because the garbage collector can delete an apply before a retain has been copied to it.
func OwnerOf(apply *infrav1.WorkspaceTemplateApply, cluster *infrav1.CAPTCluster) Owner {
	owner := Owner{Paused: conditions.False(infrav1.ReasonNotPaused, "")}
	switch ref := OwnerReference(apply); {
	case ref == nil:
	case cluster != nil && cluster.UID == ref.UID:
		owner = Owner{pausedBy(cluster), retainedBy(cluster), cluster.Status.OrphanedSince != nil && !annotations.IsExternallyManaged(cluster)}
	case !apply.DeletionTimestamp.IsZero():
		// A CAPTCluster that wants its VPC destroyed stays until that is done.
		owner.RetainReason = "its CAPTCluster was removed without asking for a destroy"
	default:
		owner.Paused = conditions.Unknown(infrav1.ReasonPaused, "CAPTCluster %s, which controls this apply, is gone", ref.Name)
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
	return (watchFilter == "" || capilabels.HasWatchLabel(object, watchFilter)) && !beingMoved(object)
}

func retainedBy(owner *infrav1.CAPTCluster) string {
	switch {
	case owner.Spec.RetainVPCOnDelete:
		return "its CAPTCluster has retainVpcOnDelete"
	case annotations.IsExternallyManaged(owner) && !owner.DeletionTimestamp.IsZero():
		return "its CAPTCluster is managed by something else"
	}
	return ""
}

// pausedBy takes a missing condition as a pause, since a move drops the status.
func pausedBy(owner *infrav1.CAPTCluster) conditions.State {
	switch paused := conditions.Get(owner.Status.Conditions, infrav1.PausedCondition); {
	case annotations.HasPaused(owner), beingMoved(owner), paused.IsTrue():
		return conditions.True(infrav1.ReasonPaused, "CAPTCluster %s is paused", owner.Name)
	case paused.IsFalse(), annotations.IsExternallyManaged(owner):
		return conditions.False(infrav1.ReasonNotPaused, "")
	}
	return conditions.Unknown(infrav1.ReasonPaused, "waiting for CAPTCluster %s to say whether it is paused", owner.Name)
}

// beingMoved is true for an object that clusterctl has copied to another hub, and now deletes here.
func beingMoved(object metav1.Object) bool {
	_, found := object.GetAnnotations()[clusterctlv1.DeleteForMoveAnnotation]
	return found
}
