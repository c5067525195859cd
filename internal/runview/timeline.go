package runview

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// Moment is something that has happened to a run.
type Moment struct {
	Time         time.Time
	What, Detail string
}

// Timeline returns what a run's status has times for, oldest first. Of its stops, that is only one that still holds.
func Timeline(run *fleetv1.UpdateRun) (moments []Moment) {
	add := func(at *metav1.Time, what, detail string) {
		if at != nil {
			moments = append(moments, Moment{at.Time, what, detail})
		}
	}
	add(&run.CreationTimestamp, "Created", "")
	for _, stage := range rollout.Stages(&run.Status) {
		title := rollout.StageTitle(stage.StageName)
		add(stage.StartTime, "Began "+title, conditions.Count(stage.Counts.Total, "cluster"))
		for _, task := range slices.Concat(stage.BeforeStageTaskStatus, stage.AfterStageTaskStatus) {
			if verb := decisionVerbs[task.State]; verb != "" {
				add(task.DecisionTime, strings.ToUpper(verb[:1])+verb[1:]+" by "+cmp.Or(task.DecidedBy, unknownUser)+" at "+title, task.Comment)
			}
		}
		if outcome := conditions.Get(stage.Conditions, fleetv1.StagedUpdateRunConditionSucceeded); outcome.IsTrue() {
			add(stage.EndTime, "Finished "+title, "")
		}
	}
	if rollback := run.Status.Rollback; rollback != nil {
		add(&rollback.StartTime, "Began to roll back", rollback.Cause)
	}
	if outcome := meta.FindStatusCondition(run.Status.Conditions, fleetv1.StagedUpdateRunConditionSucceeded); outcome != nil && rollout.Finished(run) {
		add(&outcome.LastTransitionTime, string(run.Status.Phase), outcome.Message)
	} else if progress := meta.FindStatusCondition(run.Status.Conditions, fleetv1.StagedUpdateRunConditionProgressing); progress != nil && run.Status.Phase == fleetv1.RunStopped {
		add(&progress.LastTransitionTime, "Stopped", "")
	}
	slices.SortStableFunc(moments, func(a, b Moment) int { return a.Time.Compare(b.Time) })
	return moments
}
