package system_test

import (
	"fmt"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/sandbox"
	"github.com/sluice-fleet/sluice/test/standin"
)

// The stand-in never ends a Job with a broken image, so the spec decides when it does.
const checkedStrategy = `
apiVersion: fleet.sluice.dev/v1alpha1
kind: UpdateStrategy
metadata: {name: checked}
spec:
  onFailure: Rollback
  stages:
  - name: canary
    labelSelector: {matchLabels: {env: canary}}
    afterStageTasks:
    - type: Metric
      metric:
        address: %[1]s
        duration: 3s
        interval: 1s
        queries:
        - {name: errors, query: 'rate(http_requests_total{cluster="${target.name}", namespace="%[2]s", code="500"}[3s])', max: "1"}
    - {type: Job, job: {namespace: %[2]s, template: {template: {spec: {containers: [{name: smoke, image: broken}]}}}}}
  - {name: prod, labelSelector: {}, allowEmpty: true}`

func jobsOn(member Namespace) func() ([]batchv1.Job, error) {
	return func() ([]batchv1.Job, error) {
		list := &batchv1.JobList{}
		err := member.Cluster.Client.List(ctx, list, client.InNamespace(member.Name))
		return list.Items, err
	}
}

func freeze() {
	GinkgoHelper()
	apply(`{apiVersion: fleet.sluice.dev/v1alpha1, kind: UpdateWindow, metadata: {name: freeze}, spec: {
  targetSelector: {}, freezes: [{from: "2020-01-01T00:00:00Z", until: "2120-01-01T00:00:00Z", reason: a sale}]}}`)
	Eventually(Live[fleetv1.UpdateWindow](hub, "freeze")).Should(HaveCondition(fleetv1.UpdateWindowConditionReady, "True", fleetv1.ReasonReady))
}

var _ = Describe("Checks", Label("pull"), func() {
	It("go on across a killed syncer and manager, and roll back a release whose pods are Ready", func() {
		prometheus := StartPrometheus(ctx, standin.NewTraffic(box.Members[:1]))
		Expect(box.Register(ctx, hub.Name)).To(Succeed())
		apply(fmt.Sprintf(checkedStrategy, prometheus.URL, hub.Name))
		releaseBy("checked", "one", app("web:1", "0s"))
		var jobs []batchv1.Job
		Eventually(jobsOn(first)).Should(ContainElement(HaveField("Status.Active", BeEquivalentTo(1)), &jobs))
		checkReasons := func() []string {
			return strings.Fields(hub.Kubectl(ctx, "get", "checks", "-o=jsonpath={.items[*].status.conditions[*].reason}"))
		}
		Eventually(checkReasons).WithPolling(200 * time.Millisecond).Should(ConsistOf(fleetv1.ReasonJobRunning, fleetv1.ReasonSampling))

		Expect(box.Pods.Signal(sandbox.Manager, syscall.SIGKILL)).To(Succeed())
		Expect(box.Syncer(hub.Key("member-1")).Signal(syscall.SIGKILL)).To(Succeed())
		Eventually(checkReasons).WithPolling(200 * time.Millisecond).Should(ConsistOf(fleetv1.ReasonJobRunning, fleetv1.ReasonPassed))
		Expect(jobsOn(first)()).To(ConsistOf(HaveField("UID", jobs[0].UID)))
		Expect(imageOn(second)()).To(BeEmpty())
		Expect(standin.Report(ctx, first.Cluster.Client, &jobs[0], standin.Done)).To(Succeed())
		awaitPhase("one", fleetv1.RunSucceeded)
		Eventually(jobsOn(first)).Should(BeEmpty())

		releaseBy("checked", "two", app("web:2", "0s, "+standin.ErrorRateAnnotation+": '0.5'"))
		Expect(awaitPhase("two", fleetv1.RunFailed)).To(HaveCondition(fleetv1.StagedUpdateRunConditionSucceeded, "False", fleetv1.ReasonRolledBack, `deployment="web"`))
		Expect(imageOn(first)()).To(Equal("web:1"))
		Expect(imageOn(second)()).To(Equal("web:1"))
		Eventually(jobsOn(first)).Should(BeEmpty())
	})
})

var _ = Describe("A freeze", Label("pull"), func() {
	It("holds a cluster that would catch up, and not the correction of drift", func() {
		Expect(box.Register(ctx, hub.Name)).To(Succeed())
		join("member-1")
		automatic("shop", app("web:1", "0s"), "")
		awaitShop(fleetv1.ReasonUpToDate)
		freeze()
		join("member-2")
		awaitShop(fleetv1.ReasonTargetsBehind, "member-2", "a sale")
		first.Kubectl(ctx, "set", "image", "deployment/web", "web=web:by-hand")
		Eventually(imageOn(first)).Should(Equal("web:1"))
		Expect(imageOn(second)()).To(BeEmpty())

		hub.Kubectl(ctx, "delete", "updatewindow", "freeze")
		Eventually(imageOn(second)).Should(Equal("web:1"))
	})
})
