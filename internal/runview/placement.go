package runview

import (
	"cmp"
	"slices"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// UpToDate returns a Placement's condition, or one that says that the manager has yet to look.
func UpToDate(placement *fleetv1.Placement) conditions.State {
	if state := conditions.GetAt(placement.Status.Conditions, fleetv1.PlacementConditionUpToDate, placement.Generation); state.IsPresent() {
		return state
	}
	return conditions.Unknown(fleetv1.ReasonReadingSources, "the manager has not looked at the last change yet")
}

// CurrentRun returns the run that says most about a Placement now, or nil. runs are by name.
func CurrentRun(placement *fleetv1.Placement, runs map[string]*fleetv1.UpdateRun) *fleetv1.UpdateRun {
	names := rollout.LockHolders(placement)
	if attempt := placement.Status.LastAttempt; attempt != nil {
		names = append(names, attempt.RunName)
	}
	for _, name := range names {
		if run := runs[name]; run != nil {
			return run
		}
	}
	return nil
}

// Action is something that a person, or the manager, has done to a run.
type Action struct {
	// Verb is started, approved or rejected.
	Verb string
	// Stage is empty for a start.
	Stage string
	// User is "unknown" where none was recorded.
	User string
}

// ActionsOn returns a run's actions, in order.
func ActionsOn(run *fleetv1.UpdateRun) (actions []Action) {
	const unknown = "unknown"
	if user := run.Annotations[fleetv1.StartedByAnnotation]; user != "" || rollout.Started(run) {
		actions = append(actions, Action{Verb: "started", User: cmp.Or(user, unknown)})
	}
	verbs := map[fleetv1.TaskState]string{fleetv1.TaskPassed: "approved", fleetv1.TaskRejected: "rejected"}
	for _, stage := range rollout.Stages(&run.Status) {
		for _, task := range slices.Concat(stage.BeforeStageTaskStatus, stage.AfterStageTaskStatus) {
			if verb := verbs[task.State]; verb != "" && task.Type == fleetv1.TaskApproval {
				actions = append(actions, Action{verb, stage.StageName, cmp.Or(task.DecidedBy, unknown)})
			}
		}
	}
	return actions
}
