package system_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	. "github.com/sluice-fleet/sluice/test/harness"
)

func configMap(name, value string) string {
	return fmt.Sprintf("\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {value: %q}}", name, value)
}

func firstDelivery() (*fleetv1.Delivery, error) {
	return Live[fleetv1.Delivery](hub, names.Delivery("shop", "member-1"))()
}

// givenStrategy makes the strategy `one-stage`.
func givenStrategy(timeout time.Duration, onFailure fleetv1.FailurePolicy) {
	hub.Create(ctx, &fleetv1.UpdateStrategy{ObjectMeta: hub.Meta("one-stage"), Spec: fleetv1.UpdateStrategySpec{
		OnFailure: onFailure, Stages: []fleetv1.Stage{{Name: "all", Timeout: &metav1.Duration{Duration: timeout}}},
		DeletionStage: fleetv1.DeletionStage{RequireApproval: new(false)},
	}})
}

// slowDown makes the first member's writes of ConfigMaps hang, apart from those of one. It returns how many hang.
func slowDown(except string) func() int32 {
	var hanging atomic.Int32
	first.GuardConfigMaps(ctx, func(ctx context.Context, name string) bool {
		if name != except {
			hanging.Add(1)
			defer hanging.Add(-1)
			<-ctx.Done()
		}
		return true
	})
	return hanging.Load
}

var _ = Describe("A slow member", Label("pull"), func() {
	BeforeEach(func() {
		Expect(box.Register(ctx, hub.Name)).To(Succeed())
		release("one", app("web:1", "0s")+configMap("dropped", "x"))
		awaitPhase("one", fleetv1.RunSucceeded)
	})
	patchRun := func(name, spec string) {
		hub.Patch(ctx, &fleetv1.UpdateRun{ObjectMeta: hub.Meta(name)}, `{"spec":`+spec+`}`)
	}

	DescribeTable("gets no more of a release", func(timeout time.Duration, end func()) {
		givenStrategy(timeout, fleetv1.FailurePolicyHalt)
		hanging := slowDown("")
		releaseBy("one-stage", "two", app("web:2", "0s")+configMap("new", "x"))
		Eventually(hanging).ShouldNot(BeZero())
		end()
		Eventually(firstDelivery, 15*time.Second).Should(HaveCondition(fleetv1.DeliveryConditionStalled, "True", fleetv1.ReasonDeadlinePassed))
		Eventually(hanging, 5*time.Second).Should(BeZero(), "the request under way is cancelled")
		Expect(imageOn(first)()).To(Equal("web:1"))
		Expect(first.Exists(&corev1.ConfigMap{ObjectMeta: first.Meta("dropped")})()).To(BeTrue())
	},
		Entry("that has timed out", 4*time.Second, func() {}),
		Entry("that skips it", time.Hour, func() { patchRun("two", `{"skipTargets":["member-1"]}`) }),
		Entry("that is superseded", time.Hour, func() {
			hub.Create(ctx, &fleetv1.UpdateRun{ObjectMeta: hub.Meta("fix"), Spec: fleetv1.UpdateRunSpec{
				PlacementName: "shop", Started: new(true), Supersedes: "two", SkipTargets: []string{"member-1"},
			}})
			patchRun("two", `{"started":false}`)
		}),
	)

	It("takes one Placement's release while many others hang", func() {
		const others = 20
		hanging := slowDown("quick")
		for i := range others {
			name := fmt.Sprint("slow-", i)
			hub.Create(ctx,
				&fleetv1.Placement{ObjectMeta: hub.Meta(name), Spec: fleetv1.PlacementSpec{DefaultNamespace: hub.Name, Sources: []fleetv1.Source{{Inline: configMap(name, "x")}}}},
				&fleetv1.UpdateRun{ObjectMeta: hub.Meta(name), Spec: fleetv1.UpdateRunSpec{PlacementName: name, Started: new(true)}})
		}
		DeferCleanup(func() { hub.Kubectl(ctx, "delete", "synctargets", "--all") })
		Eventually(hanging).Should(BeEquivalentTo(others))
		release("two", app("web:2", "0s")+configMap("quick", "x"))
		Eventually(imageOn(first), 15*time.Second).Should(Equal("web:2"))
	})

	It("is not removed from after the deadline, though a finalizer held the removal up", func() {
		givenStrategy(4*time.Second, fleetv1.FailurePolicyHalt)
		first.Patch(ctx, &corev1.ConfigMap{ObjectMeta: first.Meta("dropped")}, `{"metadata":{"finalizers":["example.com/hold"]}}`)
		hub.Patch(ctx, &fleetv1.Placement{ObjectMeta: hub.Meta("shop")}, `{"spec":{"targetSelector":{"matchLabels":{"env":"prod"}}}}`)
		releaseBy("one-stage", "two", app("web:1", "0s")+configMap("dropped", "x"))
		awaitPhase("two", fleetv1.RunFailed)
		Eventually(firstDelivery).Should(HaveCondition(fleetv1.DeliveryConditionStalled, "True", fleetv1.ReasonDeadlinePassed, "not removed", "finalizer"))
	})

	It("is rolled back though its Delivery was deleted in flight", func() {
		givenStrategy(time.Hour, fleetv1.FailurePolicyRollback)
		releaseBy("one-stage", "two", strings.Replace(app("web:broken", "0s"), "progressDeadlineSeconds: 1", "progressDeadlineSeconds: 4", 1))
		Eventually(imageOn(first)).Should(Equal("web:broken"))
		hub.Delete(ctx, &fleetv1.Delivery{ObjectMeta: hub.Meta(names.Delivery("shop", "member-1"))})
		Expect(awaitPhase("two", fleetv1.RunFailed)).To(HaveCondition(fleetv1.StagedUpdateRunConditionSucceeded, "False", fleetv1.ReasonRolledBack))
		Expect(imageOn(first)()).To(Equal("web:1"))
	})
})
