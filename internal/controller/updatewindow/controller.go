// Package updatewindow says in an UpdateWindow's status whether it can be read. Runs go by its spec alone.
package updatewindow

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/window"
)

// Name is this controller's name in logs and metrics. It runs with the updaterun controller.
const Name = "updatewindow"

// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=updatewindows,verbs=list;watch
// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=updatewindows/status,verbs=update

// Reconciler reconciles UpdateWindows.
type Reconciler struct {
	Client client.Client
	Clock  clock.PassiveClock
}

// SetupWithManager registers the reconciler.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager, options controller.Options) error {
	return ctrl.NewControllerManagedBy(mgr).Named(Name).WithOptions(options).For(&fleetv1.UpdateWindow{}).Complete(r)
}

// Reconcile writes a window's status.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	object := &fleetv1.UpdateWindow{}
	if err := r.Client.Get(ctx, req.NamespacedName, object); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	ready, isBroken := conditions.FromProblem(window.Validate(object))
	if !isBroken {
		ready = conditions.True(fleetv1.ReasonReady, "%s", window.Describe(&object.Spec))
	}
	before := *object.Status.DeepCopy()
	object.Status.ObservedGeneration = object.Generation
	conditions.For(&object.Status.Conditions, object.Generation, r.Clock.Now()).Set(fleetv1.UpdateWindowConditionReady, ready)
	if equality.Semantic.DeepEqual(before, object.Status) {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, kubeapi.IgnoreStale(r.Client.Status().Update(ctx, object))
}
