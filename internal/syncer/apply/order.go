package apply

import (
	"cmp"

	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
)

// batch is a group of kinds whose objects are applied in parallel. Batches are applied in order,
// and pruned in reverse.
type batch int

const (
	// Without these, other objects cannot exist.
	definitionBatch batch = iota
	// A pod that starts before these would be refused, or run without its rights or on the old settings.
	accountBatch
	settingsBatch
	workloadBatch
	// customBatch may need an operator, a webhook or an APIService of the same release.
	customBatch
	// Webhooks, admission policies and APIServices would block the objects that serve them.
	webhookBatch

	batchCount
)

func batchOf(ref member.Ref) batch {
	switch ref.GroupKind().String() {
	case member.NamespaceKind.String(), member.CRDKind.String():
		return definitionBatch
	case "ServiceAccount", "ResourceQuota", "LimitRange", "Role.rbac.authorization.k8s.io", member.ClusterRoleKind.String(),
		"PriorityClass.scheduling.k8s.io", "RuntimeClass.node.k8s.io", "StorageClass.storage.k8s.io", "IngressClass.networking.k8s.io":
		return accountBatch
	case "ConfigMap", "Secret", "Service", "PersistentVolume", "PersistentVolumeClaim", "NetworkPolicy.networking.k8s.io",
		"RoleBinding.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io":
		return settingsBatch
	}
	switch {
	case ref.Group == "admissionregistration.k8s.io" || ref.Group == "apiregistration.k8s.io":
		return webhookBatch
	case kubeapi.IsBuiltInGroup(ref.Group):
		return workloadBatch
	}
	return customBatch
}

func inBatches[T interface{ batch() batch }](items []T) (batches [batchCount][]T) {
	for _, item := range items {
		batches[item.batch()] = append(batches[item.batch()], item)
	}
	return batches
}

// CompareKinds orders objects as a release applies them.
func CompareKinds(a, b member.Ref) int { return cmp.Compare(batchOf(a), batchOf(b)) }
