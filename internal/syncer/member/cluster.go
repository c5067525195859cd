// Package member is everything that the syncer does to a member cluster: connect, apply, prune,
// judge health, and deal with drift.
package member

import (
	"context"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	autoscalingclient "k8s.io/client-go/kubernetes/typed/autoscaling/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/heartbeat"
)

const (
	requestTimeout = time.Minute
	probeTimeout   = 10 * time.Second
	// parallelRequests is how many one Placement has under way.
	parallelRequests = 8
)

// Owner is a Placement on the hub.
type Owner = types.NamespacedName

// Cluster is a member, reached with one set of credentials. Calls for one Owner must not overlap.
type Cluster struct {
	target      string
	objects     dynamic.Interface
	core        coreclient.CoreV1Interface
	autoscaling autoscalingclient.AutoscalingV1Interface
	discovery   *discovery.DiscoveryClient
	kinds       *kinds
	watches     *watches
	changed     func(Owner)
	close       func()

	mutex    sync.Mutex
	holdings map[Owner]*holding
}

// NewCluster returns a SyncTarget's Cluster, which lives until Close, or until ctx ends. It calls changed when
// an owner's objects are worth another look.
func NewCluster(ctx context.Context, target string, config *rest.Config, changed func(Owner)) (*Cluster, error) {
	config = rest.CopyConfig(config)
	config.QPS = -1 // The default of 5 would crawl, and the API server protects itself.
	config.UserAgent = "sluice-syncer"
	streaming, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}

	c := &Cluster{target: target, changed: changed, holdings: map[Owner]*holding{}}
	bounded := &http.Client{Transport: streaming.Transport, Timeout: requestTimeout}
	if c.objects, err = dynamic.NewForConfigAndClient(config, bounded); err != nil {
		return nil, err
	}
	if c.core, err = coreclient.NewForConfigAndClient(config, bounded); err != nil {
		return nil, err
	}
	if c.autoscaling, err = autoscalingclient.NewForConfigAndClient(config, bounded); err != nil {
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
	c.kinds = newKinds(c.discovery.RESTClient())
	c.watches = newWatches(ctx, watcher, c.sight, changed)
	return c, nil
}

// Close ends the Cluster's watches.
func (c *Cluster) Close() { c.close() }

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

// inParallel calls do for each item, and returns when all are done.
func inParallel[T any](items []T, do func(T)) {
	var group errgroup.Group
	group.SetLimit(parallelRequests)
	for _, item := range items {
		group.Go(func() error {
			do(item)
			return nil
		})
	}
	_ = group.Wait() // Each item keeps its own error.
}
