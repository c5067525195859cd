package kubeapi

import "k8s.io/client-go/kubernetes/scheme"

// IsBuiltInGroup reports whether client-go has the types of an API group. It leaves out the one that
// Helm's packages add to client-go's scheme, so that importing them changes no result.
func IsBuiltInGroup(group string) bool {
	return group != "apiextensions.k8s.io" && scheme.Scheme.IsGroupRegistered(group)
}
