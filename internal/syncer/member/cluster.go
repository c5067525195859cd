// Package member is everything that the syncer does to a member cluster: connect, apply, prune,
// and judge health.
package member

import (
	"context"
	"net/http"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/heartbeat"
)

const (
	requestTimeout = time.Minute
	probeTimeout   = 10 * time.Second
)

// Owner is a Placement on the hub.
type Owner = types.NamespacedName

// Cluster is a member, reached with one set of credentials.
type Cluster struct {
	target    string
	client    client.Client
	discovery *discovery.DiscoveryClient
	watches   *watches
	close     func()

	// writing keeps two Placements from both finding an object absent, and both creating it.
	writing sync.Mutex
	// crdChanged is when a CRD was last applied. It is guarded by writing.
	crdChanged time.Time
}

// NewCluster returns a SyncTarget's Cluster, which lives until Close, or until ctx ends. It calls changed when
// the health of an owner's objects may have changed.
func NewCluster(ctx context.Context, target string, config *rest.Config, changed func(Owner)) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // The default of 5 would crawl, and the API server protects itself.
	config.UserAgent = "sluice-syncer"
	streaming, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return nil, err
	}

	c := &Cluster{target: target}
	bounded := &http.Client{Transport: streaming.Transport, Timeout: requestTimeout}
	if c.client, err = client.New(config, client.Options{HTTPClient: bounded, Scheme: scheme}); err != nil {
		return nil, err
	}
	if c.discovery, err = discovery.NewDiscoveryClientForConfigAndClient(config, &http.Client{Transport: streaming.Transport, Timeout: probeTimeout}); err != nil {
		return nil, err
	}
	watcher, err := dynamic.NewForConfigAndClient(config, streaming)
	if err != nil {
		return nil, err
	}
	ctx, c.close = context.WithCancel(ctx)
	c.watches = newWatches(ctx, watcher, c.client.RESTMapper(), changed)
	return c, nil
}

// Close ends the Cluster's watches.
func (c *Cluster) Close() { c.close() }

// Forget stops watching an owner's objects. It leaves them on the member.
func (c *Cluster) Forget(owner Owner) { c.watches.track(owner, nil) }

func (c *Cluster) probe(ctx context.Context) heartbeat.Report {
	// Anyone may read /version, so it would not show that the credentials work.
	if err := c.discovery.RESTClient().Get().AbsPath("/api").Do(ctx).Error(); err != nil {
		return failedProbe(err)
	}
	version, err := c.discovery.ServerVersion()
	if err != nil {
		return failedProbe(err)
	}
	return heartbeat.Report{
		Connected:         conditions.True(fleetv1.ReasonConnected, "the syncer reaches the cluster"),
		KubernetesVersion: version.GitVersion,
	}
}

func failedProbe(err error) heartbeat.Report {
	if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
		return heartbeat.Report{Connected: conditions.False(fleetv1.ReasonUnauthorized, "the cluster refuses these credentials; replace them")}
	}
	return heartbeat.Report{Connected: conditions.False(fleetv1.ReasonUnreachable, "the cluster does not answer: %v", err)}
}

// get reads an object through the version that it was applied with or, since an upgrade may have
// removed that, any other. It returns nil when the object, or its whole kind, is gone.
func (c *Cluster) get(ctx context.Context, e entry) (*unstructured.Unstructured, error) {
	live, err := c.getAs(ctx, e.ref, e.Version)
	if live != nil || err != nil {
		return live, err
	}
	mappings, err := c.client.RESTMapper().RESTMappings(e.groupKind())
	if meta.IsNoMatchError(err) {
		return nil, nil
	}
	for _, mapping := range mappings {
		if version := mapping.GroupVersionKind.Version; version != e.Version && live == nil && err == nil {
			live, err = c.getAs(ctx, e.ref, version)
		}
	}
	return live, err
}

func (c *Cluster) getAs(ctx context.Context, r ref, version string) (*unstructured.Unstructured, error) {
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(r.groupKind().WithVersion(version))
	if err := c.client.Get(ctx, r.key(), live); apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return live, nil
}
