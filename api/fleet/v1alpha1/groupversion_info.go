// Package v1alpha1 has the kinds that connect clusters to a hub and roll manifests across them.
//
// +kubebuilder:object:generate=true
// +groupName=fleet.sluice.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	// GroupVersion is the API group and version of the kinds in this package.
	GroupVersion = schema.GroupVersion{Group: "fleet.sluice.dev", Version: "v1alpha1"}

	// SchemeBuilder registers the kinds in this package.
	SchemeBuilder = runtime.NewSchemeBuilder(addKnownTypes)

	// AddToScheme adds the kinds in this package to a scheme.
	AddToScheme = SchemeBuilder.AddToScheme
)

func addKnownTypes(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&ApprovalRequest{}, &ApprovalRequestList{},
		&Check{}, &CheckList{},
		&Delivery{}, &DeliveryList{},
		&DryRun{}, &DryRunList{},
		&Notifier{}, &NotifierList{},
		&Placement{}, &PlacementList{},
		&ResourceSnapshot{}, &ResourceSnapshotList{},
		&ResourceSnapshotPart{}, &ResourceSnapshotPartList{},
		&SyncTarget{}, &SyncTargetList{},
		&UpdateRun{}, &UpdateRunList{},
		&UpdateStrategy{}, &UpdateStrategyList{},
		&UpdateWindow{}, &UpdateWindowList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
