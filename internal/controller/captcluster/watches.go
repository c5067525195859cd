package captcluster

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
)

const (
	// These index CAPTClusters.
	applyIndex   = "apply"
	relatedIndex = "relatedClusters"
	// This indexes Clusters.
	infrastructureIndex = "captCluster"
)

type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]

// SetupWithManager registers the reconciler.
func (r *Reconciler) SetupWithManager(ctx context.Context, mgr ctrl.Manager, options controller.Options) error {
	metadataClient, err := metadata.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err := errors.Join(err,
		mgr.GetFieldIndexer().IndexField(ctx, &infrav1.CAPTCluster{}, relatedIndex, relatedNames),
		mgr.GetFieldIndexer().IndexField(ctx, &infrav1.CAPTCluster{}, applyIndex, func(o client.Object) []string { return []string{applyName(o.GetName())} }),
	); err != nil {
		return err
	}
	r.clusters.cache = mgr.GetCache()
	r.clusters.crds = metadataClient.Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	return ctrl.NewControllerManagedBy(mgr).Named(Name).WithOptions(options).For(&infrav1.CAPTCluster{}).
		// By name, not by owner: someone else's apply must also end a wait when it is deleted.
		Watches(&infrav1.WorkspaceTemplateApply{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, apply client.Object) []ctrl.Request {
			return r.matching(ctx, client.InNamespace(apply.GetNamespace()), client.MatchingFields{applyIndex: apply.GetName()})
		})).
		WatchesRawSource(source.Func(func(ctx context.Context, queue queue) error {
			go r.watchClusters(ctx, queue)
			return nil
		})).
		Complete(r)
}

// watchClusters starts the watch on Clusters, as soon as Cluster API is installed.
func (r *Reconciler) watchClusters(ctx context.Context, queue queue) {
	informer, err := r.clusters.await(ctx)
	if err == nil {
		r.clusters.synced.Store(true)
		err = (&source.Informer{Informer: informer, Handler: handler.EnqueueRequestsFromMapFunc(r.ofCluster)}).Start(ctx, queue)
	}
	if err != nil {
		if ctx.Err() == nil {
			ctrl.LoggerFrom(ctx).Error(err, "Cannot watch Clusters")
		}
		return
	}
	for _, request := range r.matching(ctx) {
		queue.Add(request)
	}
}

func (r *Reconciler) ofCluster(ctx context.Context, cluster client.Object) []ctrl.Request {
	requests := r.matching(ctx, client.InNamespace(cluster.GetNamespace()), client.MatchingFields{relatedIndex: cluster.GetName()})
	if name := infrastructureName(cluster.(*clusterv1.Cluster)); name != "" {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKey{Namespace: cluster.GetNamespace(), Name: name}})
	}
	return requests
}

func (r *Reconciler) matching(ctx context.Context, options ...client.ListOption) (requests []ctrl.Request) {
	clusters := &infrav1.CAPTClusterList{}
	if err := r.Client.List(ctx, clusters, options...); err != nil && ctx.Err() == nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list CAPTClusters")
	}
	for _, cluster := range clusters.Items {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&cluster)})
	}
	return requests
}

// clusterWatch brings Clusters into the cache. An ordinary watch would stop the manager where
// Cluster API is not installed.
type clusterWatch struct {
	cache  cache.Cache
	crds   metadata.ResourceInterface
	synced atomic.Bool
}

func (c *clusterWatch) await(ctx context.Context) (informer cache.Informer, err error) {
	// A new CRD is served a moment after it appears.
	delay := wait.Backoff{Duration: 100 * time.Millisecond, Factor: 1.5, Steps: 20, Cap: 10 * time.Second}.DelayFunc()
	if err := delay.Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		if informer, err = c.cache.GetInformer(ctx, &clusterv1.Cluster{}); err == nil {
			return true, nil
		}
		if meta.IsNoMatchError(err) {
			ctrl.LoggerFrom(ctx).Info("Waiting for Cluster API to be installed", "apiVersion", clusterv1.GroupVersion.String())
			err = c.awaitCRD(ctx)
		}
		if err != nil && ctx.Err() == nil {
			ctrl.LoggerFrom(ctx).Error(err, "Cannot watch Clusters yet")
		}
		return false, nil
	}); err != nil {
		return nil, err
	}
	return informer, c.cache.IndexField(ctx, &clusterv1.Cluster{}, infrastructureIndex, func(cluster client.Object) []string {
		return []string{infrastructureName(cluster.(*clusterv1.Cluster))}
	})
}

// awaitCRD returns when the Cluster CRD exists, or the watch for it ends.
func (c *clusterWatch) awaitCRD(ctx context.Context) error {
	watch, err := c.crds.Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=clusters." + clusterv1.GroupVersion.Group})
	if err != nil {
		return err
	}
	defer watch.Stop()
	<-watch.ResultChan()
	return nil
}
