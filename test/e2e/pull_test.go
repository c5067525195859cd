package e2e_test

import (
	"net"
	"os"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/internal/syncerpod"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var _ = Describe("Pull mode", func() {
	It("joins by the printed manifest under the restricted level, takes a release, and outlives a bad upgrade of its syncer", func() {
		kubectl("label", "--overwrite", "namespace", names.MemberNamespace, "pod-security.kubernetes.io/enforce=restricted")
		service := Get[corev1.Service](Namespace{Name: "default", Cluster: cluster}, "kubernetes")
		manifest := run("", filepath.Join(controlplane.Root(), "bin", "kubectl-sluice"), inContext([]string{
			"-n", hub.Name, "register", "a", "--pull", "--print", "--labels=mode=pull", "--hub-address", "https://" + net.JoinHostPort(service.Spec.ClusterIP, "443"),
		})...)
		apply(names.MemberNamespace, manifest)
		own := syncerpod.PullLabels(hub.Key("a")).String()
		DeferCleanup(func() {
			if CurrentSpecReport().Failed() {
				GinkgoWriter.Println(kubectl("-n", names.MemberNamespace, "logs", "--selector", own, "--prefix", "--tail=30", "--ignore-errors"))
			}
			kubectl(strings.Fields(syncerpod.RemoveCommand(hub.Key("a")))...)
		})
		await(hub.Name, "synctarget/a", "condition=Ready")
		release("one", healthy())
		awaitPhase("one", fleetv1.RunSucceeded)
		expectRunning("one")
		Expect(kubectl("-n", hub.Name, "get", "deployments,pods", "--output=name")).To(BeEmpty())

		sample, err := os.ReadFile(filepath.Join(controlplane.Root(), "config", "samples", "pull", "syncers.yaml"))
		Expect(err).NotTo(HaveOccurred())
		apply(hub.Name, `{"apiVersion": "fleet.sluice.dev/v1alpha1", "kind": "UpdateStrategy", "metadata": {"name": "careful"},
			"spec": {"onFailure": "Rollback", "stages": [{"name": "all", "labelSelector": {}, "timeout": "20s"}]}}`)
		rollSyncer := func(name, container string) {
			apply(hub.Name, strings.NewReplacer("syncer-default-", "syncer-"+hub.Name+"-", "image: registry.example.com/sluice:v1.2.3", container).Replace(string(sample)))
			hub.Create(ctx, &fleetv1.UpdateRun{ObjectMeta: hub.Meta(name), Spec: fleetv1.UpdateRunSpec{PlacementName: "syncers", StrategyName: "careful", Started: new(true)}})
		}
		syncers := func() string {
			return kubectl("-n", names.MemberNamespace, "get", "pods", "--selector", own, "--output=name")
		}
		first := syncers()
		rollSyncer("good", "image: "+*image+"\n              terminationMessagePolicy: FallbackToLogsOnError")
		awaitPhase("good", fleetv1.RunSucceeded)
		Eventually(syncers).ShouldNot(ContainSubstring(first))

		second := syncers()
		rollSyncer("bad", "image: "+*workloadImage)
		awaitPhase("bad", fleetv1.RunFailed)
		Expect(Get[fleetv1.UpdateRun](hub, "bad")).To(HaveCondition(fleetv1.StagedUpdateRunConditionSucceeded, "False", fleetv1.ReasonRolledBack))
		Eventually(syncers).Should(Equal(second))
	})
})
