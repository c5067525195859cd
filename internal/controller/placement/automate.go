package placement

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/automation"
	"github.com/sluice-fleet/sluice/internal/automation/gather"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/kubeapi"
)

// +kubebuilder:rbac:groups=fleet.sluice.dev,resources=updateruns,verbs=create;delete
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

const (
	eventRunCreated = "RunCreated"
	eventRunRefused = "RunRefused"
)

// automate writes the status, and then makes the run that is due. It returns when to look again.
func (r *Reconciler) automate(ctx context.Context, placement *fleetv1.Placement) (time.Time, error) {
	facts, err := gather.Reader{Lists: r.Client, Cache: r.Client, Live: r.Live, Snapshots: r.snapshots}.Facts(ctx, placement, r.Clock.Now())
	if err != nil {
		return time.Time{}, err
	}
	step, err := automation.Next(facts)
	if err != nil {
		return time.Time{}, err
	}
	if err := r.writeStatus(ctx, placement, step.Status); err != nil {
		return time.Time{}, err
	}
	// First, so that an old proposal cannot be started once there is a new one.
	for _, run := range step.Delete {
		if err := r.Client.Delete(ctx, run.DeepCopy(), client.Preconditions{ResourceVersion: &run.ResourceVersion}); err != nil {
			return time.Time{}, fmt.Errorf("replacing run %s: %w", run.Name, err)
		}
	}
	if step.Create != nil {
		err = r.create(ctx, placement, facts.Runs, step.Create)
	}
	return step.Deadline, err
}

// create fails with kubeapi.ErrStale unless the API server has just the Placement and the runs that the
// decision was made from. So neither a crash nor a cache that is behind makes a second run.
func (r *Reconciler) create(ctx context.Context, placement *fleetv1.Placement, known []fleetv1.UpdateRun, run *fleetv1.UpdateRun) error {
	history, err := r.Runs.History(ctx, placement)
	if err != nil {
		return err
	}
	live, seen := &fleetv1.Placement{}, sets.New[string]()
	if err := r.Live.Get(ctx, client.ObjectKeyFromObject(placement), live); err != nil {
		return err
	}
	for i := range known {
		seen.Insert(fmt.Sprint(known[i].UID, known[i].Generation))
	}
	for i := range history.Runs {
		if !seen.Has(fmt.Sprint(history.Runs[i].UID, history.Runs[i].Generation)) {
			return kubeapi.ErrStale
		}
	}
	if live.ResourceVersion != placement.ResourceVersion {
		return kubeapi.ErrStale
	}
	if err := r.Runs.Create(ctx, history, run); err != nil {
		r.Recorder.Eventf(placement, nil, corev1.EventTypeWarning, eventRunRefused, "CreateRun", "%s", conditions.Truncate(err.Error(), conditions.MaxMessageBytes))
		return fmt.Errorf("creating a run: %w", err)
	}
	r.Recorder.Eventf(placement, run, corev1.EventTypeNormal, eventRunCreated, "CreateRun", "created run %s", run.Name)
	return r.Runs.Trim(ctx, history)
}
