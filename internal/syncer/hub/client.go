// Package hub is the syncer's access to the hub: the objects that are meant for its target, and the hub's time.
package hub

import (
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// Client reads from Cache, which its user must start, and writes to the hub.
type Client struct {
	client.Client

	Live  client.Reader
	Cache cache.Cache
	// Clock is the one by which deadlines were set.
	Clock clock.PassiveClock
}

// NewClient sends no request.
func NewClient(config *rest.Config, httpClient *http.Client, target client.ObjectKey, clock clock.PassiveClock) (*Client, error) {
	scheme := runtime.NewScheme()
	// Only the one kind, since the whole core group would take memory in every syncer.
	scheme.AddKnownTypes(corev1.SchemeGroupVersion, &corev1.Secret{})
	metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)
	if err := fleetv1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	// Without discovery, a fleet that reconnects sends fewer requests.
	mapper := meta.NewDefaultRESTMapper(nil)
	for kind := range scheme.AllKnownTypes() {
		mapper.Add(kind, meta.RESTScopeNamespace)
	}

	c := &Client{Clock: clock}
	var err error
	c.Cache, err = cache.New(config, cache.Options{
		HTTPClient: httpClient, Scheme: scheme, Mapper: mapper,
		DefaultNamespaces:    map[string]cache.Config{target.Namespace: {}},
		DefaultLabelSelector: labels.SelectorFromSet(labels.Set{fleetv1.TargetLabel: target.Name}),
		// People write these, and should not have to say the target twice.
		ByObject: map[client.Object]cache.ByObject{
			&fleetv1.DryRun{}: {Label: labels.Everything(), Field: fields.OneTermEqualSelector("spec.targetName", target.Name)},
		},
	})
	if err != nil {
		return nil, err
	}
	options := client.Options{HTTPClient: httpClient, Scheme: scheme, Mapper: mapper}
	if c.Live, err = client.New(config, options); err != nil {
		return nil, err
	}
	options.Cache = &client.CacheOptions{Reader: c.Cache}
	c.Client, err = client.New(config, options)
	return c, err
}
