package page

import (
	"maps"
	"slices"
	"strings"
	"time"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/runview"
)

const (
	maxGroups, maxGroupClusters = 30, 12
	// maxChanges is for the whole diff.
	maxChanges = 300
	// The first few changes are unfolded.
	openChanges = 5
)

// Diff is how far a run's diff has come.
type Diff struct {
	Clusters, Answered int
	// Began is zero if none was asked for.
	Began time.Time
	// Result and Sections are set once all have answered.
	Result   *runview.Diff
	Sections []*runview.DiffSection
	Err      error
}

func (d *drawing) run() {
	run := find(d.Runs, d.Name)
	if run == nil {
		d.notFound("run")
		return
	}
	placement := run.Spec.PlacementName
	status := runview.Status{
		Run:        run,
		Targets:    byName(d.Targets, func(*fleetv1.SyncTarget) bool { return true }),
		Deliveries: byName(d.Deliveries, func(delivery *fleetv1.Delivery) bool { return delivery.Spec.PlacementName == placement }),
		Checks:     byName(d.Checks, func(check *fleetv1.Check) bool { return check.Spec.RunUID == run.UID }),
	}
	draw(d, "run", runHead{status, d.Location, runview.NotesOn(run), d.runActions(status)})
	draw(d, "stages", stagesOf(status))
	draw(d, "checks", status.CheckRows())
	draw(d, "trouble", d.trouble(status))
	draw(d, "review", d.review(status))
	draw(d, "timeline", runview.Timeline(run))
}

type runHead struct {
	runview.Status

	At      Location
	Notes   []string
	Toolbar toolbar
}

type stageCard struct {
	runview.Stage

	Before, After []runview.Gate
	IsCurrent     bool
	// Took is zero unless the stage has succeeded.
	Took time.Duration
	// Window and Timeout are when a wait for one ends, or zero.
	Window, Timeout time.Time
}

func stagesOf(status runview.Status) (cards []stageCard) {
	stages := status.Stages()
	for i, stage := range stages {
		card := stageCard{
			Stage: stage, Before: stage.Gates(fleetv1.SideBefore), After: stage.Gates(fleetv1.SideAfter),
			IsCurrent: i == runview.CurrentStage(stages) && stage.StartTime != nil && rollout.Active(status.Run),
		}
		card.Took, _ = stage.Duration()
		for _, wait := range stage.Waits {
			switch wait.Kind {
			case runview.WaitWindow:
				card.Window = wait.Until
			case runview.WaitTimeout:
				card.Timeout = wait.Until
			default:
			}
		}
		cards = append(cards, card)
	}
	return cards
}

type clusterGroup struct {
	*runview.ClusterGroup

	On   clusterList
	Skip *Action
}

func (d *drawing) trouble(status runview.Status) limited[clusterGroup] {
	all := limit(status.ClusterGroups(), maxGroups)
	groups := limited[clusterGroup]{More: all.More}
	for _, found := range all.Items {
		group := clusterGroup{ClusterGroup: found, On: d.clusterList(found.Names, maxGroupClusters)}
		canHoldUp := []runview.ClusterState{runview.ClusterFailed, runview.ClusterUnhealthy, runview.ClusterNotReady, runview.ClusterUpdating}
		if slices.Contains(canHoldUp, found.State) && rollout.WaitsAtGates(status.Run) {
			group.Skip = new(d.skipAction(status.Run, found.Names))
		}
		groups.Items = append(groups.Items, group)
	}
	return groups
}

// review is what a run would change, and the gate at which it waits.
type review struct {
	Diff

	// Gate is such as "after stage canary", or empty.
	Gate       string
	Decisions  toolbar
	Compare    toolbar
	IsForRetry bool

	Shown      []diffSection
	NotShown   int
	Exceptions []diffException
}

type diffSection struct {
	On      clusterList
	Total   int
	Changes []diffChange
}

type diffChange struct {
	fleetv1.ObjectChange

	Position int
	IsOpen   bool
}

// diffException is clusters whose changes are not, or not wholly, among the sections.
type diffException struct {
	Tone, Text string
	On         clusterList
}

// review returns nil while the run is moving, when a diff would be out of date at once.
func (d *drawing) review(status runview.Status) *review {
	run := status.Run
	isAtRest := slices.Contains([]fleetv1.RunPhase{fleetv1.RunInitialized, fleetv1.RunWaiting, fleetv1.RunStopped, fleetv1.RunFailed}, run.Status.Phase)
	stage, request, isAtGate := rollout.OpenApproval(run)
	if !isAtGate && (!isAtRest || !rollout.Initialized(run) || run.Status.Rollback != nil && !rollout.Finished(run)) {
		return nil
	}
	if rollout.Finished(run) && run.Spec.CatchUp {
		return nil // Its retry would go to more clusters than its own.
	}
	r := &review{IsForRetry: rollout.Finished(run)}
	if isAtGate {
		r.Gate = strings.ToLower(string(sideOf(status, request))) + " " + rollout.StageTitle(stage)
		r.Decisions = d.decisionActions(run, r.Gate, request)
	}
	compare := d.offer(Compare, Runs, run, Action{})
	r.Diff = d.DiffOf(run, compare.Refusal == "" && (isAtGate || run.Status.Phase == fleetv1.RunInitialized))
	if compare.Label = "Compare " + clusters(r.Clusters); !r.Began.IsZero() {
		compare.Label = "Compare again"
	}
	if r.Clusters > 0 && (r.Began.IsZero() || r.Result != nil || r.Err != nil) {
		r.Compare = toolbar{compare}
	}
	if r.Result != nil {
		d.layOutDiff(r)
	}
	return r
}

func sideOf(status runview.Status, request string) fleetv1.StageSide {
	for _, stage := range status.Stages() {
		if slices.ContainsFunc(stage.AfterStageTaskStatus, func(task fleetv1.TaskStatus) bool { return task.ApprovalRequestName == request }) {
			return fleetv1.SideAfter
		}
	}
	return fleetv1.SideBefore
}

func (d *drawing) layOutDiff(r *review) {
	position := 0
	for _, found := range r.Sections {
		changes := limit(found.Changes, maxChanges-position)
		if r.NotShown += changes.More; len(changes.Items) == 0 {
			continue
		}
		section := diffSection{On: d.clusterList(found.Clusters, maxNamedClusters), Total: len(found.Clusters)}
		for _, change := range changes.Items {
			section.Changes = append(section.Changes, diffChange{change, position, position < openChanges || change.Error != ""})
			position++
		}
		r.Shown = append(r.Shown, section)
	}
	add := func(tone, text string, names []string) {
		if len(names) > 0 && len(r.Exceptions) < maxGroups {
			r.Exceptions = append(r.Exceptions, diffException{tone, text, d.clusterList(slices.Sorted(slices.Values(names)), maxGroupClusters)})
		}
	}
	add("bad", "Would fail on", r.Result.Refused)
	add("warn", "More changes than can be shown on", r.Result.Truncated)
	add("idle", "No change on", r.Result.Unchanged)
	for _, why := range slices.Sorted(maps.Keys(r.Result.Unanswered)) {
		add("bad", "No diff ("+why+") from", r.Result.Unanswered[why])
	}
}
