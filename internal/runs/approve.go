package runs

import (
	"context"
	"fmt"
	"strings"
	"time"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

type decisionPatch struct {
	Decision  fleetv1.Decision `json:"decision"`
	DecidedBy string           `json:"decidedBy,omitempty"`
	Comment   string           `json:"comment,omitempty"`
}

// Decide approves or rejects the gate at which a run waits. If stage is set, it must be that gate's.
func (c Client) Decide(ctx context.Context, run *fleetv1.UpdateRun, stage string, decision fleetv1.Decision, comment string) (*fleetv1.ApprovalRequest, error) {
	waitingAt, name, open := rollout.OpenApproval(run)
	switch {
	case !open:
		return nil, refuseRun(WrongPhase, run, "run %s is %s, and asks for no approval now", run.Name, run.Status.Phase)
	case stage != "" && stage != waitingAt:
		return nil, refuseRun(WrongPhase, run, "run %s waits at stage %s, not %s", run.Name, waitingAt, stage)
	}
	// A run names its request a moment before it creates it.
	request := &fleetv1.ApprovalRequest{}
	if err := retry.OnError(wait.Backoff{Duration: 50 * time.Millisecond, Factor: 2, Steps: 8}, kubeapi.IsObjectNotFound, func() error {
		return c.Hub.Get(ctx, client.ObjectKey{Namespace: run.Namespace, Name: name}, request)
	}); err != nil {
		return nil, err
	}
	if earlier := request.Spec.Decision; earlier != "" && earlier != decision {
		return nil, fmt.Errorf("%s is already %s, and a decision is final", DescribeGate(request), strings.ToLower(string(earlier)))
	}
	patch := decisionPatch{Decision: decision, Comment: comment}
	if request.Spec.Decision == "" {
		var err error
		if patch.DecidedBy, err = c.whoAmI(ctx); err != nil {
			return nil, err
		}
	}
	return request, patchSpec(ctx, c.Hub, request, patch, nil)
}

type planPatch struct {
	ApprovedPlan string `json:"approvedPlan"`
}

// ApprovePlan approves the OpenTofu plan with this id, and no other.
func (c Client) ApprovePlan(ctx context.Context, apply *infrav1.WorkspaceTemplateApply, id string) error {
	return patchSpec(ctx, c.Hub, apply, planPatch{id}, nil)
}

// DescribeGate returns, for example, "run shop-2 after stage canary".
func DescribeGate(request *fleetv1.ApprovalRequest) string {
	return fmt.Sprintf("run %s %s stage %s", request.Spec.RunName, strings.ToLower(string(request.Spec.Side)), request.Spec.StageName)
}
