package workspace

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

// verdict is what the last run says about the one that is wanted.
type verdict struct {
	// synced is absent if the last run says nothing. Otherwise it also holds during a retry or a
	// drift check, so that neither makes the condition flap.
	synced conditions.State
	// next is when to run, or zero for never.
	next time.Time
}

func (v verdict) due(now time.Time) bool { return !v.next.IsZero() && !v.next.After(now) }

func judge(last *state.Outcome, wanted state.Request, spec *infrav1.WorkspaceTemplateApplySpec, now time.Time) verdict {
	if last == nil || last.Inputs != wanted.Inputs || len(last.Unaccounted) > 0 ||
		last.Held != nil && (wanted.Allows(last.Held) || last.Credentials != wanted.Credentials) {
		return verdict{next: now}
	}
	if last.Error != "" {
		v := verdict{conditions.False(infrav1.ReasonRunFailed, "%s", last.Error), last.EndedAt.Add(backoff(last.Failures))}
		if wanted.Operation == state.Destroy {
			v.synced.Reason = infrav1.ReasonDestroyFailed
		}
		if last.Request != wanted {
			v.next = now
		}
		return v
	}
	v := verdict{synced: conditions.True(infrav1.ReasonApplied, "the resources match the template")}
	if last.Held != nil {
		v.synced = conditions.False(infrav1.ReasonPlanPending,
			"the plan has %s; read status.pendingPlan, and set spec.approvedPlan to %s to carry it out", last.Held.Summary, last.Held.ID)
	}
	if spec.DriftCheckInterval != nil {
		v.next = last.EndedAt.Add(spec.DriftCheckInterval.Duration)
	}
	return v
}

func backoff(failures int) time.Duration {
	return min(firstRetry<<min(max(failures-1, 0), 10), lastRetry)
}

// interruption returns a Problem while resources are unaccounted for and nobody has answered for them.
func interruption(last *state.Outcome, spec *infrav1.WorkspaceTemplateApplySpec) error {
	if last == nil || len(last.Unaccounted) == 0 || spec.AcknowledgedInterruption == last.Job {
		return nil
	}
	return conditions.Problemf(infrav1.ReasonInterrupted,
		"the state may lack %s, listed in status.unaccountedResources; delete or import any that exist, then set spec.acknowledgedInterruption to %s (%s)",
		conditions.Count(len(last.Unaccounted), "resource"), last.Job, last.Error)
}
