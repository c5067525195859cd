package automation_test

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/automation"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

func TestAClusterThatFailedACheckBeforeItsStageIsNotCaughtUp(t *testing.T) {
	g := NewWithT(t)
	run := fleetv1.UpdateRun{Status: fleetv1.UpdateRunStatus{
		Phase: fleetv1.RunSucceeded, InitializedTime: new(metav1.NowMicro()),
		StagesStatus: []fleetv1.StageStatus{{Counts: fleetv1.ClusterCounts{Succeeded: 1, Failed: 2}, Clusters: []fleetv1.ClusterStatus{
			{ClusterName: "checked", Phase: fleetv1.ClusterFailed, Untouched: true, FailedCheck: true},
			{ClusterName: "late", Phase: fleetv1.ClusterFailed, Untouched: true},
			{ClusterName: "updated", Phase: fleetv1.ClusterSucceeded},
		}}},
	}}
	targets := []fleetv1.SyncTarget{{ObjectMeta: metav1.ObjectMeta{Name: "checked"}}, {ObjectMeta: metav1.ObjectMeta{Name: "late"}}}
	conditions.For(&run.Status.Conditions, 0, time.Now()).Set(fleetv1.StagedUpdateRunConditionInitialized, conditions.True(fleetv1.ReasonInitialized, ""))
	h := &fakeHub{g: g, targets: targets, apps: []*app{{runs: []*fleetv1.UpdateRun{&run}, snapshots: []string{"good"}}}}
	run.Status.ResourceSnapshotIndexUsed = 1

	step, err := automation.Next(h.facts(h.apps[0]))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(step.Status.LastRelease.ExcludedTargets).To(ConsistOf("checked"))
}
