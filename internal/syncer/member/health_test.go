package member_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/standin"
)

func deployment(image string) string {
	return `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: "` + image + `"}]}}}}`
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

		spy.deaf.Store(true)
		Expect(apply(deployment("web:2"))).To(Succeed())
		Expect(health()).To(haveReason(fleetv1.ReasonObjectInProgress))
	})

	It("is judged again after a restart, with no write", func() {
		Expect(apply(deployment("web:1"))).To(Succeed())
		connect()
		makeWeb(standin.Done)
		settle(fleetv1.ReasonHealthy)
		Expect(spy.writes.Load()).To(BeZero())
	})

	It("names a missed progress deadline before an object that is only slow", func() {
		Expect(apply(job, deployment("web:1"))).To(Succeed())
		makeWeb(standin.Failed)
		Eventually(health).Should(And(haveReason(fleetv1.ReasonObjectFailed), HaveField("Message", ContainSubstring("web"))))
	})

	It("does not hold an old failure against a release that may mend it", func() {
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

	It("is never good on a cluster that has no record of the objects", func() {
		Expect(health()).To(haveReason(fleetv1.ReasonObjectMissing))
	})
})
