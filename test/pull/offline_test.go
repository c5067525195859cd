//go:build pull

package pull_test

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/sandbox"
)

var _ = Describe("Without the hub, a syncer", Label("pull"), func() {
	BeforeEach(func() {
		register()
		ship(app("one"))
	})

	It("puts back deleted objects after it is killed, and reports within a heartbeat of the hub's return", func() {
		ship(app("two"))
		Expect(copies()).To(HaveLen(2), "the Delivery, and only the last snapshot")
		cutLink()
		killSyncer()
		deleteApp()
		Eventually(appValue).Should(Equal("two"))
		Eventually(Live[corev1.Secret](edge, "app")).Should(HaveField("Data", HaveKeyWithValue("password", []byte("secret-two"))))
		Eventually(syncer.IsReady).Should(BeTrue())
		Eventually(liveTarget).Should(HaveCondition(ready, "False", fleetv1.ReasonHeartbeatLost, "see the log of Deployment "+syncer.Deployment.Name))

		link.restore()
		const toConnect = 2 * time.Second
		Eventually(liveTarget, heartbeat+toConnect).Should(HaveCondition(ready, "True", fleetv1.ReasonReady))
		Eventually(liveDelivery).Should(HaveField("Status.Corrections.Count", BeEquivalentTo(2)))
	})

	It("keeps the objects of a release that has failed halfway", func() {
		clash := func(name string) string {
			return fmt.Sprintf("\n---\n{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {type: NodePort, ports: [{port: 80, nodePort: 30001}]}}", name)
		}
		awaitPhase(release("{apiVersion: v1, kind: ConfigMap, metadata: {name: new}}"+clash("first")+clash("second"), ""), fleetv1.RunFailed)
		cutLink()
		killSyncer()
		edge.Kubectl(ctx, "delete", "configmap/app", "configmap/new")
		Eventually(appValue).Should(Equal("one"))
		Eventually(edge.Exists(&corev1.ConfigMap{ObjectMeta: edge.Meta("new")})).Should(BeTrue())
	})

	DescribeTable("goes on while the hub is failing", func(code int) {
		link.refusal.Store(int32(code))
		log := logFromNow()
		killSyncer()
		Eventually(log).Should(ContainSubstring("Cannot use the hub"))
		link.cut()
		deleteApp()
		Eventually(appValue).Should(Equal("one"))
	},
		Entry("and stores nothing", http.StatusInternalServerError),
		Entry("and has refused a good token", http.StatusUnauthorized),
	)

	It("stays suspended", func() {
		hub.Patch(ctx, must(liveTarget()), `{"spec":{"suspend":true}}`)
		Eventually(liveDelivery).Should(HaveField("Annotations", HaveKey(fleetv1.SuspendedAnnotation)))
		deleteApp()
		Eventually(liveDelivery).Should(HaveCondition(fleetv1.DeliveryConditionReady, "False", fleetv1.ReasonObjectMissing))
		cutLink()
		log := logFromNow()
		killSyncer()
		Eventually(log).Should(ContainSubstring(`"correctsDrift":true`))
		Consistently(appValue, 2*time.Second).Should(BeEmpty())
	})

	It("does not take up a release whose deadline has passed meanwhile", func() {
		hub.Create(ctx, &fleetv1.UpdateStrategy{ObjectMeta: hub.Meta("hasty"), Spec: fleetv1.UpdateStrategySpec{
			Stages: []fleetv1.Stage{{Name: "all", Timeout: &metav1.Duration{Duration: 2 * time.Second}}},
		}})
		cutLink()
		awaitPhase(release(app("two"), "hasty"), fleetv1.RunFailed)
		link.restore()
		Eventually(liveDelivery).Should(HaveCondition(fleetv1.DeliveryConditionStalled, "True", fleetv1.ReasonDeadlinePassed))
		Expect(appValue()).To(Equal("one"))
	})

	It("drops its copies of what was deleted meanwhile", func() {
		cutLink()
		hub.Kubectl(ctx, "delete", "deliveries", "--all")
		killSyncer()
		link.restore()
		Eventually(copies).Should(BeEmpty())
		Expect(appValue()).To(Equal("one"))
	})

	It("keeps a second pod waiting until it has stopped", func() {
		first := Get[appsv1.Deployment](own, syncer.Deployment.Name)
		twin := &appsv1.Deployment{ObjectMeta: own.Meta(first.Name + "-twin"), Spec: first.Spec}
		twin.Labels = first.Labels
		own.Create(ctx, twin)
		second := sandbox.Syncer{Pods: syncer.Pods, Deployment: own.Key(twin.Name)}
		Eventually(second.IsReady).Should(BeTrue(), "or a Deployment would never stop the first")

		cutLink()
		deleteApp()
		Eventually(func() int { return strings.Count(must(syncer.Log()), "Put back") }).Should(Equal(2))
		Expect(second.Log()).To(And(ContainSubstring("Waiting for another syncer"), Not(ContainSubstring("Starting workers"))))

		own.Delete(ctx, first)
		Eventually(syncer.PID).Should(BeZero())
		deleteApp()
		Eventually(appValue, 10*time.Second).Should(Equal("one"))
	})
})

var _ = DescribeTable("A deadline is by the hub's clock", Label("pull"), func(hubAhead, left time.Duration) {
	register()
	ship(app("one"))
	link.ahead.Store(int64(hubAhead))
	Eventually(Live[coordinationv1.Lease](hub, names.Syncer(target))).Should(HaveField("Spec.RenewTime.Time", BeTemporally("~", link.hubTime(), time.Minute)))

	// The manager's clock is not shifted, so this writes what it would.
	hub.Patch(ctx, must(liveDelivery()), fmt.Sprintf(`{"spec":{"state":"Absent","applyDeadline":%q}}`, link.hubTime().Add(left).Format(metav1.RFC3339Micro)))
	if left > 0 {
		Eventually(appValue).Should(BeEmpty())
	} else {
		Eventually(liveDelivery).Should(HaveCondition(fleetv1.DeliveryConditionApplied, "False", fleetv1.ReasonDeadlinePassed))
		Expect(appValue()).To(Equal("one"))
	}
},
	Entry("when the member's is an hour behind", time.Hour, -time.Second),
	Entry("when the member's is an hour ahead", -time.Hour, time.Minute),
)
