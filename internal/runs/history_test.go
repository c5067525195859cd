package runs_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/runs"
)

const us = "tests"

// shipped is a run that has updated one cluster to a snapshot.
func shipped(name string, snapshot int32, phase fleetv1.RunPhase) fleetv1.UpdateRun {
	run := fleetv1.UpdateRun{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: map[string]string{runs.ManagedByLabel: us}}}
	run.Status = fleetv1.UpdateRunStatus{Phase: phase, ResourceSnapshotIndexUsed: snapshot, StagesStatus: []fleetv1.StageStatus{{StartTime: &metav1.Time{}}}}
	run.Status.StagesStatus[0].Counts.Succeeded = 1
	run.Status.Conditions = []metav1.Condition{{Type: fleetv1.StagedUpdateRunConditionInitialized, Status: metav1.ConditionTrue}}
	if status, finished := map[fleetv1.RunPhase]metav1.ConditionStatus{fleetv1.RunSucceeded: "True", fleetv1.RunFailed: "False"}[phase]; finished {
		run.Status.Conditions = append(run.Status.Conditions, metav1.Condition{Type: fleetv1.StagedUpdateRunConditionSucceeded, Status: status})
	}
	return run
}

func good(name string, snapshot int32) fleetv1.UpdateRun {
	return shipped(name, snapshot, fleetv1.RunSucceeded)
}

func pinned(run fleetv1.UpdateRun) fleetv1.UpdateRun {
	run.Spec.ResourceSnapshotIndex = new(run.Status.ResourceSnapshotIndexUsed)
	return run
}

// historyOf takes the runs of the Placement shop, oldest first. The last has locked it last.
func historyOf(all ...fleetv1.UpdateRun) runs.History {
	placement := &fleetv1.Placement{ObjectMeta: metav1.ObjectMeta{Name: "shop"}}
	for i := range all {
		all[i].Status.InitializedTime = new(metav1.NewMicroTime(time.Unix(int64(i), 0)))
		placement.Status.LastRun = &fleetv1.RunRecord{Name: all[i].Name, UID: all[i].UID}
	}
	return runs.NewHistory(placement, all)
}

func beRefusedFor(cause runs.Cause) OmegaMatcher {
	return MatchError(func(err error) bool {
		refusal, ok := errors.AsType[*runs.Refusal](err)
		return ok && refusal.Cause == cause
	}, "a refusal with that cause")
}

func TestNextNumberReusesNoName(t *testing.T) {
	g := NewWithT(t)
	g.Expect(historyOf().NextNumber()).To(Equal(1))
	g.Expect(historyOf(good("shop-10", 1), good("shop-9", 2), good("other-50", 3), good("hotfix", 4)).NextNumber()).To(Equal(11))

	deleted := historyOf(good("shop-7", 1))
	deleted.Runs = nil
	g.Expect(deleted.NextNumber()).To(Equal(8))
}

func TestRollbackChoosesTheLastGoodSnapshotBeforeTheOneThatWasShipped(t *testing.T) {
	allSkipped := good("b", 2)
	allSkipped.Status.StagesStatus[0].Counts.Succeeded = 0
	for name, c := range map[string]struct {
		history runs.History
		want    int32
	}{
		"after a good release":             {historyOf(good("a", 1), good("b", 2)), 1},
		"after two failed ones":            {historyOf(good("a", 1), shipped("b", 2, fleetv1.RunFailed), shipped("c", 3, fleetv1.RunFailed)), 1},
		"after a rollback":                 {historyOf(good("a", 1), good("b", 2), good("c", 3), pinned(good("d", 2))), 1},
		"past a run that updated nothing":  {historyOf(good("a", 1), allSkipped, good("c", 3)), 1},
		"while a release is still running": {historyOf(good("a", 1), good("b", 2), shipped("c", 3, fleetv1.RunRunning)), 2},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(c.history.Rollback()).To(HaveField("Spec.ResourceSnapshotIndex", HaveValue(Equal(c.want))))
		})
	}
}

func TestRollbackIsRefused(t *testing.T) {
	g := NewWithT(t)
	after := func(phase fleetv1.RunPhase) runs.History {
		return historyOf(good("a", 1), good("b", 2), good("c", 3), pinned(shipped("d", 2, phase)))
	}
	g.Expect(historyOf(good("a", 1)).Rollback()).Error().To(beRefusedFor(runs.NoEarlierSnapshot))
	g.Expect(after(fleetv1.RunRunning).Rollback()).Error().To(beRefusedFor(runs.RollbackRunning))
	g.Expect(after(fleetv1.RunFailed).Rollback()).Error().To(beRefusedFor(runs.RollbackFailed))
}

func TestRetryKeepsTheSkipsTakesOverAndNeverDowngrades(t *testing.T) {
	g := NewWithT(t)
	h := historyOf(good("a", 1), shipped("b", 2, fleetv1.RunRunning))
	h.Runs[1].Spec.SkipTargets, h.Placement.Status.ActiveRun = []string{"edge"}, "b"

	g.Expect(h.Retry(&h.Runs[1])).To(HaveField("Spec",
		Equal(fleetv1.UpdateRunSpec{ResourceSnapshotIndex: new(int32(2)), SkipTargets: []string{"edge"}, Supersedes: "b"})))
	g.Expect(h.Retry(&h.Runs[0])).Error().To(beRefusedFor(runs.Downgrade))
	g.Expect(h.Retry(&fleetv1.UpdateRun{})).Error().To(beRefusedFor(runs.WrongPhase))
}

func TestExcessLeavesWhatIsNeededOrSomeoneElses(t *testing.T) {
	theirs := good("theirs", 2)
	theirs.Labels = nil
	h := historyOf(good("old", 1), theirs, shipped("stopped", 3, fleetv1.RunStopped), good("fallback", 4),
		shipped("failed", 5, fleetv1.RunFailed), good("current", 6), shipped("last", 7, fleetv1.RunFailed))
	excess := func(limit int32) string {
		h.Placement.Spec.RevisionHistoryLimit = &limit
		var names []string
		for _, run := range h.Excess(us) {
			names = append(names, run.Name)
		}
		return strings.Join(names, " ")
	}
	g := NewWithT(t)
	g.Expect(excess(1)).To(Equal("old failed"))
	g.Expect(excess(7)).To(Equal("old"))
	g.Expect(excess(8)).To(BeEmpty())
}
