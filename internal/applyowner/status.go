package applyowner

import (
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

	controlplanev1 "github.com/sluice-fleet/sluice/api/controlplane/v1beta1"
	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/provisioning"
)

const waitingMessage = "Waiting for owner Cluster to be created"

// writeStatus stores the status if it has changed.
func (r *Reconciler) writeStatus(ctx context.Context, f *Facts) error {
	before, was := f.Object.DeepCopyObject(), conditions.Get(f.Conditions, infrav1.ReadyCondition)
	f.OrphanedSince = f.orphanedSince()
	if err := r.Specifics.Report(ctx, f); err != nil || equality.Semantic.DeepEqual(before, f.Object) {
		return err
	}
	if err := r.Client.Status().Update(ctx, f.Object); err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	// The steps of a run are left to the apply's own Events.
	switch is := conditions.Get(provisioning.DescribeOwner(f.Object).Conditions, infrav1.ReadyCondition); is.Reason {
	case was.Reason:
	case infrav1.ReasonClusterLost, infrav1.ReasonClusterUnreadable, infrav1.ReasonChildNotOwned, infrav1.ReasonChildRefused, infrav1.ReasonVPCIDMissing,
		controlplanev1.ReasonInvalidVersion, controlplanev1.ReasonInvalidOutput, controlplanev1.ReasonKubeconfigNotOwned:
		r.Recorder.Eventf(f.Object, nil, corev1.EventTypeWarning, string(is.Reason), "Provision", "%s", is.Message)
	case infrav1.ReasonClusterNotFound, infrav1.ReasonVPCCreating, controlplanev1.ReasonControlPlaneCreating, infrav1.ReasonReady, infrav1.ReasonDeleting:
		r.Recorder.Eventf(f.Object, nil, corev1.EventTypeNormal, string(is.Reason), "Provision", "%s", is.Message)
	}
	return nil
}

// SetConditions sets those that both kinds have, and returns the writer for a kind's own. built says
// whether what the apply builds can be used.
func (f *Facts) SetConditions(list *[]metav1.Condition, built conditions.State) conditions.Writer {
	w, deletion := conditions.For(list, f.Object.GetGeneration(), f.now), f.deletion(built)
	w.Set(infrav1.ReadyCondition, f.ready(built, deletion))
	w.Set(infrav1.WaitingForClusterCondition, f.waitingForCluster())
	w.Set(infrav1.PausedCondition, f.paused())
	w.Set(infrav1.DeletingCondition, deletion)
	return w
}

// orphanedSince is in the status because a restore drops that, and so starts the grace period anew.
func (f *Facts) orphanedSince() *metav1.Time {
	switch {
	case f.Apply() == nil || f.deleting() || f.Cluster() != nil || f.parent.unserved || f.paused().IsTrue():
		return nil
	case f.OrphanedSince != nil || f.parent.err != nil:
		return f.OrphanedSince
	}
	// Rounded up, since only seconds are stored.
	return &metav1.Time{Time: f.now.Truncate(time.Second).Add(time.Second)}
}

func (f *Facts) paused() conditions.State {
	switch {
	case annotations.HasPaused(f.Object):
		return conditions.True(infrav1.ReasonPaused, "the %s has the annotation %s", f.Kind.Kind, clusterv1.PausedAnnotation)
	case f.Cluster() != nil && ptr.Deref(f.Cluster().Spec.Paused, false):
		return conditions.True(infrav1.ReasonPaused, "Cluster %s has spec.paused", f.Cluster().Name)
	case f.parent.err != nil && !f.parent.unserved:
		return conditions.Unknown(infrav1.ReasonClusterUnreadable, "the Cluster could not be read; the manager's log says why")
	}
	return conditions.False(infrav1.ReasonNotPaused, "")
}

func (f *Facts) waitingForCluster() conditions.State {
	switch {
	case f.Cluster() != nil:
		return conditions.False(infrav1.ReasonClusterFound, "the parent is Cluster %s", f.Cluster().Name)
	case f.parent.err != nil:
		return conditions.Unknown(infrav1.ReasonClusterUnreadable, "nothing is built or destroyed until the Cluster can be read: %v", f.parent.err)
	case f.parent.hasSameNameCluster:
		return conditions.True(infrav1.ReasonClusterNotFound, "%s. Cluster %[2]s only shares the name; give it spec.%s {apiGroup: %s, kind: %s, name: %[2]s}",
			waitingMessage, f.Object.GetName(), f.Kind.RefField, f.Kind.Group, f.Kind.Kind)
	}
	return conditions.True(infrav1.ReasonClusterNotFound, waitingMessage)
}

// NotBuilt says why there is no apply that is Ready, and is absent if there is one. creating is the
// reason for an apply that is about to begin.
func (f *Facts) NotBuilt(creating conditions.Reason) conditions.State {
	switch applyReady := f.Mirror(infrav1.ReadyCondition); {
	case apierrors.IsInvalid(f.workErr), apierrors.IsForbidden(f.workErr):
		return conditions.False(infrav1.ReasonChildRefused, "%v", f.workErr)
	case f.apply != nil && !f.IsOwnerOf(f.apply):
		return conditions.False(infrav1.ReasonChildNotOwned, "WorkspaceTemplateApply %s exists and is not this %s's; give the %[2]s another name", f.applyName(), f.Kind.Kind)
	case f.Apply() == nil:
		return f.withoutApply(creating)
	case !applyReady.IsPresent():
		return conditions.False(creating, "WorkspaceTemplateApply %s was created", f.applyName())
	case !applyReady.IsTrue():
		return applyReady
	}
	return conditions.State{}
}

func (f *Facts) withoutApply(creating conditions.Reason) conditions.State {
	switch {
	case f.Cluster() == nil:
		return conditions.False(infrav1.ReasonClusterNotFound, "there is no %s without a parent Cluster", f.Kind.Builds)
	case f.paused().IsTrue():
		return conditions.False(infrav1.ReasonPaused, "%s", f.paused().Message)
	case !f.Cluster().DeletionTimestamp.IsZero():
		return conditions.False(infrav1.ReasonDeleting, "Cluster %s is being deleted", f.Cluster().Name)
	case f.InputsProblem.IsPresent():
		return f.InputsProblem
	}
	return conditions.False(creating, "waiting to create WorkspaceTemplateApply %s", f.applyName())
}

// Mirror returns a condition of the apply, with its name in the message. It is absent if there is none.
func (f *Facts) Mirror(t conditions.Type) conditions.State {
	if f.Apply() == nil {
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

func (f *Facts) deletion(built conditions.State) conditions.State {
	switch synced := f.Mirror(infrav1.SyncedCondition); {
	case !f.deleting():
		return conditions.State{}
	case !f.paused().IsFalse():
		return conditions.True(infrav1.ReasonPaused, "the deletion waits, because %s", f.paused().Message)
	case f.inUse.IsPresent():
		return conditions.True(f.inUse.Reason, "%s", f.inUse.Message)
	case synced.Reason == infrav1.ReasonWaitingForDependents:
		return conditions.True(synced.Reason, "%s", synced.Message)
	}
	return conditions.True(infrav1.ReasonDeleting, "%s", built.Message)
}

func (f *Facts) ready(built, deletion conditions.State) conditions.State {
	switch waiting := f.waitingForCluster(); {
	case deletion.IsPresent():
		return conditions.False(infrav1.ReasonDeleting, "%s", deletion.Message)
	case f.parent.err != nil:
		return waiting
	case f.OrphanedSince != nil:
		return conditions.False(infrav1.ReasonClusterLost, "the Cluster is gone; %s", f.orphanWarning(built))
	case f.parent.unserved:
		return conditions.False(waiting.Reason, "%s; %v", waiting.Message, errUnserved)
	case waiting.IsTrue():
		return conditions.False(waiting.Reason, "%s", waiting.Message)
	}
	return conditions.Summarize(conditions.True(infrav1.ReasonReady, "the %s is ready", f.Kind.Builds), built)
}

func (f *Facts) orphanWarning(built conditions.State) string {
	outcome := "destroyed"
	switch {
	case f.inUse.IsPresent():
		return f.inUse.Message
	case !f.apply.DeletionTimestamp.IsZero():
		return built.Message
	case f.apply.Spec.RetainWorkspaceOnDelete:
		outcome = "retained, and no longer managed"
	}
	return fmt.Sprintf("unless it is back %s after status.orphanedSince, the %s will be %s", f.gracePeriod, f.Kind.Builds, outcome)
}
