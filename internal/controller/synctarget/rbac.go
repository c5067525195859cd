package synctarget

import (
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	rbacv1ac "k8s.io/client-go/applyconfigurations/rbac/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
)

// The manager has every right that it grants, so that it needs neither escalate nor bind.
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=checks;dryruns,verbs=list;watch
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=checks/status;deliveries/status;dryruns/status,verbs=update
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=resourcesnapshots;resourcesnapshotparts,verbs=get
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;create;delete
// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=update
// +kubebuilder:rbac:groups="",resources=serviceaccounts/token,verbs=create

// role is all that a syncer may do on the hub. RBAC cannot narrow a right by label, so
// config/rbac/syncer_policy.yaml keeps it from reporting for another target, and caps its tokens.
func role(target *fleetv1.SyncTarget) *rbacv1ac.RoleApplyConfiguration {
	name, fleet := names.Syncer(target.Name), fleetv1.GroupVersion.Group
	role := rbacv1ac.Role(name, target.Namespace).WithRules(
		rbacv1ac.PolicyRule().WithAPIGroups(fleet).WithResources("checks", "deliveries", "dryruns").WithVerbs("list", "watch"),
		rbacv1ac.PolicyRule().WithAPIGroups(fleet).WithResources("checks/status", "deliveries/status", "dryruns/status").WithVerbs("update"),
		rbacv1ac.PolicyRule().WithAPIGroups(fleet).WithResources("resourcesnapshots", "resourcesnapshotparts").WithVerbs("get"),
		rbacv1ac.PolicyRule().WithAPIGroups(corev1.GroupName).WithResources("secrets").WithResourceNames(names.TargetKey(target.Name)).WithVerbs("get"),
		rbacv1ac.PolicyRule().WithAPIGroups(coordinationv1.GroupName).WithResources("leases").WithResourceNames(name).
			WithVerbs("get", "watch", "update"),
	)
	if isPull(target) {
		role.WithRules(rbacv1ac.PolicyRule().WithAPIGroups(corev1.GroupName).WithResources("serviceaccounts/token").WithResourceNames(name).WithVerbs("create"))
	}
	return role
}

func roleBinding(target *fleetv1.SyncTarget) *rbacv1ac.RoleBindingApplyConfiguration {
	name := names.Syncer(target.Name)
	return rbacv1ac.RoleBinding(name, target.Namespace).
		WithRoleRef(rbacv1ac.RoleRef().WithAPIGroup(rbacv1.GroupName).WithKind("Role").WithName(name)).
		WithSubjects(rbacv1ac.Subject().WithKind(rbacv1.ServiceAccountKind).WithNamespace(target.Namespace).WithName(name))
}
