package ui

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/ui/page"
)

type accessKey struct {
	verb            page.Verb
	kind            page.Kind
	namespace, name string
	hasSkips        bool
}

// refusal says why the user may not do something, or returns "". If the hub does not say, the user may try.
func (s *Server) refusal(ctx context.Context, r page.Request) string {
	return s.access.get(accessKey{r.Verb, r.Kind, r.Namespace, r.Name, len(r.Skips) > 0}, func() (string, error) {
		right := rightFor(r)
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}
		if err := s.Hub.Create(ctx, review); err != nil {
			return "", err
		} else if !review.Status.Allowed {
			return fmt.Sprintf("You may not %s %s in %s.", right.Verb, right.Resource, r.Namespace), nil
		}
		if err := s.dryRun(ctx, r); apierrors.IsForbidden(err) {
			return "The hub would refuse: " + policyMessage(err), nil
		}
		return "", ctx.Err()
	})
}

// dryRun tries what an admission policy takes from a releaser, since no review shows that.
func (s *Server) dryRun(ctx context.Context, r page.Request) (err error) {
	hub := client.NewDryRunClient(s.Hub)
	switch {
	case len(r.Skips) > 0:
		err = hub.Create(ctx, &fleetv1.UpdateRun{
			ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace, GenerateName: "rerun-"}, Spec: fleetv1.UpdateRunSpec{PlacementName: "any", SkipTargets: r.Skips},
		})
	case r.Verb == page.Skip:
		r.Expected = s.anyCluster(ctx, r)
		fallthrough
	case r.Verb == page.Suspend, r.Verb == page.Resume:
		_, err = s.perform(ctx, hub, r)
	}
	return err
}

// anyCluster returns one that a run could be told to skip, or "".
func (s *Server) anyCluster(ctx context.Context, r page.Request) string {
	run := &fleetv1.UpdateRun{}
	if s.Hub.Get(ctx, client.ObjectKey{Namespace: r.Namespace, Name: r.Name}, run) == nil {
		for cluster := range rollout.Phases(&run.Status) {
			if !slices.Contains(run.Spec.SkipTargets, cluster) {
				return cluster
			}
		}
	}
	return ""
}

func policyMessage(err error) string {
	parts := strings.SplitN(err.Error(), "denied request: ", 2)
	return parts[len(parts)-1] + "."
}

func rightFor(r page.Request) authorizationv1.ResourceAttributes {
	right := authorizationv1.ResourceAttributes{Namespace: r.Namespace, Group: fleetv1.GroupVersion.Group, Verb: "patch", Resource: "updateruns", Name: r.Name}
	switch r.Verb {
	case page.Approve, page.Reject:
		right.Resource, right.Name = "approvalrequests", r.Expected
	case page.Retry, page.Rollback:
		right.Verb, right.Name = "create", ""
	case page.Compare:
		right.Verb, right.Resource, right.Name = "create", "dryruns", ""
	case page.Suspend, page.Resume:
		if right.Resource = "placements"; r.Kind == page.Clusters {
			right.Resource = "synctargets"
		}
	case page.ApprovePlan:
		right.Group, right.Resource = infrav1.GroupVersion.Group, "workspacetemplateapplies"
	case page.Start, page.TakeOver, page.Stop, page.Skip:
	}
	return right
}
