package runview

import (
	"cmp"
	"slices"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/automation"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// Problem is something that needs a person.
type Problem struct {
	Kind ProblemKind
	// Placement is empty for a problem of the clusters themselves. Run is set where one is the cause.
	Placement, Run string
	// Apply is set for a held plan.
	Apply   string
	Message string
	// Clusters have the same problem, in the same words.
	Clusters []string
}

// ProblemKind is one word for a Problem.
type ProblemKind string

// The kinds.
const (
	ProblemApproval  ProblemKind = "Approval"
	ProblemPlan      ProblemKind = "Plan"
	ProblemFailed    ProblemKind = "Failed"
	ProblemNotReady  ProblemKind = "NotReady"
	ProblemUnhealthy ProblemKind = "Unhealthy"
	ProblemDrifted   ProblemKind = "Drifted"
	ProblemMissing   ProblemKind = "Missing"
	ProblemStopped   ProblemKind = "Stopped"
	ProblemProposed  ProblemKind = "Proposed"
	ProblemSuspended ProblemKind = "Suspended"
)

var problemOrder = []ProblemKind{
	ProblemApproval, ProblemPlan, ProblemFailed, ProblemNotReady, ProblemUnhealthy, ProblemDrifted, ProblemMissing, ProblemStopped, ProblemProposed, ProblemSuspended,
}

// Problems come with the most pressing kind first.
func (f Fleet) Problems() []Problem {
	var problems []Problem
	for i := range f.Placements {
		problems = append(problems, f.problemsOf(&f.Placements[i])...)
	}
	for i := range f.Applies {
		if apply := &f.Applies[i]; HeldPlan(apply) != nil {
			problems = append(problems, Problem{Kind: ProblemPlan, Apply: apply.Name, Message: "a plan waits for approval, with " + apply.Status.PendingPlan.Summary})
		}
	}
	type cause struct {
		kind               ProblemKind
		placement, message string
	}
	positions := map[cause]int{}
	add := func(c cause, cluster string) {
		if _, found := positions[c]; !found {
			positions[c], problems = len(problems), append(problems, Problem{Kind: c.kind, Placement: c.placement, Message: c.message})
		}
		problems[positions[c]].Clusters = append(problems[positions[c]].Clusters, cluster)
	}
	for _, row := range f.Rows {
		if row.Suspended {
			add(cause{kind: ProblemSuspended, message: "the SyncTarget is suspended"}, row.Name)
		}
		if !row.Ready.IsTrue() {
			add(cause{kind: ProblemNotReady, message: cmp.Or(row.Ready.Message, "its syncer has not reported")}, row.Name)
			continue
		}
		for i, cell := range row.Cells {
			if kind, message := problemIn(cell, row, &f.Placements[i]); kind != "" {
				add(cause{kind, f.Placements[i].Name, message}, row.Name)
			}
		}
	}
	slices.SortStableFunc(problems, func(a, b Problem) int { return slices.Index(problemOrder, a.Kind) - slices.Index(problemOrder, b.Kind) })
	return problems
}

// HeldPlan returns the plan that waits for a person, or nil.
func HeldPlan(apply *infrav1.WorkspaceTemplateApply) *infrav1.Plan {
	if plan := apply.Status.PendingPlan; plan != nil && plan.ID != apply.Spec.ApprovedPlan {
		return plan
	}
	return nil
}

func problemIn(cell FleetCell, row FleetRow, placement *fleetv1.Placement) (ProblemKind, string) {
	switch cell.State {
	case DeliveryFailed, DeliveryNotApplied:
		return ProblemFailed, conditions.Get(cell.Delivery.Status.Conditions, fleetv1.DeliveryConditionReady).Message
	case DeliveryUnhealthy:
		return ProblemUnhealthy, conditions.Get(cell.Delivery.Status.Conditions, fleetv1.DeliveryConditionReady).Message
	case DeliveryDrifted:
		return ProblemDrifted, conditions.Get(cell.Delivery.Status.Conditions, fleetv1.DeliveryConditionDrifted).Message
	case DeliveryMissing:
		if len(rollout.LockHolders(placement)) == 0 && !row.Unschedulable {
			return ProblemMissing, UpToDate(placement).Message
		}
	default:
	}
	return "", ""
}

func (f Fleet) problemsOf(placement *fleetv1.Placement) (problems []Problem) {
	add := func(kind ProblemKind, run, message string) {
		problems = append(problems, Problem{Kind: kind, Placement: placement.Name, Run: run, Message: message})
	}
	upToDate := UpToDate(placement)
	switch sources := conditions.Get(placement.Status.Conditions, fleetv1.PlacementConditionSourcesReady); {
	case sources.IsFalse():
		add(ProblemFailed, "", sources.Message)
	case upToDate.Reason == fleetv1.ReasonRunFailed && placement.Status.LastAttempt != nil:
		add(ProblemFailed, placement.Status.LastAttempt.RunName, upToDate.Message)
	case automation.HasFailed(upToDate) || upToDate.Reason == fleetv1.ReasonDependencyNotFound:
		add(ProblemFailed, "", upToDate.Message)
	case upToDate.Reason == fleetv1.ReasonNotStarted && placement.Status.LastAttempt != nil:
		add(ProblemProposed, placement.Status.LastAttempt.RunName, upToDate.Message)
	}
	if placement.Spec.Suspend {
		add(ProblemSuspended, "", "the Placement is suspended")
	}
	for i := range f.Runs {
		run := &f.Runs[i]
		if run.Spec.PlacementName != placement.Name {
			continue
		}
		if stage, _, open := rollout.OpenApproval(run); open {
			add(ProblemApproval, run.Name, "run "+run.Name+": waits for approval at "+rollout.StageTitle(stage)+", with "+run.Status.Progress+" updated")
		} else if run.Status.Phase == fleetv1.RunStopped {
			add(ProblemStopped, run.Name, "run "+run.Name+": "+run.Status.Message)
		}
	}
	return problems
}
