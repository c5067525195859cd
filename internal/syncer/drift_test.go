package syncer_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var _ = Describe("Drift", func() {
	kubectl := func(args ...string) {
		GinkgoHelper()
		awaitEvent(func() { ns.Kubectl(ctx, args...) })
	}
	setValue := func(value string) {
		GinkgoHelper()
		awaitEvent(func() { ns.Patch(ctx, &corev1.ConfigMap{ObjectMeta: ns.Meta("a")}, `{"data":{"value":"`+value+`"}}`) })
	}
	say := func(reason, part string) types.GomegaMatcher {
		return And(haveReason(reason), HaveField("Message", ContainSubstring(part)))
	}
	beGone := haveReason(fleetv1.ReasonNoDrift)
	var other member.Owner
	BeforeEach(func() { other = member.Owner{Namespace: ns.Name, Name: "other"} })

	DescribeTable("is reported, or put back", func(report string, edit ...string) {
		const secret = "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {pin: one}}"
		Expect(apply(configMap("a", "one"), replicated("web:1", 2), service, secret)).To(Succeed())
		content := func() []any {
			return []any{valueOf("a"), Get[corev1.ConfigMap](ns, "a").Labels, Get[appsv1.Deployment](ns, "web").Spec,
				Get[corev1.Service](ns, "web").Spec.Ports, Get[corev1.Secret](ns, "s").Data}
		}
		before := content()
		kubectl(edit...)
		Expect(reportDrift()).To(say(fleetv1.ReasonDriftDetected, report))
		writes := spy.writes.Load()
		Expect(reportDrift()).To(say(fleetv1.ReasonDriftDetected, report))
		Expect(spy.writes.Load()).To(Equal(writes), "one dry run per edit")

		connect()
		Expect(correctDrift()).To(beGone)
		Expect(content()).To(Equal(before))
		Expect(reportDrift()).To(beGone)
	},
		Entry("a value", "/a differs in .data.value", "patch", "configmap", "a", "-p", `{"data":{"value":"mine"}}`),
		Entry("a removed field", "/a differs in .data", "patch", "configmap", "a", "-p", `{"data":null}`),
		Entry("a deletion", "/a was deleted", "delete", "configmap", "a"),
		Entry("an image", "containers[0].image", "set", "image", "deployment/web", "web=mine"),
		Entry("replicas, with no autoscaler", ".spec.replicas", "scale", "deployment/web", "--replicas=7"),
		Entry("the label that it watches by", ".metadata.labels", "label", "configmap", "a", fleetv1.ManagedLabel+"-"),
		Entry("the owner's name", ".metadata.annotations", "annotate", "configmap", "a", fleetv1.OwnerAnnotation+"-"),
		Entry("a list item's key", "/web differs in .spec.ports[0].port", "patch", "service", "web", "--type=json", "-p", `[{"op":"replace","path":"/spec/ports/0/port","value":81}]`),
		Entry("a Secret", "/s differs in .data.pin", "patch", "secret", "s", "-p", `{"stringData":{"pin":"two"}}`),
	)

	It("costs no request while others only add to an object", func() {
		Expect(apply(configMap("a", "one"), deployment("web:1"))).To(Succeed())
		kubectl("rollout", "restart", "deployment/web")
		kubectl("label", "configmap", "a", "added=yes")
		requests := spy.reads.Load() + spy.writes.Load()
		Expect(correctDrift()).To(beGone)
		Expect(spy.reads.Load() + spy.writes.Load()).To(Equal(requests))
	})

	It("ends when the edit is undone by hand", func() {
		Expect(apply(configMap("a", "one"))).To(Succeed())
		setValue("mine")
		Expect(reportDrift()).To(haveReason(fleetv1.ReasonDriftDetected))
		Expect(valueOf("a")).To(Equal("mine"))
		setValue("one")
		Expect(reportDrift()).To(beGone)
	})

	It("is compared with what each object was given after a release that failed halfway", func() {
		Expect(apply(configMap("a", "one"), deployment("web:1"))).To(Succeed())
		Expect(apply(configMap("a", "two"), clashingServices(), deployment("web:2"))).NotTo(Succeed())
		ns.Kubectl(ctx, "delete", "configmap/a", "deployment/web")
		connect()
		Expect(correctDrift()).To(beGone)
		Expect(valueOf("a")).To(Equal("two"))
		Expect(Get[appsv1.Deployment](ns, "web").Spec.Template.Spec.Containers[0].Image).To(Equal("web:1"))
	})

	It("never takes back what another Placement adopted, even once that is deleted", func() {
		Expect(apply(configMap("a", "ours"))).To(Succeed())
		awaitEvent(func() { Expect(applyAs(other, fleetv1.AdoptionPolicyAlways, configMap("a", "theirs"))).To(Succeed()) })
		Expect(correctDrift()).To(say(fleetv1.ReasonDriftNotCorrected, other.String()))
		Expect(valueOf("a")).To(Equal("theirs"))
		Expect(cluster.Remove(ctx, requests[other])).To(Succeed())
		connect()
		Expect(correctDrift()).To(say(fleetv1.ReasonDriftNotCorrected, other.String()))
		Expect(hasConfigMap("a")).To(BeFalse())
		Expect(health()).To(haveReason(fleetv1.ReasonHealthy))
	})

	It("never adopts what someone put in an object's place", func() {
		Expect(applyAs(shop, fleetv1.AdoptionPolicyAlways, configMap("a", "ours"))).To(Succeed())
		kubectl("delete", "configmap", "a")
		kubectlApply(configMap("a", "theirs"))
		Expect(correctDrift()).To(say(fleetv1.ReasonDriftNotCorrected, "replaced"))
		Expect(valueOf("a")).To(Equal("theirs"))
	})

	It("does not undo the release of another SyncTarget for the same cluster", func() {
		Expect(apply(configMap("a", "one"))).To(Succeed())
		old, request := cluster, requests[shop]
		connectAs("renamed")
		Expect(apply(configMap("a", "two"))).To(Succeed())
		cluster, requests[shop] = old, request
		Eventually(correctDrift).Should(say(fleetv1.ReasonDriftUnknown, "renamed"))
		Expect(valueOf("a")).To(Equal("two"))
	})

	It("puts back a Namespace's label, unless another Placement wants another value", func() {
		const namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: UNIQUE, labels: {team: %s}}}"
		team := func() string {
			return ns.Kubectl(ctx, "get", "namespace", ns.Name, "-o=jsonpath={.metadata.labels.team}")
		}
		Expect(apply(fmt.Sprintf(namespace, "ours"))).To(Succeed())
		kubectl("label", "--overwrite", "namespace", ns.Name, "team=mine")
		Expect(correctDrift()).To(beGone)
		Expect(team()).To(Equal("ours"))
		awaitEvent(func() {
			Expect(applyAs(other, fleetv1.AdoptionPolicyNever, fmt.Sprintf(namespace, "theirs"))).To(Succeed())
		})
		Expect(correctDrift()).To(say(fleetv1.ReasonDriftNotCorrected, "another Placement"))
		Expect(team()).To(Equal("theirs"))
	})

	It("slows down, and says so, when something keeps changing an object", func() {
		Expect(apply(configMap("a", "one"))).To(Succeed())
		corrected := 0
		Eventually(func(g Gomega) {
			setValue("mine")
			state, err := correctDrift()
			if valueOf("a") == "one" {
				corrected++
			}
			g.Expect(state, err).To(say(fleetv1.ReasonDriftNotCorrected, "keeps being changed"))
			g.Expect(valueOf("a")).To(Equal("mine"))
		}).Should(Succeed())
		Expect(corrected).To(BeNumerically(">=", 20))
	})
})
