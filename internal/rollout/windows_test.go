package rollout_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/rollout"
)

// nightly has each cluster in the time zone that follows its name, and a window from 22:00 to 04:00.
func nightly(g Gomega, zones map[string]fleetv1.TimeZone) *fakeHub {
	w := newFakeHub(g, rollout.DefaultStrategy(), slices.Collect(maps.Keys(zones))...)
	for name, zone := range zones {
		w.Targets[name].Object.Spec.TimeZone = zone
	}
	w.windows = []fleetv1.UpdateWindow{{ObjectMeta: metav1.ObjectMeta{Name: "nights"}, Spec: fleetv1.UpdateWindowSpec{Allow: []fleetv1.WeeklyPeriod{{Start: "22:00", End: "04:00"}}}}}
	return w.start("one")
}

func TestARunFollowsTheNightRoundTheWorld(t *testing.T) {
	g := NewWithT(t)
	w := nightly(g, map[string]fleetv1.TimeZone{"a": "America/New_York", "b": "Europe/Berlin", "c": "Australia/Sydney"})
	// It is switched off by day, which must not time it out.
	w.setReady("a", notReady)
	w.finish("c")
	g.Expect(w.phases()).To(HaveExactElements(pending, pending, succeeded))
	g.Expect(w.reason()).To(Equal(fleetv1.ReasonWaitingForWindow))
	g.Expect(w.deadline).To(Equal(noon.Add(9 * time.Hour)))
	g.Expect(w.Run.Status.StagesStatus[0].NextWindowTime.Time).To(BeTemporally("==", w.deadline))
	g.Expect(w.Run.Status.Message).To(HavePrefix("stage all: waiting on b, where UpdateWindow nights is closed; the next opening is at 2026-01-01T21:00:00Z"))

	w.Now = w.deadline
	w.finish("b")
	g.Expect(w.deadline).To(Equal(noon.Add(15 * time.Hour)))
	w.Now = w.deadline
	w.setReady("a", ready)
	w.finish("a")
	g.Expect(w.reason()).To(Equal(fleetv1.ReasonSucceeded))
	g.Expect(w.Run.Status.StagesStatus[0].NextWindowTime).To(BeNil())
}

func TestOnlyTheClusterWithAnUnknownTimeZoneWaits(t *testing.T) {
	g := NewWithT(t)
	w := nightly(g, map[string]fleetv1.TimeZone{"a": "Europe/Atlantis", "b": "Australia/Sydney"})
	w.finish("b")
	w.pass(30 * 24 * time.Hour)
	w.reconcile()
	g.Expect(w.phases()).To(HaveExactElements(pending, succeeded))
	g.Expect(w.Run.Status.Message).To(ContainSubstring(`"Europe/Atlantis" is unknown`))

	w.Run.Spec.IgnoreWindows = true
	w.finish("a")
	g.Expect(w.reason()).To(Equal(fleetv1.ReasonSucceeded))
}

func TestAClusterAdmittedBeforeAnOutageIsNotWrittenAfterItsWindow(t *testing.T) {
	g := NewWithT(t)
	w := nightly(g, map[string]fleetv1.TimeZone{"a": "Australia/Sydney"})
	g.Expect(w.decide()).To(HaveLen(1))
	w.pass(8 * time.Hour)
	w.ManagerStart = w.Now
	w.reconcile()
	g.Expect(w.delivered()).To(BeEmpty())
	g.Expect(w.reason()).To(Equal(fleetv1.ReasonWaitingForWindow))
}

func TestAPersonsRollbackIsExemptAndARetryIsNot(t *testing.T) {
	g := NewWithT(t)
	w := newFakeHub(g, rollout.DefaultStrategy(), "behind", "never", "older", "same").withSnapshot(1, "behind").withSnapshot(3, "older").withSnapshot(2, "same").start("one")
	w.freeze(time.Hour)
	w.reconcile()
	g.Expect(w.phases()).To(HaveEach(pending))

	w.Run.Spec.ResourceSnapshotIndex = new(int32(2))
	w.finish("older", "same")
	g.Expect(w.phases()).To(HaveExactElements(pending, pending, succeeded, succeeded))
}

func TestAClusterThatIsNeverReadyTimesOutAcrossShortWindows(t *testing.T) {
	g := NewWithT(t)
	w := newFakeHub(g, rollout.DefaultStrategy(), "a")
	w.windows = []fleetv1.UpdateWindow{{Spec: fleetv1.UpdateWindowSpec{Allow: []fleetv1.WeeklyPeriod{{Start: "12:00", End: "12:01"}}}}}
	w.setReady("a", notReady)
	w.start("one").reconcile()
	w.Now = w.deadline
	w.reconcile()
	g.Expect(w.reason()).To(Equal(fleetv1.ReasonWaitingForWindow))
	w.Now = w.deadline
	w.reconcile()
	g.Expect(w.reason()).To(Equal(fleetv1.ReasonClustersFailed))
}
