package applyowner

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/clusterapi"
)

// These index the owners. Clusters have an index for each kind, under its name.
const (
	applyIndex   = "apply"
	relatedIndex = "relatedClusters"
)

type queue = workqueue.TypedRateLimitingInterface[ctrl.Request]

// Watch returns a builder that watches the owners, their applies and their Clusters.
func (r *Reconciler) Watch(ctx context.Context, mgr ctrl.Manager) (*builder.Builder, error) {
	err := errors.Join(
		mgr.GetFieldIndexer().IndexField(ctx, r.Kind.New(), relatedIndex, relatedNames),
		mgr.GetFieldIndexer().IndexField(ctx, r.Kind.New(), applyIndex, func(o client.Object) []string { return []string{r.Kind.ApplyName(o.GetName())} }),
	)
	return ctrl.NewControllerManagedBy(mgr).For(r.Kind.New()).
		// By name, not by owner: someone else's apply must also end a wait when it is deleted.
		Watches(&infrav1.WorkspaceTemplateApply{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, apply client.Object) []ctrl.Request {
			return r.matching(ctx, client.InNamespace(apply.GetNamespace()), client.MatchingFields{applyIndex: apply.GetName()})
		})).
		WatchesRawSource(source.Func(func(ctx context.Context, queue queue) error {
			go r.watchClusters(ctx, mgr, queue)
			return nil
		})), err
}

// watchClusters starts the watch on Clusters, as soon as Cluster API is installed.
func (r *Reconciler) watchClusters(ctx context.Context, mgr ctrl.Manager, queue queue) {
	informer, err := clusterapi.AwaitClusters(ctx, mgr)
	if err == nil {
		err = mgr.GetFieldIndexer().IndexField(ctx, &clusterv1.Cluster{}, r.Kind.Kind, func(cluster client.Object) []string {
			return []string{r.Kind.NameIn(cluster.(*clusterv1.Cluster))}
		})
	}
	if err == nil {
		r.clustersAreCached.Store(true)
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

// OfClusterNamed returns the owners that the Cluster of a name concerns.
func (r *Reconciler) OfClusterNamed(ctx context.Context, key client.ObjectKey) []ctrl.Request {
	cluster := &clusterv1.Cluster{}
	if key.Name == "" || !r.clustersAreCached.Load() || r.Client.Get(ctx, key, cluster, client.UnsafeDisableDeepCopy) != nil {
		return nil
	}
	return r.ofCluster(ctx, cluster)
}

func (r *Reconciler) ofCluster(ctx context.Context, cluster client.Object) []ctrl.Request {
	requests := r.matching(ctx, client.InNamespace(cluster.GetNamespace()), client.MatchingFields{relatedIndex: cluster.GetName()})
	if name := r.Kind.NameIn(cluster.(*clusterv1.Cluster)); name != "" {
		requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKey{Namespace: cluster.GetNamespace(), Name: name}})
	}
	return requests
}

func (r *Reconciler) matching(ctx context.Context, options ...client.ListOption) (requests []ctrl.Request) {
	list, err := r.Client.Scheme().New(r.Kind.GroupVersion().WithKind(r.Kind.Kind + "List"))
	if err == nil {
		err = errors.Join(r.Client.List(ctx, list.(client.ObjectList), options...), meta.EachListItem(list, func(item runtime.Object) error {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(item.(client.Object))})
			return nil
		}))
	}
	if err != nil && ctx.Err() == nil {
		ctrl.LoggerFrom(ctx).Error(err, "Cannot list the objects that an event concerns")
	}
	return requests
}
