package system_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/standin"
)

const autoscaler = `
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {maxReplicas: 1000, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}`

var _ = Describe("A guarded rollout", Label("pull"), func() {
	BeforeEach(func() {
		Expect(box.Register(ctx, hub.Name)).To(Succeed())
		hub.Create(ctx, &fleetv1.UpdateStrategy{ObjectMeta: hub.Meta("guarded"), Spec: fleetv1.UpdateStrategySpec{
			OnFailure: fleetv1.FailurePolicyRollback, DeletionStage: fleetv1.DeletionStage{RequireApproval: new(false)},
			Stages: []fleetv1.Stage{{
				Name: "canary", LabelSelector: fleetv1.LabelSelector{MatchLabels: map[string]fleetv1.LabelValue{"env": "canary"}},
				AfterStageTasks: []fleetv1.StageTask{{Type: fleetv1.TaskTimedWait, WaitTime: &metav1.Duration{Duration: 2 * time.Second}}},
			}, {Name: "prod", AllowEmpty: true}},
		}})
	})

	It("passes its gate while an autoscaler keeps resizing the canary", func() {
		// The stand-in leaves a workload alone whose ready-after is no duration.
		releaseBy("guarded", "one", app("web:1", "by-hand")+autoscaler)
		Eventually(imageOn(first)).ShouldNot(BeEmpty())
		Expect(standin.Report(ctx, first.Cluster.Client, Get[appsv1.Deployment](first, "web"), standin.Done)).To(Succeed())
		Eventually(Live[fleetv1.UpdateRun](hub, "one")).Should(HaveField("Status.Progress", "1/2"))

		// The new pods never catch up, and the old one stays available.
		Eventually(func(g Gomega) (string, error) {
			web := Get[appsv1.Deployment](first, "web")
			*web.Spec.Replicas++
			g.Expect(first.Cluster.Client.Update(ctx, web)).To(Succeed())
			web.Status.ObservedGeneration, web.Status.Replicas, web.Status.UpdatedReplicas = web.Generation, *web.Spec.Replicas, *web.Spec.Replicas
			g.Expect(first.Cluster.Client.Status().Update(ctx, web)).To(Succeed())
			return imageOn(second)()
		}).WithPolling(200 * time.Millisecond).Should(Equal("web:1"))
		Expect(hub.EventReasons("one")()).NotTo(ContainElement(fleetv1.ReasonWaitingForHealth))
	})

	It("rolls back to the variables that were healthy, and later removes what is no longer selected", func() {
		setTag := func(tag string) {
			hub.Kubectl(ctx, "patch", "synctarget", "member-1", "member-2", "--type=merge", "-p", `{"spec":{"vars":{"tag":"`+tag+`"}}}`)
		}
		manifests := app("web:${target.vars.tag}", "0s")
		setTag("1")
		release("one", manifests)
		awaitPhase("one", fleetv1.RunSucceeded)

		setTag("broken")
		releaseBy("guarded", "two", manifests+"\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: new}}")
		Expect(awaitPhase("two", fleetv1.RunFailed)).To(HaveCondition(fleetv1.StagedUpdateRunConditionSucceeded, "False", fleetv1.ReasonRolledBack))
		Expect(imageOn(first)()).To(Equal("web:1"))
		Expect(first.Exists(&corev1.ConfigMap{ObjectMeta: first.Meta("new")})()).To(BeFalse())

		setTag("1")
		hub.Kubectl(ctx, "patch", "placement", "shop", "--type=merge", "-p", `{"spec":{"deletionPolicy":"Delete","targetSelector":{"matchLabels":{"env":"canary"}}}}`)
		releaseBy("guarded", "three", manifests)
		awaitPhase("three", fleetv1.RunSucceeded)
		Expect(imageOn(second)()).To(BeEmpty())
		Expect(imageOn(first)()).To(Equal("web:1"))

		hub.Kubectl(ctx, "delete", "placement", "shop", "--timeout=1m")
		Expect(imageOn(first)()).To(BeEmpty())
	})
})
