// Package runs is what can be done to UpdateRuns from outside: create, name, trim, retry, roll
// back, start, stop, skip and approve. It prints nothing, so that the plugin, a controller and a web
// page follow the same rules. [History] decides, and [Client] reads and writes.
package runs

import (
	"context"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/snapshot"
)

// ManagedByLabel says which program made an object. None deletes another's.
const ManagedByLabel = "app.kubernetes.io/managed-by"

// Client acts on a hub's runs.
type Client struct {
	Hub client.Client
	// ManagedBy is this program's value for ManagedByLabel.
	ManagedBy string
}

// History lists a Placement's runs. The Placement needs only its namespace and name for that.
func (c Client) History(ctx context.Context, placement *fleetv1.Placement) (History, error) {
	list := &fleetv1.UpdateRunList{}
	err := c.Hub.List(ctx, list, client.InNamespace(placement.Namespace), client.MatchingFields{"spec.placementName": placement.Name})
	return NewHistory(placement, list.Items), err
}

// Labels returns those for an object that this program makes for a Placement.
func (c Client) Labels(placement string) map[string]string {
	return map[string]string{ManagedByLabel: c.ManagedBy, fleetv1.PlacementLabel: placement}
}

// Create creates run as the Placement's next, under the first name that is free.
func (c Client) Create(ctx context.Context, history History, run *fleetv1.UpdateRun) error {
	placement := history.Placement
	run.Namespace, run.Labels, run.Spec.PlacementName = placement.Namespace, c.Labels(placement.Name), placement.Name
	if rollout.Started(run) {
		user, err := c.whoAmI(ctx)
		if err != nil {
			return err
		}
		metav1.SetMetaDataAnnotation(&run.ObjectMeta, fleetv1.StartedByAnnotation, user)
	}
	for number := history.NextNumber(); ; number++ {
		run.Name = nameOf(placement.Name, number)
		if err := c.Hub.Create(ctx, run); !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
}

// whoAmI returns the name that the hub's admission policies know the caller by.
func (c Client) whoAmI(ctx context.Context) (string, error) {
	review := &authenticationv1.SelfSubjectReview{}
	if err := c.Hub.Create(ctx, review); err != nil {
		return "", fmt.Errorf("asking the hub who you are: %w", err)
	}
	return review.Status.UserInfo.Username, nil
}

// Trim deletes the [History.Excess] of the history that Create was given. It leaves a run that has changed since.
func (c Client) Trim(ctx context.Context, history History) error {
	for _, run := range history.Excess(c.ManagedBy) {
		if err := c.Hub.Delete(ctx, run, client.Preconditions{ResourceVersion: &run.ResourceVersion}); kubeapi.IgnoreStale(err) != nil {
			return err
		}
	}
	return nil
}

// PlanRerun returns the Rerun that choose picks from a Placement's history, ready to Create. It writes nothing.
func (c Client) PlanRerun(ctx context.Context, placement *fleetv1.Placement, choose func(History) (Rerun, error)) (History, Rerun, error) {
	history, err := c.History(ctx, placement)
	if err != nil {
		return history, Rerun{}, err
	}
	rerun, err := choose(history)
	if err == nil {
		err = c.checkSnapshot(ctx, rerun)
	}
	if err == nil {
		err = c.skipNewTargets(ctx, history, &rerun)
	}
	return history, rerun, err
}

// checkSnapshot refuses a Rerun whose snapshot is no longer stored.
func (c Client) checkSnapshot(ctx context.Context, rerun Rerun) error {
	_, err := snapshot.Get(ctx, c.Hub, rerun.Snapshot)
	if placement := rerun.Snapshot.Placement.Name; conditions.IsProblem(err) {
		return &Refusal{Cause: SnapshotGone, Placement: placement, Message: fmt.Sprintf("snapshot %d of %s is not on the hub", rerun.Snapshot.Index, placement)}
	}
	return err
}
