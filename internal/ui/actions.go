package ui

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/cli/kube"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/runs"
	"github.com/sluice-fleet/sluice/internal/runview"
	"github.com/sluice-fleet/sluice/internal/ui/page"
)

const (
	maxRequestBytes = 1 << 20
	actionTimeout   = time.Minute
)

var errChanged = errors.New("this has changed since it was on your screen, so nothing was done; look again")

// act answers with the path of the page to go to, if any, or else with an error's text.
func (s *Server) act(w http.ResponseWriter, r *http.Request) {
	var request page.Request
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequestBytes)).Decode(&request); err != nil {
		http.Error(w, "The request is malformed: "+err.Error(), http.StatusBadRequest)
		return
	}
	// A tab that is closed must not leave a run created, and not started.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), actionTimeout)
	defer cancel()
	next, err := s.perform(ctx, s.Hub, request)
	if err != nil {
		http.Error(w, s.Hub.Explain(err).Error(), http.StatusConflict)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, next) // The action is done either way.
}

func (s *Server) runs(hub client.Client) runs.Client {
	return runs.Client{Hub: hub, ManagedBy: s.ManagedBy}
}

// perform reads the object from the hub, and acts only if it is the one that was on the screen.
func (s *Server) perform(ctx context.Context, hub client.Client, r page.Request) (next string, _ error) {
	object := map[page.Kind]client.Object{
		page.Runs: &fleetv1.UpdateRun{}, page.Placements: &fleetv1.Placement{}, page.Clusters: &fleetv1.SyncTarget{}, page.Plans: &infrav1.WorkspaceTemplateApply{},
	}[r.Kind]
	if object == nil {
		return "", fmt.Errorf("there is no kind %q", r.Kind)
	}
	if err := hub.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: r.Name}, object); err != nil {
		return "", err
	} else if object.GetUID() != r.UID {
		return "", errChanged
	}
	c := s.runs(hub)
	if (r.Verb == page.Suspend || r.Verb == page.Resume) && (r.Kind == page.Placements || r.Kind == page.Clusters) {
		return "", c.SetSuspended(ctx, object, r.Verb == page.Suspend)
	}
	switch object := object.(type) {
	case *fleetv1.UpdateRun:
		return s.performOnRun(ctx, c, object, r)
	case *fleetv1.Placement:
		if r.Verb == page.Rollback {
			return s.rerun(ctx, c, object, r, runs.History.Rollback)
		}
	case *infrav1.WorkspaceTemplateApply:
		if plan := runview.HeldPlan(object); plan == nil || plan.ID != r.Expected {
			return "", errChanged
		} else if r.Verb == page.ApprovePlan {
			return "", c.ApprovePlan(ctx, object, plan.ID)
		}
	}
	return "", fmt.Errorf("%s have no action %q", r.Kind, r.Verb)
}

func (s *Server) performOnRun(ctx context.Context, c runs.Client, run *fleetv1.UpdateRun, r page.Request) (next string, err error) {
	if err := runs.CheckUnfinished(run); err != nil && r.Verb != page.Retry && r.Verb != page.Compare {
		return "", err
	}
	switch r.Verb {
	case page.Start:
		_, err = c.Start(ctx, run, false)
	case page.TakeOver:
		if placement, err := placementOf(ctx, c.Hub, run); err != nil {
			return "", err
		} else if placement.Status.ActiveRun != r.Expected {
			return "", errChanged
		}
		_, err = c.Start(ctx, run, true)
	case page.Stop:
		err = c.Stop(ctx, run)
	case page.Skip:
		clusters := strings.FieldsFunc(r.Expected+" "+r.Text, func(r rune) bool { return r == ' ' || r == ',' })
		if len(clusters) == 0 {
			return "", errors.New("name at least one cluster")
		} else if run.Status.Rollback != nil {
			return "", errChanged // A skip would now leave them on the release that has failed.
		}
		err = c.Skip(ctx, run, clusters)
	case page.Approve, page.Reject:
		// By the request's name, since a stage can have a gate on both sides.
		stage, gate, _ := rollout.OpenApproval(run)
		if gate != r.Expected {
			return "", errChanged
		}
		decision := map[page.Verb]fleetv1.Decision{page.Approve: fleetv1.DecisionApproved, page.Reject: fleetv1.DecisionRejected}[r.Verb]
		_, err = c.Decide(ctx, run, stage, decision, r.Text)
	case page.Retry:
		placement, err := placementOf(ctx, c.Hub, run)
		if err != nil {
			return "", err
		}
		return s.rerun(ctx, c, placement, r, func(history runs.History) (runs.Rerun, error) { return history.Retry(run) })
	case page.Compare:
		targets := &fleetv1.SyncTargetList{}
		if err = c.Hub.List(ctx, targets, client.InNamespace(run.Namespace)); err == nil {
			s.diffs.update(func() { s.beginDiff(run, runview.ScopeOfDiff(run, targets.Items).Compared) })
		}
	default:
		err = fmt.Errorf("runs have no action %q", r.Verb)
	}
	return "", err
}

func placementOf(ctx context.Context, hub client.Client, run *fleetv1.UpdateRun) (*fleetv1.Placement, error) {
	placement := &fleetv1.Placement{}
	return placement, hub.Get(ctx, client.ObjectKey{Namespace: run.Namespace, Name: run.Spec.PlacementName}, placement)
}

// rerun creates and starts the run that choose returns, and returns its page. Once the run exists it returns no
// error, which would invite a second one: the page shows a run that has not started, and offers Start.
func (s *Server) rerun(ctx context.Context, c runs.Client, placement *fleetv1.Placement, r page.Request, choose func(runs.History) (runs.Rerun, error)) (string, error) {
	history, rerun, err := c.PlanRerun(ctx, placement, choose)
	if err != nil {
		return "", err
	} else if page.ExpectedRerun(placement, rerun) != r.Expected {
		return "", errChanged
	}
	run := rerun.Run()
	if err := c.Create(ctx, history, run); err != nil {
		return "", err
	}
	_ = c.Trim(ctx, history) // The next run trims what is left.
	at := page.Location{Namespace: run.Namespace, Kind: page.Runs, Name: run.Name}
	if run, err = kube.Await(ctx, s.Hub, run, func(run *fleetv1.UpdateRun) bool { return run.Status.Phase != "" }); err == nil && rollout.Initialized(run) {
		_, _ = c.Start(ctx, run, false) // It takes over only from the run that it names.
	}
	return at.Path(), nil
}
