package updaterun_test

import (
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/snapshot"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var _ = Describe("Creating a run", func() {
	It("initializes it without executing it", func() {
		givenFleet(1, "b", "c a")
		r := run("one").initialize()
		r.stays(fleetv1.RunInitialized, "Pending Pending Pending")
		Expect(r.get()).To(And(
			HaveCondition(initialized, "True", fleetv1.ReasonInitialized),
			HaveCondition(started, "False", fleetv1.ReasonNotStarted),
			HaveField("Status.Conditions", HaveLen(2)),
			HaveField("Status.ResourceSnapshotIndexUsed", BeEquivalentTo(1)),
			HaveField("Status.StagesStatus", HaveExactElements(
				HaveField("Clusters", HaveExactElements(HaveField("ClusterName", "b"))),
				HaveField("Clusters", HaveExactElements(HaveField("ClusterName", "a"), HaveField("ClusterName", "c")))))))
		Expect(deliveries()).To(BeEmpty())
		Expect(Get[fleetv1.Placement](ns, "shop").Status.LastRun).To(BeNil())
	})

	It("fixes the content, the strategy and the clusters", func() {
		givenFleet(1, "a b")
		r := run("one").initialize()
		editSource(release("v2"))
		ns.Patch(ctx, &fleetv1.UpdateStrategy{ObjectMeta: ns.Meta("stages")}, `{"spec":{"stages":[{"name":"x","labelSelector":{},"maxConcurrency":9}]}}`)
		ns.Patch(ctx, &fleetv1.SyncTarget{ObjectMeta: ns.Meta("a")}, `{"metadata":{"labels":null}}`)
		givenTarget("late", "stage-1")

		r.start().stays(fleetv1.RunRunning, "Updating Pending")
		Expect(r.delivered("a").Spec.ResourceSnapshotIndex).To(BeEquivalentTo(1))
		r.finish("a", "b")
		r.reaches(fleetv1.RunSucceeded, "Succeeded Succeeded")
	})

	It("ships an edit made just before, reuses unchanged content, and can name an earlier snapshot", func() {
		givenFleet(1, "a")
		index := func(r run) int32 { return r.reaches(fleetv1.RunInitialized).Status.ResourceSnapshotIndexUsed }
		Expect(index(run("one").create())).To(BeEquivalentTo(1))
		editSource(release("v2"))
		Expect(index(run("two").create())).To(BeEquivalentTo(2))
		editSource("# only a comment differs\n" + release("v2"))
		Expect(index(run("three").create())).To(BeEquivalentTo(2))

		for name, wanted := range map[run]int32{"earlier": 1, "later": 9} {
			pinned := name.object()
			pinned.Spec.ResourceSnapshotIndex = &wanted
			ns.Create(ctx, pinned)
		}
		Expect(index("earlier")).To(BeEquivalentTo(1))
		Expect(run("later").reaches(fleetv1.RunPending)).To(HaveCondition(initialized, "False", fleetv1.ReasonSnapshotNotFound, "shop-9"))
	})

	It("reads a large Placement without delaying another run, and stops when its run is deleted", func() {
		givenFleet(1, "a")
		// Each patch is slow over this many variables, and all of them take minutes.
		slow := placement()
		slow.Name, slow.Spec.Sources = "slow", []fleetv1.Source{{Inline: "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, env: ["}}
		for i := range 600 {
			slow.Spec.Sources[0].Inline += fmt.Sprintf("{name: v%d},", i)
		}
		slow.Spec.Sources[0].Inline += "]}]}}"
		patch := fleetv1.Patch{Target: &fleetv1.PatchTarget{}, Patch: strings.Repeat("---\nspec: {containers: [{name: c}]}\n", 2000)}
		slow.Spec.Overrides = []fleetv1.Override{{Patches: []fleetv1.Patch{patch}}}
		ns.Create(ctx, slow)
		for i := range 20 {
			ns.Create(ctx, &fleetv1.UpdateRun{ObjectMeta: ns.Meta(fmt.Sprint("slow-", i)), Spec: fleetv1.UpdateRunSpec{PlacementName: "slow"}})
		}
		r := run("one").create().start()
		r.finish("a")
		r.reaches(fleetv1.RunSucceeded)
		Expect(run("slow-0").get().Status.Phase).To(BeEmpty())

		ns.Kubectl(ctx, "delete", "updateruns", "--field-selector=spec.placementName=slow")
		editSource(release("v2") + "\n#" + strings.Repeat("x", 600<<10))
		run("large").initialize()
	})

	It("waits for each missing or broken input, touches nothing, and goes on by itself", func() {
		r := run("one").create().start()
		pendingFor := func(reason string, parts ...string) {
			GinkgoHelper()
			Eventually(r.live).Should(And(beIn(fleetv1.RunPending), HaveCondition(initialized, "False", reason, parts...)))
			Expect(deliveries()).To(BeEmpty())
		}
		pendingFor(fleetv1.ReasonPlacementNotFound, "shop")

		shop := placement()
		shop.Spec.Sources = []fleetv1.Source{{ConfigMapRef: &fleetv1.ConfigMapReference{Name: "files"}}}
		ns.Create(ctx, shop)
		pendingFor(fleetv1.ReasonStrategyNotFound, "stages")

		ns.Create(ctx, &fleetv1.UpdateStrategy{ObjectMeta: ns.Meta("stages"), Spec: fleetv1.UpdateStrategySpec{Stages: []fleetv1.Stage{
			{Name: "canary", LabelSelector: fleetv1.LabelSelector{MatchLabels: map[string]fleetv1.LabelValue{"stage": "canary"}}},
		}}})
		pendingFor(fleetv1.ReasonNoTargets)

		givenTarget("a", "canry")
		pendingFor(fleetv1.ReasonEmptyStage, "canary")

		ns.Patch(ctx, &fleetv1.SyncTarget{ObjectMeta: ns.Meta("a")}, `{"metadata":{"labels":{"stage":"canary"}}}`)
		pendingFor(fleetv1.ReasonSourceNotFound, "files")

		files := &corev1.ConfigMap{
			ObjectMeta: ns.Meta("files"),
			Data:       map[string]string{"2.yaml": "kind: ["},
			BinaryData: map[string][]byte{"1.yaml": []byte(release("v1"))},
		}
		ns.Create(ctx, files)
		pendingFor(fleetv1.ReasonInvalidManifests, "ConfigMap files, key 2.yaml, document 1")

		ns.Patch(ctx, files, `{"data":{"2.yaml":"{apiVersion: v1, kind: Service, metadata: {name: second}}"}}`)
		r.reaches(fleetv1.RunRunning, "Updating")
		Expect(snapshot.Unpack(Get[fleetv1.ResourceSnapshot](ns, "shop-1").Spec)).To(
			HaveField("Objects", HaveExactElements(HaveField("GetName()", "app"), HaveField("GetName()", "second"))))
	})

	It("says so when the hub refuses its snapshot", func() {
		quota := &corev1.ResourceQuota{ObjectMeta: ns.Meta("none")}
		none := corev1.ResourceList{"count/resourcesnapshots.fleet.sluice.dev": {}}
		quota.Spec.Hard = none
		ns.Create(ctx, quota)
		quota.Status = corev1.ResourceQuotaStatus{Hard: none, Used: none}
		Expect(hub.Client.Status().Update(ctx, quota)).To(Succeed())
		givenFleet(1, "a")

		r := run("one").create()
		Expect(r.reaches(fleetv1.RunPending)).To(HaveCondition(initialized, "False", fleetv1.ReasonSnapshotRefused, "quota"))
		mgr.AwaitReconciled(ns)
		ns.Delete(ctx, quota)
		mgr.Advance(ns, 15*time.Second)
		r.reaches(fleetv1.RunInitialized)
	})

	It("refuses another strategy than the Placement's", func() {
		givenFleet(1, "a")
		shortcut := run("one").object()
		shortcut.Spec.StrategyName = "all-at-once"
		ns.Create(ctx, shortcut)
		Expect(run("one").reaches(fleetv1.RunPending)).To(HaveCondition(initialized, "False", fleetv1.ReasonStrategyMismatch))
	})

	It("goes one cluster at a time when there is no strategy anywhere", func() {
		givenFleet(5, "a", "b")
		ns.Patch(ctx, placement(), `{"spec":{"strategyName":null}}`)
		r := run("one").create().start()
		Expect(r.reaches(fleetv1.RunRunning, "Updating Pending").Status.StagesStatus).To(HaveLen(1))
	})
})
