// Package workspace reconciles WorkspaceTemplateApplies. It reads, lets package provisioning decide,
// and writes: the state Secret, and the Jobs that run OpenTofu. It never runs OpenTofu itself.
package workspace

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/jobqueue"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/provisioning"
	"github.com/sluice-fleet/sluice/internal/tracker"
)

// Name is this controller's name in --controllers, logs and metrics.
const Name = "workspace"

// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=workspacetemplateapplies,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=workspacetemplateapplies/status;workspacetemplateapplies/finalizers,verbs=update
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=workspacetemplates;captclusters,verbs=get;list;watch
// +kubebuilder:rbac:groups=controlplane.cluster.x-k8s.io,resources=captcontrolplanes,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=pods,verbs=list;watch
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

	workQueue workqueue.TypedInterface[ctrl.Request]
	tracker   tracker.Tracker
	secrets   secretWatch
	jobQueue  jobqueue.Queue
}

// Reconcile takes an apply one step further.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	r.tracker.Forget(req)
	var queued bool
	defer func() {
		if !queued {
			r.enqueue(r.jobQueue.Leave(req))
		}
	}()

	// Not from the cache, which may lack an approval or a retain that was set a moment ago.
	apply := &infrav1.WorkspaceTemplateApply{}
	if err := r.Live.Get(ctx, req.NamespacedName, apply); apierrors.IsNotFound(err) {
		return ctrl.Result{}, r.deleteChildren(ctx, req.NamespacedName)
	} else if err != nil || !provisioning.IsManaged(apply, r.WatchFilter) {
		return ctrl.Result{}, err
	}
	if apply.DeletionTimestamp.IsZero() {
		if err := kubeapi.EditFinalizer(ctx, r.Client, apply, controllerutil.AddFinalizer, infrav1.ApplyFinalizer); err != nil {
			return ctrl.Result{}, kubeapi.IgnoreStale(err)
		}
	} else if !controllerutil.ContainsFinalizer(apply, infrav1.ApplyFinalizer) && !controllerutil.ContainsFinalizer(apply, infrav1.CAPTApplyFinalizer) {
		return ctrl.Result{}, nil
	}

	facts, err := r.gather(ctx, apply)
	if err != nil {
		return ctrl.Result{}, err
	}
	step := provisioning.Next(facts)
	if queued, err = r.write(ctx, facts, step); err != nil || step.Deadline.IsZero() {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: max(step.Deadline.Sub(r.Clock.Now()), time.Millisecond)}, nil
}

// write makes a step's writes. queued says that its Job has to wait for others to end.
func (r *Reconciler) write(ctx context.Context, f provisioning.Facts, step provisioning.Step) (queued bool, err error) {
	switch step.Action {
	case provisioning.Wait:
		err = step.Problem
	case provisioning.StartJob:
		if f.State, queued, err = r.startJob(ctx, f, step); queued {
			step.Synced = cmp.Or(step.Synced, provisioning.Queued(r.MaxJobs))
		}
	case provisioning.SaveRecord:
		if err = r.saveRecord(ctx, f, step); err == nil {
			return false, nil
		}
		f.State.Record = nil // The stored one is out of date, and the new one is not stored.
	case provisioning.DeleteState:
		if err = r.deleteState(ctx, f); err != nil {
			break
		}
		fallthrough
	case provisioning.RemoveFinalizer:
		if err = r.removeFinalizer(ctx, f); err == nil {
			return false, nil
		}
	}
	if apierrors.IsConflict(err) {
		return false, nil // The other write's event reconciles again.
	}
	outputsErr := r.writeConnectionSecret(ctx, f)
	syncErr := r.syncWithRecord(ctx, f)
	statusErr := r.writeStatus(ctx, f, step.Synced, err, outputsErr)
	return queued, errors.Join(retryable(err), retryable(outputsErr), kubeapi.IgnoreStale(syncErr), kubeapi.IgnoreStale(statusErr))
}

// retryable drops the Problems whose cure a watch will see. None sees the deletion of someone else's Role, or a
// quota lifted.
func retryable(err error) error {
	problem, isProblem := conditions.FromProblem(err)
	if isProblem && problem.Reason != infrav1.ReasonChildNotOwned && problem.Reason != infrav1.ReasonChildRefused {
		return nil
	}
	return err
}
