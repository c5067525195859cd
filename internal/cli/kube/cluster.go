// Package kube is the plugin's access to an API server: a client, watches, and errors that say
// what to do.
package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	controlplanev1 "github.com/sluice-fleet/sluice/api/controlplane/v1beta1"
	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// Cluster is an API server, and a namespace on it.
type Cluster struct {
	client.WithWatch

	Config    *rest.Config
	Namespace string
	// title names the cluster in errors, such as "the hub".
	title string
}

// Connect reads the kubeconfig that flags choose. It sends no request yet.
func Connect(flags *genericclioptions.ConfigFlags, title string, warnings rest.WarningHandler) (*Cluster, error) {
	loader := flags.ToRawKubeConfigLoader()
	config, err := loader.ClientConfig()
	// With no context, client-go falls back to a port on localhost that has not been a cluster for years.
	if clientcmd.IsEmptyConfig(err) || err == nil && config.Host == clientcmd.ClusterDefaults.Server && *flags.APIServer == "" && !hasContext(loader, flags) {
		return nil, fmt.Errorf("no kubeconfig names %s; set KUBECONFIG, or pass --kubeconfig or --context", title)
	}
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig for %s: %w; check it with `kubectl config get-contexts`", title, err)
	}
	c := &Cluster{Config: config, title: title}
	if c.Namespace, _, err = loader.Namespace(); err != nil {
		return nil, err
	}
	config.QPS = -1 // Commands bound their own concurrency.
	config.UserAgent, config.WarningHandler = "kubectl-sluice", warnings
	scheme := newScheme()
	if c.WithWatch, err = client.NewWithWatch(config, client.Options{Scheme: scheme, Mapper: staticMapper(scheme)}); err != nil {
		return nil, fmt.Errorf("the kubeconfig for %s: %w", title, err)
	}
	return c, nil
}

func hasContext(loader clientcmd.ClientConfig, flags *genericclioptions.ConfigFlags) bool {
	file, err := loader.RawConfig()
	return err == nil && file.CurrentContext != "" || *flags.Context != ""
}

// Key names an object in the cluster's namespace.
func (c *Cluster) Key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: c.Namespace, Name: name}
}

// In limits a list to the cluster's namespace.
func (c *Cluster) In() client.ListOption { return client.InNamespace(c.Namespace) }

func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(errors.Join(
		fleetv1.AddToScheme(scheme), infrav1.AddToScheme(scheme), controlplanev1.AddToScheme(scheme),
		corev1.AddToScheme(scheme), appsv1.AddToScheme(scheme), rbacv1.AddToScheme(scheme), authenticationv1.AddToScheme(scheme), authorizationv1.AddToScheme(scheme)))
	return scheme
}

// staticMapper saves every command, and every press of Tab, the round trips of discovery.
func staticMapper(scheme *runtime.Scheme) meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper(nil)
	for kind := range scheme.AllKnownTypes() {
		if kind.Kind == "Namespace" || strings.HasPrefix(kind.Kind, "SelfSubject") || strings.HasPrefix(kind.Kind, "ClusterRole") {
			mapper.Add(kind, meta.RESTScopeRoot)
		} else {
			mapper.Add(kind, meta.RESTScopeNamespace)
		}
	}
	return mapper
}

// CleanupContext returns a context for cleaning up, which an interrupt does not end.
func CleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
}
