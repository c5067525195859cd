// Package captcontrolplane reconciles CAPTControlPlanes: it gives the control plane's apply what the VPC's
// has built, and publishes its endpoint and kubeconfig for Cluster API. Package applyowner has the parent
// gate, the pause and the finalizer.
package captcontrolplane

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	controlplanev1 "github.com/sluice-fleet/sluice/api/controlplane/v1beta1"
	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/applyowner"
	"github.com/sluice-fleet/sluice/internal/clusterapi"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/provisioning"
)

// Name is this controller's name in --controllers, logs and metrics.
const Name = "captcontrolplane"

const versionVariable = "kubernetes_version"

// +kubebuilder:rbac:groups=controlplane.cluster.x-k8s.io,resources=captcontrolplanes,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=controlplane.cluster.x-k8s.io,resources=captcontrolplanes/status;captcontrolplanes/finalizers,verbs=update
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=captclusters,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;update

// Reconciler reconciles CAPTControlPlanes.
type Reconciler struct{ applyowner.Options }

// SetupWithManager registers the reconciler.
func (r *Reconciler) SetupWithManager(ctx context.Context, mgr ctrl.Manager, options controller.Options) error {
	owners := &applyowner.Reconciler{Options: r.Options, Kind: provisioning.CAPTControlPlane, Specifics: r}
	b, err := owners.Watch(ctx, mgr)
	if err != nil {
		return err
	}
	ofCluster := func(nameOf func(client.Object) string) handler.EventHandler {
		return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []ctrl.Request {
			return owners.OfClusterNamed(ctx, client.ObjectKey{Namespace: object.GetNamespace(), Name: nameOf(object)})
		})
	}
	return b.Named(Name).WithOptions(options).
		Watches(&infrav1.WorkspaceTemplateApply{}, ofCluster(func(apply client.Object) string { return apply.GetLabels()[clusterv1.ClusterNameLabel] })).
		Watches(&infrav1.CAPTCluster{}, handler.EnqueueRequestsFromMapFunc(r.waitingForVPC)).
		WatchesMetadata(&corev1.Secret{}, ofCluster(func(secret client.Object) string {
			return strings.TrimSuffix(secret.GetName(), clusterapi.KubeconfigSuffix)
		})).
		Complete(owners)
}

// waitingForVPC includes the control planes that have no status yet, and may be about to wait.
func (r *Reconciler) waitingForVPC(ctx context.Context, cluster client.Object) (requests []ctrl.Request) {
	list := &controlplanev1.CAPTControlPlaneList{}
	if err := r.Client.List(ctx, list, client.InNamespace(cluster.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the control planes that an event concerns")
	}
	for i := range list.Items {
		if !conditions.Get(list.Items[i].Status.Conditions, controlplanev1.AvailableCondition).IsTrue() {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&list.Items[i])})
		}
	}
	return requests
}

var (
	kubernetesVersion = regexp.MustCompile(`^v?((?:0|[1-9]\d*)\.(?:0|[1-9]\d*))(\.(?:0|[1-9]\d*)(?:[-+][-+.0-9A-Za-z]+)?)?$`)
	variableName      = regexp.MustCompile(`^[A-Za-z_][-A-Za-z0-9_]*$`)
)

// semanticVersion returns a version as Cluster API wants it, such as v1.34.0 for 1.34, or "" if it is none.
func semanticVersion(version string) string {
	parts := kubernetesVersion.FindStringSubmatch(version)
	if parts == nil {
		return ""
	}
	return "v" + parts[1] + cmp.Or(parts[2], ".0")
}

// Inputs returns the variables of the control plane's apply, once the Cluster has its network.
func (r *Reconciler) Inputs(ctx context.Context, f *applyowner.Facts) (inputs applyowner.Inputs, err error) {
	spec := &f.Object.(*controlplanev1.CAPTControlPlane).Spec
	if semanticVersion(spec.Version) == "" {
		return inputs, conditions.Problemf(controlplanev1.ReasonInvalidVersion, "spec.version is %q, and must be a version of Kubernetes such as v1.34.1 or 1.34", spec.Version)
	}
	if inputs, err = r.network(ctx, f.Cluster()); err != nil {
		return inputs, err
	}
	maps.Copy(inputs.Variables, spec.Variables)
	inputs.Variables["cluster_name"], inputs.Variables[versionVariable] = f.Cluster().Name, spec.Version
	return inputs, nil
}

// network returns what the Cluster's CAPTCluster has built. Another provider's infrastructure gives no variables.
func (r *Reconciler) network(ctx context.Context, cluster *clusterv1.Cluster) (applyowner.Inputs, error) {
	inputs, ref := applyowner.Inputs{Variables: map[string]string{}}, cluster.Spec.InfrastructureRef
	waiting := conditions.Problemf(controlplanev1.ReasonWaitingForVPC, "waiting for %s %s to be Ready", ref.Kind, ref.Name)
	if provisioning.CAPTCluster.NameIn(cluster) == "" {
		if ref.IsDefined() && !ptr.Deref(cluster.Status.Initialization.InfrastructureProvisioned, false) {
			return inputs, waiting
		}
		return inputs, nil
	}
	vpc, apply := &infrav1.CAPTCluster{}, &infrav1.WorkspaceTemplateApply{}
	get := func(name string, object client.Object) error {
		return client.IgnoreNotFound(r.Client.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: name}, object))
	}
	if err := cmp.Or(get(ref.Name, vpc), get(provisioning.CAPTCluster.ApplyName(ref.Name), apply)); err != nil {
		return inputs, fmt.Errorf("reading the VPC: %w", err)
	}
	switch {
	case vpc.Spec.ExistingVPCID != "":
		inputs.Variables["vpc_id"] = vpc.Spec.ExistingVPCID
	case vpc.Status.VPCID != "" && metav1.IsControlledBy(apply, vpc) && apply.Status.Applied:
		maps.Copy(inputs.Variables, apply.Status.Outputs)
		maps.DeleteFunc(inputs.Variables, func(name, _ string) bool { return !variableName.MatchString(name) || name == "WORKSPACE_NAME" })
		inputs.WaitFor = apply.Name
	default:
		return inputs, waiting
	}
	inputs.Variables["region"] = vpc.Spec.Region
	return inputs, nil
}
