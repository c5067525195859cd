package runs

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// CheckUnfinished refuses a run that has ended.
func CheckUnfinished(run *fleetv1.UpdateRun) error {
	if rollout.Finished(run) {
		return refuseRun(RunFinished, run, "run %s has %s and never acts again", run.Name, strings.ToLower(string(run.Status.Phase)))
	}
	return nil
}

// Started says who has the Placement's lock after a run was started.
type Started struct {
	// LockHolder is another run that has the lock, if any.
	LockHolder string
	// TookOver says that the holder was stopped, and will end as Superseded.
	TookOver bool
}

// Start starts or resumes a run. It takes over from the run that has the Placement's lock if
// takeOver is set, or if the run already names that one in spec.supersedes.
func (c Client) Start(ctx context.Context, run *fleetv1.UpdateRun, takeOver bool) (Started, error) {
	holder, err := c.otherLockHolder(ctx, run)
	if err != nil {
		return Started{}, err
	}
	spec := runSpecPatch{Started: true}
	var started Started
	if holder != nil {
		started = Started{LockHolder: holder.Name, TookOver: takeOver || run.Spec.Supersedes == holder.Name}
	}
	if started.TookOver {
		// Otherwise the holder would be stopped, and this run could still not take over.
		if !rollout.MaySupersede(run, holder) {
			return Started{}, refuseRun(TooOldToTakeOver, run, "run %s cannot take over from %s, since it has not initialized after it", run.Name, holder.Name)
		}
		spec.Supersedes = holder.Name
	}
	var annotations map[string]string
	if !rollout.Started(run) {
		user, err := c.whoAmI(ctx)
		if annotations = map[string]string{fleetv1.StartedByAnnotation: user}; err != nil {
			return Started{}, err
		}
	}
	if err := patchSpec(ctx, c.Hub, run, spec, annotations); err != nil || !started.TookOver {
		return started, err
	}
	if err := c.Stop(ctx, holder); client.IgnoreNotFound(err) != nil {
		return started, fmt.Errorf("run %s is started, but waits because %s could not be stopped: %w", run.Name, holder.Name, err)
	}
	return started, nil
}

// Stop returns once the run can admit no further cluster.
func (c Client) Stop(ctx context.Context, run *fleetv1.UpdateRun) error {
	return patchSpec(ctx, c.Hub, run, runSpecPatch{Started: false}, nil)
}

// IgnoreWindows lets a run admit clusters whatever their UpdateWindows say.
func (c Client) IgnoreWindows(ctx context.Context, run *fleetv1.UpdateRun) error {
	return patchSpec(ctx, c.Hub, run, windowsPatch{IgnoreWindows: true}, nil)
}

type windowsPatch struct {
	IgnoreWindows bool `json:"ignoreWindows"`
}

// SetSuspended sets or clears spec.suspend of a Placement or a SyncTarget.
func (c Client) SetSuspended(ctx context.Context, object client.Object, suspend bool) error {
	var patch suspendPatch
	if suspend {
		patch.Suspend = &suspend
	}
	return patchSpec(ctx, c.Hub, object, patch, nil)
}

// suspendPatch removes the field to resume, so that it is left to whoever applies the object.
type suspendPatch struct {
	Suspend *bool `json:"suspend"`
}

func (c Client) otherLockHolder(ctx context.Context, run *fleetv1.UpdateRun) (*fleetv1.UpdateRun, error) {
	placement, holder := &fleetv1.Placement{}, &fleetv1.UpdateRun{}
	err := c.Hub.Get(ctx, client.ObjectKey{Namespace: run.Namespace, Name: run.Spec.PlacementName}, placement)
	name := placement.Status.ActiveRun
	if err != nil || name == "" || name == run.Name || run.Spec.CatchUp {
		return nil, client.IgnoreNotFound(err)
	}
	if err := c.Hub.Get(ctx, client.ObjectKey{Namespace: run.Namespace, Name: name}, holder); err != nil || rollout.Finished(holder) {
		return nil, client.IgnoreNotFound(err)
	}
	return holder, nil
}

type runSpecPatch struct {
	Started    bool   `json:"started"`
	Supersedes string `json:"supersedes,omitempty"`
}

// patchSpec merges fields into the spec of this very object, not of a later one of its name.
func patchSpec[Spec runSpecPatch | decisionPatch | suspendPatch | planPatch | windowsPatch](ctx context.Context, hub client.Writer, object client.Object, spec Spec, annotations map[string]string) error {
	encoded, err := json.Marshal(struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     Spec              `json:"spec"`
	}{metav1.ObjectMeta{UID: object.GetUID(), Annotations: annotations}, spec})
	if err != nil {
		return err
	}
	return hub.Patch(ctx, object, client.RawPatch(types.MergePatchType, encoded))
}
