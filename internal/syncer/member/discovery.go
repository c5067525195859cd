package member

import (
	"context"
	"errors"
	"maps"
	"path"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// ErrNotServed means that the member's discovery does not list a kind.
var ErrNotServed = errors.New("the cluster does not serve this kind")

// Endpoint is where a kind is served.
type Endpoint struct {
	Resource   schema.GroupVersionResource
	Namespaced bool
}

// Kinds caches discovery, one API version at a time. A RESTMapper reads them all, and then takes a
// kind whose APIService is down for one that is gone.
type Kinds struct {
	client rest.Interface

	mutex sync.Mutex
	known map[schema.GroupVersionKind]Endpoint
}

func newKinds(client rest.Interface) *Kinds {
	return &Kinds{client: client, known: map[schema.GroupVersionKind]Endpoint{}}
}

// Lookup asks the member about a kind that is not cached.
func (k *Kinds) Lookup(ctx context.Context, kind schema.GroupVersionKind) (Endpoint, error) {
	k.mutex.Lock()
	at, found := k.known[kind]
	k.mutex.Unlock()
	if found {
		return at, nil
	}

	root := "/apis"
	if kind.Group == "" {
		root = "/api"
	}
	list := &metav1.APIResourceList{}
	if err := k.client.Get().AbsPath(path.Join(root, kind.Group, kind.Version)).Do(ctx).Into(list); err != nil && !apierrors.IsNotFound(err) {
		return Endpoint{}, err
	}
	served := map[schema.GroupVersionKind]Endpoint{}
	for _, resource := range list.APIResources {
		if !strings.Contains(resource.Name, "/") {
			served[kind.GroupVersion().WithKind(resource.Kind)] = Endpoint{kind.GroupVersion().WithResource(resource.Name), resource.Namespaced}
		}
	}
	k.mutex.Lock()
	defer k.mutex.Unlock()
	maps.Copy(k.known, served)
	if at, found = served[kind]; !found {
		return Endpoint{}, ErrNotServed
	}
	return at, nil
}

// Forget drops a kind that turned out not to be served any more.
func (k *Kinds) Forget(kind schema.GroupVersionKind) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	delete(k.known, kind)
}

func (k *Kinds) versions(ctx context.Context, group string) ([]metav1.GroupVersionForDiscovery, error) {
	if group == "" {
		return nil, nil
	}
	found := &metav1.APIGroup{}
	if err := k.client.Get().AbsPath("/apis", group).Do(ctx).Into(found); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	return found.Versions, nil
}

// KindOf returns the kind that a CustomResourceDefinition defines.
func KindOf(crd *unstructured.Unstructured) schema.GroupKind {
	return schema.GroupKind{Group: stringAt(crd.Object, "spec", "group"), Kind: stringAt(crd.Object, "spec", "names", "kind")}
}

// EndpointsOf returns the endpoints that a CustomResourceDefinition serves once it is applied.
func EndpointsOf(crd *unstructured.Unstructured) map[schema.GroupVersionKind]Endpoint {
	endpoints := map[schema.GroupVersionKind]Endpoint{}
	// The versions contain the schemas, which are too large to copy.
	field, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	versions, _ := field.([]any)
	for _, item := range versions {
		version, _ := item.(map[string]any)
		if served, _ := version["served"].(bool); served {
			kind := KindOf(crd).WithVersion(stringAt(version, "name"))
			endpoints[kind] = Endpoint{
				Resource:   kind.GroupVersion().WithResource(stringAt(crd.Object, "spec", "names", "plural")),
				Namespaced: stringAt(crd.Object, "spec", "scope") == "Namespaced",
			}
		}
	}
	return endpoints
}

// stringAt returns "" for a field of another type, which the API server will refuse.
func stringAt(fields map[string]any, path ...string) string {
	value, _, _ := unstructured.NestedString(fields, path...)
	return value
}

// Discover returns the member's version, and each `group/version` and `group/version/Kind` that it
// serves. As in Helm, the kinds of an APIService that is down are left out.
func (c *Client) Discover(ctx context.Context) (_ version.Info, served []string, _ error) {
	info, err := c.discovery.ServerVersionWithContext(ctx)
	if err != nil {
		return version.Info{}, nil, err
	}
	groups, lists, err := c.discovery.ServerGroupsAndResourcesWithContext(ctx)
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return version.Info{}, nil, err
	}
	for _, group := range groups {
		for _, groupVersion := range group.Versions {
			served = append(served, groupVersion.GroupVersion)
		}
	}
	for _, list := range lists {
		for _, resource := range list.APIResources {
			served = append(served, list.GroupVersion+"/"+resource.Kind)
		}
	}
	return *info, served, nil
}
