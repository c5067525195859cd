package provisioning

import (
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
			s.synced.Reason = infrav1.ReasonDestroyFailed
		}
		if last.Request != wanted {
			s.at = now
		}
		return s
	}
	s := schedule{synced: conditions.True(infrav1.ReasonApplied, "the resources match the template")}
	if last.PendingPlan != nil {
		s.synced = conditions.False(infrav1.ReasonPlanPending,
			"the plan has %s; read status.pendingPlan, and set spec.approvedPlan to %s to carry it out", last.PendingPlan.Summary, last.PendingPlan.ID)
	}
	if spec.DriftCheckInterval != nil {
		s.at = last.EndedAt.Add(spec.DriftCheckInterval.Duration)
	}
	return s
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
