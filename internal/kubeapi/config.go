package kubeapi

import "k8s.io/client-go/rest"

// WithoutCompression is for a pod's own cluster, where to compress a large answer takes longer than to send it.
func WithoutCompression(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.DisableCompression = true
	return config
}
