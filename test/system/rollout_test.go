package system_test

import (
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/sandbox"
)

var _ = Describe("A rollout", Label("pull"), func() {
	BeforeEach(func() { Expect(box.Register(ctx, hub.Name)).To(Succeed()) })

	It("stops and resumes, though the manager and the syncer in flight are killed", func() {
		release("one", app("web:1", "1h"))
		Eventually(imageOn(first)).Should(Equal("web:1"))
		hub.Kubectl(ctx, "patch", "updaterun", "one", "--type=merge", "-p", `{"spec":{"started":false}}`)
		Expect(box.Pods.Signal(sandbox.Manager, syscall.SIGKILL)).To(Succeed())
		Expect(box.Syncer(hub.Key("member-1")).Signal(syscall.SIGKILL)).To(Succeed())
		awaitPhase("one", fleetv1.RunStopping)

		makeAvailable(first)
		Expect(awaitPhase("one", fleetv1.RunStopped).Status.Progress).To(Equal("1/2"))
		hub.PatchAndAwait(ctx, &fleetv1.UpdateRun{ObjectMeta: hub.Meta("one")}, `{"spec":{"started":null}}`)
		Expect(hub.Exists(&fleetv1.Delivery{ObjectMeta: hub.Meta(names.Delivery("shop", "member-2"))})()).To(BeFalse())
		Expect(imageOn(second)()).To(BeEmpty())

		hub.Kubectl(ctx, "patch", "updaterun", "one", "--type=merge", "-p", `{"spec":{"started":true}}`)
		makeAvailable(second)
		awaitPhase("one", fleetv1.RunSucceeded)
	})

	It("passes unchanged content without a write, and halts a bad release at the first cluster", func() {
		release("one", app("web:1", "0s"))
		awaitPhase("one", fleetv1.RunSucceeded)
		before := Get[appsv1.Deployment](first, "web").ResourceVersion
		release("again", app("web:1", "0s"))
		awaitPhase("again", fleetv1.RunSucceeded)
		Expect(Get[appsv1.Deployment](first, "web").ResourceVersion).To(Equal(before))

		release("broken", app("web:broken", "0s"))
		Expect(awaitPhase("broken", fleetv1.RunFailed).Status.Message).To(ContainSubstring("Deployment " + hub.Name + "/web: Progress deadline"))
		release("invalid", app("web:2", "0s")+"\n  replicas: -1")
		Expect(awaitPhase("invalid", fleetv1.RunFailed).Status.Message).To(ContainSubstring("spec.replicas"))
		Expect(imageOn(second)()).To(Equal("web:1"))

		release("fixed", app("web:2", "0s"))
		awaitPhase("fixed", fleetv1.RunSucceeded)
		Expect(imageOn(second)()).To(Equal("web:2"))
	})

	It("leaves a cluster untouched whose syncer comes back after the run has given up on it", func() {
		hub.Create(ctx, &fleetv1.UpdateStrategy{ObjectMeta: hub.Meta("hasty"), Spec: fleetv1.UpdateStrategySpec{
			Stages: []fleetv1.Stage{{Name: "all", Timeout: &metav1.Duration{Duration: 3 * time.Second}}},
		}})
		syncer := box.Syncer(hub.Key("member-1"))
		Expect(syncer.Signal(syscall.SIGSTOP)).To(Succeed())
		releaseBy("hasty", "one", app("web:1", "0s"))
		awaitPhase("one", fleetv1.RunFailed)

		Expect(syncer.Signal(syscall.SIGCONT)).To(Succeed())
		Eventually(Live[fleetv1.Delivery](hub, names.Delivery("shop", "member-1"))).Should(
			HaveCondition(fleetv1.DeliveryConditionStalled, "True", fleetv1.ReasonDeadlinePassed))
		Expect(imageOn(first)()).To(BeEmpty())
	})

	It("removes nothing when its Delivery is lost, and finds its objects again", func() {
		both := app("web:1", "0s") + "\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: old}}"
		release("one", both)
		awaitPhase("one", fleetv1.RunSucceeded)
		uid, old := Get[appsv1.Deployment](first, "web").UID, Get[corev1.ConfigMap](first, "old")
		hub.Delete(ctx, &fleetv1.Delivery{ObjectMeta: hub.Meta(names.Delivery("shop", "member-1"))})
		hub.Kubectl(ctx, "delete", "placement", "shop")
		// The syncer takes a Placement's events in order, so it has then handled the loss.
		release("again", both)
		awaitPhase("again", fleetv1.RunSucceeded)
		Expect(Get[corev1.ConfigMap](first, "old").UID).To(Equal(old.UID))

		release("two", app("web:2", "0s"))
		awaitPhase("two", fleetv1.RunSucceeded)
		Expect(Get[appsv1.Deployment](first, "web").UID).To(Equal(uid))
		Expect(first.Exists(old)()).To(BeFalse())
	})
})
