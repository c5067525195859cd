// Package member is the syncer's access to a member cluster: its kubeconfig, the connection, and
// discovery. It knows nothing of what is applied there.
package member

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sluice-fleet/sluice/internal/kubeapi"
)

const (
	requestTimeout = time.Minute
	probeTimeout   = 10 * time.Second
	// parallelRequests is how many one Placement has under way.
	parallelRequests = 8
)

// Client reaches a member with one set of credentials.
type Client struct {
	Core  coreclient.CoreV1Interface
	Kinds *Kinds

	// watcher has no timeout, and objects has requestTimeout.
	objects, watcher dynamic.Interface
	metadata         metadata.Interface
	discovery        *discovery.DiscoveryClient
	transport        http.RoundTripper
}

// NewClient sends no request.
func NewClient(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // The default of 5 is too slow, and the API server has its own limits.
	config.UserAgent = "sluice-syncer"
	streaming, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}

	c := &Client{transport: streaming.Transport}
	bounded := &http.Client{Transport: streaming.Transport, Timeout: requestTimeout}
	if c.objects, err = dynamic.NewForConfigAndClient(config, bounded); err != nil {
		return nil, err
	}
	if c.watcher, err = dynamic.NewForConfigAndClient(config, streaming); err != nil {
		return nil, err
	}
	if c.Core, err = coreclient.NewForConfigAndClient(config, bounded); err != nil {
		return nil, err
	}
	if c.metadata, err = metadata.NewForConfigAndClient(config, bounded); err != nil {
		return nil, err
	}
	if c.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(config, &http.Client{Transport: streaming.Transport, Timeout: probeTimeout}); err != nil {
		return nil, err
	}
	c.Kinds = newKinds(c.discovery.RESTClient())
	return c, nil
}

// Resource returns a client for single requests.
func (c *Client) Resource(at Endpoint, namespace string) dynamic.ResourceInterface {
	return c.objects.Resource(at.Resource).Namespace(namespace)
}

// Watcher is like Resource, but its requests do not time out.
func (c *Client) Watcher(at Endpoint, namespace string) dynamic.ResourceInterface {
	return c.watcher.Resource(at.Resource).Namespace(namespace)
}

// ServiceProxy returns the URL at which the member's API server passes requests on to a Service, and the transport
// for it. That adds the member's credentials to every request, so no redirect may be followed with it.
func (c *Client) ServiceProxy(namespace, name string, port int32) (*url.URL, http.RoundTripper) {
	proxy := c.Core.RESTClient().Get().Namespace(namespace).Resource("services").Name(fmt.Sprintf("%s:%d", name, port)).SubResource("proxy").URL()
	proxy.RawQuery = ""
	return proxy, cmp.Or(c.transport, http.DefaultTransport)
}

// Get reads an object through the given API version or, since an upgrade may have removed that, any
// other. It returns nil when the object, or its whole kind, is gone.
func (c *Client) Get(ctx context.Context, ref Ref, version string) (*unstructured.Unstructured, error) {
	live, err := c.getAs(ctx, ref, version)
	if !errors.Is(err, ErrNotServed) {
		return live, err
	}
	versions, err := c.Kinds.versions(ctx, ref.Group)
	for _, other := range versions {
		if live, err := c.getAs(ctx, ref, other.Version); !errors.Is(err, ErrNotServed) {
			return live, err
		}
	}
	return nil, err
}

func (c *Client) getAs(ctx context.Context, ref Ref, version string) (*unstructured.Unstructured, error) {
	kind := ref.GroupKind().WithVersion(version)
	at, err := c.Kinds.Lookup(ctx, kind)
	if err != nil {
		return nil, err
	}
	live, err := c.Resource(at, ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	switch {
	case kubeapi.IsKindNotServed(err):
		c.Kinds.Forget(kind)
		return nil, ErrNotServed
	case apierrors.IsNotFound(err):
		return nil, nil
	}
	return live, err
}

// EnsureNamespace creates a missing Namespace. It assumes that one exists if it may not read it,
// since credentials that narrow are granted in existing namespaces.
func (c *Client) EnsureNamespace(ctx context.Context, name string) error {
	_, err := c.Core.Namespaces().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsForbidden(err) {
		return nil
	}
	if apierrors.IsNotFound(err) {
		_, err = c.Core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{})
	}
	if client.IgnoreAlreadyExists(err) != nil {
		return fmt.Errorf("creating Namespace %s: %w", name, err)
	}
	return nil
}

// InParallel calls request for each item, a few at a time, and returns when all are done.
func InParallel[T any](items []T, request func(T)) {
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for _, item := range items {
		group.Go(func() error {
			request(item)
			return nil
		})
	}
	_ = group.Wait() // Each item keeps its own error.
}
