package plugin_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/standin"
)

var _ = Describe("The status", func() {
	It("shows a check's value and the next opening, and only an operator gets past a window", func() {
		prometheus := StartPrometheus(ctx, standin.NewTraffic(nil))
		apply(hub, fmt.Sprintf(`
apiVersion: fleet.sluice.dev/v1alpha1
kind: UpdateStrategy
metadata: {name: checked}
spec:
  stages:
  - name: canary
    labelSelector: {matchLabels: {env: canary}}
    afterStageTasks: [{type: Metric, metric: {address: %q, queries: [{name: errors, query: 1 / 250, max: "0.01"}]}}]
  - {name: prod, labelSelector: {}}
---
apiVersion: fleet.sluice.dev/v1alpha1
kind: UpdateWindow
metadata: {name: sale}
spec:
  targetSelector: {matchLabels: {env: prod}}
  placementSelector: {matchLabels: {frozen: "true"}}
  freezes: [{from: "2020-01-01T00:00:00Z", until: "2120-01-01T00:00:00Z", reason: a sale}]`, prometheus.URL))
		Expect(release(web("web:1"), "--strategy=checked")).To(exit(0))
		hub.Kubectl(ctx, "label", "placement", app, "frozen=true")
		Expect(sluice("start", run(1), "--as=releaser")).To(exit(0))
		Eventually(Live[fleetv1.UpdateRun](hub, run(1))).Should(HaveCondition(fleetv1.StagedUpdateRunConditionProgressing, "False", fleetv1.ReasonWaitingForWindow))
		Expect(sluice("status", run(1))).To(exit(0, "errors = 0.004 (max 0.01) on member-1", "next window in", "a sale", "2120-01-01"))

		Expect(sluice("start", run(1), "--ignore-windows", "--as=releaser")).To(refuse(1, "override-strategy"))
		Expect(patchAs("releaser", "placement/"+app, `{"metadata":{"labels":null}}`)).To(MatchError(ContainSubstring("forbidden")))
		Expect(kubectlAs("releaser", "", "delete", "updatewindow", "sale")).To(MatchError(ContainSubstring("forbidden")))
		Expect(imageOn(prod)()).To(BeEmpty())
		Expect(sluice("start", run(1), "--ignore-windows", "--as=operator")).To(exit(0))
		awaitSuccess(1)
	})
})
