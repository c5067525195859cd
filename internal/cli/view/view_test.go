package view_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/cli/view"
	"github.com/sluice-fleet/sluice/internal/runview"
)

var now = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func at(offset time.Duration) *metav1.MicroTime { return new(metav1.NewMicroTime(now.Add(offset))) }

func text(lines []view.Line) string {
	var out strings.Builder
	for _, line := range lines {
		out.WriteString(line.String() + "\n")
	}
	return out.String()
}

func running(phase fleetv1.RunPhase, reason string) view.Status {
	return view.Status{Now: now, Status: runview.Status{Targets: map[string]*fleetv1.SyncTarget{}, Run: &fleetv1.UpdateRun{
		ObjectMeta: metav1.ObjectMeta{Name: "shop-2"},
		Spec:       fleetv1.UpdateRunSpec{PlacementName: "shop", Started: new(true)},
		Status: fleetv1.UpdateRunStatus{
			Phase: phase, Message: "as the manager says", ResourceSnapshotIndexUsed: 2, StrategyUsed: &fleetv1.UpdateStrategySpec{},
			Conditions: []metav1.Condition{
				{Type: fleetv1.StagedUpdateRunConditionInitialized, Status: metav1.ConditionTrue},
				{Type: fleetv1.StagedUpdateRunConditionProgressing, Status: metav1.ConditionTrue, Reason: reason},
			},
		},
	}}}
}

// addStage adds a stage with these counts. why gives the message of the nth cluster that failed.
func addStage(s view.Status, name string, counts fleetv1.ClusterCounts, why func(n int32) string) *fleetv1.StageStatus {
	stage := fleetv1.StageStatus{StageName: name, Counts: counts}
	add := func(phase fleetv1.ClusterPhase, count int32) {
		for n := range count {
			cluster := fleetv1.ClusterStatus{ClusterName: fmt.Sprintf("%s-%d", name, len(stage.Clusters)+1), Phase: phase}
			if phase == fleetv1.ClusterFailed {
				cluster.Message = why(n)
			}
			if phase == fleetv1.ClusterUpdating {
				cluster.StartTime = at(-time.Minute)
			}
			stage.Clusters = append(stage.Clusters, cluster)
			s.Targets[cluster.ClusterName] = &fleetv1.SyncTarget{Status: fleetv1.SyncTargetStatus{
				Conditions: []metav1.Condition{{Type: fleetv1.SyncTargetConditionReady, Status: metav1.ConditionTrue}},
			}}
		}
	}
	add(fleetv1.ClusterSucceeded, counts.Succeeded)
	add(fleetv1.ClusterFailed, counts.Failed)
	add(fleetv1.ClusterUpdating, counts.Updating)
	add(fleetv1.ClusterPending, counts.Pending)
	stage.Counts.Total = int32(len(stage.Clusters))
	status := &s.Run.Status
	status.StrategyUsed.Stages = append(status.StrategyUsed.Stages, fleetv1.Stage{Name: name, Timeout: &metav1.Duration{Duration: 10 * time.Minute}})
	status.StagesStatus = append(status.StagesStatus, stage)
	return &status.StagesStatus[len(status.StagesStatus)-1]
}

func TestOneFailureInAThousandShows(t *testing.T) {
	s := running(fleetv1.RunRunning, fleetv1.ReasonUpdating)
	s.Run.Status.Progress = "400/1000"
	addStage(s, "prod", fleetv1.ClusterCounts{Succeeded: 400, Failed: 1, Updating: 250, Pending: 349}, func(int32) string { return "no room" })
	s.Targets["prod-999"] = &fleetv1.SyncTarget{}
	NewWithT(t).Expect(text(s.Frame(view.Size{Columns: 79, Rows: 23}, false))).To(Equal(`shop-2  Running  snapshot 2 of shop, 400/1000 updated

  prod  ########x>>>>>......  400/1000  1 failed, 250 in flight

  Failed     prod-401
             no room
  NotReady   prod-999
             its syncer has not reported
  Updating   prod-402, prod-403, prod-404 and 247 more  times out in 9m

Next: kubectl sluice status shop-2 --watch
`))
}

func TestManyFailuresHideNeitherTheirCauseNorTheClustersInFlight(t *testing.T) {
	g := NewWithT(t)
	s := running(fleetv1.RunRunning, fleetv1.ReasonUpdating)
	addStage(s, "prod", fleetv1.ClusterCounts{Failed: 40, Updating: 250, Pending: 710}, func(n int32) string {
		return fmt.Sprintf("Deployment shop/web: pod web-%d cannot be scheduled: 0/3 nodes are available: 3 Insufficient memory", n)
	})
	g.Expect(text(s.Frame(view.Size{Columns: 79, Rows: 23}, false))).To(ContainSubstring(`
  Failed     prod-5
             Deployment shop/web: pod web-4 cannot be scheduled: 0/3 nodes are
             available: 3 Insufficient memory
  Failed     prod-6, prod-7, prod-8, prod-9, prod-10, prod-11 and 29 more
  Updating   prod-41, prod-42, prod-43, prod-44 and 246 more  times out in 9m
`))
	g.Expect(strings.Count(text(s.NewLines(nil)), "Insufficient memory")).To(Equal(40))
}

func TestAWaitCountsDownOnScreenAndNotInALog(t *testing.T) {
	g := NewWithT(t)
	s := running(fleetv1.RunWaiting, fleetv1.ReasonWaitingForTimer)
	addStage(s, "canary", fleetv1.ClusterCounts{Succeeded: 1}, nil).AfterStageTaskStatus = []fleetv1.TaskStatus{
		{Type: fleetv1.TaskTimedWait, State: fleetv1.TaskWaiting, Until: at(4*time.Minute + 30*time.Second)},
	}
	later := s
	later.Now = now.Add(time.Minute)
	g.Expect(text(s.Frame(view.Size{Columns: 79, Rows: 23}, true))).To(ContainSubstring("4m30s left to wait"))
	g.Expect(text(later.Frame(view.Size{Columns: 79, Rows: 23}, true))).To(ContainSubstring("3m30s left to wait"))
	g.Expect(text(s.NewLines(nil))).To(HavePrefix("12:00:00  Waiting"))
	g.Expect(later.NewLines(s)).To(BeEmpty())
}

func TestAnyRunFitsTheScreenAndHoldsNoControlCode(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := NewWithT(t)
		hostile := rapid.OneOf(rapid.String(), rapid.StringMatching(`(\x1b\[2J|\r|\n|\x{9b}|\x{202e}|word |x){0,300}`))
		s := running(rapid.SampledFrom([]fleetv1.RunPhase{fleetv1.RunRunning, fleetv1.RunStopped, fleetv1.RunFailed}).Draw(t, "phase"), "")
		s.Run.Status.Message = hostile.Draw(t, "message")
		why, count := hostile.Draw(t, "why"), rapid.Int32Range(0, 80)
		for i := range rapid.IntRange(1, 31).Draw(t, "stages") {
			counts := fleetv1.ClusterCounts{Succeeded: count.Draw(t, "succeeded"), Failed: count.Draw(t, "failed"), Updating: count.Draw(t, "updating")}
			addStage(s, fmt.Sprint(strings.Repeat("s", i), i), counts, func(n int32) string { return fmt.Sprint(n, why) })
		}
		size := view.Size{Columns: rapid.IntRange(79, 200).Draw(t, "columns"), Rows: rapid.IntRange(19, 60).Draw(t, "rows")}

		frame := s.Frame(size, true)
		g.Expect(len(frame)).To(BeNumerically("<=", size.Rows))
		for _, line := range frame {
			g.Expect(utf8.RuneCountInString(line.String())).To(BeNumerically("<=", size.Columns), line.String())
			g.Expect(strings.IndexFunc(line.String(), func(r rune) bool { return !unicode.IsGraphic(r) })).To(Equal(-1))
		}
	})
}

func TestDiffPrintsAThousandEqualAnswersOnce(t *testing.T) {
	diff := runview.NewDiff()
	for i := range 1000 {
		diff.Add(fmt.Sprintf("edge-%03d", i), &fleetv1.DryRunStatus{
			Conditions: []metav1.Condition{{Type: fleetv1.DryRunConditionSucceeded, Status: metav1.ConditionTrue}},
			Changes:    []fleetv1.ObjectChange{{Action: fleetv1.ChangeUpdate, Kind: "Node", Name: "a\a", Diff: "+ \x1b]0;title\n", OmittedLines: 2}},
		})
	}
	diff.Add("mute", &fleetv1.DryRunStatus{})
	NewWithT(t).Expect(text(view.Diff(diff, false))).To(Equal(`== On 1000 clusters: edge-000, edge-001, edge-002, edge-003 and 996 more

update Node a\a
+ \x1b]0;title
  ... 2 more lines

== No diff from 1 cluster: mute
   no answer in time

1000 of 1001 clusters would change: 1 to update; 1 unknown.
`))
}

func TestHistoryTellsTheSnapshotsOfARecreatedPlacementApart(t *testing.T) {
	runs := make([]fleetv1.UpdateRun, 2)
	for i, digest := range []string{"old", "new"} {
		runs[i].Name, runs[i].Status = digest, fleetv1.UpdateRunStatus{ResourceSnapshotIndexUsed: 1, ResourceSnapshotDigestUsed: digest}
	}
	var held fleetv1.Delivery
	held.Spec.ResourceSnapshotIndex, held.Spec.ResourceSnapshotDigest = 1, "new"
	NewWithT(t).Expect(text(view.History(runs, []fleetv1.Delivery{held}, now, 79))).To(MatchRegexp(`old +1 +0 .*\nnew +1 +1 `))
}

func TestAFleetOf25PlacementsFits80ColumnsAndTellsMissingFromNotSelected(t *testing.T) {
	g := NewWithT(t)
	targets, placements := make([]fleetv1.SyncTarget, 1), make([]fleetv1.Placement, 25)
	targets[0].Name = "production-europe-west-number-12"
	for i := range placements {
		placements[i].Name, placements[i].Status.Version = fmt.Sprint(strings.Repeat("add-on-", 8), i), strings.Repeat("1.", 20)
	}
	placements[1].Spec.TargetSelector.MatchLabels = map[string]fleetv1.LabelValue{"env": "test"}
	lines := view.Fleet(runview.NewFleet(targets, placements, nil, nil), 79)
	for _, line := range lines {
		g.Expect(len(line.String())).To(BeNumerically("<=", 79), line.String())
	}
	g.Expect(text(lines)).To(ContainSubstring("\nproducti..umber-12 NotReady 0 - 0" + strings.Repeat(" 0", 22) + "\n"))
	g.Expect(text(view.Fleet(runview.NewFleet(targets, placements[:2], nil, nil), 300))).To(MatchRegexp(`Missing +-\n`))
}
