package updaterun_test

import (
	"net/http"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var _ = Describe("Starting a run", func() {
	It("goes through the stages in order, within maxConcurrency", func() {
		givenFleet(2, "a", "b c d")
		r := run("one").initialize().start()
		r.stays(fleetv1.RunRunning, "Updating Pending Pending Pending")
		Expect(r.get()).To(And(HaveCondition(started, "True", fleetv1.ReasonStarted), HaveCondition(progressing, "True", fleetv1.ReasonUpdating)))
		Expect(r.delivered("a").Labels).To(Equal(map[string]string{fleetv1.PlacementLabel: "shop", fleetv1.TargetLabel: "a", fleetv1.RunLabel: "one"}))

		r.finish("a")
		r.stays(fleetv1.RunRunning, "Succeeded Updating Updating Pending")
		r.finish("c")
		r.reaches(fleetv1.RunRunning, "Succeeded Updating Succeeded Updating")
		r.finish("b", "d")
		Expect(r.reaches(fleetv1.RunSucceeded)).To(And(
			HaveCondition(succeeded, "True", fleetv1.ReasonSucceeded), HaveCondition(progressing, "False", fleetv1.ReasonSucceeded),
			HaveField("Status.StagesStatus", HaveEach(HaveField("EndTime", Not(BeNil()))))))
		Eventually(ns.EventReasons("one")).Should(ConsistOf(
			"Initialized", "Started", "StageStarted", "StageSucceeded", "StageStarted", "StageSucceeded", "Succeeded"))
	})

	It("executes one that is created started", func() {
		givenFleet(1, "a")
		object := run("one").object()
		object.Spec.Started = new(true)
		ns.Create(ctx, object)
		run("one").finish("a")
		run("one").reaches(fleetv1.RunSucceeded)
	})

	It("does not poll while it waits", func() {
		givenFleet(1, "a b")
		r := run("one").create().start()
		r.delivered("a")
		r.stays(fleetv1.RunRunning)
		mgr.AwaitIdle(ns)
	})
})

var _ = Describe("Stopping a run", func() {
	DescribeTable("finishes the cluster in flight and starts no other, then resumes with no repeat", func(stop string) {
		givenFleet(1, "a b c")
		r := run("one").create().start()
		r.delivered("a")

		Expect(r.patch(stop).reaches(fleetv1.RunStopping, "Updating Pending Pending")).To(And(
			HaveCondition(started, "False", fleetv1.ReasonStopping), HaveCondition(progressing, "True", fleetv1.ReasonStopping, "letting a finish")))
		r.finish("a")
		r.stays(fleetv1.RunStopped, "Succeeded Pending Pending")
		Expect(r.get()).To(And(HaveCondition(started, "False", fleetv1.ReasonStopped), HaveCondition(progressing, "False", fleetv1.ReasonStopped)))
		Expect(conditions.Get(r.get().Status.StagesStatus[0].Conditions, progressing).Reason).To(BeEquivalentTo(fleetv1.ReasonStopped))
		Expect(deliveries()).To(Equal(writes{"a": 1}))

		r.start().finish("b", "c")
		r.reaches(fleetv1.RunSucceeded)
		Expect(deliveries()).To(Equal(writes{"a": 1, "b": 1, "c": 1}))
	},
		Entry("when started goes false", `{"started":false}`),
		Entry("when started is removed", `{"started":null}`),
	)

	It("waits for each of several clusters in flight, and fills no free slot", func() {
		givenFleet(3, "a b c d")
		r := run("one").create().start()
		r.reaches(fleetv1.RunRunning, "Updating Updating Updating Pending")
		r.stop().finish("b", "c")
		r.stays(fleetv1.RunStopping, "Updating Succeeded Succeeded Pending")
		r.finish("a")
		r.stays(fleetv1.RunStopped, "Succeeded Succeeded Succeeded Pending")
		Expect(deliveries()).NotTo(HaveKey("d"))
	})

	It("ends the stage at a boundary, and does not begin the next", func() {
		givenFleet(1, "a", "b")
		r := run("one").create().start()
		r.delivered("a")
		r.stop().finish("a")
		r.stays(fleetv1.RunStopped, "Succeeded Pending")
		stages := r.get().Status.StagesStatus
		Expect(conditions.Get(stages[0].Conditions, succeeded).IsTrue()).To(BeTrue())
		Expect(stages[1].StartTime).To(BeNil())
		Expect(deliveries()).To(Equal(writes{"a": 1}))

		r.start().reaches(fleetv1.RunRunning, "Succeeded Updating")
	})

	It("changes nothing for the cluster in flight when started again before it finishes", func() {
		givenFleet(1, "a b")
		r := run("one").create().start()
		r.delivered("a")
		admitted := r.get().Status.StagesStatus[0].Clusters[0]
		r.stop().reaches(fleetv1.RunStopping)
		r.start().stays(fleetv1.RunRunning, "Updating Pending")
		Expect(r.get().Status.StagesStatus[0].Clusters[0]).To(Equal(admitted))

		r.finish("a", "b")
		r.reaches(fleetv1.RunSucceeded)
		Expect(deliveries()).To(Equal(writes{"a": 1, "b": 1}))
	})

	It("lets it succeed when nothing is left to do", func() {
		givenFleet(1, "a")
		r := run("one").create().start()
		r.delivered("a")
		r.stop().reaches(fleetv1.RunStopping)
		r.finish("a")
		Expect(r.reaches(fleetv1.RunSucceeded)).To(HaveCondition(started, "False", fleetv1.ReasonStopping))
	})

	It("wins against an admission that was already decided", func() {
		givenFleet(1, "a b")
		r := run("one").create().start()
		r.delivered("a")

		// The manager has seen a finish, has chosen b, and is sending that when the stop lands.
		stopOnce := sync.OnceFunc(func() {
			defer GinkgoRecover()
			r.stop()
		})
		mgr.Intercept(ns, func(request Request) error {
			if request.Is(http.MethodPut, "/updateruns/one/status") {
				stopOnce()
			}
			return nil
		})
		r.finish("a")
		r.stays(fleetv1.RunStopped, "Succeeded Pending")
		Expect(deliveries()).To(Equal(writes{"a": 1}))
	})
})

var _ = Describe("A run from before spec.started", func() {
	It("keeps going, until someone sets the field", func() {
		givenFleet(1, "a b c")
		r := run("one").create().start()
		r.delivered("a")
		mgr.Stop()
		old := r.patch(`{"started":null}`).get()
		meta.RemoveStatusCondition(&old.Status.Conditions, started)
		Expect(hub.Client.Status().Update(ctx, old)).To(Succeed())

		mgr.Start()
		Expect(r.reaches(fleetv1.RunRunning)).To(HaveCondition(started, "True", fleetv1.ReasonStartedByDefault))
		mgr.Restart()
		r.finish("a")
		Expect(r.reaches(fleetv1.RunRunning, "Succeeded Updating Pending")).To(HaveCondition(started, "True", fleetv1.ReasonStartedByDefault))

		r.stop().finish("b")
		r.reaches(fleetv1.RunStopped)
		r.patch(`{"started":null}`).stays(fleetv1.RunStopped, "Succeeded Succeeded Pending")
	})

	It("does not start if it was only initialized", func() {
		givenFleet(1, "a")
		r := run("one").initialize()
		Eventually(r.live).Should(HaveField("Annotations", HaveKey(fleetv1.InitializedAnnotation)))
		mgr.Stop()
		old := r.get()
		meta.RemoveStatusCondition(&old.Status.Conditions, started)
		Expect(hub.Client.Status().Update(ctx, old)).To(Succeed())
		mgr.Start()
		Eventually(r.live).Should(HaveCondition(started, "False", fleetv1.ReasonNotStarted))
		Expect(deliveries()).To(BeEmpty())
	})
})

var _ = Describe("A finished run", func() {
	var r run
	BeforeEach(func() {
		givenFleet(1, "a")
		r = run("one").create().start()
		r.finish("a")
		r.reaches(fleetv1.RunSucceeded)
	})

	It("never acts again, and keeps its conditions current for kubectl wait", func() {
		ns.Delete(ctx, r.delivered("a"))
		finished := r.stop().reaches(fleetv1.RunSucceeded)
		Expect(finished).To(HaveCondition(started, "True", fleetv1.ReasonStarted))
		Expect(finished.Status.Conditions).To(HaveEach(HaveField("ObservedGeneration", finished.Generation)))
		r.start()
		ns.Kubectl(ctx, "wait", "--for=condition=Succeeded", "updaterun/one")
		mgr.AwaitReconciled(ns)
		Expect(deliveries()).To(BeEmpty())
	})

	It("fails when restored without its status, while a copy under a new name runs", func() {
		backup := r.get()
		ns.Delete(ctx, backup)
		restore := func(as run) {
			object := as.object()
			object.Annotations, object.Spec = backup.Annotations, backup.Spec
			ns.Create(ctx, object)
		}
		restore("one")
		Expect(r.reaches(fleetv1.RunFailed)).To(HaveCondition(succeeded, "False", fleetv1.ReasonStatusLost))
		mgr.AwaitReconciled(ns)
		Expect(deliveries()).To(Equal(writes{"a": 1}))

		restore("copy")
		run("copy").delivered("a")
	})
})
