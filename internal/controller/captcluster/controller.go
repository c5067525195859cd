// Package captcluster reconciles CAPTClusters: while one has a parent Cluster, it keeps a
// WorkspaceTemplateApply for its VPC and reports that to Cluster API. It never writes a Cluster.
package captcluster

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/provisioning"
)

// Name is this controller's name in --controllers, logs and metrics.
const Name = "captcluster"

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=captclusters,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=captclusters/status;captclusters/finalizers,verbs=update
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=workspacetemplateapplies,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters,verbs=get;list;watch
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,resourceNames=clusters.cluster.x-k8s.io,verbs=watch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// Reconciler reconciles CAPTClusters.
type Reconciler struct {
	// Client reads from the cache, and Live from the API server.
	Client   client.Client
	Live     client.Reader
	Recorder events.EventRecorder
	Clock    clock.PassiveClock

	OrphanGracePeriod time.Duration
	WatchFilter       string

	clustersAreCached atomic.Bool
}

// facts are what a reconcile knows about a CAPTCluster.
type facts struct {
	cluster *infrav1.CAPTCluster
	parent  parent
	// apply is the one of the derived name, whoever controls it, or nil.
	apply *infrav1.WorkspaceTemplateApply
	now   time.Time
}

func (f *facts) ownsApply() bool { return f.apply != nil && metav1.IsControlledBy(f.apply, f.cluster) }

func (f *facts) deleting() bool { return !f.cluster.DeletionTimestamp.IsZero() }

// Reconcile builds a CAPTCluster's VPC while it has a parent, and otherwise destroys it.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	cluster := &infrav1.CAPTCluster{}
	if err := r.Client.Get(ctx, req.NamespacedName, cluster); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	switch {
	case !provisioning.IsManaged(cluster, r.WatchFilter):
		return ctrl.Result{}, nil
	case annotations.IsExternallyManaged(cluster):
		return ctrl.Result{}, kubeapi.IgnoreStale(r.releaseToExternalManager(ctx, cluster))
	}
	f, err := r.gather(ctx, cluster)
	if err != nil {
		return ctrl.Result{}, err
	}

	var workErr error
	switch {
	case !paused(f).IsFalse():
	case f.deleting():
		if workErr = r.finalize(ctx, f); workErr == nil && !controllerutil.ContainsFinalizer(cluster, infrav1.CAPTClusterFinalizer) {
			return ctrl.Result{}, nil
		}
	case f.parent.cluster != nil:
		workErr = r.reconcileVPC(ctx, f)
	default:
		workErr = r.cleanUpOrphan(ctx, f)
	}
	if workErr != nil && kubeapi.IgnoreStale(workErr) == nil {
		return ctrl.Result{}, nil
	}

	if err := errors.Join(f.parent.err, workErr, kubeapi.IgnoreStale(r.writeStatus(ctx, f, workErr))); err != nil {
		return ctrl.Result{}, err
	}
	if deadline := r.orphanDeadline(cluster); deadline.After(f.now) {
		return ctrl.Result{RequeueAfter: deadline.Sub(f.now)}, nil
	}
	return ctrl.Result{}, nil
}

func (r *Reconciler) gather(ctx context.Context, cluster *infrav1.CAPTCluster) (*facts, error) {
	f := &facts{cluster: cluster, now: r.Clock.Now()}
	if cluster.Spec.VPCTemplateRef != nil {
		// The cache may lack an apply that was created just before the deletion.
		reader := client.Reader(r.Client)
		if f.deleting() {
			reader = r.Live
		}
		apply := &infrav1.WorkspaceTemplateApply{}
		if err := reader.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: applyName(cluster.Name)}, apply); err == nil {
			f.apply = apply
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	f.parent = r.findParent(ctx, cluster, f.ownsApply() && !f.deleting())
	return f, nil
}
