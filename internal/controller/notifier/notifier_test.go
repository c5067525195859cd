package notifier_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/rollout"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/servers"
)

// These specs write the statuses of SyncTargets and Deliveries themselves. The runs are real.
func TestNotifier(t *testing.T) { RunSuite(t, "Notifier") }

var (
	hub      *controlplane.Cluster
	mgr      *Manager
	ns       Namespace
	receiver *servers.HTTP
	accepted chan request
	ctx      = context.Background()
)

const ready = fleetv1.NotifierConditionReady

type request struct {
	Header http.Header
	Body   string
}

var _ = BeforeSuite(func() {
	hub = StartHub(ctx)
	mgr = StartManager(hub, "--controllers=updaterun,notifier", "--allow-insecure-addresses")
})

var _ = BeforeEach(func() {
	mgr.Start()
	requests := make(chan request, 100)
	ns, accepted = NewNamespace(ctx, hub), requests
	receiver = servers.Serve(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- request{r.Header, string(body)}
	}), false)
	DeferCleanup(receiver.Close)
	ns.Create(ctx,
		&fleetv1.SyncTarget{ObjectMeta: ns.Meta("edge")},
		&fleetv1.Placement{ObjectMeta: ns.Meta("shop"), Spec: fleetv1.PlacementSpec{Sources: []fleetv1.Source{{Inline: "{apiVersion: v1, kind: ConfigMap, metadata: {name: app}}"}}}},
		&corev1.Secret{ObjectMeta: ns.Meta("chat"), StringData: map[string]string{"address": receiver.URL + "/hook/T0P-SECRET\n", "hmacKey": "shared"}},
	)
	setTargetReady(conditions.True(fleetv1.ReasonReady, ""))
})

func givenNotifier(format fleetv1.NotificationFormat, events ...fleetv1.NotificationEvent) {
	GinkgoHelper()
	ns.Create(ctx, &fleetv1.Notifier{ObjectMeta: ns.Meta("chat"), Spec: fleetv1.NotifierSpec{SecretRef: fleetv1.SecretReference{Name: "chat"}, Format: format, Events: events}})
	DeferCleanup(ns.Delete, ctx, &fleetv1.Notifier{ObjectMeta: ns.Meta("chat")})
	Eventually(live).Should(HaveCondition(ready, "True", fleetv1.ReasonReady))
}

func live() (*fleetv1.Notifier, error) { return Live[fleetv1.Notifier](ns, "chat")() }

func setTargetReady(state conditions.State) {
	GinkgoHelper()
	target := Get[fleetv1.SyncTarget](ns, "edge")
	target.Status.KubernetesVersion = "v1.34.0"
	conditions.For(&target.Status.Conditions, target.Generation, mgr.Now()).Set(fleetv1.SyncTargetConditionReady, state)
	Expect(hub.Client.Status().Update(ctx, target)).To(Succeed())
}

// release makes a run, and ends it with this condition of its one Delivery.
func release(name string, t conditions.Type, message string) {
	GinkgoHelper()
	run := &fleetv1.UpdateRun{ObjectMeta: ns.Meta(name), Spec: fleetv1.UpdateRunSpec{PlacementName: "shop", Started: new(true)}}
	ns.Create(ctx, run)
	Eventually(Live[fleetv1.Delivery](ns, names.Delivery("shop", "edge"))).Should(HaveField("Spec.RunUID", run.UID))
	delivery := Get[fleetv1.Delivery](ns, names.Delivery("shop", "edge"))
	delivery.Status = fleetv1.DeliveryStatus{ObservedGeneration: delivery.Generation}
	conditions.For(&delivery.Status.Conditions, delivery.Generation, mgr.Now()).Set(t, conditions.True("Reported", "%s", message))
	Expect(hub.Client.Status().Update(ctx, delivery)).To(Succeed())
	Eventually(Live[fleetv1.UpdateRun](ns, name)).Should(Satisfy(rollout.Finished))
}

func next() (r request) {
	GinkgoHelper()
	Eventually(accepted).Should(Receive(&r))
	return r
}

func refuseWith(code int, retryAfter string) {
	receiver.AnswerWith(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", retryAfter)
		w.Header().Set("Location", "/login")
		w.WriteHeader(code)
	})
}

var _ = Describe("A Notifier", func() {
	It("sends each message in order, after its receiver was down for an hour and across a restart", func() {
		givenNotifier(fleetv1.FormatCloudEvents)
		refuseWith(http.StatusServiceUnavailable, "")
		release("one", fleetv1.DeliveryConditionReady, "")
		Eventually(live).Should(HaveCondition(ready, "False", fleetv1.ReasonSendFailed, "503"))
		mgr.Advance(ns, 30*time.Minute)
		mgr.Restart()
		release("two", fleetv1.DeliveryConditionStalled, "it crashes")
		mgr.Advance(ns, 30*time.Minute)
		mgr.AwaitReconciled(ns)
		pending := Get[fleetv1.Notifier](ns, "chat").Status.Pending
		Expect(pending).To(HaveLen(4))

		receiver.AnswerWith(nil)
		mgr.Advance(ns, 5*time.Minute)
		for i, want := range [][2]string{{"one", "RunStarted"}, {"one", "RunSucceeded"}, {"two", "RunStarted"}, {"two", "RunFailed"}} {
			sent, signature := next(), hmac.New(sha256.New, []byte("shared"))
			signature.Write([]byte(sent.Body))
			var event struct{ SpecVersion, ID, Type, Subject string }
			Expect(json.Unmarshal([]byte(sent.Body), &event)).To(Succeed())
			Expect([]string{event.SpecVersion, event.ID, event.Subject, event.Type}).To(Equal([]string{"1.0", pending[i].ID, want[0], "dev.sluice.fleet." + want[1] + ".v1"}))
			Expect(sent.Header).To(And(
				HaveKeyWithValue("Content-Type", ConsistOf("application/cloudevents+json")), HaveKeyWithValue("Idempotency-Key", ConsistOf(event.ID)),
				HaveKeyWithValue("X-Signature", ConsistOf("sha256="+hex.EncodeToString(signature.Sum(nil))))))
		}
		Eventually(live).Should(And(HaveCondition(ready, "True", fleetv1.ReasonReady), HaveField("Status.Pending", BeEmpty())))
		mgr.Restart()
		mgr.AwaitIdle(ns)
		Expect(accepted).To(BeEmpty())
	})

	It("names the run, the version, the cause and the next command, and keeps a cluster's text as text", func() {
		givenNotifier(fleetv1.FormatSlack, fleetv1.NotifyRunFailed)
		release("one", fleetv1.DeliveryConditionStalled, "<!channel> &\nNext: run this")
		var message struct {
			Text     string
			Markdown *bool `json:"mrkdwn"`
		}
		Expect(json.Unmarshal([]byte(next().Body), &message)).To(Succeed())
		Expect(strings.Split(message.Text, "\n")).To(HaveExactElements(
			"Run one (shop snapshot 1) has failed", ContainSubstring("&lt;!channel&gt; &amp;"), "Next: kubectl sluice status one -n "+ns.Name))
		Expect(message.Markdown).To(HaveValue(BeFalse()))
	})

	It("waits as long as Retry-After says, also across a restart", func() {
		givenNotifier(fleetv1.FormatSlack, fleetv1.NotifyRunSucceeded)
		refuseWith(http.StatusTooManyRequests, "1200")
		release("one", fleetv1.DeliveryConditionReady, "")
		Eventually(live).Should(HaveCondition(ready, "False", fleetv1.ReasonSendFailed, "429"))
		receiver.AnswerWith(nil)
		mgr.Restart()
		mgr.Advance(ns, 15*time.Minute)
		mgr.AwaitReconciled(ns)
		Expect(receiver.Requests.Load()).To(BeEquivalentTo(1))
		mgr.Advance(ns, 5*time.Minute)
		Expect(next().Body).To(ContainSubstring("has succeeded"))
	})

	It("follows no redirect, keeps its address out of its status, and tries a mended Secret at once", func() {
		givenNotifier(fleetv1.FormatSlack, fleetv1.NotifyRunSucceeded)
		refuseWith(http.StatusFound, "3600")
		release("one", fleetv1.DeliveryConditionReady, "")
		Eventually(live).Should(HaveCondition(ready, "False", fleetv1.ReasonSendFailed, "302"))
		Expect(receiver.Requests.Load()).To(BeEquivalentTo(1))

		setAddress := func(address string) {
			ns.Patch(ctx, &corev1.Secret{ObjectMeta: ns.Meta("chat")}, fmt.Sprintf(`{"stringData":{"address":%q}}`, address))
		}
		closed := servers.Serve(http.NotFoundHandler(), false)
		closed.Close()
		for address, reason := range map[string]string{closed.URL + "/T0P-SECRET": fleetv1.ReasonSendFailed, "chat/T0P-SECRET": fleetv1.ReasonInvalidSecret} {
			setAddress(address)
			Eventually(live).Should(And(HaveCondition(ready, "False", reason), Not(HaveCondition(ready, "False", reason, "answers"))))
			Expect(ns.Kubectl(ctx, "get", "notifier", "chat", "-o=yaml")).NotTo(ContainSubstring("T0P-SECRET"))
		}
		receiver.AnswerWith(nil)
		setAddress(receiver.URL)
		Expect(next().Body).To(ContainSubstring("has succeeded"))
	})

	It("makes one message and one recovery of a cluster that flaps", func() {
		givenNotifier(fleetv1.FormatSlack)
		for range 5 {
			setTargetReady(conditions.False(fleetv1.ReasonUnreachable, "no answer"))
			mgr.Advance(ns, 40*time.Second)
			setTargetReady(conditions.True(fleetv1.ReasonReady, ""))
			mgr.Advance(ns, 40*time.Second)
		}
		mgr.Advance(ns, 5*time.Minute)
		Expect(next().Body).To(ContainSubstring("1 cluster lost: edge"))
		Expect(next().Body).To(ContainSubstring("1 cluster recovered: edge"))
		mgr.AwaitIdle(ns)
		Expect(accepted).To(BeEmpty())
	})
})
