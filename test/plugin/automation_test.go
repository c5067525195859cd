package plugin_test

import (
	"fmt"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	. "github.com/sluice-fleet/sluice/test/harness"
)

// releaseAs is release for a Placement that exists.
func releaseAs(user, manifests string, args ...string) outcome {
	GinkgoHelper()
	cmd := command(append([]string{"release", app, "-f", "-", "--as=" + user}, args...)...)
	cmd.Stdin = strings.NewReader(manifests)
	return finish(cmd)
}

func kubectlAs(user, input string, args ...string) error {
	_, err := hub.Cluster.Kubectl(ctx, input, append(args, "--namespace", hub.Name, "--as", user)...)
	return err
}

func patchAs(user, object, patch string) error {
	return kubectlAs(user, "", "patch", object, "--type=merge", "-p", patch)
}

func givenStrategy(name, tasks string) {
	apply(hub, fmt.Sprintf("{apiVersion: fleet.sluice.dev/v1alpha1, kind: UpdateStrategy, metadata: {name: %s}, spec: {stages: [{name: all, labelSelector: {}, beforeStageTasks: [%s]}]}}", name, tasks))
}

var _ = Describe("A releaser", func() {
	It("releases, and gets past a gate by no field or flag", func() {
		givenStrategy("hotfix", "")
		ship(1, web("web:1"))
		hub.Kubectl(ctx, "patch", "placement", app, "--type=merge", "-p", `{"spec":{"strategyName":"gated"}}`)
		Expect(releaseAs("releaser", web("web:2"), "--start")).To(And(exit(0, "Started run "+run(2)), HaveField("Err", BeEmpty())))
		awaitGate(2)

		Expect(sluice("approve", run(2), "--as=releaser")).To(refuse(1, "approvalrequests"))
		Expect(sluice("skip", run(2), "member-1", "--as=releaser")).To(refuse(1, "may not skip"))
		for _, flags := range [][]string{{"--once-with=hotfix"}, {"--strategy=hotfix"}, {"--selector=env=prod"}, {"--skip=member-1"}} {
			Expect(releaseAs("releaser", web("web:3"), append(flags, "--start")...)).To(HaveField("Code", 1), "%s", flags)
		}
		Expect(sluice("rollback", app, "--once-with=hotfix", "--as=releaser")).To(refuse(1, "override-strategy"))
		for object, patches := range map[string][]string{
			"placement/" + app: {
				`{"spec":{"strategyName":null}}`, `{"spec":{"runPolicy":"Automatic"}}`, `{"spec":{"newTargetPolicy":"CatchUp"}}`, `{"metadata":{"finalizers":null}}`,
				`{"spec":{"healthRules":[{"group":"apps","kind":"Deployment","healthy":"true"}]}}`, `{"spec":{"sources":[{"secretRef":{"name":"member-1-kubeconfig"}}]}}`,
			},
			"updaterun/" + run(2):  {`{"spec":{"strategyOverride":"hotfix"}}`, `{"spec":{"catchUp":true}}`, `{"spec":{"skipTargets":["member-1"]}}`},
			"updatestrategy/gated": {`{"spec":{"onFailure":"Rollback"}}`},
			"synctarget/member-2":  {`{"metadata":{"labels":{"env":"canary"}}}`},
		} {
			for _, patch := range patches {
				Expect(patchAs("releaser", object, patch)).To(MatchError(MatchRegexp("(?i)forbidden|cannot be changed")), patch)
			}
		}
		for name, spec := range map[string]string{"own": "strategyName: hotfix", "catch-up": "catchUp: true"} {
			object := fmt.Sprintf("{apiVersion: fleet.sluice.dev/v1alpha1, kind: UpdateRun, metadata: {name: %s-%s}, spec: {placementName: %[1]s, started: true, %[3]s}}", app, name, spec)
			Expect(kubectlAs("releaser", object, "create", "-f", "-")).To(Succeed())
		}
		Eventually(Live[fleetv1.UpdateRun](hub, app+"-own")).Should(HaveField("Status.Phase", fleetv1.RunPending))
		Eventually(Live[fleetv1.UpdateRun](hub, app+"-catch-up")).Should(HaveField("Status.Phase", fleetv1.RunSucceeded))
		Expect(imageOn(prod)()).To(Equal("web:1"))

		By("letting an operator ship a hotfix, which leaves the strategy as it is")
		Expect(kubectlAs("releaser", "", "delete", "updaterun", app+"-own")).To(Succeed())
		Expect(releaseAs("operator", web("web:4"), "--once-with=hotfix", "--start")).To(exit(0, "takes over from "+run(2)))
		awaitSuccess(3)
		Expect(imageOn(prod)()).To(Equal("web:4"))
		Expect(Get[fleetv1.Placement](hub, app).Spec.StrategyName).To(Equal("gated"))
	})
})

var _ = Describe("The history", func() {
	It("has who started and who decided, and no false name", func() {
		givenStrategy("named", "{type: Approval, requireIdentity: true}")
		Expect(release(web("web:1"), "--strategy=named", "--version=1.0")).To(exit(0))
		Expect(patchAs("operator", "updaterun/"+run(1), `{"metadata":{"annotations":{"fleet.sluice.dev/started-by":"approver"}},"spec":{"started":true}}`)).To(
			MatchError(ContainSubstring("must be your own name, operator")))
		Expect(sluice("start", run(1), "--as=operator")).To(exit(0))
		awaitGate(1)
		request := func() string {
			return strings.TrimSpace(hub.Kubectl(ctx, "get", "approvalrequests", "-o=name", "-l", fleetv1.RunLabel+"="+run(1)))
		}
		Eventually(request).ShouldNot(BeEmpty())
		Expect(patchAs("approver", request(), `{"spec":{"decision":"Approved","decidedBy":"operator"}}`)).To(MatchError(ContainSubstring("must be your own name, approver")))
		Expect(patchAs("approver", request(), `{"spec":{"decision":"Approved"}}`)).To(MatchError(ContainSubstring("needs your user name")))
		Expect(patchAs("approver", request(), `{"spec":{"decision":"Approved","requireIdentity":null}}`)).To(MatchError(ContainSubstring("cannot be changed")))
		Expect(sluice("fleet", app, "--problems")).To(exit(0, "Approval", run(1)))
		Expect(sluice("approve", run(1), "--as=approver")).To(exit(0))
		awaitSuccess(1)
		Expect(sluice("history", app)).To(exit(0, "1 (1.0)", "started by operator; all approved by approver"))
		Expect(sluice("fleet", app)).To(exit(0, "1 Healthy (1.0)"))
	})
})

var _ = Describe("A Placement whose runs the manager makes", func() {
	setPolicy := func(policy string) {
		hub.PatchAndAwait(ctx, &fleetv1.Placement{ObjectMeta: hub.Meta(app)}, `{"spec":{"runPolicy":"`+policy+`"}}`)
	}

	It("gets proposals, then runs, and can be suspended and stopped", func() {
		ship(1, web("web:1"))
		setPolicy("Propose")
		Expect(release(web("web:2"))).To(exit(0, "Created run "+run(2), "Nothing moves"))
		Expect(release(web("web:3"), "--start")).To(exit(0, "Started run "+run(3)))
		Expect(sluice("status", app, "--watch")).To(exit(0, "UpToDate", "2/2 up to date"))
		Expect(made("updateruns")).To(ConsistOf(run(1), run(3)), "an unstarted proposal is replaced")

		setPolicy("Automatic")
		Expect(release(web("web:4"))).To(refuse(1, "Automatic", "--start"))
		Expect(sluice("suspend", app)).To(exit(0, "Suspended Placement "+app))
		Expect(release(slowWeb("web:4"), "--start")).To(exit(0, "No run is made now: the Placement is suspended"))
		Expect(sluice("resume", app, "nothing")).To(refuse(1, "nothing"))
		Expect(sluice("status", app)).To(exit(0, "Suspended", "resume "+app))
		Expect(sluice("resume", app)).To(exit(0))
		Eventually(imageOn(canary)).Should(Equal("web:4"))

		Expect(sluice("stop", "--all")).To(exit(0, "Run "+run(4)+" begins no further cluster"))
		Expect(sluice("rollback", app)).To(exit(0, "takes over"))
		awaitSuccess(5)
		Expect(sluice("status", app, "--watch")).To(refuse(1, "rolled back"))
		Expect(imageOn(canary)()).To(Equal("web:3"))
		Expect(release(web("web:5"), "--start")).To(exit(0, "The manager has started run "+run(6)))
		awaitSuccess(6)
	})
})
