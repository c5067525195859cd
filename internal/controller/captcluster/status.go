package captcluster

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

const (
	waitingMessage = "Waiting for owner Cluster to be created"
	vpcIDOutput    = "vpc_id"
)

// writeStatus stores the status if it has changed.
func (r *Reconciler) writeStatus(ctx context.Context, f *facts, workErr error) error {
	before, status := f.cluster.Status.DeepCopy(), &f.cluster.Status
	status.ObservedGeneration = f.cluster.Generation
	status.OrphanedSince = orphanedSince(f)
	status.VPCID = vpcID(f)
	status.Ready = status.VPCID != ""
	if status.Ready {
		status.Initialization.Provisioned = new(true)
	}

	vpcReady := vpcReady(f, workErr)
	w := conditions.For(&status.Conditions, f.cluster.Generation, f.now)
	w.Set(infrav1.ReadyCondition, r.ready(f, vpcReady))
	w.Set(infrav1.WaitingForClusterCondition, waitingForCluster(f))
	w.Set(infrav1.VPCReadyCondition, vpcReady)
	w.Set(infrav1.VPCSyncedCondition, mirror(f, infrav1.SyncedCondition))
	w.Set(infrav1.PausedCondition, paused(f))

	if equality.Semantic.DeepEqual(before, status) {
		return nil
	}
	if err := r.Client.Status().Update(ctx, f.cluster); err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	r.recordEvents(f.cluster, conditions.Get(before.Conditions, infrav1.ReadyCondition))
	return nil
}

// recordEvents leaves the steps of a run to the apply's own Events.
func (r *Reconciler) recordEvents(cluster *infrav1.CAPTCluster, was conditions.State) {
	switch is := conditions.Get(cluster.Status.Conditions, infrav1.ReadyCondition); is.Reason {
	case was.Reason:
	case infrav1.ReasonClusterLost, infrav1.ReasonClusterUnreadable, infrav1.ReasonChildNotOwned, infrav1.ReasonChildRefused, infrav1.ReasonVPCIDMissing:
		r.Recorder.Eventf(cluster, nil, corev1.EventTypeWarning, string(is.Reason), "Provision", "%s", is.Message)
	case infrav1.ReasonClusterNotFound, infrav1.ReasonVPCCreating, infrav1.ReasonReady, infrav1.ReasonDeleting:
		r.Recorder.Eventf(cluster, nil, corev1.EventTypeNormal, string(is.Reason), "Provision", "%s", is.Message)
	}
}

// orphanedSince is in the status because a restore drops that, and so starts the grace period anew.
func orphanedSince(f *facts) *metav1.Time {
	switch {
	case !f.ownsApply() || f.deleting() || f.parent.cluster != nil || f.parent.unserved || paused(f).IsTrue():
		return nil
	case f.cluster.Status.OrphanedSince != nil || f.parent.err != nil:
		return f.cluster.Status.OrphanedSince
	}
	// Rounded up, since only seconds are stored.
	return &metav1.Time{Time: f.now.Truncate(time.Second).Add(time.Second)}
}

func vpcID(f *facts) string {
	known := f.cluster.Status.VPCID
	switch {
	case f.cluster.Spec.ExistingVPCID != "" && f.parent.cluster != nil:
		return f.cluster.Spec.ExistingVPCID
	case f.cluster.Spec.ExistingVPCID != "":
		return known
	case !f.ownsApply():
		return ""
	case conditions.Get(f.apply.Status.Conditions, infrav1.ReadyCondition).IsTrue():
		return cmp.Or(f.apply.Status.Outputs[vpcIDOutput], known)
	}
	return known
}

func paused(f *facts) conditions.State {
	switch {
	case annotations.HasPaused(f.cluster):
		return conditions.True(infrav1.ReasonPaused, "the CAPTCluster has the annotation %s", clusterv1.PausedAnnotation)
	case f.parent.cluster != nil && ptr.Deref(f.parent.cluster.Spec.Paused, false):
		return conditions.True(infrav1.ReasonPaused, "Cluster %s has spec.paused", f.parent.cluster.Name)
	case f.parent.err != nil && !f.parent.unserved:
		return conditions.Unknown(infrav1.ReasonClusterUnreadable, "the Cluster could not be read; the manager's log says why")
	}
	return conditions.False(infrav1.ReasonNotPaused, "")
}

func waitingForCluster(f *facts) conditions.State {
	switch {
	case f.parent.cluster != nil:
		return conditions.False(infrav1.ReasonClusterFound, "the parent is Cluster %s", f.parent.cluster.Name)
	case f.parent.err != nil:
		return conditions.Unknown(infrav1.ReasonClusterUnreadable, "nothing is built or destroyed until the Cluster can be read: %v", f.parent.err)
	case f.parent.hasSameNameCluster:
		return conditions.True(infrav1.ReasonClusterNotFound,
			"%s. Cluster %[2]s only shares the name; give it spec.infrastructureRef {apiGroup: %s, kind: %s, name: %[2]s}",
			waitingMessage, f.cluster.Name, infrav1.GroupVersion.Group, kind)
	}
	return conditions.True(infrav1.ReasonClusterNotFound, waitingMessage)
}

func vpcReady(f *facts, workErr error) conditions.State {
	name, applyReady := applyName(f.cluster.Name), mirror(f, infrav1.ReadyCondition)
	switch {
	case apierrors.IsInvalid(workErr), apierrors.IsForbidden(workErr):
		return conditions.False(infrav1.ReasonChildRefused, "%v", workErr)
	case f.cluster.Spec.ExistingVPCID != "" && f.cluster.Status.VPCID != "":
		return conditions.True(infrav1.ReasonExistingVPC, "VPC %s is taken as given", f.cluster.Spec.ExistingVPCID)
	case f.apply != nil && !belongsTo(f.apply, f.cluster):
		return conditions.False(infrav1.ReasonChildNotOwned,
			"WorkspaceTemplateApply %s exists and is not this CAPTCluster's; give the CAPTCluster another name", name)
	case !f.ownsApply():
		return withoutApply(f)
	case !applyReady.IsPresent():
		return conditions.False(infrav1.ReasonVPCCreating, "WorkspaceTemplateApply %s was created", name)
	case !applyReady.IsTrue():
		return applyReady
	case f.apply.Status.Outputs[vpcIDOutput] == "":
		return conditions.False(infrav1.ReasonVPCIDMissing,
			"WorkspaceTemplate %s must have an output %s that is neither empty nor sensitive", f.apply.Spec.TemplateRef.Name, vpcIDOutput)
	}
	return conditions.True(infrav1.ReasonVPCCreated, "WorkspaceTemplateApply %s built VPC %s", name, f.cluster.Status.VPCID)
}

func withoutApply(f *facts) conditions.State {
	switch {
	case f.parent.cluster == nil:
		return conditions.False(infrav1.ReasonClusterNotFound, "there is no VPC without a parent Cluster")
	case paused(f).IsTrue():
		return conditions.False(infrav1.ReasonPaused, "%s", paused(f).Message)
	case !f.parent.cluster.DeletionTimestamp.IsZero():
		return conditions.False(infrav1.ReasonDeleting, "Cluster %s is being deleted", f.parent.cluster.Name)
	}
	return conditions.False(infrav1.ReasonVPCCreating, "waiting to create WorkspaceTemplateApply %s", applyName(f.cluster.Name))
}

// mirror returns a condition of the apply, with its name in the message.
func mirror(f *facts, t conditions.Type) conditions.State {
	if !f.ownsApply() {
		return conditions.State{}
	}
	state := conditions.Get(f.apply.Status.Conditions, t)
	if !state.IsPresent() {
		return state
	}
	state.Message = fmt.Sprintf("WorkspaceTemplateApply %s: %s", f.apply.Name, state.Message)
	// A change that the apply has yet to look at may give a plan.
	if t == infrav1.SyncedCondition && state.IsTrue() && f.apply.Status.ObservedGeneration != f.apply.Generation {
		return conditions.Unknown(infrav1.ReasonRunning, "WorkspaceTemplateApply %s has changed", f.apply.Name)
	}
	return state
}

func (r *Reconciler) ready(f *facts, vpcReady conditions.State) conditions.State {
	switch waiting := waitingForCluster(f); {
	case f.deleting() && !paused(f).IsFalse():
		return conditions.False(infrav1.ReasonDeleting, "the deletion waits, because %s", paused(f).Message)
	case f.deleting():
		return conditions.False(infrav1.ReasonDeleting, "%s", vpcReady.Message)
	case f.parent.err != nil:
		return waiting
	case f.cluster.Status.OrphanedSince != nil:
		return conditions.False(infrav1.ReasonClusterLost, "%s", r.orphanWarning(f, vpcReady))
	case f.parent.unserved:
		return conditions.False(waiting.Reason, "%s; %v", waiting.Message, errUnserved)
	case waiting.IsTrue():
		return conditions.False(waiting.Reason, "%s", waiting.Message)
	}
	return conditions.Summarize(conditions.True(infrav1.ReasonReady, "the VPC is ready"), vpcReady)
}

func (r *Reconciler) orphanWarning(f *facts, vpcReady conditions.State) string {
	if !f.apply.DeletionTimestamp.IsZero() {
		return "the Cluster is gone; " + vpcReady.Message
	}
	outcome := "the VPC will be destroyed"
	if f.apply.Spec.RetainWorkspaceOnDelete {
		outcome = "the VPC will be retained, and no longer managed"
	}
	return fmt.Sprintf("the Cluster is gone; unless it is back %s after status.orphanedSince, %s", r.OrphanGracePeriod, outcome)
}
