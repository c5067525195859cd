// Package api_test checks what the API server accepts and refuses, with kubectl.
package api_test

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
)

func TestAPI(t *testing.T) { RunSuite(t, "API") }

var (
	hub *controlplane.Cluster
	ns  Namespace
	ctx = context.Background()
)

var _ = BeforeSuite(func() { hub = StartHub(ctx) })

var _ = BeforeEach(func() { ns = NewNamespace(ctx, hub) })

func apply(kind, name, spec string) error {
	text := fmt.Sprintf("{apiVersion: fleet.sluice.dev/v1alpha1, kind: %s, metadata: {name: %s}, spec: {%s}}", kind, name, spec)
	_, err := hub.Kubectl(ctx, "---\n"+text, "--namespace", ns.Name, "apply", "--server-side", "-f", "-")
	return err
}

func stage(fields string) string { return "stages: [{name: s, labelSelector: {}, " + fields + "}]" }

var _ = DescribeTable("A wrong spec is refused, by the field's name", func(kind, spec, field string) {
	Expect(apply(kind, "wrong", spec)).To(MatchError(ContainSubstring(field)))
},
	func(kind, spec, _ string) string { return kind + " with " + spec },
	Entry(nil, "UpdateRun", "started: true", "spec.placementName"),
	Entry(nil, "UpdateRun", "placementName: other/shop", "spec.placementName"),
	Entry(nil, "UpdateRun", "placementName: shop, started: 'yes'", "spec.started"),
	Entry(nil, "UpdateRun", "placementName: shop, resourceSnapshotIndex: 0", "spec.resourceSnapshotIndex"),
	Entry(nil, "Placement", "sources: [{inline: x}]", "spec.targetSelector"),
	Entry(nil, "Placement", "targetSelector: {}, sources: []", "spec.sources"),
	Entry(nil, "Placement", "targetSelector: {}, sources: [{}]", "spec.sources[0]"),
	Entry(nil, "Placement", "targetSelector: {}, sources: [{inline: x, configMapRef: {name: x}}]", "spec.sources[0]"),
	Entry(nil, "Placement", "targetSelector: {}, sources: [{inline: x, helm: {}}]", "spec.sources[0].helm"),
	Entry(nil, "Placement", "targetSelector: {}, sources: [{git: {url: 'https://user:password@example.com/a'}}]", "git.url"),
	Entry(nil, "Placement", "targetSelector: {}, sources: [{git: {url: 'file:///etc'}}]", "git.url"),
	Entry(nil, "Placement", "targetSelector: {}, sources: [{git: {url: 'git@example.com:a', interval: 1ms}}]", "git.interval"),
	Entry(nil, "Placement", "targetSelector: {}, sources: [{oci: {url: 'oci://example.com/a:v1'}}]", "oci.url"),
	Entry(nil, "Placement", "targetSelector: {}, sources: [{chart: {repository: example.com, name: a}}]", "chart.repository"),
	Entry(nil, "Placement", "targetSelector: {}, sources: [{secretRef: {name: a}, helm: {valuesFrom: [{}]}}]", "valuesFrom[0]"),
	Entry(nil, "Placement", "targetSelector: {}, sources: [{inline: x}], defaultNamespace: A", "spec.defaultNamespace"),
	Entry(nil, "Placement", "targetSelector: {matchExpressions: [{key: a, operator: In}]}, sources: [{inline: x}]", "matchExpressions[0].values"),
	Entry(nil, "Placement", "targetSelector: {matchExpressions: [{key: a, operator: Is}]}, sources: [{inline: x}]", "matchExpressions[0].operator"),
	Entry(nil, "UpdateStrategy", "stages: []", "spec.stages"),
	Entry(nil, "UpdateStrategy", "stages: [{name: s}]", "spec.stages[0].labelSelector"),
	Entry(nil, "UpdateStrategy", "stages: [{name: s, labelSelector: {}}, {name: s, labelSelector: {}}]", "spec.stages"),
	Entry(nil, "UpdateStrategy", stage("maxConcurrency: 0"), "maxConcurrency"),
	Entry(nil, "UpdateStrategy", stage("maxConcurrency: 99999999999"), "maxConcurrency"),
	Entry(nil, "UpdateStrategy", stage("maxConcurrency: 101%"), "maxConcurrency"),
	Entry(nil, "UpdateStrategy", stage("maxConcurrency: '2'"), "maxConcurrency"),
	Entry(nil, "UpdateStrategy", stage("timeout: 0s"), "timeout"),
	Entry(nil, "UpdateStrategy", stage("timeout: 1d"), "timeout"),
	Entry(nil, "UpdateStrategy", stage("timeout: 99999999999h"), "timeout"),
	Entry(nil, "SyncTarget", "deletionPolicy: Purge", "spec.deletionPolicy"),
	Entry(nil, "SyncTarget", "kubeconfigSecretRef: {name: x, namespace: other}", "kubeconfigSecretRef.namespace"),
	Entry(nil, "SyncTarget", "syncer: {resources: {limits: {cpu: '1e1.5'}}}", "limits.cpu"),
)

var _ = DescribeTable("A name may have 63 characters, and dots", func(kind, spec string) {
	name := "a." + strings.Repeat("b", 61)
	Expect(apply(kind, name, spec)).To(Succeed())
	Expect(apply(kind, name+"c", spec)).To(MatchError(ContainSubstring("metadata.name")))
},
	func(kind, _ string) string { return kind },
	Entry(nil, "SyncTarget", ""),
	Entry(nil, "Placement", "targetSelector: {}, sources: [{inline: x}]"),
	Entry(nil, "UpdateStrategy", "stages: [{name: prod-eu, labelSelector: {}, maxConcurrency: 100%, timeout: 1h30m}]"),
	Entry(nil, "UpdateRun", "placementName: shop"),
)

var _ = Describe("Changing", func() {
	It("a run is limited to started, skipTargets and supersedes", func() {
		Expect(apply("UpdateRun", "bare", "placementName: shop")).To(Succeed())
		Expect(Get[fleetv1.UpdateRun](ns, "bare")).To(And(HaveField("Spec.Started", BeNil()), HaveField("Status.ObservedGeneration", BeEquivalentTo(-1))))
		Expect(apply("UpdateRun", "bare", "placementName: shop, started: true, skipTargets: [a], supersedes: old")).To(Succeed())
		Expect(apply("UpdateRun", "bare", "placementName: other")).To(MatchError(ContainSubstring("spec.placementName")))

		for name, field := range map[string]string{"strategy": "strategyName: s", "index": "resourceSnapshotIndex: "} {
			refused := MatchError(ContainSubstring("spec." + strings.Split(field, ":")[0]))
			Expect(apply("UpdateRun", "bare", "placementName: shop, "+field+"1")).To(refused)
			Expect(apply("UpdateRun", name, "placementName: shop, "+field+"1")).To(Succeed())
			Expect(apply("UpdateRun", name, "placementName: shop, "+field+"2")).To(refused)
			Expect(apply("UpdateRun", name, "placementName: shop")).To(refused)
		}
	})

	It("a snapshot is refused", func() {
		const spec = "placementName: shop, index: 1, formatVersion: 1, digest: d, objectCount: 1, content: "
		Expect(apply("ResourceSnapshot", "shop-1", spec+"YQ==")).To(Succeed())
		Expect(apply("ResourceSnapshot", "shop-1", spec+"Yg==")).To(MatchError(ContainSubstring("cannot be changed")))
	})
})

var _ = Describe("The samples", func() {
	It("are accepted, and `kubectl get sluice` lists them", func() {
		ns.Kubectl(ctx, "apply", "-f", filepath.Join(controlplane.Root(), "config", "samples", "fleet_v1alpha1_synctarget.yaml"),
			"-f", filepath.Join(controlplane.Root(), "config", "samples", "fleet_v1alpha1_updaterun.yaml"))
		for _, name := range []string{"updatestrategy_guarded", "updatestrategy_checked", "updatewindow", "notifier"} {
			ns.Kubectl(ctx, "apply", "--dry-run=server", "-f", filepath.Join(controlplane.Root(), "config", "samples", "fleet_v1alpha1_"+name+".yaml"))
		}
		ns.Kubectl(ctx, "apply", "-k", filepath.Join(controlplane.Root(), "config", "samples"))
		Expect(strings.Fields(ns.Kubectl(ctx, "get", "sluice", "-o=jsonpath={.items[*].kind}"))).To(
			ConsistOf("SyncTarget", "Placement", "UpdateStrategy", "UpdateRun"))
	})
})
