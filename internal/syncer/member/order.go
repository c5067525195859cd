package member

import (
	"k8s.io/client-go/kubernetes/scheme"
)

// wave is a group of kinds whose objects are applied side by side. Pruning goes the other way.
type wave int

const (
	// Without these, other objects cannot exist.
	definitionWave wave = iota
	// A pod that starts before these would be refused, or run without its rights or on the old settings.
	accountWave
	settingsWave
	workloadWave
	// customWave may need an operator, a webhook or an APIService of the same release.
	customWave
	// These would block the objects that serve them.
	interceptorWave

	waveCount
)

func (r ref) wave() wave {
	switch r.groupKind().String() {
	case namespaceKind.String(), crdKind.String():
		return definitionWave
	case "ServiceAccount", "ResourceQuota", "LimitRange", "Role.rbac.authorization.k8s.io", roleKind.String(),
		"PriorityClass.scheduling.k8s.io", "RuntimeClass.node.k8s.io", "StorageClass.storage.k8s.io", "IngressClass.networking.k8s.io":
		return accountWave
	case "ConfigMap", "Secret", "Service", "PersistentVolume", "PersistentVolumeClaim", "NetworkPolicy.networking.k8s.io",
		"RoleBinding.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io":
		return settingsWave
	}
	switch {
	case r.Group == "admissionregistration.k8s.io" || r.Group == "apiregistration.k8s.io":
		return interceptorWave
	case scheme.Scheme.IsGroupRegistered(r.Group):
		return workloadWave
	}
	return customWave
}

func inWaves[T interface{ wave() wave }](items []T) (waves [waveCount][]T) {
	for _, item := range items {
		waves[item.wave()] = append(waves[item.wave()], item)
	}
	return waves
}
