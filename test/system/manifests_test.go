package system_test

import (
	"fmt"
	"strings"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var _ = Describe("Manifests", Label("pull"), func() {
	// ship creates a started run of the Placement shop, with more of its spec in YAML.
	ship := func(run, manifests, spec string) {
		GinkgoHelper()
		placement := &fleetv1.Placement{ObjectMeta: hub.Meta("shop")}
		Expect(client.IgnoreNotFound(box.Hub.Client.Get(ctx, hub.Key("shop"), placement))).To(Succeed())
		before := placement.DeepCopy()
		placement.Spec.DefaultNamespace, placement.Spec.Sources = hub.Name, []fleetv1.Source{{Inline: manifests}}
		Expect(yaml.UnmarshalStrict([]byte(spec), &placement.Spec)).To(Succeed())
		if placement.UID == "" {
			hub.Create(ctx, placement)
		} else {
			Expect(box.Hub.Client.Patch(ctx, placement, client.MergeFrom(before))).To(Succeed())
		}
		hub.Create(ctx, &fleetv1.UpdateRun{ObjectMeta: hub.Meta(run), Spec: fleetv1.UpdateRunSpec{PlacementName: "shop", Started: new(true)}})
	}
	valueOn := func(member Namespace) func() (string, error) {
		return func() (string, error) {
			live, err := Live[corev1.ConfigMap](member, "settings")()
			return live.Data["value"], err
		}
	}
	edit := func() {
		first.Patch(ctx, &corev1.ConfigMap{ObjectMeta: first.Meta("settings")}, `{"data":{"value":"mine"}}`)
	}
	// awaitReconcile shows that the syncer's earlier reconciles have ended, by having it correct an edit.
	awaitReconcile := func() {
		GinkgoHelper()
		edit()
		Eventually(valueOn(first)).Should(Equal("ours"))
	}
	setTier := func(target, tier string) {
		hub.Patch(ctx, &fleetv1.SyncTarget{ObjectMeta: hub.Meta(target)}, `{"spec":{"vars":{"tier":"`+tier+`"}}}`)
	}
	BeforeEach(func() { Expect(box.Register(ctx, hub.Name)).To(Succeed()) })

	It("vary by cluster, with values that only a run changes", func() {
		setTier("member-1", "gold")
		ship("one", app("web:1", "0s")+configMap("settings", "${target.name} ${target.vars.tier} ${HOME}"), `
overrides:
- targetSelector: {matchLabels: {env: prod}}
  patches: [{target: {kind: Deployment}, patch: '[{op: replace, path: /spec/absent/replicas, value: 3}]'}]`)
		pending := func(part string) {
			GinkgoHelper()
			Eventually(Live[fleetv1.UpdateRun](hub, "one")).Should(And(
				HaveField("Status.Phase", fleetv1.RunPending), HaveField("Status.Message", ContainSubstring(part))))
		}
		pending("for SyncTarget member-2: overrides[0].patches[0]: Deployment web")
		hub.Kubectl(ctx, "patch", "placement", "shop", "--type=json", "-p",
			`[{"op":"replace","path":"/spec/overrides/0/patches/0/patch","value":"spec: {replicas: 3}"}]`)
		pending("SyncTarget member-2 has no spec.vars.tier")
		setTier("member-2", "7")
		awaitPhase("one", fleetv1.RunSucceeded)
		Expect(valueOn(second)()).To(Equal("member-2 7 ${HOME}"))
		Expect([]int32{*Get[appsv1.Deployment](first, "web").Spec.Replicas, *Get[appsv1.Deployment](second, "web").Spec.Replicas}).To(Equal([]int32{1, 3}))

		setTier("member-1", "tin")
		edit()
		Eventually(valueOn(first)).Should(Equal("member-1 gold ${HOME}"))
		ship("two", app("web:1", "0s")+configMap("settings", "${target.name} ${target.vars.tier} ${HOME}"), "")
		awaitPhase("two", fleetv1.RunSucceeded)
		Expect(valueOn(first)()).To(Equal("member-1 tin ${HOME}"))
	})

	It("are put back within two seconds, reported or left, by the drift policy", func() {
		ship("correct", configMap("settings", "ours"), "")
		awaitPhase("correct", fleetv1.RunSucceeded)
		before, err := firstDelivery()
		Expect(before, err).To(HaveCondition(fleetv1.DeliveryConditionDrifted, "False", fleetv1.ReasonNoDrift))
		for _, change := range []func(){edit, func() { first.Delete(ctx, &corev1.ConfigMap{ObjectMeta: first.Meta("settings")}) }} {
			change()
			Eventually(valueOn(first), 2*time.Second).Should(Equal("ours"))
		}
		awaitReconcile()
		Eventually(firstDelivery).Should(HaveField("Status.Corrections", And(HaveField("Count", BeEquivalentTo(3)), HaveField("Recent", HaveExactElements(
			And(HaveField("Kind", "ConfigMap"), HaveField("Name", "settings"), HaveField("Fields", ConsistOf(".data.value")), HaveField("Time.IsZero()", false)),
			HaveField("Created", true), HaveField("Created", false))))))
		Expect(firstDelivery()).To(HaveField("Status.Conditions", before.Status.Conditions))

		ship("report", configMap("settings", "ours"), "driftPolicy: Report")
		awaitPhase("report", fleetv1.RunSucceeded)
		edit()
		Eventually(firstDelivery).Should(And(
			HaveCondition(fleetv1.DeliveryConditionDrifted, "True", fleetv1.ReasonDriftDetected, "settings differs in .data.value"),
			HaveCondition(fleetv1.DeliveryConditionReady, "True", fleetv1.ReasonReady)))
		Expect(valueOn(first)()).To(Equal("mine"))

		ship("ignore", configMap("settings", "ours")+configMap("marker", "x"), "driftPolicy: Ignore")
		awaitPhase("ignore", fleetv1.RunSucceeded)
		Expect(valueOn(first)()).To(Equal("ours"))
		edit()
		// One watch brings both events, so a syncer that misses the marker has seen the edit.
		first.Delete(ctx, &corev1.ConfigMap{ObjectMeta: first.Meta("marker")})
		Eventually(firstDelivery).Should(HaveField("Status.Conditions", ContainElement(HaveField("Message", ContainSubstring("marker")))))
		Expect(valueOn(first)()).To(Equal("mine"))
		Expect(firstDelivery()).To(HaveField("Status.Conditions", Not(ContainElement(HaveField("Type", fleetv1.DeliveryConditionDrifted)))))
	})

	It("are still kept as they were after a release that could not be applied", func() {
		ship("one", configMap("settings", "one"), "")
		awaitPhase("one", fleetv1.RunSucceeded)
		first.Create(ctx, &corev1.ConfigMap{ObjectMeta: first.Meta("theirs")})
		ship("two", configMap("settings", "two")+configMap("theirs", "x"), "")
		Expect(awaitPhase("two", fleetv1.RunFailed).Status.Message).To(ContainSubstring("adoptionPolicy"))
		edit()
		Eventually(valueOn(first)).Should(Equal("one"))
	})

	It("are not pruned because one source came out empty", func() {
		rendered := &corev1.ConfigMap{ObjectMeta: hub.Meta("rendered"), Data: map[string]string{"app.yaml": ""}}
		hub.Create(ctx, rendered)
		ship("one", "", `sources: [{inline: "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"}, {configMapRef: {name: rendered}}]`)
		Eventually(Live[fleetv1.UpdateRun](hub, "one")).Should(And(
			HaveField("Status.Phase", fleetv1.RunPending), HaveField("Status.Message", ContainSubstring("ConfigMap rendered, key app.yaml is empty"))))
		hub.Patch(ctx, rendered, `{"data":{"app.yaml":"# none, on purpose"}}`)
		awaitPhase("one", fleetv1.RunSucceeded)
	})

	It("report a denied prune, and finish it later without applying again", func() {
		ship("one", configMap("settings", "one")+configMap("old", "x"), "driftPolicy: Report")
		awaitPhase("one", fleetv1.RunSucceeded)
		old := Get[corev1.ConfigMap](first, "old")
		allow := first.DenyDeletes(ctx, "configmaps", old)
		ship("two", configMap("settings", "two"), "")
		Eventually(firstDelivery).Should(HaveCondition(fleetv1.DeliveryConditionReady, "False", fleetv1.ReasonPruneFailed, "/old", "frozen"))
		edit()
		allow()
		awaitPhase("two", fleetv1.RunSucceeded)
		Expect(first.Exists(old)()).To(BeFalse())
		Expect(valueOn(first)()).To(Equal("mine"))
	})

	It("do not run an expired Job again after the syncer restarts", func() {
		needControllerManager()
		watcher, err := first.Cluster.Client.Watch(ctx, &batchv1.JobList{}, client.InNamespace(first.Name))
		Expect(err).NotTo(HaveOccurred())
		defer watcher.Stop()
		ship("one", configMap("settings", "ours")+`
---
{apiVersion: batch/v1, kind: Job, metadata: {name: migrate},
  spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: [{name: migrate, image: migrate}]}}}}`, "")
		awaitPhase("one", fleetv1.RunSucceeded)
		job := &batchv1.Job{ObjectMeta: first.Meta("migrate")}
		Eventually(watcher.ResultChan()).Should(Receive(HaveField("Type", watch.Deleted)), "the TTL controller deletes it")
		Expect(box.Syncer(hub.Key("member-1")).Signal(syscall.SIGKILL)).To(Succeed())
		edit()
		Eventually(valueOn(first)).Should(Equal("ours"), "the syncer is back")
		awaitReconcile()
		Expect(first.Exists(job)()).To(BeFalse())
		Expect(watcher.ResultChan()).NotTo(Receive(), "nor has it run and expired again")
		Expect(firstDelivery()).To(HaveCondition(fleetv1.DeliveryConditionReady, "True", fleetv1.ReasonReady))
	})

	It("cost the hub two reports for a rollout, however many workloads come up one by one", func() {
		watcher, err := box.Hub.Client.Watch(ctx, &fleetv1.DeliveryList{}, client.InNamespace(hub.Name), client.MatchingLabels{fleetv1.TargetLabel: "member-1"})
		Expect(err).NotTo(HaveOccurred())
		defer watcher.Stop()
		var manifests []string
		for i, delay := range []string{"200ms", "400ms", "600ms"} {
			manifests = append(manifests, strings.Replace(app("web:1", delay), "name: web,", fmt.Sprintf("name: web-%d,", i), 1))
		}
		ship("one", strings.Join(manifests, "\n---"), "")
		awaitPhase("one", fleetv1.RunSucceeded)
		reports := -1 // The first event is the Delivery's creation.
		for event := range watcher.ResultChan() {
			if reports++; event.Object.(*fleetv1.Delivery).Status.LastHealthyGeneration > 0 {
				break
			}
		}
		Expect(reports).To(BeNumerically("<=", 2))
	})
})
