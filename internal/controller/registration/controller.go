// Package registration gives a SyncTarget to each Cluster API Cluster that has the label for it.
package registration

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/clusterapi"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
)

// Name is this controller's name in --controllers, logs and metrics.
const Name = "registration"

// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters,verbs=get;list;watch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters/status,verbs=patch
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=synctargets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=secrets,verbs=list;watch

// Reconciler reconciles Clusters.
type Reconciler struct {
	Client client.Client
	Clock  clock.PassiveClock

	clustersAreCached atomic.Bool
}

// SetupWithManager registers the reconciler.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager, options controller.Options) error {
	ofSecret := func(_ context.Context, secret client.Object) []ctrl.Request {
		if name, found := strings.CutSuffix(secret.GetName(), clusterapi.KubeconfigSuffix); found {
			return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: secret.GetNamespace(), Name: name}}}
		}
		return nil
	}
	return ctrl.NewControllerManagedBy(mgr).Named(Name).WithOptions(options).
		Watches(&fleetv1.SyncTarget{}, &handler.EnqueueRequestForObject{}).
		WatchesMetadata(&corev1.Secret{}, handler.EnqueueRequestsFromMapFunc(ofSecret)).
		WatchesRawSource(source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
			go func() {
				informer, err := clusterapi.AwaitClusters(ctx, mgr)
				if r.clustersAreCached.Store(err == nil); err == nil {
					err = (&source.Informer{Informer: informer, Handler: &handler.EnqueueRequestForObject{}}).Start(ctx, queue)
				}
				if err != nil && ctx.Err() == nil {
					ctrl.LoggerFrom(ctx).Error(err, "Cannot watch Clusters")
				}
			}()
			return nil
		})).
		Complete(r)
}

// Reconcile keeps the SyncTarget of a Cluster. One whose Cluster loses the label stays as it is.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	if !r.clustersAreCached.Load() {
		return ctrl.Result{}, nil // Their watch enqueues each when it starts.
	}
	cluster, target := &clusterv1.Cluster{}, &fleetv1.SyncTarget{}
	// The garbage collector takes the SyncTarget of a Cluster that is gone.
	if err := r.Client.Get(ctx, req.NamespacedName, cluster); err != nil || clusterapi.IsPaused(cluster) {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if err := r.Client.Get(ctx, req.NamespacedName, target); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	if !cluster.DeletionTimestamp.IsZero() {
		return ctrl.Result{}, kubeapi.IgnoreStale(r.deregister(ctx, cluster, target))
	}
	var registered conditions.State
	var err error
	if cluster.Labels[fleetv1.RegisterLabel] == "true" {
		if registered, err = r.register(ctx, cluster, target); apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
			registered = conditions.False(fleetv1.ReasonChildRefused, "%v", err)
		} else if err != nil {
			return ctrl.Result{}, kubeapi.IgnoreStale(err)
		}
	}
	return ctrl.Result{}, errors.Join(err, kubeapi.IgnoreStale(r.writeCondition(ctx, cluster, registered)))
}

// register takes a target that is empty if there is none.
func (r *Reconciler) register(ctx context.Context, cluster *clusterv1.Cluster, target *fleetv1.SyncTarget) (conditions.State, error) {
	registered := conditions.True(fleetv1.ReasonRegistered, "it has the SyncTarget %s", cluster.Name)
	if target.UID != "" {
		if !clusterapi.IsRegisteredBy(target, cluster.Name) {
			return conditions.False(fleetv1.ReasonSyncTargetNotOwned, "SyncTarget %s exists and is not this Cluster's; delete it, or remove the label %s", target.Name, fleetv1.RegisterLabel), nil
		}
		return registered, kubeapi.EditMetadata(ctx, r.Client, target, func() { copyMetadata(cluster, target) })
	}
	secret := &metav1.PartialObjectMetadata{}
	secret.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
	if err := r.Client.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: cluster.Name + clusterapi.KubeconfigSuffix}, secret); err != nil {
		return conditions.False(fleetv1.ReasonKubeconfigNotFound, "waiting for Secret %s", cluster.Name+clusterapi.KubeconfigSuffix), client.IgnoreNotFound(err)
	}
	target.Namespace, target.Name = cluster.Namespace, cluster.Name
	copyMetadata(cluster, target)
	return registered, r.Client.Create(ctx, target)
}

// copyMetadata leaves the labels that someone has given the SyncTarget itself.
func copyMetadata(cluster *clusterv1.Cluster, target *fleetv1.SyncTarget) {
	for key := range strings.SplitSeq(target.Annotations[fleetv1.CopiedLabelsAnnotation], ",") {
		delete(target.Labels, key)
	}
	target.Labels = labels.Merge(target.Labels, cluster.Labels)
	metav1.SetMetaDataAnnotation(&target.ObjectMeta, fleetv1.CopiedLabelsAnnotation, strings.Join(slices.Sorted(maps.Keys(cluster.Labels)), ","))
	if metav1.GetControllerOfNoCopy(target) == nil {
		target.OwnerReferences = append(target.OwnerReferences, metav1.OwnerReference{
			APIVersion: clusterv1.GroupVersion.String(), Kind: clusterv1.ClusterKind, Name: cluster.Name, UID: cluster.UID, Controller: new(true),
		})
	}
}

// deregister leaves the cluster's objects, which are about to go with it, and so cannot wait on it.
func (r *Reconciler) deregister(ctx context.Context, cluster *clusterv1.Cluster, target *fleetv1.SyncTarget) error {
	if target.UID == "" || !clusterapi.IsRegisteredBy(target, cluster.Name) {
		return nil
	}
	if before := target.DeepCopy(); target.Spec.DeletionPolicy != fleetv1.DeletionPolicyOrphan {
		target.Spec.DeletionPolicy = fleetv1.DeletionPolicyOrphan
		if err := r.Client.Patch(ctx, target, client.MergeFrom(before)); err != nil {
			return err
		}
	}
	if !target.DeletionTimestamp.IsZero() {
		return nil
	}
	return r.Client.Delete(ctx, target, client.Preconditions{UID: &target.UID})
}

// writeCondition is a locked write, since it replaces the list that has Cluster API's own conditions.
func (r *Reconciler) writeCondition(ctx context.Context, cluster *clusterv1.Cluster, registered conditions.State) error {
	before := cluster.DeepCopy()
	conditions.For(&cluster.Status.Conditions, cluster.Generation, r.Clock.Now()).Set(fleetv1.ClusterConditionRegistered, registered)
	if equality.Semantic.DeepEqual(before.Status.Conditions, cluster.Status.Conditions) {
		return nil
	}
	return r.Client.Status().Patch(ctx, cluster, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
