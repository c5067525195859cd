package updaterun_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	. "github.com/sluice-fleet/sluice/test/harness"
)

// givenFreeze returns when it ends.
func givenFreeze(d time.Duration) time.Time {
	GinkgoHelper()
	until := mgr.Now().Add(d).Truncate(time.Second)
	ns.Create(ctx, &fleetv1.UpdateWindow{ObjectMeta: ns.Meta("freeze"), Spec: fleetv1.UpdateWindowSpec{
		Freezes: []fleetv1.Freeze{{From: metav1.NewTime(mgr.Now().Add(-time.Hour)), Until: metav1.NewTime(until), Reason: "a sale"}},
	}})
	Eventually(Live[fleetv1.UpdateWindow](ns, "freeze")).Should(HaveCondition(fleetv1.UpdateWindowConditionReady, "True", fleetv1.ReasonReady))
	return until
}

var _ = Describe("An UpdateWindow", func() {
	It("holds a run past any timeout, which makes no request until it opens", func() {
		givenFleet(1, "a")
		until := givenFreeze(48 * time.Hour)
		r := run("one").create().start()
		waiting := r.reaches(fleetv1.RunWaiting, "Pending")
		Expect(waiting).To(HaveCondition(progressing, "False", fleetv1.ReasonWaitingForWindow, "a sale"))
		Expect(waiting.Status.StagesStatus[0].NextWindowTime.Time).To(BeTemporally("==", until))

		mgr.AwaitIdle(ns)
		requests := mgr.Record(ns)
		mgr.Advance(ns, 47*time.Hour)
		mgr.AwaitIdle(ns)
		Expect(requests()).To(BeEmpty())
		mgr.Advance(ns, time.Hour)
		r.delivered("a")
	})

	It("admits nothing more once it is made in mid-run, and lets the rollback go ahead", func() {
		givenFleet(1, "a b")
		givenRelease("a", "b")
		editStrategy(func(spec *fleetv1.UpdateStrategySpec) { spec.OnFailure = fleetv1.FailurePolicyRollback })
		r := run("two").create().start()
		canary := r.delivered("a")
		givenFreeze(time.Hour)
		report(canary, fleetv1.DeliveryConditionStalled, conditions.True(fleetv1.ReasonObjectFailed, "it crashes"))
		expectRollback(r, "it crashes")
	})

	It("holds the next stage, whose canary is still watched and rolled back", func() {
		givenFleet(1, "a", "b")
		givenRelease("a", "b")
		editStrategy(func(spec *fleetv1.UpdateStrategySpec) { spec.OnFailure = fleetv1.FailurePolicyRollback })
		r := run("two").create().start()
		r.delivered("a")
		givenFreeze(48 * time.Hour)
		r.finish("a")
		r.stays(fleetv1.RunWaiting, "Succeeded Pending")
		report(r.delivered("a"), fleetv1.DeliveryConditionReady, conditions.False(fleetv1.ReasonObjectFailed, "it crashes"))
		mgr.Advance(ns, time.Hour)
		expectRollback(r, "it crashes")
	})

	It("with an unknown time zone says so, and holds only what it selects until it is mended", func() {
		givenFleet(1, "a", "b")
		broken := &fleetv1.UpdateWindow{ObjectMeta: ns.Meta("nights"), Spec: fleetv1.UpdateWindowSpec{
			TargetSelector: fleetv1.LabelSelector{MatchLabels: map[string]fleetv1.LabelValue{"stage": "stage-2"}},
			TimeZone:       "Europe/Atlantis", Allow: []fleetv1.WeeklyPeriod{{Start: "00:00", End: "24:00"}},
		}}
		ns.Create(ctx, broken)
		Eventually(Live[fleetv1.UpdateWindow](ns, "nights")).Should(HaveCondition(fleetv1.UpdateWindowConditionReady, "False", fleetv1.ReasonUnknownTimeZone))
		r := run("one").create().start()
		r.finish("a")
		Eventually(r.live).Should(HaveCondition(progressing, "False", fleetv1.ReasonWaitingForWindow, "waiting on b", "Europe/Atlantis"))
		ns.Patch(ctx, broken, `{"spec":{"timeZone":"Europe/Lisbon"}}`)
		r.delivered("b")
	})
})
