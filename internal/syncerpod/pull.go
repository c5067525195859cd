package syncerpod

import (
	"crypto/sha256"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	appsv1ac "k8s.io/client-go/applyconfigurations/apps/v1"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	rbacv1ac "k8s.io/client-go/applyconfigurations/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
)

const (
	// KubeconfigKey is in a pull syncer's Secret. It leads to the hub with a token that lasts FirstTokenLifetime.
	KubeconfigKey = "kubeconfig"
	// FirstTokenLifetime is short because that token is printed.
	FirstTokenLifetime = time.Hour

	// kubeconfigAnnotation replaces the pod when a cluster is registered again.
	kubeconfigAnnotation = "fleet.sluice.dev/kubeconfig-digest"
)

// Pull is a syncer in Pull mode, as it is installed on its member.
type Pull struct {
	Target *fleetv1.SyncTarget
	Image  string
	// ClusterRole bounds what can be rolled out.
	ClusterRole   string
	HubKubeconfig []byte
}

// PullLabels are on all that a target's syncer has of its own on the member.
func PullLabels(target client.ObjectKey) labels.Set {
	return labels.Set{fleetv1.HubNamespaceLabel: target.Namespace, fleetv1.TargetLabel: target.Name}
}

// RemoveCommand returns the arguments of kubectl that delete all that.
func RemoveCommand(target client.ObjectKey) string {
	return fmt.Sprintf("delete --namespace %s --selector %s deployments,serviceaccounts,clusterrolebindings,clusterroles,rolebindings,roles,secrets,configmaps,leases",
		names.MemberNamespace, PullLabels(target))
}

// Name is that of its objects.
func (p Pull) Name() string { return names.PullSyncer(p.Target.Namespace, p.Target.Name) }

// Manifest returns its objects, in the order in which to apply them.
func (p Pull) Manifest() []runtime.ApplyConfiguration {
	name, namespace, own := p.Name(), names.MemberNamespace, p.labels()
	identify := name + ":identify"
	return []runtime.ApplyConfiguration{
		corev1ac.Namespace(namespace),
		corev1ac.ServiceAccount(name, namespace).WithLabels(own),
		p.Binding(),
		rbacv1ac.ClusterRole(identify).WithLabels(own).WithRules(
			rbacv1ac.PolicyRule().WithAPIGroups("").WithResources("namespaces").WithResourceNames(metav1.NamespaceSystem).WithVerbs("get")),
		rbacv1ac.ClusterRoleBinding(identify).WithLabels(own).WithRoleRef(roleRef("ClusterRole", identify)).WithSubjects(p.subject()),
		rbacv1ac.Role(name, namespace).WithLabels(own).WithRules(
			rbacv1ac.PolicyRule().WithAPIGroups("").WithResources("configmaps", "secrets").WithVerbs("get", "list", "create", "update", "delete"),
			rbacv1ac.PolicyRule().WithAPIGroups(coordinationv1.GroupName).WithResources("leases").WithVerbs("get", "watch", "create", "update")),
		rbacv1ac.RoleBinding(name, namespace).WithLabels(own).WithRoleRef(roleRef("Role", name)).WithSubjects(p.subject()),
		corev1ac.Secret(name, namespace).WithLabels(own).WithData(map[string][]byte{KubeconfigKey: p.HubKubeconfig}),
		p.deployment(),
	}
}

// Binding is the object of the Manifest that grants the ClusterRole.
func (p Pull) Binding() *rbacv1ac.ClusterRoleBindingApplyConfiguration {
	return rbacv1ac.ClusterRoleBinding(p.Name()).WithLabels(p.labels()).WithRoleRef(roleRef("ClusterRole", p.ClusterRole)).WithSubjects(p.subject())
}

func (p Pull) deployment() *appsv1ac.DeploymentApplyConfiguration {
	return appsv1ac.Deployment(p.Name(), names.MemberNamespace).WithLabels(p.labels()).WithSpec(appsv1ac.DeploymentSpec().
		WithReplicas(1).
		// The old pod stays until the new one is ready, so that a syncer which has replaced itself with a broken one can roll that back.
		WithStrategy(appsv1ac.DeploymentStrategy().WithType(appsv1.RollingUpdateDeploymentStrategyType).
			WithRollingUpdate(appsv1ac.RollingUpdateDeployment().WithMaxSurge(intstr.FromInt32(1)).WithMaxUnavailable(intstr.FromInt32(0)))).
		WithRevisionHistoryLimit(1).
		WithSelector(metav1ac.LabelSelector().WithMatchLabels(PullLabels(client.ObjectKeyFromObject(p.Target)))).
		WithTemplate(corev1ac.PodTemplateSpec().
			WithLabels(p.labels()).
			WithAnnotations(map[string]string{kubeconfigAnnotation: fmt.Sprintf("%.8x", sha256.Sum256(p.HubKubeconfig))}).
			WithSpec(Spec(p.Target, p.Name(), Container(p.Target, p.Image, "--pull")))))
}

func (p Pull) labels() labels.Set {
	return labels.Merge(PullLabels(client.ObjectKeyFromObject(p.Target)), labels.Set{"app.kubernetes.io/name": "sluice", "app.kubernetes.io/component": "syncer"})
}

func (p Pull) subject() *rbacv1ac.SubjectApplyConfiguration {
	return rbacv1ac.Subject().WithKind(rbacv1.ServiceAccountKind).WithNamespace(names.MemberNamespace).WithName(p.Name())
}

func roleRef(kind, name string) *rbacv1ac.RoleRefApplyConfiguration {
	return rbacv1ac.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind(kind).WithName(name)
}
