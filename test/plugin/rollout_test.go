package plugin_test

import (
	"regexp"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var _ = Describe("A rollout", func() {
	It("goes through diff, approval, a failure, a retry and a rollback, under the roles that ship", func() {
		By("releasing, looking, starting and approving")
		Expect(release(web("web:1"), "--strategy=gated")).To(exit(0, "Created run "+run(1), "canary (1 cluster), then prod (1 cluster)"))
		Expect(sluice("diff", run(1), "--as=approver")).To(exit(1, "On 2 clusters", "create Deployment "+app+"/web"))
		Expect(imageOn(canary)()).To(BeEmpty())
		Expect(sluice("start", run(1), "--as=operator")).To(exit(0))
		awaitGate(1)
		Expect(sluice("status", run(1), "--as=viewer")).To(exit(0, "needs approval", "Next: kubectl sluice approve "+run(1)+" -n "+hub.Name))
		Expect(sluice("approve", run(1), "--as=operator")).To(refuse(1, "cannot patch", "ask an administrator"))
		Expect(sluice("approve", run(1), "--stage=prod")).To(refuse(1, "waits at stage canary"))
		Expect(imageOn(prod)()).To(BeEmpty())
		Expect(sluice("approve", run(1), "--stage=canary", "--as=approver")).To(exit(0))
		Expect(sluice("status", run(1), "--watch", "--as=viewer")).To(exit(0, "Succeeded", "2/2 updated"))
		Expect(sluice("diff", run(1))).To(exit(0, "No change on 2 clusters"))

		By("failing on an object that is in the way, as the diff foretold")
		apply(prod, configMap("settings", "by: hand"))
		Expect(release(web("web:2") + configMap("settings", "by: sluice"))).To(exit(0))
		Expect(sluice("diff", run(2))).To(And(
			exit(2, "-         image: web:1\n+         image: web:2\n", "Would fail on 1 cluster: member-2", "was not made by Sluice"),
			refuse(2, "would fail on 1 cluster")))
		Expect(sluice("start", run(2))).To(exit(0))
		awaitGate(2)
		Expect(sluice("approve", run(2))).To(exit(0))
		Expect(sluice("status", run(2), "--watch")).To(And(
			exit(1, "Failed     member-2", "Next: kubectl sluice rollback "+app), refuse(1, "was not made by Sluice")))
		Expect(sluice("fleet", app).Out).To(MatchRegexp(`member-1 +Ready +2 Healthy\nmember-2 +Ready +2 NotApplied\n`))
		Expect(sluice("start", run(2))).To(refuse(1, "retry "+run(2)))

		By("retrying once it is out of the way")
		prod.Kubectl(ctx, "delete", "configmap", "settings")
		Expect(sluice("retry", run(2), "--as=operator")).To(exit(0, "Created run "+run(3)+": snapshot 2"))
		awaitGate(3)
		Expect(sluice("approve", run(3))).To(exit(0))
		awaitSuccess(3)
		Expect(imageOn(prod)()).To(Equal("web:2"))
		Expect(sluice("retry", run(1))).To(refuse(1, "downgrade", "rollback "+app+" --to 1"))

		By("rolling back over a run that waits at its gate")
		Expect(release(web("web:3"), "--start")).To(exit(0))
		awaitGate(4)
		Expect(imageOn(canary)()).To(Equal("web:3"))
		Expect(sluice("rollback", app, "--as=operator")).To(exit(0, "snapshot 2", "takes over from "+run(4)))
		awaitGate(5)
		Expect(imageOn(canary)()).To(Equal("web:2"))
		Expect(sluice("rollback", app)).To(refuse(1, run(5)+" is already going back to snapshot 2"))
		Expect(sluice("approve", run(5))).To(exit(0))
		awaitSuccess(5)

		By("going further back the second time, and rejecting that")
		Expect(sluice("rollback", app)).To(exit(0, "snapshot 1"))
		awaitGate(6)
		Expect(sluice("reject", run(6), "-m", "no \x1b[2J \u009b31m thanks")).To(exit(0))
		Expect(sluice("status", run(6), "-w")).To(And(exit(1, `no \x1b[2J \u009b31m thanks`), refuse(1, `\x1b[2J`)))
		Expect(sluice("rollback", app)).To(refuse(1, "failed to go back to snapshot 1", "retry "+run(6)))
		for _, format := range []string{"json", "yaml"} {
			Expect(sluice("status", run(6), "-o", format).Out).To(And(ContainSubstring("thanks"), Not(MatchRegexp("[\x1b\u009b]"))))
		}
		withoutNotes := regexp.MustCompile(`(?m)^  .*\n`).ReplaceAllString(sluice("history", app, "--as=viewer").Out, "")
		Expect(withoutNotes).To(MatchRegexp(
			`-1 +1 +1 +Succeeded .*\n.*-2 +2 +1 +Failed .*\n.*-3 +2 +1 +Succeeded .*\n.*-4 +3 +0 +Failed .*took over\n.*-5 +2 .*\n.*-6 +1 +1 +Failed .*\n$`))
	})

	It("says what is skipped, and goes back without a cluster that never had the Placement", func() {
		setUnschedulable := func(value string) {
			hub.Patch(ctx, &fleetv1.SyncTarget{ObjectMeta: hub.Meta("member-1")}, `{"spec":{"unschedulable":`+value+`}}`)
		}
		DeferCleanup(setUnschedulable, "false")
		ship(1, configMap("a", "v: '1'"))
		setUnschedulable("true")
		Expect(release(configMap("a", "v: '2'"), "--strategy=gated", "--start")).To(exit(0, "It will skip what is unschedulable: member-1."))
		Eventually(sluice).WithArguments("status", run(2)).Should(exit(0, "WillSkip   member-1", "it has updated no cluster", "skip "+run(2)+" member-1"))
		Expect(sluice("skip", run(2), "member-1", "member-2")).To(exit(0))
		awaitGate(2)
		Expect(sluice("approve", run(2))).To(exit(0))
		Expect(sluice("status", run(2), "--watch")).To(exit(0, "Warning: this run updates no cluster"))
		setUnschedulable("false")

		hub.Create(ctx, &fleetv1.SyncTarget{ObjectMeta: hub.Meta("joining")})
		DeferCleanup(func() { hub.Kubectl(ctx, "delete", "synctarget", "joining") })
		Expect(sluice("rollback", app, "--as=operator", "--start=false")).To(exit(0, "It skips joining."))
		Expect(sluice("retry", run(2), "--start=false")).To(exit(0, "It skips joining, member-1, member-2."))
	})

	It("never rolls back to a snapshot that succeeded on no cluster", func() {
		ship(1, configMap("a", "v: '1'"))
		ship(2, configMap("a", "v: '2'"), "--skip=member-1,member-2")
		ship(3, configMap("a", "v: '3'"))
		Expect(sluice("rollback", app, "--start=false")).To(exit(0, "snapshot 1"))
	})

	It("stops, waits for the cluster in flight, skips one, and resumes", func() {
		// Otherwise the syncer would undo the edit that makes the workload available.
		hub.Create(ctx, &fleetv1.Placement{ObjectMeta: hub.Meta(app), Spec: fleetv1.PlacementSpec{
			DriftPolicy: fleetv1.DriftPolicyIgnore, Sources: []fleetv1.Source{{Inline: web("web:0")}},
		}})
		Expect(release(slowWeb("web:1"), "--start")).To(exit(0))
		Eventually(func() outcome { return sluice("status", run(1)) }).Should(exit(0, "Updating   member-1", "times out in", "Deployment "+app+"/web"))
		Expect(sluice("approve", run(1))).To(refuse(1, "asks for no approval"))
		Expect(sluice("stop", run(1), "--wait", "--timeout=300ms")).To(refuse(1, "is still"))

		canary.Kubectl(ctx, "annotate", "--overwrite", "deployment", "web", "sandbox.sluice.dev/ready-after=0s")
		Expect(sluice("stop", run(1), "--wait")).To(exit(0, "is Stopped"))
		Expect(sluice("status", run(1), "--watch", "--timeout=300ms")).To(And(exit(1, "Next: kubectl sluice start"), refuse(1, "still Stopped")))

		Expect(sluice("skip", run(1), "member-9")).To(refuse(1, "no cluster member-9"))
		Expect(sluice("skip", run(1), "member-2", "--as=operator")).To(exit(0))
		Expect(sluice("start", run(1))).To(exit(0))
		Expect(sluice("status", run(1), "--watch")).To(exit(0, "Skipped    member-2"))
		Expect(imageOn(prod)()).To(BeEmpty())
	})

	It("takes over only when told to, and only from an older run", func() {
		Expect(release(web("web:1"), "--strategy=gated")).To(exit(0))
		Expect(release(web("web:2"), "--start")).To(exit(0))
		awaitGate(2)
		Expect(sluice("start", run(1), "--take-over")).To(refuse(1, "cannot take over"))
		Expect(sluice("rollback", app)).To(refuse(1, "no run shows an earlier snapshot"))
		Expect(sluice("rollback", app, "--to=9")).To(refuse(1, "snapshot 9"))
		Expect(sluice("rollback", app, "--to=1", "--start=false")).To(exit(0, run(3)))
		Expect(release(web("web:3"), "--start")).To(exit(0, "waits for "+run(2)))
		Expect(Get[fleetv1.UpdateRun](hub, run(2)).Spec.Started).To(HaveValue(BeTrue()))

		Expect(sluice("start", run(4), "--take-over")).To(exit(0))
		Eventually(imageOn(canary)).Should(Equal("web:3"))
		Expect(Get[fleetv1.UpdateRun](hub, run(2))).To(HaveCondition(fleetv1.StagedUpdateRunConditionSucceeded, "False", fleetv1.ReasonSuperseded))
	})
})
