package captcluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
)

const kind = "CAPTCluster"

var errNoParent = errors.New("a VPC is not reconciled without a parent Cluster")

// applyName names a CAPTCluster's apply. Retained state is found by it, so it may not change. A
// shortened name ends in a hash and not in -vpc, so it is never another CAPTCluster's plain one.
func applyName(cluster string) string {
	const maxReadable = 48 // 63 with the rest
	if name := cluster + "-vpc"; len(name) <= validation.LabelValueMaxLength {
		return name
	}
	sum := sha256.Sum256([]byte(cluster))
	return fmt.Sprintf("%s-vpc-%x", strings.TrimRight(cluster[:maxReadable], "-."), sum[:5])
}

// reconcileVPC creates the apply, or brings it up to date.
func (r *Reconciler) reconcileVPC(ctx context.Context, f *facts) error {
	if f.parent.cluster == nil {
		return errNoParent
	}
	switch {
	case f.cluster.Spec.VPCTemplateRef == nil:
		return nil
	case f.apply == nil && !f.parent.cluster.DeletionTimestamp.IsZero():
		return nil // It would be built only to be destroyed.
	case f.apply != nil && (!belongsTo(f.apply, f.cluster) || !f.ownsApply() && !f.apply.DeletionTimestamp.IsZero()):
		return nil // The status reports it.
	}
	if err := kubeapi.EditFinalizer(ctx, r.Client, f.cluster, controllerutil.AddFinalizer, infrav1.CAPTClusterFinalizer); err != nil {
		return err
	}
	if f.apply != nil {
		return r.editApply(ctx, f, fillApply)
	}
	apply := &infrav1.WorkspaceTemplateApply{ObjectMeta: metav1.ObjectMeta{Namespace: f.cluster.Namespace, Name: applyName(f.cluster.Name)}}
	fillApply(f, apply)
	if err := r.Client.Create(ctx, apply); err != nil {
		return fmt.Errorf("creating WorkspaceTemplateApply %s: %w", apply.Name, err)
	}
	f.apply = apply
	return nil
}

// belongsTo goes by name and label, not UID, since a restore changes UIDs and an orphaning
// deletion strips owner references.
func belongsTo(apply *infrav1.WorkspaceTemplateApply, cluster *infrav1.CAPTCluster) bool {
	if owner := metav1.GetControllerOfNoCopy(apply); owner != nil {
		return owner.APIVersion == infrav1.GroupVersion.String() && owner.Kind == kind && owner.Name == cluster.Name
	}
	return apply.Labels[infrav1.CAPTClusterLabel] == cluster.Name
}

// fillApply sets the fields that come from the CAPTCluster. The others, such as approvedPlan,
// are the user's.
func fillApply(f *facts, apply *infrav1.WorkspaceTemplateApply) {
	cluster := f.cluster
	if !metav1.IsControlledBy(apply, cluster) {
		apply.OwnerReferences = append(
			slices.DeleteFunc(apply.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.Kind == kind && ref.Name == cluster.Name }),
			*metav1.NewControllerRef(cluster, infrav1.GroupVersion.WithKind(kind)))
	}
	metav1.SetMetaDataLabel(&apply.ObjectMeta, infrav1.CAPTClusterLabel, cluster.Name)
	if name := f.parent.cluster.Name; len(name) <= validation.LabelValueMaxLength {
		metav1.SetMetaDataLabel(&apply.ObjectMeta, clusterv1.ClusterNameLabel, name)
	}
	delete(apply.Labels, clusterv1.WatchLabel)
	if filter, found := cluster.Labels[clusterv1.WatchLabel]; found {
		apply.Labels[clusterv1.WatchLabel] = filter
	}

	apply.Spec.TemplateRef = *cluster.Spec.VPCTemplateRef
	apply.Spec.Variables = map[string]string{
		"cluster_name": f.parent.cluster.Name,
		"vpc_name":     cmp.Or(cmp.Or(cluster.Spec.VPCConfig, &infrav1.VPCConfig{}).Name, cluster.Name+"-vpc"),
		"region":       cluster.Spec.Region,
		"environment":  "production",
	}
	maps.Copy(apply.Spec.Variables, cluster.Spec.Variables)
	copyRetain(f, apply)
}

// copyRetain never unsets a retain that someone put on the apply itself.
func copyRetain(f *facts, apply *infrav1.WorkspaceTemplateApply) {
	switch retain := f.cluster.Spec.RetainVPCOnDelete; {
	case retain && !apply.Spec.RetainWorkspaceOnDelete:
		apply.Spec.RetainWorkspaceOnDelete = true
		metav1.SetMetaDataAnnotation(&apply.ObjectMeta, infrav1.RetainedByClusterAnnotation, "true")
	case !retain && metav1.HasAnnotation(apply.ObjectMeta, infrav1.RetainedByClusterAnnotation):
		apply.Spec.RetainWorkspaceOnDelete = false
		delete(apply.Annotations, infrav1.RetainedByClusterAnnotation)
	}
}

func (r *Reconciler) editApply(ctx context.Context, f *facts, edit func(*facts, *infrav1.WorkspaceTemplateApply)) error {
	edited := f.apply.DeepCopy()
	if edit(f, edited); equality.Semantic.DeepEqual(f.apply, edited) {
		return nil
	}
	if err := r.Client.Patch(ctx, edited, client.MergeFromWithOptions(f.apply, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("changing WorkspaceTemplateApply %s: %w", edited.Name, err)
	}
	f.apply = edited
	return nil
}
