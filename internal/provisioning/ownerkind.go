package provisioning

import (
	"crypto/sha256"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	controlplanev1 "github.com/sluice-fleet/sluice/api/controlplane/v1beta1"
	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
)

// Object is an API object.
type Object interface {
	metav1.Object
	runtime.Object
}

// OwnerKind is a kind whose objects each keep one apply for a Cluster.
type OwnerKind struct {
	schema.GroupVersionKind

	// Builds is what the apply builds, in words.
	Builds           string
	Label, Finalizer string
	// RetainField and RefField are the names of fields: the owner's that keeps the resources, and the Cluster's that names the owner.
	RetainField, RefField string
	New                   func() Object

	applySuffix string
	refIn       func(*clusterv1.Cluster) clusterv1.ContractVersionedObjectReference
}

// The kinds.
var (
	CAPTCluster = &OwnerKind{
		GroupVersionKind: infrav1.GroupVersion.WithKind("CAPTCluster"), Builds: "VPC", applySuffix: "-vpc",
		Label: infrav1.CAPTClusterLabel, Finalizer: infrav1.CAPTClusterFinalizer, RetainField: "retainVpcOnDelete", RefField: "infrastructureRef",
		New:   func() Object { return &infrav1.CAPTCluster{} },
		refIn: func(c *clusterv1.Cluster) clusterv1.ContractVersionedObjectReference { return c.Spec.InfrastructureRef },
	}
	CAPTControlPlane = &OwnerKind{
		GroupVersionKind: controlplanev1.GroupVersion.WithKind("CAPTControlPlane"), Builds: "control plane", applySuffix: "-control-plane",
		Label: controlplanev1.CAPTControlPlaneLabel, Finalizer: controlplanev1.CAPTControlPlaneFinalizer, RetainField: "retainWorkspaceOnDelete", RefField: "controlPlaneRef",
		New:   func() Object { return &controlplanev1.CAPTControlPlane{} },
		refIn: func(c *clusterv1.Cluster) clusterv1.ContractVersionedObjectReference { return c.Spec.ControlPlaneRef },
	}
)

// ApplyName names an owner's apply. Retained state is found by it, so it may not change. A shortened
// name ends in a hash and not in the suffix, so it is never another owner's plain one.
func (k *OwnerKind) ApplyName(owner string) string {
	if name := owner + k.applySuffix; len(name) <= validation.LabelValueMaxLength {
		return name
	}
	sum := sha256.Sum256([]byte(owner))
	end := fmt.Sprintf("%s-%x", k.applySuffix, sum[:5])
	return strings.TrimRight(owner[:validation.LabelValueMaxLength-len(end)], "-.") + end
}

// NameIn returns the object of this kind that a Cluster refers to, or "".
func (k *OwnerKind) NameIn(cluster *clusterv1.Cluster) string {
	if ref := k.refIn(cluster); ref.APIGroup == k.Group && ref.Kind == k.Kind {
		return ref.Name
	}
	return ""
}

// OwnerObject is what a CAPTCluster and a CAPTControlPlane have in common.
type OwnerObject struct {
	Object Object
	Kind   *OwnerKind
	// TemplateRef is nil for one that builds nothing.
	TemplateRef *infrav1.Reference
	Settings    infrav1.ApplySettings
	Retain      bool

	Conditions    []metav1.Condition
	OrphanedSince *metav1.Time
}

// DescribeOwner takes an object of one of the kinds.
func DescribeOwner(object Object) OwnerObject {
	if c, isCluster := object.(*infrav1.CAPTCluster); isCluster {
		return OwnerObject{c, CAPTCluster, c.Spec.VPCTemplateRef, c.Spec.ApplySettings, c.Spec.RetainVPCOnDelete, c.Status.Conditions, c.Status.OrphanedSince}
	}
	c := object.(*controlplanev1.CAPTControlPlane)
	return OwnerObject{c, CAPTControlPlane, &c.Spec.WorkspaceTemplateRef, c.Spec.ApplySettings, c.Spec.RetainWorkspaceOnDelete, c.Status.Conditions, c.Status.OrphanedSince}
}

// OwnerReference returns the reference to the owner that controls an apply, and its kind. Both are nil if there is none.
func OwnerReference(apply *infrav1.WorkspaceTemplateApply) (*metav1.OwnerReference, *OwnerKind) {
	ref := metav1.GetControllerOfNoCopy(apply)
	for _, kind := range []*OwnerKind{CAPTCluster, CAPTControlPlane} {
		if ref != nil && ref.Kind == kind.Kind && ref.APIVersion == kind.GroupVersion().String() {
			return ref, kind
		}
	}
	return nil, nil
}
