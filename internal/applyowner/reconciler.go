// Package applyowner is what a CAPTCluster and a CAPTControlPlane do alike: while one has a parent
// Cluster, it keeps a WorkspaceTemplateApply, and afterwards has that destroyed. It never writes a Cluster.
package applyowner

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/provisioning"
)

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=workspacetemplateapplies,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters,verbs=get;list;watch
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,resourceNames=clusters.cluster.x-k8s.io,verbs=watch
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// Options are the same for both kinds.
type Options struct {
	// Client reads from the cache, and Live from the API server.
	Client   client.Client
	Live     client.Reader
	Recorder events.EventRecorder
	Clock    clock.PassiveClock

	OrphanGracePeriod time.Duration
	WatchFilter       string
}

// Specifics are what one kind does in its own way.
type Specifics interface {
	// Inputs returns what the apply is to get. There is a Cluster. With a [conditions.Problem], no apply is
	// created, and one that exists keeps its inputs.
	Inputs(context.Context, *Facts) (Inputs, error)
	// Report publishes what was built, fills in the object's status, and calls [Facts.SetConditions].
	Report(context.Context, *Facts) error
}

// Inputs are fields of the apply's spec.
type Inputs struct {
	Variables map[string]string
	// WaitFor is an apply to add to waitForWorkspaces, or "".
	WaitFor string
}

// Reconciler reconciles the objects of one kind.
type Reconciler struct {
	Options

	Kind      *provisioning.OwnerKind
	Specifics Specifics

	clustersAreCached atomic.Bool
}

// Facts are what a reconcile knows about an owner.
type Facts struct {
	provisioning.OwnerObject

	// InputsProblem is present if Inputs has returned one.
	InputsProblem conditions.State

	parent parent
	// apply is the one of the derived name, whoever controls it, or nil.
	apply *infrav1.WorkspaceTemplateApply
	// inUse is present while the destroy waits for something of the Cluster's.
	inUse       conditions.State
	workErr     error
	now         time.Time
	gracePeriod time.Duration
}

// Cluster returns the parent, or nil.
func (f *Facts) Cluster() *clusterv1.Cluster { return f.parent.cluster }

// Apply returns the owner's apply, or nil.
func (f *Facts) Apply() *infrav1.WorkspaceTemplateApply {
	if f.apply == nil || !metav1.IsControlledBy(f.apply, f.Object) {
		return nil
	}
	return f.apply
}

// MayWrite reports whether the owner has a Cluster, and is neither paused nor being deleted.
func (f *Facts) MayWrite() bool { return f.Cluster() != nil && f.paused().IsFalse() && !f.deleting() }

func (f *Facts) deleting() bool { return !f.Object.GetDeletionTimestamp().IsZero() }

func (f *Facts) applyName() string { return f.Kind.ApplyName(f.Object.GetName()) }

// Reconcile builds while there is a parent, and otherwise destroys.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	object := r.Kind.New()
	if err := r.Client.Get(ctx, req.NamespacedName, object); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	switch {
	case !provisioning.IsManaged(object, r.WatchFilter):
		return ctrl.Result{}, nil
	case annotations.IsExternallyManaged(object):
		return ctrl.Result{}, kubeapi.IgnoreStale(r.releaseToExternalManager(ctx, object))
	}
	f, err := r.gather(ctx, object)
	if err != nil {
		return ctrl.Result{}, err
	}

	switch {
	case !f.paused().IsFalse():
	case f.deleting():
		if f.workErr = r.finalize(ctx, f); f.workErr == nil && !controllerutil.ContainsFinalizer(object, r.Kind.Finalizer) {
			return ctrl.Result{}, nil
		}
	case f.Cluster() != nil:
		f.workErr = r.keepApply(ctx, f)
	default:
		f.workErr = r.cleanUpOrphan(ctx, f)
	}
	if f.workErr != nil && kubeapi.IgnoreStale(f.workErr) == nil {
		return ctrl.Result{}, nil
	}

	if err := errors.Join(f.parent.err, f.workErr, kubeapi.IgnoreStale(r.writeStatus(ctx, f))); err != nil {
		return ctrl.Result{}, err
	}
	if f.inUse.IsPresent() {
		return ctrl.Result{RequeueAfter: provisioning.InUseRecheck}, nil
	}
	return ctrl.Result{RequeueAfter: max(f.orphanDeadline().Sub(f.now), 0)}, nil
}

func (r *Reconciler) gather(ctx context.Context, object client.Object) (*Facts, error) {
	f := &Facts{OwnerObject: provisioning.DescribeOwner(object), now: r.Clock.Now(), gracePeriod: r.OrphanGracePeriod}
	if f.TemplateRef != nil {
		// The cache may lack an apply that was created just before the deletion.
		reader := client.Reader(r.Client)
		if f.deleting() {
			reader = r.Live
		}
		apply := &infrav1.WorkspaceTemplateApply{}
		if err := reader.Get(ctx, client.ObjectKey{Namespace: object.GetNamespace(), Name: f.applyName()}, apply); err == nil {
			f.apply = apply
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	f.parent = r.findParent(ctx, object, f.Apply() != nil && !f.deleting())
	return f, nil
}
