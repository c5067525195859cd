package applyowner

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/clusterapi"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/provisioning"
)

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machines;machinepools,verbs=list
// +kubebuilder:rbac:groups=controlplane.cluster.x-k8s.io,resources=captcontrolplanes,verbs=get
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=synctargets,verbs=get
// +kubebuilder:rbac:groups="",resources=secrets,verbs=list

// CheckUnused returns a [conditions.Problem] while something of the Cluster's needs what an owner's
// apply has built. live must read from the API server.
func CheckUnused(ctx context.Context, live client.Reader, owner provisioning.OwnerObject, apply *infrav1.WorkspaceTemplateApply) error {
	// The label outlasts the Cluster, and so may its Machines.
	cluster := client.ObjectKey{Namespace: apply.Namespace, Name: apply.Labels[clusterv1.ClusterNameLabel]}
	if cluster.Name == "" || owner.Object.GetAnnotations()[infrav1.DestroyWhileInUseAnnotation] == "true" {
		return nil
	}
	users, err := machinesOf(ctx, live, cluster)
	var other []string
	var otherErr error
	if owner.Kind == provisioning.CAPTControlPlane {
		other, otherErr = syncTargetOf(ctx, live, cluster)
	} else if other, otherErr = controlPlaneOf(ctx, live, cluster); len(other) == 0 && otherErr == nil {
		other, otherErr = retainedControlPlaneOf(ctx, live, cluster)
	}
	if err := errors.Join(err, otherErr); err != nil {
		return fmt.Errorf("looking for what still uses the %s: %w", owner.Kind.Builds, err)
	}
	if users = append(other, users...); len(users) == 0 {
		return nil
	}
	return conditions.Problemf(infrav1.ReasonWaitingForDependents,
		"the %s is not destroyed while Cluster %s has %s; to keep it, set %s, and to destroy it all the same, annotate %s %s with %s=true",
		owner.Kind.Builds, cluster.Name, conditions.Names(users), owner.Kind.RetainField, owner.Kind.Kind, owner.Object.GetName(), infrav1.DestroyWhileInUseAnnotation)
}

// ignoreAbsent ignores an object that does not exist, and a kind that the hub does not have.
func ignoreAbsent(err error) error {
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil
	}
	return err
}

func machinesOf(ctx context.Context, live client.Reader, cluster client.ObjectKey) (users []string, _ error) {
	for _, kind := range []string{"MachinePool", "Machine"} {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(clusterv1.GroupVersion.WithKind(kind + "List"))
		if err := live.List(ctx, list, client.InNamespace(cluster.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name}); ignoreAbsent(err) != nil {
			return nil, err
		}
		for _, item := range list.Items {
			users = append(users, kind+" "+item.Name)
		}
	}
	return users, nil
}

func controlPlaneOf(ctx context.Context, live client.Reader, key client.ObjectKey) ([]string, error) {
	cluster := &clusterv1.Cluster{}
	if err := live.Get(ctx, key, cluster); err != nil || !cluster.Spec.ControlPlaneRef.IsDefined() {
		return nil, ignoreAbsent(err)
	}
	ref := cluster.Spec.ControlPlaneRef
	user := []string{ref.Kind + " " + ref.Name}
	if key.Name = provisioning.CAPTControlPlane.NameIn(cluster); key.Name != "" {
		if err := live.Get(ctx, key, provisioning.CAPTControlPlane.New()); err != nil {
			return nil, ignoreAbsent(err)
		}
		return user, nil
	}
	// The manager may not read other providers' kinds, so it takes Cluster API's word.
	switch conditions.Get(cluster.Status.Conditions, clusterv1.ClusterControlPlaneAvailableCondition).Reason {
	case clusterv1.ClusterControlPlaneDeletedReason, clusterv1.ClusterControlPlaneDoesNotExistReason:
		return nil, nil
	}
	return user, nil
}

// retainedControlPlaneOf goes by the state, which is all that is left of one on the hub.
func retainedControlPlaneOf(ctx context.Context, live client.Reader, cluster client.ObjectKey) (users []string, _ error) {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("SecretList"))
	err := live.List(ctx, list, client.InNamespace(cluster.Namespace), client.HasLabels{provisioning.CAPTControlPlane.Label},
		client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name, provisioning.ComponentLabel: provisioning.StateComponent})
	for _, secret := range list.Items {
		users = append(users, "a control plane whose state is in Secret "+secret.Name)
	}
	return users, err
}

func syncTargetOf(ctx context.Context, live client.Reader, cluster client.ObjectKey) ([]string, error) {
	target := &fleetv1.SyncTarget{}
	if err := live.Get(ctx, cluster, target); err != nil || !clusterapi.IsRegisteredBy(target, cluster.Name) {
		return nil, ignoreAbsent(err)
	}
	return []string{"SyncTarget " + target.Name}, nil
}
