package updaterun

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=approvalrequests,verbs=get;list;watch;create;delete

const eventApprovalRequestRefused = "ApprovalRequestRefused"

// openRequests returns the ApprovalRequests that exist of those that the run is waiting for.
func (r *Reconciler) openRequests(ctx context.Context, run *fleetv1.UpdateRun) (requests []*fleetv1.ApprovalRequest, err error) {
	for _, name := range rollout.PendingApprovals(&run.Status) {
		request := &fleetv1.ApprovalRequest{}
		if err := r.Client.Get(ctx, client.ObjectKey{Namespace: run.Namespace, Name: name}, request); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading ApprovalRequest %s: %w", name, err)
		} else if err == nil {
			requests = append(requests, request)
		}
	}
	return requests, nil
}

func (r *Reconciler) approvals(ctx context.Context, run *fleetv1.UpdateRun) (map[string]fleetv1.ApprovalRequestSpec, error) {
	requests, err := r.openRequests(ctx, run)
	specs := map[string]fleetv1.ApprovalRequestSpec{}
	for _, request := range requests {
		specs[request.Name] = request.Spec
	}
	return specs, err
}

// createRequests creates ApprovalRequests, which go when their run does.
func (r *Reconciler) createRequests(ctx context.Context, run *fleetv1.UpdateRun, specs map[string]fleetv1.ApprovalRequestSpec) error {
	for name, spec := range specs {
		request := &fleetv1.ApprovalRequest{ObjectMeta: childMeta(run, name), Spec: spec}
		if err := client.IgnoreAlreadyExists(r.Client.Create(ctx, request)); err != nil {
			err = fmt.Errorf("creating ApprovalRequest %s: %w", name, err)
			r.Recorder.Eventf(run, nil, corev1.EventTypeWarning, eventApprovalRequestRefused, "Ask", "%s",
				conditions.Truncate(err.Error(), conditions.MaxMessageBytes))
			return err
		}
	}
	return nil
}

// deleteOpenRequests deletes a finished run's undecided ApprovalRequests, since a decision would have no effect.
func (r *Reconciler) deleteOpenRequests(ctx context.Context, run *fleetv1.UpdateRun) error {
	requests, err := r.openRequests(ctx, run)
	for _, request := range requests {
		if request.Spec.Decision != "" || !metav1.IsControlledBy(request, run) {
			continue
		}
		if err := r.Client.Delete(ctx, request, client.Preconditions{ResourceVersion: &request.ResourceVersion}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("withdrawing ApprovalRequest %s: %w", request.Name, err)
		}
	}
	return err
}
