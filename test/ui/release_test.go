//go:build ui

package ui_test

import (
	"fmt"
	"syscall"

	"github.com/chromedp/chromedp"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/standin"
)

const approval = "{type: Approval}"

func memberAt(i int) Namespace { return Namespace{Name: hub.Name, Cluster: box.Members[i]} }

func imageOn(i int) string {
	GinkgoHelper()
	return Get[appsv1.Deployment](memberAt(i), "web").Spec.Template.Spec.Containers[0].Image
}

var _ = Describe("The pages", func() {
	It("take a release through its diff, a check and an approval, and a bad one through a retry and a rollback", func() {
		prometheus := StartPrometheus(ctx, standin.NewTraffic(box.Members))
		givenFleet("", approval+fmt.Sprintf(`, {type: Metric, metric: {address: %q, duration: 3s, interval: 1s, queries: [
			{name: errors, query: 'rate(http_requests_total{cluster="${target.name}", namespace="%s", code="500"}[3s])', max: "1"}]}}`, prometheus.URL, hub.Name))
		t := open(serve(box.Kubeconfig))
		t.shows("main", "Nothing needs a person", "member-3 ✓ Healthy1.1.0")
		Expect(evaluate[string](t, "location.href")).NotTo(ContainSubstring("token"))

		t.press("#underway", release(2, "gated", "web:2"))
		t.shows("#review", "3 of 3 clusters would change", "- image: web:1", "+ image: web:2", "<img src=x onerror=alert(2)>")
		Expect(evaluate[int](t, `document.querySelectorAll("main img").length`)).To(BeZero())
		t.act("Start", "update 3 clusters")
		t.shows("#review", "Approval after stage canary", "2 of 2 clusters would change")
		// It is 0.2, as nearly as a rate between scrapes can be.
		Eventually(t.text("#checks")).Should(MatchRegexp(`Passed errors = 0\.(2|20\d+|19\d+) max 1`))
		Expect(evaluate[int](t, `document.querySelectorAll(".plot circle").length`)).To(BeNumerically(">=", 3))
		t.look("run-approval")
		t.act("Stop", "The 2 still to go")
		t.act("Resume", "update 2 clusters")
		t.press("header", "Fleet")
		t.shows("#attention", "Approval shop-2")
		t.look("fleet")
		t.press("#attention", "shop-2")
		t.press("main", "Approve")
		t.shows("dialog[open]", "opens the gate after stage canary", "update 2 clusters")
		t.look("dialog")
		t.do(chromedp.KeyEvent("graphs are <b>flat</b>\r"))
		t.shows("main", "Succeeded", "3/3 updated", "Approved by admin at stage canary", "graphs are <b>flat</b>")
		Expect(imageOn(2)).To(Equal("web:2"))

		t.visit("/runs/" + release(3, "fast", "web:broken"))
		t.act("Start")
		t.shows("#run", "Failed")
		t.shows("#trouble", "member-1", "Deployment")
		t.look("run-failed")
		t.act("Retry", "snapshot 3 (1.3.0) out to 3 clusters")
		t.shows("main", "shop-4 ▶ Running", "Progress deadline exceeded")
		t.act("Roll back", "snapshot 2 (1.2.0) out to 3 clusters", "takes over from run shop-4")
		t.shows("#run", "shop-5 ✓ Succeeded")
		Expect(imageOn(0)).To(Equal("web:2"))

		t.press("#run", "shop")
		t.shows("#history", "shop-2", "started by admin; canary approved by admin")
		t.act("Suspend", "shop on 3 clusters")
		memberAt(1).Kubectl(ctx, "set", "image", "deployment/web", "web=web:by-hand")
		t.shows("#problems", "Drifted shop on member-2")
		t.look("placement")
		t.act("Resume")
		apply(`{apiVersion: fleet.sluice.dev/v1alpha1, kind: UpdateWindow, metadata: {name: sale}, spec: {
			targetSelector: {}, freezes: [{from: "2020-01-01T00:00:00Z", until: "2120-01-01T00:00:00Z", reason: the winter sale}]}}`)
		t.visit("/clusters/member-2")
		t.shows("main", "Drift that was put back Deployment", "shop ✓ Healthy 1.2.0", "Closed", "the winter sale")
		t.look("cluster")
	})

	It("approve only the gate that was on the screen, and skip and reject", func() {
		givenFleet(approval, approval)
		t, run := open(serve(box.Kubeconfig)), release(2, "gated", "web:2")
		start(run)
		t.visit("/runs/" + run)
		t.press("main", "Approve")
		t.shows("dialog[open]", "before stage canary")
		must(box.Plugin(ctx, "approve", run, "-n", hub.Name))
		t.shows("#review", "Approval after stage canary")
		t.press("dialog", "Approve")
		t.shows("dialog[open]", "has changed since it was on your screen")
		Expect(hub.Kubectl(ctx, "get", "approvalrequests", "-o=jsonpath={.items[*].spec.decision}")).To(Equal("Approved"))
		t.press("dialog", "Cancel")

		t.press("main", "Skip…")
		t.do(chromedp.KeyEvent("member-9\r"))
		t.shows("dialog[open]", "has no cluster member-9")
		t.do(chromedp.Focus(chromedp.ID("confirm-text")), chromedp.KeyEvent("\b3\r"))
		t.shows("#trouble", "WillSkip member-3")
		t.act("Reject", "1 cluster, stays as it is")
		t.shows("#run", "Failed")
		Expect(imageOn(1)).To(Equal("web:1"))
	})

	It("do not roll back a release that was shipped while the dialog was open, and name what a rollback removes", func() {
		givenFleet("", "")
		start(release(2, "fast", "web:broken"))
		awaitPhase("shop-2", fleetv1.RunFailed)
		t := open(serve(box.Kubeconfig))
		t.visit("/placements/shop")
		t.press("main", "Roll back")
		t.shows("dialog[open]", "snapshot 1")
		start(release(3, "fast", "web:3"))
		awaitPhase("shop-3", fleetv1.RunSucceeded)
		t.press("dialog", "Roll back")
		t.shows("dialog[open]", "has changed since it was on your screen")
		Expect(hub.Kubectl(ctx, "get", "updateruns", "-o=jsonpath={.items[*].metadata.name}")).To(Equal("shop-1 shop-2 shop-3"))
		t.press("dialog", "Cancel")

		hub.Patch(ctx, &fleetv1.Placement{ObjectMeta: hub.Meta("shop")}, `{"spec":{"targetSelector":{"matchLabels":{"env":"prod"}}}}`)
		t.shows("#about", "env=prod")
		t.press("main", "Roll back")
		t.shows("dialog[open]", "out to 2 clusters", "removes shop from 1 cluster that it no longer selects: member-1")
	})

	It("disable what a role may not do, and say why", func() {
		givenFleet("", approval)
		start(release(2, "gated", "web:2"))
		for role, expected := range map[string]struct {
			buttons []string
			reason  string
		}{
			"viewer":   {nil, "You may not patch approvalrequests"},
			"approver": {[]string{"Approve", "Reject", "Compare again"}, "You may not patch updateruns"},
			"releaser": {[]string{"Stop", "Roll back", "Compare again"}, "a releaser may not skip a cluster"},
		} {
			t := open(serve(box.Kubeconfig, "--as="+role))
			t.visit("/runs/shop-2")
			t.shows("main", "Approval after stage canary", expected.reason)
			Eventually(t.enabledButtons).Should(ConsistOf(expected.buttons), role)
			t.look("run-as-" + role)
			t.do(chromedp.Navigate("http://" + t.server.link.Host + "/ns/kube-system"))
			t.shows("#outage", "kube-system cannot be read", "forbidden")
		}
	})

	It("say when the hub or the plugin is lost, and go on when it is back", func() {
		givenFleet("", "")
		t := open(serve(box.Kubeconfig))
		t.visit("/placements/shop")
		t.shows("body", "● Live", "shop-1")
		Expect(box.Hub.WithoutAPIServer(func() {
			t.shows("body", "Not live", "The hub is lost", "The hub does not answer", "shop-1")
			Expect(t.enabledButtons()).To(BeEmpty())
			t.look("hub-lost")
		})).To(Succeed())
		t.shows("header", "● Live")
		Eventually(t.text("#outage")).Should(BeEmpty())
		t.act("Suspend")
		t.shows("#placement", "Suspended")
		Expect(Get[fleetv1.Placement](hub, "shop").Spec.Suspend).To(BeTrue())

		Expect(t.server.Process.Signal(syscall.SIGSTOP)).To(Succeed())
		t.shows("body", "Not live", "kubectl sluice ui does not answer")
		Expect(t.server.Process.Signal(syscall.SIGCONT)).To(Succeed())
		t.shows("header", "● Live")
		Expect(t.server.Process.Signal(syscall.SIGINT)).To(Succeed())
		t.shows("body", "Not live", "Start it again")
	})

	It("say what to do first on an empty hub, and switch namespaces", func() {
		t := open(serve(box.Kubeconfig))
		t.shows("main", "has no clusters yet", "kubectl sluice register")
		t.look("empty")
		t.visit("/runs/gone")
		t.shows("main", "has no run gone")
		t.do(chromedp.Click(chromedp.ID("namespace-menu")), chromedp.SendKeys(chromedp.ID("namespace-name"), "default\r"))
		t.shows("main", "Namespace default has no clusters")
		t.do(chromedp.Reload())
		t.shows("header", "Namespace default")
	})
})
