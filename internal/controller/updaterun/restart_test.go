package updaterun_test

import (
	"net"
	"net/http"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var _ = Describe("A manager restart", func() {
	// restartIn shows that a new manager finds the run as it was, and has nothing to rewrite.
	restartIn := func(r run, phase fleetv1.RunPhase, clusters ...string) {
		GinkgoHelper()
		By("restarting in " + string(phase))
		r.reaches(phase, clusters...)
		mgr.Stop()
		before := r.get().Status
		mgr.Start()
		Eventually(phaseSeries(r)).Should(ConsistOf(string(phase)))
		mgr.AwaitReconciled(ns)
		Expect(r.live()).To(HaveField("Status", Equal(before)))
	}

	It("loses nothing in any phase", func() {
		r := run("one").create()
		restartIn(r, fleetv1.RunPending)
		givenFleet(1, "a", "b c")
		restartIn(r, fleetv1.RunInitialized)
		r.start().delivered("a")
		restartIn(r, fleetv1.RunRunning, "Updating Pending Pending")
		restartIn(r.stop(), fleetv1.RunStopping, "Updating Pending Pending")
		r.finish("a")
		setReady("c", conditions.False(fleetv1.ReasonUnreachable, ""))
		restartIn(r, fleetv1.RunStopped, "Succeeded Pending Pending")
		r.start().finish("b")
		restartIn(r, fleetv1.RunWaiting, "Succeeded Succeeded Pending")
		setReady("c", conditions.True(fleetv1.ReasonReady, ""))
		r.finish("c")
		restartIn(r, fleetv1.RunSucceeded)
		Expect(deliveries()).To(Equal(writes{"a": 1, "b": 1, "c": 1}))

		next := run("two").create().start()
		report(next.delivered("a"), fleetv1.DeliveryConditionStalled, conditions.True(fleetv1.ReasonInvalidObject, "bad"))
		restartIn(next, fleetv1.RunFailed, "Failed Pending Pending")
		Expect(deliveries()).To(Equal(writes{"a": 2, "b": 1, "c": 1}))
	})

	It("catches up on a report and a stop that came while it was down", func() {
		givenFleet(1, "a b")
		r := run("one").create().start()
		r.delivered("a")
		mgr.Stop()
		r.finish("a")
		r.stop()
		mgr.Start()
		r.stays(fleetv1.RunStopped, "Succeeded Pending")
	})

	It("carries through a cluster that was admitted but not yet written, even after a stop", func() {
		givenFleet(1, "a b")
		mgr.Intercept(ns, func(request Request) error {
			if request.Is(http.MethodPost, "/deliveries") {
				return net.ErrClosed
			}
			return nil
		})
		r := run("one").create().start()
		r.reaches(fleetv1.RunRunning, "Updating Pending")
		Eventually(ns.EventReasons("one")).Should(ContainElement("DeliveryRefused"))
		mgr.Stop()
		Expect(deliveries()).To(BeEmpty())

		r.stop()
		mgr.Intercept(ns, nil)
		mgr.Start()
		r.finish("a")
		r.stays(fleetv1.RunStopped, "Succeeded Pending")
	})

	It("frees a Placement whose holder was deleted meanwhile", func() {
		givenFleet(1, "a")
		first := run("one").create().start()
		first.delivered("a")
		second := run("two").create().start()
		second.reaches(fleetv1.RunWaiting)
		mgr.Stop()
		ns.Delete(ctx, first.object())
		mgr.Start()
		second.delivered("a")
	})
})
