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
	"k8s.io/client-go/rest"
)

var errNotServed = errors.New("the cluster does not serve this kind")

// endpoint is where a kind is served.
type endpoint struct {
	resource   schema.GroupVersionResource
	namespaced bool
}

// kinds asks about one API version at a time. A RESTMapper reads them all, and then takes a kind
// whose APIService is down for one that is gone.
type kinds struct {
	client rest.Interface

	mutex sync.Mutex
	known map[schema.GroupVersionKind]endpoint
}

func newKinds(client rest.Interface) *kinds {
	return &kinds{client: client, known: map[schema.GroupVersionKind]endpoint{}}
}

func (k *kinds) lookup(ctx context.Context, kind schema.GroupVersionKind) (endpoint, error) {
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
		return endpoint{}, err
	}
	served := map[schema.GroupVersionKind]endpoint{}
	for _, resource := range list.APIResources {
		if !strings.Contains(resource.Name, "/") {
			served[kind.GroupVersion().WithKind(resource.Kind)] = endpoint{kind.GroupVersion().WithResource(resource.Name), resource.Namespaced}
		}
	}
	k.mutex.Lock()
	defer k.mutex.Unlock()
	maps.Copy(k.known, served)
	if at, found = served[kind]; !found {
		return endpoint{}, errNotServed
	}
	return at, nil
}

func (k *kinds) forget(kind schema.GroupVersionKind) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	delete(k.known, kind)
}

func (k *kinds) versions(ctx context.Context, group string) ([]metav1.GroupVersionForDiscovery, error) {
	if group == "" {
		return nil, nil
	}
	found := &metav1.APIGroup{}
	if err := k.client.Get().AbsPath("/apis", group).Do(ctx).Into(found); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	return found.Versions, nil
}

// definedBy returns the endpoints that a CustomResourceDefinition serves once it is applied.
func definedBy(crd *unstructured.Unstructured) map[schema.GroupVersionKind]endpoint {
	spec := func(path ...string) string { return text(crd.Object["spec"], path...) }
	endpoints := map[schema.GroupVersionKind]endpoint{}
	versions, _ := field(crd.Object, "spec", "versions").([]any)
	for _, version := range versions {
		if served, _ := field(version, "served").(bool); served {
			api := schema.GroupVersion{Group: spec("group"), Version: text(version, "name")}
			endpoints[api.WithKind(spec("names", "kind"))] = endpoint{api.WithResource(spec("names", "plural")), spec("scope") == "Namespaced"}
		}
	}
	return endpoints
}

// unserved tells the 404 for a whole kind from the one for an object.
func unserved(err error) bool {
	failure, isStatus := errors.AsType[*apierrors.StatusError](err)
	return isStatus && apierrors.IsNotFound(err) &&
		(apierrors.IsUnexpectedServerError(err) || failure.ErrStatus.Details == nil || failure.ErrStatus.Details.Name == "")
}
