// Package kubeconfig checks and reads the kubeconfig of a member.
package kubeconfig

import (
	"maps"
	"net/url"
	"slices"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

// Parse turns a user's kubeconfig into a client configuration. It checks first, because
// merely building one reads the files that the kubeconfig names: that could send the pod's hub
// token elsewhere, and a plugin would run a program in the pod. No error quotes a credential.
func Parse(data []byte, allowInsecure bool) (*rest.Config, error) {
	file, err := clientcmd.Load(data)
	if err != nil {
		return nil, invalid("it is not a kubeconfig file")
	}
	for _, name := range slices.Sorted(maps.Keys(file.AuthInfos)) {
		if field, cure := unsafeField(file.AuthInfos[name]); field != "" {
			return nil, invalid("user %q sets %s, which is not allowed; use %s", name, field, cure)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(file.Clusters)) {
		if file.Clusters[name].CertificateAuthority != "" {
			return nil, invalid("cluster %q sets certificate-authority, which is not allowed; use certificate-authority-data", name)
		}
	}

	if file.CurrentContext == "" && len(file.Contexts) == 1 {
		file.CurrentContext = slices.Collect(maps.Keys(file.Contexts))[0]
	}
	context := file.Contexts[file.CurrentContext]
	if context == nil || file.Clusters[context.Cluster] == nil {
		return nil, invalid("current-context must name a context, and that a cluster")
	}
	cluster := file.Clusters[context.Cluster]
	server, err := url.Parse(cluster.Server)
	if err != nil || server.Host == "" || server.User != nil {
		return nil, invalid("the server must be a URL such as https://host:6443, without credentials")
	}
	if !allowInsecure && (cluster.InsecureSkipTLSVerify || server.Scheme != "https") {
		return nil, invalid("it does not verify the server with TLS, which needs the manager's --allow-insecure-kubeconfig")
	}

	config, err := clientcmd.NewNonInteractiveClientConfig(*file, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		// The error may quote a proxy's password.
		return nil, invalid("its current context is inconsistent; try it with kubectl")
	}
	return config, nil
}

func unsafeField(user *clientcmdapi.AuthInfo) (field, cure string) {
	switch {
	case user.Exec != nil:
		return "exec", "a token or a client certificate"
	case user.AuthProvider != nil:
		return "auth-provider", "a token or a client certificate"
	case user.TokenFile != "":
		return "tokenFile", "token"
	case user.ClientCertificate != "":
		return "client-certificate", "client-certificate-data"
	case user.ClientKey != "":
		return "client-key", "client-key-data"
	}
	return "", ""
}

func invalid(format string, args ...any) error {
	return conditions.Problemf(fleetv1.ReasonKubeconfigInvalid, format, args...)
}
