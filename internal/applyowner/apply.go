package applyowner

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
)

// keepApply creates the apply, or brings it up to date. There is a parent.
func (r *Reconciler) keepApply(ctx context.Context, f *Facts) error {
	switch {
	case f.TemplateRef == nil:
		return nil
	case f.apply == nil && !f.Cluster().DeletionTimestamp.IsZero():
		return nil // It would be built only to be destroyed.
	case f.apply != nil && (!f.IsOwnerOf(f.apply) || f.Apply() == nil && !f.apply.DeletionTimestamp.IsZero()):
		return nil // The status reports it.
	}
	inputs, err := r.Specifics.Inputs(ctx, f)
	var isProblem bool
	if f.InputsProblem, isProblem = conditions.FromProblem(err); err != nil && !isProblem {
		return err
	} else if isProblem && f.apply == nil {
		return nil
	}
	if err := kubeapi.EditFinalizer(ctx, r.Client, f.Object, controllerutil.AddFinalizer, f.Kind.Finalizer); err != nil {
		return err
	}
	fill := func(apply *infrav1.WorkspaceTemplateApply) {
		if f.fillApply(apply); !isProblem {
			inputs.copyTo(&apply.Spec)
		}
	}
	if f.apply != nil {
		return r.editApply(ctx, f, fill)
	}
	apply := &infrav1.WorkspaceTemplateApply{ObjectMeta: metav1.ObjectMeta{
		Namespace: f.Object.GetNamespace(), Name: f.applyName(), Annotations: map[string]string{clusterctlv1.BlockMoveAnnotation: "it is new"},
	}}
	fill(apply)
	if err := r.Client.Create(ctx, apply); err != nil {
		return fmt.Errorf("creating WorkspaceTemplateApply %s: %w", apply.Name, err)
	}
	f.apply = apply
	return nil
}

func (in Inputs) copyTo(spec *infrav1.WorkspaceTemplateApplySpec) {
	spec.Variables = in.Variables
	if in.WaitFor != "" && !slices.ContainsFunc(spec.WaitForWorkspaces, func(ref infrav1.Reference) bool { return ref.Name == in.WaitFor }) {
		spec.WaitForWorkspaces = append(spec.WaitForWorkspaces, infrav1.Reference{Name: in.WaitFor})
	}
}

// IsOwnerOf goes by name and label, not UID, since a restore changes UIDs and an orphaning
// deletion strips owner references.
func (f *Facts) IsOwnerOf(child metav1.Object) bool {
	if owner := metav1.GetControllerOfNoCopy(child); owner != nil {
		return owner.APIVersion == f.Kind.GroupVersion().String() && owner.Kind == f.Kind.Kind && owner.Name == f.Object.GetName()
	}
	return child.GetLabels()[f.Kind.Label] == f.Object.GetName()
}

// Own gives a child the owner's reference and labels. There is a parent.
func (f *Facts) Own(child *metav1.ObjectMeta) {
	if name := f.Object.GetName(); !metav1.IsControlledBy(child, f.Object) {
		child.OwnerReferences = append(
			slices.DeleteFunc(child.OwnerReferences, func(ref metav1.OwnerReference) bool { return ref.Kind == f.Kind.Kind && ref.Name == name }),
			*metav1.NewControllerRef(f.Object, f.Kind.GroupVersionKind))
	}
	metav1.SetMetaDataLabel(child, f.Kind.Label, f.Object.GetName())
	if name := f.Cluster().Name; len(name) <= validation.LabelValueMaxLength {
		metav1.SetMetaDataLabel(child, clusterv1.ClusterNameLabel, name)
	}
	delete(child.Labels, clusterv1.WatchLabel)
	if filter, found := f.Object.GetLabels()[clusterv1.WatchLabel]; found {
		child.Labels[clusterv1.WatchLabel] = filter
	}
}

// fillApply sets the fields that come from the owner. The others, such as approvedPlan, are the user's.
func (f *Facts) fillApply(apply *infrav1.WorkspaceTemplateApply) {
	f.Own(&apply.ObjectMeta)
	apply.Spec.TemplateRef = *f.TemplateRef
	f.copyRetain(apply)

	was := strings.Split(apply.Annotations[infrav1.SetByOwnerAnnotation], ",")
	var is []string
	copies := func(field string, isSet bool) bool {
		if isSet {
			is = append(is, field)
		}
		return isSet || slices.Contains(was, field)
	}
	if copies("applyPolicy", f.Settings.ApplyPolicy != "") {
		apply.Spec.ApplyPolicy = f.Settings.ApplyPolicy
	}
	if copies("driftCheckInterval", f.Settings.DriftCheckInterval != nil) {
		apply.Spec.DriftCheckInterval = f.Settings.DriftCheckInterval
	}
	if delete(apply.Annotations, infrav1.SetByOwnerAnnotation); len(is) > 0 {
		metav1.SetMetaDataAnnotation(&apply.ObjectMeta, infrav1.SetByOwnerAnnotation, strings.Join(is, ","))
	}
}

// copyRetain never unsets a retain that someone put on the apply itself.
func (f *Facts) copyRetain(apply *infrav1.WorkspaceTemplateApply) {
	switch {
	case f.Retain && !apply.Spec.RetainWorkspaceOnDelete:
		apply.Spec.RetainWorkspaceOnDelete = true
		metav1.SetMetaDataAnnotation(&apply.ObjectMeta, infrav1.RetainedByClusterAnnotation, "true")
	case !f.Retain && metav1.HasAnnotation(apply.ObjectMeta, infrav1.RetainedByClusterAnnotation):
		apply.Spec.RetainWorkspaceOnDelete = false
		delete(apply.Annotations, infrav1.RetainedByClusterAnnotation)
	}
}

func (r *Reconciler) editApply(ctx context.Context, f *Facts, edit func(*infrav1.WorkspaceTemplateApply)) error {
	edited := f.apply.DeepCopy()
	if edit(edited); equality.Semantic.DeepEqual(f.apply, edited) {
		return nil
	}
	if err := r.Client.Patch(ctx, edited, client.MergeFromWithOptions(f.apply, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("changing WorkspaceTemplateApply %s: %w", edited.Name, err)
	}
	f.apply = edited
	return nil
}
