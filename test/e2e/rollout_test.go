package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

var _ = Describe("A run", func() {
	It("starts real pods, stops after the cluster in flight, and resumes", func() {
		register("a", "b")
		release("one", gated())
		waiting := awaitGate()
		kubectl("-n", hub.Name, "patch", "updaterun/one", "--type=merge", "--patch", `{"spec":{"started":false}}`)
		awaitPhase("one", fleetv1.RunStopping)

		openGate(waiting)
		Expect(awaitPhase("one", fleetv1.RunStopped).Progress).To(Equal("1/2"))
		expectRunning("one")
		Consistently(deliveries, "2s", "500ms").Should(ConsistOf("a:1"))

		kubectl("-n", hub.Name, "patch", "updaterun/one", "--type=merge", "--patch", `{"spec":{"started":true}}`)
		Expect(awaitPhase("one", fleetv1.RunSucceeded).Progress).To(Equal("2/2"))
		Expect(deliveries()).To(ConsistOf("a:1", "b:1"))
	})

	It("fails the cluster whose image cannot start, and says why", func() {
		register("a")
		release("one", app{image: "localhost/missing:1", pullPolicy: "Never", deadlineSeconds: 20})
		status := awaitPhase("one", fleetv1.RunFailed)
		Expect(status.StagesStatus[0].Clusters).To(ConsistOf(HaveField("Phase", fleetv1.ClusterFailed)))
		Expect(status.Message).To(And(ContainSubstring(member.Name+"/web"), ContainSubstring("ErrImageNeverPull"), ContainSubstring("localhost/missing:1")))
	})
})
