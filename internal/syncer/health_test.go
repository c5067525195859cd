package syncer_test

import (
	"fmt"
	"maps"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/standin"
)

func deployment(image string) string {
	return `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "` + image + `"}]}}}}`
}

func replicated(image string, replicas int) string {
	return strings.Replace(deployment(image), "spec: {", fmt.Sprintf("spec: {replicas: %d, ", replicas), 1)
}

// scale goes through the subresource, as an autoscaler does.
func scale(replicas int32) {
	GinkgoHelper()
	to := &autoscalingv1.Scale{Spec: autoscalingv1.ScaleSpec{Replicas: replicas}}
	Expect(server.Client.SubResource("scale").Update(ctx, &appsv1.Deployment{ObjectMeta: ns.Meta("web")}, client.WithSubResourceBody(to))).To(Succeed())
}

const job = `{apiVersion: batch/v1, kind: Job, metadata: {name: migrate},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: migrate, image: migrate}]}}}}`

func haveReason(reason string) types.GomegaMatcher {
	return HaveField("Reason", BeEquivalentTo(reason))
}

var _ = Describe("Health", func() {
	makeWeb := func(progress standin.Progress) {
		Expect(standin.Report(ctx, server.Client, Get[appsv1.Deployment](ns, "web"), progress)).To(Succeed())
	}
	// settle waits until the watches alone can answer.
	settle := func(reason string) {
		GinkgoHelper()
		Eventually(func(g Gomega) {
			before := spy.reads.Load()
			g.Expect(health()).To(haveReason(reason))
			g.Expect(spy.reads.Load()).To(Equal(before))
		}).Should(Succeed())
	}

	It("comes from watches, which say when to look again", func() {
		Expect(apply(configMap("a", "x"), deployment("web:1"))).To(Succeed())
		settle(fleetv1.ReasonObjectInProgress)
		Expect(health()).To(HaveField("Message", ContainSubstring("Deployment "+ns.Name+"/web")))

		changes := spy.changes.Load()
		makeWeb(standin.Done)
		Eventually(spy.changes.Load).Should(BeNumerically(">", changes))
		settle(fleetv1.ReasonHealthy)

		ns.Delete(ctx, &corev1.ConfigMap{ObjectMeta: ns.Meta("a")})
		Eventually(health).Should(haveReason(fleetv1.ReasonObjectMissing))
	})

	It("is not that of the release before, however far the watch lags", func() {
		Expect(apply(deployment("web:1"))).To(Succeed())
		makeWeb(standin.Done)
		settle(fleetv1.ReasonHealthy)

		spy.watchesStalled.Store(true)
		Expect(apply(deployment("web:2"))).To(Succeed())
		Expect(health()).To(haveReason(fleetv1.ReasonObjectInProgress))
	})

	It("is assessed again after a restart, with no write", func() {
		Expect(apply(deployment("web:1"))).To(Succeed())
		makeWeb(standin.Done)
		settle(fleetv1.ReasonHealthy)
		connect()
		settle(fleetv1.ReasonHealthy)
		Expect(spy.writes.Load()).To(BeZero())
	})

	It("names a missed progress deadline before an object that is only slow", func() {
		Expect(apply(job, deployment("web:1"))).To(Succeed())
		makeWeb(standin.Failed)
		Eventually(health).Should(And(haveReason(fleetv1.ReasonObjectFailed), HaveField("Message", ContainSubstring("web"))))
	})

	It("does not count an old failure against a release that may fix it", func() {
		Expect(apply(deployment("web:1"))).To(Succeed())
		makeWeb(standin.Failed)
		settle(fleetv1.ReasonObjectFailed)
		Expect(apply(deployment("web:1"), configMap("was-missing", "x"))).To(Succeed())
		Expect(health()).To(haveReason(fleetv1.ReasonObjectInProgress))
		makeWeb(standin.Done)
		settle(fleetv1.ReasonHealthy)
	})

	DescribeTable("waits for a Job to end", func(end standin.Progress, reason string) {
		Expect(apply(job)).To(Succeed())
		Expect(standin.Report(ctx, server.Client, Get[batchv1.Job](ns, "migrate"), standin.Starting)).To(Succeed())
		Eventually(health).Should(And(haveReason(fleetv1.ReasonObjectInProgress), HaveField("Message", ContainSubstring("has not completed"))))
		Expect(standin.Report(ctx, server.Client, Get[batchv1.Job](ns, "migrate"), end)).To(Succeed())
		Eventually(health).Should(haveReason(reason))
	},
		Entry("well", standin.Done, fleetv1.ReasonHealthy),
		Entry("badly", standin.Failed, fleetv1.ReasonObjectFailed),
	)

	Describe("of a workload that was healthy", func() {
		// show writes the status of a Deployment whose controller has caught up with its spec.
		show := func(total, updated, available int32) {
			web := Get[appsv1.Deployment](ns, "web")
			web.Status.ObservedGeneration, web.Status.Replicas, web.Status.UpdatedReplicas = web.Generation, total, updated
			web.Status.ReadyReplicas, web.Status.AvailableReplicas = available, available
			awaitEvent(func() { Expect(server.Client.Status().Update(ctx, web)).To(Succeed()) })
		}
		BeforeEach(func() {
			Expect(apply(replicated("web:1", 2))).To(Succeed())
			makeWeb(standin.Done)
			settle(fleetv1.ReasonHealthy)
		})

		It("survives scaling, also across a restart, but not the loss of a pod", func() {
			awaitEvent(func() { scale(5) })
			Expect(health()).To(haveReason(fleetv1.ReasonHealthy))
			show(5, 5, 2)
			connect()
			Expect(health()).To(haveReason(fleetv1.ReasonHealthy))
			show(5, 5, 1)
			Expect(health()).To(haveReason(fleetv1.ReasonObjectInProgress))

			show(5, 5, 5)
			Expect(health()).To(haveReason(fleetv1.ReasonHealthy))
			show(5, 5, 4)
			Expect(health()).To(haveReason(fleetv1.ReasonObjectInProgress))
			awaitEvent(func() { scale(1) })
			Expect(health()).To(haveReason(fleetv1.ReasonHealthy))
			awaitEvent(func() { scale(3) })
			show(3, 3, 1)
			Expect(health()).To(haveReason(fleetv1.ReasonHealthy))
		})

		It("waits for the pods that a release adds", func() {
			Expect(apply(replicated("web:1", 3))).To(Succeed())
			show(3, 3, 2)
			Expect(health()).To(haveReason(fleetv1.ReasonObjectInProgress))
		})

		It("is not that of the old pods when the new image cannot start, and says why", func() {
			Expect(apply(replicated("web:broken", 2))).To(Succeed())
			show(3, 1, 2)
			ns.Kubectl(ctx, "label", "namespace", ns.Name, "pod-security.kubernetes.io/enforce-")
			template := Get[appsv1.Deployment](ns, "web").Spec.Template
			pod := &corev1.Pod{ObjectMeta: ns.Meta("web-new"), Spec: template.Spec}
			pod.Labels = template.Labels
			Eventually(func() error { return server.Client.Create(ctx, pod) }).Should(Succeed())
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
				Name: "web", Image: "web:broken", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}},
			}}
			Expect(server.Client.Status().Update(ctx, pod)).To(Succeed())

			verdict, err := cluster.Health(ctx, requests[shop])
			Expect(err).NotTo(HaveOccurred())
			Expect(cluster.Explain(ctx, verdict)).To(And(haveReason(fleetv1.ReasonObjectInProgress),
				HaveField("Message", ContainSubstring("pod web-new: container web, image web:broken: ImagePullBackOff"))))
		})
	})

	Describe("of a Job with a TTL", func() {
		expiring := strings.Replace(job, "spec: {", "spec: {ttlSecondsAfterFinished: 0, ", 1)
		exists := func() (bool, error) { return ns.Exists(&batchv1.Job{ObjectMeta: ns.Meta("migrate")})() }
		remove := func() { ns.Delete(ctx, Get[batchv1.Job](ns, "migrate"), client.PropagationPolicy("Background")) }
		expire := func(end standin.Progress) {
			Expect(standin.Report(ctx, server.Client, Get[batchv1.Job](ns, "migrate"), end)).To(Succeed())
			remove()
		}
		BeforeEach(func() {
			Expect(apply(expiring)).To(Succeed())
			Eventually(func() map[any]any { return maps.Collect(spy.watched.Range) }).ShouldNot(BeEmpty())
		})

		It("stays good once it has expired, and it runs again only if its spec changes", func() {
			awaitEvent(func() { expire(standin.Done) })
			Expect(health()).To(haveReason(fleetv1.ReasonHealthy))
			connect()
			Expect(correctDrift()).To(haveReason(fleetv1.ReasonNoDrift))
			run = "second"
			Expect(apply(expiring)).To(Succeed())
			Expect(spy.writes.Load()).To(BeZero())
			Expect(apply(with("chart: v2", expiring))).To(Succeed())
			Expect(health()).To(haveReason(fleetv1.ReasonHealthy))
			Expect(exists()).To(BeFalse())

			Expect(apply(strings.Replace(expiring, "image: migrate", "image: other", 1))).To(Succeed())
			Expect(health()).To(haveReason(fleetv1.ReasonObjectInProgress))
		})

		DescribeTable("is bad, and only a new run runs it again", func(end func()) {
			end()
			Expect(correctDrift()).To(haveReason(fleetv1.ReasonNoDrift))
			Expect(apply(expiring)).To(Succeed())
			Expect(health()).To(haveReason(fleetv1.ReasonObjectFailed))
			Expect(exists()).To(BeFalse())
			run = "second"
			Expect(apply(expiring)).To(Succeed())
			Expect(exists()).To(BeTrue())
		},
			Entry("when it failed", func() { awaitEvent(func() { expire(standin.Failed) }) }),
			Entry("when it ended while no syncer ran", func() { cluster.Close(); expire(standin.Done); connect() }),
		)

		It("does not keep it from being put back when someone deletes it unfinished", func() {
			awaitEvent(remove)
			Expect(correctDrift()).To(haveReason(fleetv1.ReasonNoDrift))
			Expect(exists()).To(BeTrue())
		})
	})

	It("leaves out an object that is exempt", func() {
		Expect(apply(with("fleet.sluice.dev/health: disabled", deployment("web:1")))).To(Succeed())
		Expect(health()).To(haveReason(fleetv1.ReasonHealthy))
	})

	It("follows the Placement's rule for a kind, from watches and after a restart", func() {
		Expect(apply(crd("v1"), widget("v1"))).To(Succeed())
		settle(fleetv1.ReasonHealthy)
		rules = []fleetv1.HealthRule{{Group: ns.Name + ".example.com", Kind: "Widget", Healthy: "self.status.phase == 'Up'", Failed: "self.status.phase == 'Broken'"}}
		Expect(apply(crd("v1"), widget("v1"))).To(Succeed())
		Expect(health()).To(And(haveReason(fleetv1.ReasonObjectInProgress), HaveField("Message", ContainSubstring("no such key: status"))))

		connect()
		for _, c := range [][2]string{
			{`"phase":"Broken"`, fleetv1.ReasonObjectFailed},
			{`"phase":"Up"`, fleetv1.ReasonHealthy},
			{`"observedGeneration":1`, fleetv1.ReasonObjectInProgress},
		} {
			ns.Kubectl(ctx, "patch", "widgets."+ns.Name+".example.com", "w", "--type=merge", "-p", `{"status":{`+c[0]+`}}`)
			settle(c[1])
		}
	})

	It("does not wait for a claim that waits for its first consumer, until that has come", func() {
		class := func(mode string) string {
			return "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: UNIQUE-" + strings.ToLower(mode) + "}, provisioner: a, volumeBindingMode: " + mode + "}\n---\n" +
				strings.Replace(claim(strings.ToLower(mode)), "spec: {", "spec: {storageClassName: UNIQUE-"+strings.ToLower(mode)+", ", 1)
		}
		Expect(apply(class("Immediate"))).To(Succeed())
		Expect(health()).To(haveReason(fleetv1.ReasonObjectInProgress))
		Expect(apply(class("WaitForFirstConsumer"))).To(Succeed())
		settle(fleetv1.ReasonHealthy)
		ns.Kubectl(ctx, "annotate", "pvc/waitforfirstconsumer", "volume.kubernetes.io/selected-node=a")
		settle(fleetv1.ReasonObjectInProgress)
	})

	It("is never good on a cluster that has no record of the objects", func() {
		requests[shop] = requestFor(shop, configMap("a", "x"))
		Expect(health()).To(haveReason(fleetv1.ReasonObjectMissing))
	})
})
