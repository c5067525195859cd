package runview

import (
	"cmp"
	"slices"
	"strings"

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

const unknownUser = "unknown"

var decisionVerbs = map[fleetv1.TaskState]string{fleetv1.TaskPassed: "approved", fleetv1.TaskRejected: "rejected"}

// ActionsOn returns a run's actions, in order.
func ActionsOn(run *fleetv1.UpdateRun) (actions []Action) {
	if user := run.Annotations[fleetv1.StartedByAnnotation]; user != "" || rollout.Started(run) {
		actions = append(actions, Action{Verb: "started", User: cmp.Or(user, unknownUser)})
	}
	for _, stage := range rollout.Stages(&run.Status) {
		for _, task := range slices.Concat(stage.BeforeStageTaskStatus, stage.AfterStageTaskStatus) {
			if verb := decisionVerbs[task.State]; verb != "" && task.Type == fleetv1.TaskApproval {
				actions = append(actions, Action{verb, stage.StageName, cmp.Or(task.DecidedBy, unknownUser)})
			}
		}
	}
	return actions
}

// NotesOn says what kind of run it is, which commit it has, and who has done what to it.
func NotesOn(run *fleetv1.UpdateRun) (notes []string) {
	if run.Spec.CatchUp {
		notes = append(notes, "catch-up")
	}
	if commit := ReleaseOf(run.Status.VersionUsed, run.Status.SourcesUsed).Commit; commit != "" {
		notes = append(notes, "commit "+commit)
	}
	if strategy := run.Spec.StrategyOverride; strategy != "" {
		notes = append(notes, "once with "+strategy)
	}
	if run.Spec.IgnoreWindows {
		notes = append(notes, "ignoring windows")
	}
	for _, action := range ActionsOn(run) {
		notes = append(notes, strings.TrimSpace(action.Stage+" "+action.Verb)+" by "+action.User)
	}
	return notes
}
