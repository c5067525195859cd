package page

import (
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/internal/runs"
	"github.com/sluice-fleet/sluice/internal/runview"
)

// Verb is something that a person can do.
type Verb string

// The verbs.
const (
	Start       Verb = "start"
	TakeOver    Verb = "take-over"
	Stop        Verb = "stop"
	Skip        Verb = "skip"
	Approve     Verb = "approve"
	Reject      Verb = "reject"
	Retry       Verb = "retry"
	Rollback    Verb = "rollback"
	Compare     Verb = "compare"
	Suspend     Verb = "suspend"
	Resume      Verb = "resume"
	ApprovePlan Verb = "approve-plan"
)

// Request is what the browser sends back for an Action.
type Request struct {
	Location

	Verb Verb      `json:"verb"`
	UID  types.UID `json:"uid"`
	// Expected is what was on the screen: the ApprovalRequest, the plan, the clusters to skip, the run to take
	// over from, or an [ExpectedRerun].
	Expected string `json:"expected"`
	// Text is what the user has typed.
	Text string `json:"text"`
	// Skips are the clusters that a rerun would skip, which a releaser may not ask for.
	Skips []string `json:"-"`
}

// ExpectedRerun is what must not change between the page and the action: where a rerun goes, and what it replaces.
func ExpectedRerun(placement *fleetv1.Placement, rerun runs.Rerun) string {
	return fmt.Sprint(rerun.Snapshot.Index, " ", rerun.Spec.Supersedes, " ", ptr.Deref(placement.Status.LastRun, fleetv1.RunRecord{}).UID)
}

// Action is a button. static/actions.js has the same type.
type Action struct {
	Request Request `json:"request"`
	Label   string  `json:"label"`
	// Effect is shown for the user to confirm. Without one, the action is taken at once.
	Effect string `json:"effect"`
	// Prompt, if set, asks for the request's Text.
	Prompt string `json:"prompt"`
	// Style is "primary", "danger" or empty.
	Style string `json:"style"`
	// Refusal disables the button.
	Refusal string `json:"-"`
}

// ID lets the button keep the focus when its region is replaced.
func (a Action) ID() string {
	return fmt.Sprintf("%s-%s-%x", a.Request.Verb, a.Request.Name, crc32.ChecksumIEEE([]byte(a.Request.Expected)))
}

// offer completes an Action on an object.
func (d *drawing) offer(verb Verb, kind Kind, object metav1.Object, a Action) Action {
	a.Request.Location, a.Request.Verb, a.Request.UID = Location{Namespace: d.Namespace, Kind: kind, Name: object.GetName()}, verb, object.GetUID()
	switch {
	case !d.IsLive():
		a.Refusal = "The hub does not answer."
	case a.Refusal == "":
		a.Refusal = d.Refusal(a.Request)
	}
	return a
}

func clusters(n int) string { return conditions.Count(n, "cluster") }

func countIn(run *fleetv1.UpdateRun, phase fleetv1.ClusterPhase) int {
	return len(rollout.Clusters(&run.Status, phase))
}

// remaining words what a run has yet to do.
func (d *drawing) remaining(run *fleetv1.UpdateRun) string {
	left, removed := runview.ScopeOfDiff(run, d.Targets).Compared, 0
	for _, stage := range rollout.Stages(&run.Status) {
		for _, cluster := range stage.Clusters {
			if stage.IsDeletion && slices.Contains(left, cluster.ClusterName) {
				removed++
			}
		}
	}
	text := "update " + clusters(len(left)-removed)
	if removed > 0 {
		text += ", and remove " + run.Spec.PlacementName + " from " + clusters(removed)
	}
	return text
}

func (d *drawing) runActions(status runview.Status) (actions []Action) {
	run, placement := status.Run, find(d.Placements, status.Run.Spec.PlacementName)
	add := func(verb Verb, a Action) { actions = append(actions, d.offer(verb, Runs, run, a)) }
	situation, _ := status.Situation()
	if !rollout.Finished(run) {
		if rollout.Started(run) {
			add(Stop, Action{Label: "Stop", Effect: fmt.Sprintf("%s in flight will finish. The %d still to go will wait until you resume.",
				clusters(countIn(run, fleetv1.ClusterUpdating)), countIn(run, fleetv1.ClusterPending))})
		} else {
			add(Start, d.startAction(run, placement, situation))
		}
		if situation == runview.WaitsForLock && placement != nil && placement.Status.ActiveRun != "" {
			holder := placement.Status.ActiveRun
			add(TakeOver, Action{
				Label: "Take over", Request: Request{Expected: holder},
				Effect: fmt.Sprintf("Run %s will stop, and end as Superseded. This one will then %s.", holder, d.remaining(run)),
			})
		}
		if rollout.Active(run) && run.Status.Rollback == nil {
			add(Skip, Action{Label: "Skip…", Prompt: "Clusters, with spaces between", Effect: "The run will go on without the clusters that you name. " + skipEffect})
		}
	}
	if placement == nil {
		return actions
	}
	history := d.history(placement)
	if run.Status.Phase == fleetv1.RunFailed || situation == runview.StoppedWithFailure {
		rerun, err := history.Retry(run)
		add(Retry, d.rerunAction("Retry", history, rerun, err))
	}
	if last := placement.Status.LastRun; last != nil && last.UID == run.UID && situation != runview.FailedNoRollback {
		actions = append(actions, d.rollbackAction(history))
	}
	return actions
}

const skipEffect = "One in flight keeps what was already applied, and one that has failed no longer counts as a failure."

func (d *drawing) startAction(run *fleetv1.UpdateRun, placement *fleetv1.Placement, situation runview.Situation) Action {
	a := Action{Label: "Start", Style: "primary", Effect: "It will " + d.remaining(run) + ", through its stages and gates."}
	switch {
	case !rollout.Initialized(run):
		a.Refusal = "The run has no snapshot yet, so there is nothing to look at first."
	case placement != nil && !run.Spec.CatchUp && !rollout.HoldsLock(run, placement) && rollout.IsStale(run, placement):
		a.Refusal = "The newer run " + placement.Status.LastRun.Name + " has taken the Placement, so this one could downgrade it."
	case situation == runview.StoppedWithFailure:
		a.Label, a.Style = "Resume", "danger"
		a.Effect = "Too many clusters have failed, so the run will fail, and roll back if its strategy says so. To go on, skip those clusters first."
	case run.Status.Rollback != nil:
		a.Label, a.Effect = "Resume", "It will go on putting back the clusters that it has changed."
	case run.Status.Phase != fleetv1.RunInitialized:
		a.Label = "Resume"
	}
	if placement == nil || placement.Status.ActiveRun == "" || placement.Status.ActiveRun == run.Name || run.Spec.CatchUp {
		return a
	}
	if holder := placement.Status.ActiveRun; run.Spec.Supersedes == holder {
		a.Effect += " It takes over from run " + holder + "."
	} else {
		a.Effect += " It waits for run " + holder + " to end."
	}
	return a
}

func (d *drawing) history(placement *fleetv1.Placement) runs.History {
	return runs.NewHistory(placement, slices.DeleteFunc(slices.Clone(d.Runs), func(run fleetv1.UpdateRun) bool { return run.Spec.PlacementName != placement.Name }))
}

func (d *drawing) rollbackAction(history runs.History) Action {
	rerun, err := history.Rollback()
	a := d.rerunAction("Roll back", history, rerun, err)
	a.Style = "danger"
	return d.offer(Rollback, Placements, history.Placement, a)
}

func (d *drawing) rerunAction(label string, history runs.History, rerun runs.Rerun, refusal error) Action {
	if refusal != nil {
		return Action{Label: label, Refusal: sentence(refusal.Error())}
	}
	release := fmt.Sprint("snapshot ", rerun.Snapshot.Index)
	for _, run := range slices.Backward(history.Runs) {
		if version := runview.ReleaseOf(run.Status.VersionUsed, run.Status.SourcesUsed).String(); run.Status.ResourceSnapshotIndexUsed == rerun.Snapshot.Index && version != "" {
			release = fmt.Sprintf("%s (%s)", release, version)
			break
		}
	}
	rerun.SkipNewTargets(history, d.Targets, d.Deliveries)
	selected := 0
	if selector, err := history.Placement.Spec.TargetSelector.AsSelector(); err == nil {
		for i := range d.Targets {
			if target := &d.Targets[i]; selector.Matches(labels.Set(target.Labels)) && !target.Spec.Unschedulable && !slices.Contains(rerun.Spec.SkipTargets, target.Name) {
				selected++
			}
		}
	}
	effect := fmt.Sprintf("A new run will roll %s out to %s, through the usual stages and gates. Those that are healthy on it pass without a write.", release, clusters(selected))
	if skips := rerun.Spec.SkipTargets; len(skips) > 0 {
		effect += " It skips " + conditions.Names(skips) + "."
	}
	if leaving := d.leaving(history.Placement); len(leaving) > 0 {
		effect += fmt.Sprintf(" It then removes %s from %s that it no longer selects: %s.", history.Placement.Name, clusters(len(leaving)), conditions.Names(leaving))
	}
	if holder := rerun.Spec.Supersedes; holder != "" {
		effect += " It takes over from run " + holder + "."
	}
	return Action{Label: label, Effect: effect, Request: Request{Expected: ExpectedRerun(history.Placement, rerun), Skips: rerun.Spec.SkipTargets}}
}

// leaving returns the clusters that a new run would remove a Placement from.
func (d *drawing) leaving(placement *fleetv1.Placement) []string {
	targets := slices.Collect(maps.Values(rollout.TargetsByName(d.Targets)))
	// A run that cannot be planned says why.
	stage, _ := rollout.PlanDeletion(placement.Spec.TargetSelector, targets, d.deliveriesOf(placement.Name))
	return rollout.ClustersIn(stage)
}

func (d *drawing) decisionActions(run *fleetv1.UpdateRun, gate, request string) []Action {
	decision := func(verb Verb, label, style, effect string) Action {
		return d.offer(verb, Runs, run, Action{Label: label, Style: style, Effect: effect, Prompt: "Comment (optional)", Request: Request{Expected: request}})
	}
	goesOn := "will go on to "
	if !rollout.Started(run) {
		goesOn = "is stopped. Once it is resumed, it will "
	}
	return []Action{
		decision(Approve, "Approve", "primary", fmt.Sprintf("This opens the gate %s. Run %s %s%s, through any later gates.", gate, run.Name, goesOn, d.remaining(run))),
		decision(Reject, "Reject", "danger", fmt.Sprintf("This fails run %s %s. What it has updated, %s, stays as it is until you roll back.",
			run.Name, gate, clusters(countIn(run, fleetv1.ClusterSucceeded)))),
	}
}

func (d *drawing) skipAction(run *fleetv1.UpdateRun, names []string) Action {
	return d.offer(Skip, Runs, run, Action{
		Label: "Skip", Request: Request{Expected: strings.Join(names, " ")},
		Effect: fmt.Sprintf("The run will go on without %s: %s. %s", clusters(len(names)), conditions.Names(names), skipEffect),
	})
}

// suspensionAction takes a scope such as "shop on 3 clusters".
func (d *drawing) suspensionAction(kind Kind, object metav1.Object, isSuspended bool, scope string) Action {
	if isSuspended {
		return d.offer(Resume, kind, object, Action{Label: "Resume", Style: "primary", Effect: "For " + scope + ", runs will go on, and what was changed by hand meanwhile will be put back."})
	}
	return d.offer(Suspend, kind, object, Action{Label: "Suspend", Effect: "For " + scope + ", no update will begin and no drift will be corrected until you resume. Clusters in flight finish."})
}

func sentence(text string) string { return strings.ToUpper(text[:1]) + text[1:] + "." }

// toolbar is buttons, with each reason for which any are disabled.
type toolbar []Action

func (t toolbar) Refusals() (reasons []string) {
	for _, action := range t {
		if action.Refusal != "" && !slices.Contains(reasons, action.Refusal) {
			reasons = append(reasons, action.Refusal)
		}
	}
	return reasons
}
