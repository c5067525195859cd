package captcluster

import (
	"context"
	"errors"

	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/clusterapi"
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
	if err := errors.Join(
		mgr.GetFieldIndexer().IndexField(ctx, &infrav1.CAPTCluster{}, relatedIndex, relatedNames),
		mgr.GetFieldIndexer().IndexField(ctx, &infrav1.CAPTCluster{}, applyIndex, func(o client.Object) []string { return []string{applyName(o.GetName())} }),
	); err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).Named(Name).WithOptions(options).For(&infrav1.CAPTCluster{}).
		// By name, not by owner: someone else's apply must also end a wait when it is deleted.
		Watches(&infrav1.WorkspaceTemplateApply{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, apply client.Object) []ctrl.Request {
			return r.matching(ctx, client.InNamespace(apply.GetNamespace()), client.MatchingFields{applyIndex: apply.GetName()})
		})).
		WatchesRawSource(source.Func(func(ctx context.Context, queue queue) error {
			go r.watchClusters(ctx, mgr, queue)
			return nil
		})).
		Complete(r)
}

// watchClusters starts the watch on Clusters, as soon as Cluster API is installed.
func (r *Reconciler) watchClusters(ctx context.Context, mgr ctrl.Manager, queue queue) {
	informer, err := clusterapi.AwaitClusters(ctx, mgr)
	if err == nil {
		err = mgr.GetFieldIndexer().IndexField(ctx, &clusterv1.Cluster{}, infrastructureIndex, func(cluster client.Object) []string {
			return []string{infrastructureName(cluster.(*clusterv1.Cluster))}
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
