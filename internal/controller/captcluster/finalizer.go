package captcluster

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
)

// finalize deletes the apply, and removes the finalizer once that is gone. An orphaning
// deletion leaves the apply, as it asks.
func (r *Reconciler) finalize(ctx context.Context, f *facts) error {
	if f.ownsApply() && !controllerutil.ContainsFinalizer(f.cluster, metav1.FinalizerOrphanDependents) {
		return r.deleteApply(ctx, f)
	}
	return kubeapi.EditFinalizer(ctx, r.Client, f.cluster, controllerutil.RemoveFinalizer, infrav1.CAPTClusterFinalizer)
}

// releaseToExternalManager lets a CAPTCluster that something else now manages be deleted. Its VPC stays.
func (r *Reconciler) releaseToExternalManager(ctx context.Context, cluster *infrav1.CAPTCluster) error {
	if cluster.DeletionTimestamp.IsZero() {
		return nil
	}
	return kubeapi.EditFinalizer(ctx, r.Client, cluster, controllerutil.RemoveFinalizer, infrav1.CAPTClusterFinalizer)
}

// cleanUpOrphan deletes the apply of a CAPTCluster that has had no parent for the grace period.
// The parent was looked for on the API server, since a stale cache could get a VPC destroyed.
func (r *Reconciler) cleanUpOrphan(ctx context.Context, f *facts) error {
	if !f.ownsApply() {
		return nil
	}
	if deadline := r.orphanDeadline(f.cluster); f.parent.err != nil || deadline.IsZero() || f.now.Before(deadline) {
		return r.editApply(ctx, f, copyRetain)
	}
	return r.deleteApply(ctx, f)
}

// orphanDeadline is zero unless the status has stored the start of a grace period.
func (r *Reconciler) orphanDeadline(cluster *infrav1.CAPTCluster) time.Time {
	if cluster.Status.OrphanedSince == nil {
		return time.Time{}
	}
	return cluster.Status.OrphanedSince.Add(r.OrphanGracePeriod)
}

func (r *Reconciler) deleteApply(ctx context.Context, f *facts) error {
	if err := r.editApply(ctx, f, copyRetain); err != nil || !f.apply.DeletionTimestamp.IsZero() {
		return err
	}
	// The version guards against the garbage collector having orphaned it meanwhile.
	if err := r.Client.Delete(ctx, f.apply, client.Preconditions{UID: &f.apply.UID, ResourceVersion: &f.apply.ResourceVersion}); err != nil {
		return fmt.Errorf("deleting WorkspaceTemplateApply %s: %w", f.apply.Name, err)
	}
	return nil
}
