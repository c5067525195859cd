package provisioning

import (
	"fmt"
	"time"

	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/runner/state"
)

const (
	firstRetry = 10 * time.Second
	lastRetry  = 10 * time.Minute
)

// schedule is what the last run says about the one that is wanted.
type schedule struct {
	// synced is absent if the last run says nothing. Otherwise it also stays during a retry or a
	// drift check, so that neither makes the condition flap.
	synced conditions.State
	// at is when to run, or zero for never.
	at time.Time
}

func (s schedule) due(now time.Time) bool { return !s.at.IsZero() && !s.at.After(now) }

func scheduleAfter(last *state.Outcome, wanted state.Request, spec *infrav1.WorkspaceTemplateApplySpec, now time.Time) schedule {
	if last == nil || last.Inputs != wanted.Inputs || len(last.Unaccounted) > 0 ||
		last.PendingPlan != nil && (wanted.Allows(last.PendingPlan) || last.Credentials != wanted.Credentials) {
		return schedule{at: now}
	}
	if last.Error != "" {
		s := schedule{conditions.False(infrav1.ReasonRunFailed, "%s", last.Error), last.EndedAt.Add(backoff(last.Failures))}
		if wanted.Operation == state.Destroy {
			s.synced = destroyFailed(last)
		}
		if last.Request != wanted {
			s.at = now
		}
		return s
	}
	s := schedule{synced: conditions.True(infrav1.ReasonApplied, "the resources match the template")}
	if last.PendingPlan != nil {
		s.synced = planPending(last)
	}
	switch interval := spec.DriftCheckInterval; {
	case interval == nil:
	case last.Changed && last.Took > interval.Duration:
		s.at = last.EndedAt // Its outputs are as old as its plan, and a token among them may have expired.
	default:
		s.at = last.EndedAt.Add(interval.Duration)
	}
	return s
}

func destroyFailed(last *state.Outcome) conditions.State {
	if last.Changed || last.WithoutRefresh {
		return conditions.False(infrav1.ReasonDestroyFailed, "%s", last.Error)
	}
	const cure = "; if what a data source reads is gone, set the apply's spec.destroyWithoutRefresh"
	// The rest of the room is for an owner, which repeats the message.
	return conditions.False(infrav1.ReasonDestroyFailed, "%s%s", conditions.Truncate(last.Error, conditions.MaxMessageBytes*3/4-len(cure)), cure)
}

func planPending(last *state.Outcome) conditions.State {
	var changed string
	if len(last.ChangedSinceApproval) > 0 {
		changed = fmt.Sprintf("plan %s was approved, but has since changed in %s; now ", last.ApprovedPlan, conditions.Names(last.ChangedSinceApproval))
	}
	return conditions.False(infrav1.ReasonPlanPending,
		"%sthe plan has %s; read status.pendingPlan, and set spec.approvedPlan to %s to carry it out", changed, last.PendingPlan.Summary, last.PendingPlan.ID)
}

func backoff(failures int) time.Duration {
	return min(firstRetry<<min(max(failures-1, 0), 10), lastRetry)
}

// checkInterruption returns a Problem while resources are unaccounted for and nobody has acknowledged that.
func checkInterruption(last *state.Outcome, spec *infrav1.WorkspaceTemplateApplySpec) error {
	if last == nil || len(last.Unaccounted) == 0 || spec.AcknowledgedInterruption == last.Job {
		return nil
	}
	return conditions.Problemf(infrav1.ReasonInterrupted,
		"the state may lack %s, listed in status.unaccountedResources; delete or import any that exist, then set spec.acknowledgedInterruption to %s (%s)",
		conditions.Count(len(last.Unaccounted), "resource"), last.Job, last.Error)
}
