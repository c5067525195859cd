package notification_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/notification"
)

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// fakeHub stands in for the API server and the reconciler, for one Notifier that was created at noon.
type fakeHub struct {
	notification.Facts
	g        Gomega
	deadline time.Time
}

func newFakeHub(t *testing.T, targets int) *fakeHub {
	h := &fakeHub{g: NewWithT(t), Facts: notification.Facts{
		Notifier: &fleetv1.Notifier{ObjectMeta: metav1.ObjectMeta{UID: "chat", CreationTimestamp: metav1.NewTime(noon)}},
		Targets:  make([]fleetv1.SyncTarget, targets), Now: noon.Add(-time.Hour),
	}}
	for i := range h.Targets {
		h.Targets[i].Name, h.Targets[i].Status.KubernetesVersion = fmt.Sprintf("edge-%04d", i), "v1.34.0"
		h.setReady(i, true)
	}
	h.Now = noon
	return h
}

func (h *fakeHub) reconcile() {
	h.Notifier.Status = notification.Next(h.Facts).Status
	again := notification.Next(h.Facts)
	h.g.Expect(again.Status.Pending).To(HaveLen(len(h.Notifier.Status.Pending)), "a second look finds nothing more")
	h.Notifier.Status, h.deadline = again.Status, again.Deadline
}

// pass reconciles now, and then only at the deadlines that were asked for.
func (h *fakeHub) pass(d time.Duration) {
	end := h.Now.Add(d)
	for h.reconcile(); !h.deadline.IsZero() && !h.deadline.After(end); h.reconcile() {
		h.Now = h.deadline
	}
	h.Now = end
}

// take returns the pending messages in short, and has them sent.
func (h *fakeHub) take() (messages []string) {
	h.reconcile()
	for _, message := range h.Notifier.Status.Pending {
		about := message.RunName
		if about == "" {
			about = fmt.Sprint(message.TargetCount)
		}
		messages = append(messages, string(message.Event)+" "+about)
	}
	h.Notifier.Status.Pending = nil
	return messages
}

func (h *fakeHub) setReady(i int, ready bool) {
	state := conditions.False(fleetv1.ReasonUnreachable, "no answer")
	if ready {
		state = conditions.True(fleetv1.ReasonReady, "")
	}
	conditions.For(&h.Targets[i].Status.Conditions, 1, h.Now).Set(fleetv1.SyncTargetConditionReady, state)
}

// setRun creates the run, of the Placement that its name starts with, if there is none.
func (h *fakeHub) setRun(name string, phase fleetv1.RunPhase) *fleetv1.UpdateRun {
	i := slices.IndexFunc(h.Runs, func(run fleetv1.UpdateRun) bool { return run.Name == name })
	if i < 0 {
		placement, _, _ := strings.Cut(name, "-")
		i, h.Runs = len(h.Runs), append(h.Runs, fleetv1.UpdateRun{
			ObjectMeta: metav1.ObjectMeta{Name: name, UID: uuid.NewUUID()}, Spec: fleetv1.UpdateRunSpec{PlacementName: placement},
		})
	}
	run := &h.Runs[i]
	run.Status.Phase = phase
	w, started := conditions.For(&run.Status.Conditions, 1, h.Now), conditions.True(fleetv1.ReasonStarted, "")
	switch phase {
	case fleetv1.RunInitialized:
		started = conditions.False(fleetv1.ReasonNotStarted, "")
	case fleetv1.RunStopping, fleetv1.RunStopped:
		started = conditions.False(conditions.Reason(phase), "")
	case fleetv1.RunSucceeded, fleetv1.RunFailed:
		w.Set(fleetv1.StagedUpdateRunConditionSucceeded, conditions.True(conditions.Reason(phase), ""))
	default:
	}
	w.Set(fleetv1.StagedUpdateRunConditionInitialized, conditions.True(fleetv1.ReasonInitialized, ""))
	w.Set(fleetv1.StagedUpdateRunConditionStarted, started)
	return run
}

func (h *fakeHub) ask(name, request string) {
	h.setRun(name, fleetv1.RunWaiting).Status.StagesStatus = []fleetv1.StageStatus{{StageName: "prod", BeforeStageTaskStatus: []fleetv1.TaskStatus{
		{Type: fleetv1.TaskApproval, State: fleetv1.TaskWaiting, ApprovalRequestName: request},
	}}}
}

func TestEachChangeOfARunMakesOneMessage(t *testing.T) {
	h := newFakeHub(t, 0)
	for _, phase := range []fleetv1.RunPhase{fleetv1.RunInitialized, fleetv1.RunRunning, fleetv1.RunWaiting, fleetv1.RunStopping, fleetv1.RunStopped, fleetv1.RunRunning} {
		h.setRun("shop-1", phase)
		h.pass(time.Hour)
	}
	for _, request := range []string{"first", "first", "second"} {
		h.ask("shop-1", request)
		h.pass(time.Hour)
	}
	h.setRun("shop-1", fleetv1.RunFailed)
	h.pass(time.Hour)
	// This one was too quick to be seen under way.
	h.setRun("shop-2", fleetv1.RunSucceeded)
	h.pass(time.Hour)
	h.g.Expect(h.Notifier.Status.Pending[7].ID).To(Equal("chat-8"))
	h.g.Expect(h.take()).To(HaveExactElements("RunStarted shop-1", "RunStopped shop-1", "RunStarted shop-1", "ApprovalNeeded shop-1", "ApprovalNeeded shop-1",
		"RunFailed shop-1", "RunStarted shop-2", "RunSucceeded shop-2"))
	h.g.Expect(h.Notifier.Status.Observed.Runs).To(HaveLen(1), "a run that ended long ago takes no room")
}

func TestANewNotifierTellsOnlyWhatStillMatters(t *testing.T) {
	h := newFakeHub(t, 0)
	h.Now = noon.Add(-time.Minute)
	h.setRun("ended-1", fleetv1.RunFailed)
	h.setRun("stopped-1", fleetv1.RunStopped)
	h.ask("asking-1", "request")
	h.Now = noon
	h.g.Expect(h.take()).To(HaveExactElements("ApprovalNeeded asking-1"))
}

func TestAnEndIsToldHoweverLateItIsSeen(t *testing.T) {
	h := newFakeHub(t, 0)
	h.setRun("shop-1", fleetv1.RunRunning)
	h.take()
	h.setRun("shop-1", fleetv1.RunFailed)
	h.setRun("bank-1", fleetv1.RunSucceeded)
	h.Now = h.Now.Add(48 * time.Hour)
	h.g.Expect(h.take()).To(ConsistOf("RunFailed shop-1", "RunStarted bank-1", "RunSucceeded bank-1"))
	h.g.Expect(h.take()).To(BeEmpty())
}

func TestSelectorsAndEventsNarrowItAndBringNoOldNews(t *testing.T) {
	h := newFakeHub(t, 2)
	ours := fleetv1.LabelSelector{MatchLabels: map[string]fleetv1.LabelValue{"team": "shop"}}
	h.Targets[0].Labels = map[string]string{"team": "shop"}
	h.Placements = []fleetv1.Placement{
		{ObjectMeta: metav1.ObjectMeta{Name: "shop", Labels: h.Targets[0].Labels}, Spec: fleetv1.PlacementSpec{TargetSelector: ours}}, {ObjectMeta: metav1.ObjectMeta{Name: "bank"}},
	}
	h.Notifier.Spec = fleetv1.NotifierSpec{PlacementSelector: ours, Events: []fleetv1.NotificationEvent{fleetv1.NotifyRunFailed, fleetv1.NotifyTargetLost}}
	h.setRun("shop-1", fleetv1.RunFailed)
	h.setRun("bank-1", fleetv1.RunFailed)
	h.setReady(0, false)
	h.setReady(1, false)
	h.pass(2 * time.Minute)
	h.g.Expect(h.take()).To(HaveExactElements("RunFailed shop-1", "TargetLost 1"))
	h.Notifier.Spec = fleetv1.NotifierSpec{}
	h.g.Expect(h.take()).To(BeEmpty())
}

func TestAClusterThatFlapsMakesOneMessageAndOneRecovery(t *testing.T) {
	for _, period := range []time.Duration{time.Second, 20 * time.Second, 4 * time.Minute} {
		h := newFakeHub(t, 1)
		for i := range 400 {
			h.setReady(0, i%2 == 1)
			h.pass(period)
		}
		h.g.Expect(h.take()).To(HaveExactElements("TargetLost 1"), "every %s", period)
		h.pass(5 * time.Minute)
		h.g.Expect(h.take()).To(HaveExactElements("TargetRecovered 1"))
		h.g.Expect(h.Notifier.Status.Observed.Targets).To(BeEmpty())
		h.g.Expect(h.deadline).To(BeZero())
	}
}

func TestWhatIsNoLossMakesNoMessage(t *testing.T) {
	h := newFakeHub(t, 3)
	h.Targets[1].Status.KubernetesVersion = "" // It was never reached.
	h.Targets[2].DeletionTimestamp = new(metav1.NewTime(noon))
	for i := range h.Targets {
		h.setReady(i, false)
	}
	h.pass(20 * time.Second)
	h.setReady(0, true) // Its syncer has restarted.
	h.pass(time.Hour)
	h.g.Expect(h.take()).To(BeEmpty())
	h.g.Expect(h.Notifier.Status.Observed.Targets).To(BeEmpty())
}

func TestAThousandLostClustersMakeOneMessage(t *testing.T) {
	h := newFakeHub(t, 1000)
	for _, test := range []struct {
		ready bool
		want  string
	}{{false, "TargetLost 1000"}, {true, "TargetRecovered 1000"}} {
		// Their heartbeats are spread over half a minute.
		for i := range h.Targets {
			if h.setReady(i, test.ready); i%100 == 0 {
				h.pass(3 * time.Second)
			}
		}
		h.pass(time.Hour)
		h.g.Expect(h.Notifier.Status.Pending[0].TargetNames).To(HaveLen(5))
		h.g.Expect(h.take()).To(HaveExactElements(test.want))
	}
}

func TestAFullQueueFitsInEtcdAndLosesNoEnd(t *testing.T) {
	const runs = 400
	h := newFakeHub(t, 10_000)
	for i := range h.Targets {
		h.Targets[i].Name = fmt.Sprintf("%063d", i)
		h.setReady(i, false)
	}
	h.reconcile()
	for i := range runs {
		run := h.setRun(fmt.Sprintf("%030d-%032d", i, i), fleetv1.RunFailed)
		run.Status.Message, run.Status.VersionUsed = strings.Repeat("x", conditions.MaxMessageBytes), strings.Repeat("v", 128)
	}
	h.pass(24 * time.Hour)
	h.g.Expect(json.Marshal(h.Notifier)).To(WithTransform(func(encoded []byte) int { return len(encoded) }, BeNumerically("<", 1_400_000)))
	first := h.take()
	h.g.Expect(first).To(HaveLen(notification.MaxPending))
	h.g.Expect(append(first, h.take()...)).To(HaveLen(2*runs + 1))
}
