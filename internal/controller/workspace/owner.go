package workspace

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// consultOwner works out whether the apply is paused, and whether a deletion must retain. It asks
// the CAPTCluster itself, because the garbage collector can delete an apply before that has
// passed anything on.
func (w *workspace) consultOwner(ctx context.Context) error {
	w.paused = conditions.False(infrav1.ReasonNotPaused, "")
	if ref := metav1.GetControllerOfNoCopy(w.apply); ref != nil && ref.Kind == "CAPTCluster" && ref.APIVersion == infrav1.GroupVersion.String() {
		owner := &infrav1.CAPTCluster{}
		if err := w.read(ctx, w.Live, ref.Name, owner); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading CAPTCluster %s: %w", ref.Name, err)
		}
		switch {
		case owner.UID == ref.UID:
			w.paused, w.retainReason = pausedBy(owner), retainedBy(owner)
			w.orphaned = owner.Status.OrphanedSince != nil && !annotations.IsExternallyManaged(owner)
		case w.deleting():
			// A CAPTCluster that wants its VPC destroyed stays until that is done.
			w.retainReason = "its CAPTCluster was removed without asking for a destroy"
		default:
			w.paused = conditions.Unknown(infrav1.ReasonPaused, "CAPTCluster %s, which controls this apply, is gone", ref.Name)
		}
	}
	if annotations.HasPaused(w.apply) {
		w.paused = conditions.True(infrav1.ReasonPaused, "the apply has the annotation %s", clusterv1.PausedAnnotation)
	}
	if w.apply.Spec.RetainWorkspaceOnDelete {
		w.retainReason = "it has retainWorkspaceOnDelete"
	}
	return nil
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
func beingMoved(object client.Object) bool {
	_, found := object.GetAnnotations()[clusterctlv1.DeleteForMoveAnnotation]
	return found
}
