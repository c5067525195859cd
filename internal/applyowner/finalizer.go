package applyowner

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
)

// finalize deletes the apply, and removes the finalizer once that is gone. An orphaning
// deletion leaves the apply, as it asks.
func (r *Reconciler) finalize(ctx context.Context, f *Facts) error {
	if f.Apply() != nil && !controllerutil.ContainsFinalizer(f.Object, metav1.FinalizerOrphanDependents) {
		return r.deleteApply(ctx, f)
	}
	return kubeapi.EditFinalizer(ctx, r.Client, f.Object, controllerutil.RemoveFinalizer, f.Kind.Finalizer)
}

// releaseToExternalManager lets an object that something else now manages be deleted. Its resources stay.
func (r *Reconciler) releaseToExternalManager(ctx context.Context, object client.Object) error {
	if object.GetDeletionTimestamp().IsZero() {
		return nil
	}
	return kubeapi.EditFinalizer(ctx, r.Client, object, controllerutil.RemoveFinalizer, r.Kind.Finalizer)
}

// cleanUpOrphan deletes the apply of an owner that has had no parent for the grace period.
// The parent was looked for on the API server, since a stale cache could get something destroyed.
func (r *Reconciler) cleanUpOrphan(ctx context.Context, f *Facts) error {
	if f.Apply() == nil {
		return nil
	}
	if deadline := f.orphanDeadline(); f.parent.err != nil || deadline.IsZero() || f.now.Before(deadline) {
		return r.editApply(ctx, f, f.copyRetain)
	}
	return r.deleteApply(ctx, f)
}

// orphanDeadline is zero unless the status has the start of a grace period.
func (f *Facts) orphanDeadline() time.Time {
	if f.OrphanedSince == nil {
		return time.Time{}
	}
	return f.OrphanedSince.Add(f.gracePeriod)
}

func (r *Reconciler) deleteApply(ctx context.Context, f *Facts) error {
	if err := r.editApply(ctx, f, f.copyRetain); err != nil || !f.apply.DeletionTimestamp.IsZero() {
		return err
	}
	if !f.apply.Spec.RetainWorkspaceOnDelete {
		err := CheckUnused(ctx, r.Live, f.OwnerObject, f.apply)
		if f.inUse, _ = conditions.FromProblem(err); f.inUse.IsPresent() {
			return nil
		} else if err != nil {
			return err
		}
	}
	// The version guards against the garbage collector having orphaned it meanwhile.
	if err := r.Client.Delete(ctx, f.apply, client.Preconditions{UID: &f.apply.UID, ResourceVersion: &f.apply.ResourceVersion}); err != nil {
		return fmt.Errorf("deleting WorkspaceTemplateApply %s: %w", f.apply.Name, err)
	}
	return nil
}
