// Package workspace reconciles WorkspaceTemplateApplies: it decides when OpenTofu must run, starts
// a Job for that, and guards the state. It never runs OpenTofu itself.
package workspace

import (
	"context"
	"errors"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	capilabels "sigs.k8s.io/cluster-api/util/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

// Name is this controller's name in --controllers, logs and metrics.
const Name = "workspace"

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=workspacetemplateapplies,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=workspacetemplateapplies/status;workspacetemplateapplies/finalizers,verbs=update
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=workspacetemplates;captclusters,verbs=get;list;watch
// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;list;watch;create;delete
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch;create;update;patch;delete
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=serviceaccounts,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=roles;rolebindings,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// Reconciler reconciles WorkspaceTemplateApplies.
type Reconciler struct {
	// Client reads from the cache, and Live from the API server.
	Client   client.Client
	Live     client.Reader
	Recorder events.EventRecorder
	Clock    clock.PassiveClock
	Metrics  *Metrics

	Image                  string
	PullSecrets            []corev1.LocalObjectReference
	MaxJobs                int
	Namespace, WatchFilter string

	queue     workqueue.TypedInterface[ctrl.Request]
	interests interests
	secrets   secretWatch
	line      line
}

// workspace is one apply, and what one reconcile has learned about it.
type workspace struct {
	*Reconciler

	apply  *infrav1.WorkspaceTemplateApply
	now    time.Time
	paused conditions.State
	// retainReason is why a deletion must leave the resources, or "".
	retainReason string
	// orphaned is true while its CAPTCluster has lost its Cluster.
	orphaned bool

	// secret is nil until there is state, and record is nil if that could not be read.
	secret *corev1.Secret
	record *state.Record
	tofu   state.Tofu
	// job is that of record.Run, if it exists.
	job *batchv1.Job

	deadline         time.Time
	queued, released bool
}

// Reconcile takes an apply one step further.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	w := &workspace{Reconciler: r, apply: &infrav1.WorkspaceTemplateApply{}, now: r.Clock.Now()}
	r.interests.forget(req)
	defer func() {
		if !w.queued {
			r.wake(r.line.leave(req))
		}
	}()

	// Not from the cache, where an approval or a retain may be a moment old.
	if err := r.Live.Get(ctx, req.NamespacedName, w.apply); apierrors.IsNotFound(err) {
		r.Metrics.forget(req.NamespacedName)
		return ctrl.Result{}, r.sweep(ctx, req.NamespacedName)
	} else if err != nil {
		return ctrl.Result{}, err
	}
	if r.WatchFilter != "" && !capilabels.HasWatchLabel(w.apply, r.WatchFilter) || beingMoved(w.apply) {
		r.Metrics.forget(req.NamespacedName)
		return ctrl.Result{}, nil
	}
	if err := w.begin(ctx); err != nil || w.deleting() && !controllerutil.ContainsFinalizer(w.apply, infrav1.ApplyFinalizer) {
		return ctrl.Result{}, ignoreConflict(err)
	}

	synced, workErr := w.advance(ctx)
	if w.released || apierrors.IsConflict(workErr) {
		return ctrl.Result{}, nil
	}
	outputsErr := w.writeConnectionSecret(ctx)
	tidyErr := w.tidy(ctx)
	statusErr := w.writeStatus(ctx, synced, workErr, outputsErr)
	err := errors.Join(needingRetry(workErr), needingRetry(outputsErr), ignoreConflict(tidyErr), ignoreConflict(statusErr))
	if err != nil || w.deadline.IsZero() {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: max(w.deadline.Sub(r.Clock.Now()), time.Millisecond)}, nil
}

func (w *workspace) begin(ctx context.Context) error {
	if !w.deleting() {
		if err := w.editApply(ctx, func() { controllerutil.AddFinalizer(w.apply, infrav1.ApplyFinalizer) }); err != nil {
			return err
		}
	}
	return w.consultOwner(ctx)
}

// advance does what is due, and returns the Synced condition unless there is an error.
func (w *workspace) advance(ctx context.Context) (conditions.State, error) {
	if err := w.loadState(ctx); err != nil {
		if _, isProblem := conditions.FromProblem(err); isProblem && w.mayLeaveWithoutState() {
			return conditions.State{}, w.release(ctx)
		}
		return conditions.State{}, err
	}
	if err := w.followRun(ctx); err != nil {
		return conditions.State{}, err
	}
	switch {
	case !w.paused.IsFalse():
		return conditions.Unknown(infrav1.ReasonPaused, "%s", w.paused.Message), w.withdraw(ctx)
	case w.deleting():
		return w.finalize(ctx)
	}
	return w.pursue(ctx, state.Apply)
}

// tidy makes what surrounds the record agree with it.
func (w *workspace) tidy(ctx context.Context) error {
	if w.record == nil {
		return nil
	}
	return errors.Join(w.pruneJobs(ctx), w.syncHolds(ctx), w.blockMove(ctx, w.record.Run != nil))
}

func (w *workspace) blockMove(ctx context.Context, block bool) error {
	return w.editApply(ctx, func() {
		if block {
			metav1.SetMetaDataAnnotation(&w.apply.ObjectMeta, clusterctlv1.BlockMoveAnnotation, "OpenTofu is running")
		} else {
			delete(w.apply.Annotations, clusterctlv1.BlockMoveAnnotation)
		}
	})
}

// editApply stores a change to the apply's metadata, if nothing else has changed since it was read.
func (w *workspace) editApply(ctx context.Context, edit func()) error {
	before := w.apply.DeepCopy()
	if edit(); equality.Semantic.DeepEqual(before.ObjectMeta, w.apply.ObjectMeta) {
		return nil
	}
	return w.Client.Patch(ctx, w.apply, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

func (w *workspace) deleting() bool { return !w.apply.DeletionTimestamp.IsZero() }

func (w *workspace) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: w.apply.Namespace, Name: name}
}

// needingRetry drops the errors that a watch will follow up. None sees someone else's Role go, or
// a quota lifted.
func needingRetry(err error) error {
	problem, isProblem := conditions.FromProblem(err)
	if isProblem && problem.Reason != infrav1.ReasonChildNotOwned && problem.Reason != infrav1.ReasonChildRefused {
		return nil
	}
	return err
}

// ignoreConflict drops the error of a write that came second. The first one's event reconciles again.
func ignoreConflict(err error) error {
	if apierrors.IsConflict(err) {
		return nil
	}
	return err
}
