package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	watchtools "k8s.io/client-go/tools/watch"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/automation"
	"github.com/sluice-fleet/sluice/internal/cli/kube"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/runview"
)

// checkAutomatic refuses flags that promise what a run that starts by itself cannot keep.
func checkAutomatic(placement *fleetv1.Placement, o runOptions) error {
	switch {
	case placement.Spec.RunPolicy != fleetv1.RunPolicyAutomatic:
	case !o.start:
		return fmt.Errorf("the Placement %s has the runPolicy Automatic, so this release would start at once; pass --start if you mean that", placement.Name)
	case len(o.skip) > 0:
		return fmt.Errorf("the Placement %s has the runPolicy Automatic, so its run could begin before --skip counts; suspend those SyncTargets first, and skip them then", placement.Name)
	}
	return nil
}

// awaitAutomation returns the Placement once the manager has made its run, or has said why it makes none.
func (s *session) awaitAutomation(ctx context.Context, stored *fleetv1.Placement, timeout time.Duration) (*fleetv1.Placement, error) {
	ctx, cancel := watchtools.ContextWithOptionalTimeout(ctx, timeout)
	defer cancel()
	decided, err := kube.Await(ctx, s.hub, stored, func(placement *fleetv1.Placement) bool {
		switch runview.UpToDate(placement).Reason {
		case fleetv1.ReasonReadingSources, fleetv1.ReasonCreatingRun:
			return false
		case fleetv1.ReasonUpdating:
			return placement.Status.ActiveRun != ""
		}
		return true
	})
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return nil, fmt.Errorf("the release is stored, but the manager has made no run in %s; check that it runs on the hub", timeout)
	case err == nil && !equality.Semantic.DeepEqual(decided.Spec.Sources, stored.Spec.Sources):
		return nil, fmt.Errorf("someone else changed Placement %s during this release; release again", stored.Name)
	}
	return decided, err
}

// useManagersRun takes the Placement as the release has stored it, and as awaitAutomation has returned it.
func (s *session) useManagersRun(ctx context.Context, stored, decided *fleetv1.Placement, o runOptions) error {
	attempt, content, upToDate := decided.Status.LastAttempt, decided.Status.Content, runview.UpToDate(decided)
	isNew := attempt != nil && (stored.Status.LastAttempt == nil || attempt.RunName != stored.Status.LastAttempt.RunName)
	if attempt == nil || content == nil || attempt.Digest != content.Digest || !isNew && upToDate.Reason != fleetv1.ReasonNotStarted {
		if automation.HasFailed(upToDate) {
			return fmt.Errorf("the release is stored, and gets no run: %s", upToDate.Message)
		}
		s.messages().Printf("No run is made now: %s.", upToDate.Message)
		s.messages().Print(s.commands().Next("status", decided.Name, "--watch"))
		return s.emit(decided)
	}
	run, err := s.run(ctx, attempt.RunName)
	if err == nil && len(o.skip) > 0 {
		err = s.runs.Skip(ctx, run, o.skip)
	}
	if err != nil {
		return err
	}
	if !rollout.Started(run) {
		return s.describeAndStart(ctx, run, o.start, false)
	}
	s.messages().Printf("The manager has started run %s, of snapshot %d.", run.Name, run.Status.ResourceSnapshotIndexUsed)
	s.messages().Print(s.commands().Next("status", run.Name, "--watch"))
	return s.emit(run)
}
