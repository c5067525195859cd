//go:build upgrade

package upgrade_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/sandbox"
)

// The Placement shop goes through the gate, and the plugin releases it. settings is plain YAML, and
// has what else a snapshot stores: variables, overrides and health rules.
const hubObjects = `
apiVersion: fleet.sluice.dev/v1alpha1
kind: UpdateStrategy
metadata: {name: gated}
spec:
  stages:
  - {name: canary, labelSelector: {matchLabels: {env: canary}}, afterStageTasks: [{type: Approval}]}
  - {name: prod, labelSelector: {}}
---
apiVersion: fleet.sluice.dev/v1alpha1
kind: Placement
metadata: {name: settings}
spec:
  defaultNamespace: app
  targetSelector: {}
  sources:
  - inline: |
      {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {cluster: "${target.name}", size: small}}
      ---
      {apiVersion: v1, kind: Secret, metadata: {name: settings}, stringData: {key: value}}
  overrides:
  - targetSelector: {matchLabels: {env: prod}}
    patches: [{target: {kind: ConfigMap}, patch: "data: {size: large}"}]
  healthRules:
  - {group: "", kind: ConfigMap, healthy: "has(self.data.size)"}
`

// shop has a ConfigMap for each version, so that every release and rollback must prune.
func shop(version int) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:%[1]d"}]}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: version-%[1]d}}`, version)
}

// vpc needs no provider. Its one resource appends a line to a file, and its destroy deletes the file.
const vpc = `
resource "terraform_data" "vpc" {
  provisioner "local-exec" { command = "echo created >> %[1]s" }
  provisioner "local-exec" {
    when    = destroy
    command = "rm %[1]s"
  }
}
output "vpc_id" { value = terraform_data.vpc.id }`

var _ = Describe("An upgrade in place", func() {
	for _, release := range releases() {
		Context("from release "+release.image(), Ordered, func() { describeUpgrade(release) })
	}
})

func describeUpgrade(release build) {
	var (
		ctx     = context.Background()
		f       *fleet
		vpcFile string
		// These are the metrics that the release and the checkout have exported.
		releasedSeries, upgradedSeries []string
	)
	must := func(plugin build, input string, args ...string) string {
		GinkgoHelper()
		text, err := f.sluice(ctx, plugin, input, args...)
		Expect(err).NotTo(HaveOccurred(), text)
		return text
	}
	// rollOutSettings also shows that the manager and both syncers have started, and have read the inventory.
	rollOutSettings := func(name string) {
		GinkgoHelper()
		f.hub.Create(ctx, &fleetv1.UpdateRun{ObjectMeta: f.hub.Meta(name), Spec: fleetv1.UpdateRunSpec{PlacementName: "settings", Started: new(true)}})
		Expect(f.awaitSuccess(name).Status.ResourceSnapshotIndexUsed).To(BeEquivalentTo(1), "unchanged content keeps its snapshot")
	}
	expectVersion := func(member Namespace, version int) {
		GinkgoHelper()
		Expect(imageOn(member)).To(Equal(fmt.Sprint("web:", version)))
		Expect(matches(`configmap/(version-\d)`, member.Kubectl(ctx, "get", "configmaps", "-o=name"))).To(ConsistOf(fmt.Sprint("version-", version)))
	}
	liveCluster := func() (*infrav1.CAPTCluster, error) { return Live[infrav1.CAPTCluster](f.hub, "demo")() }

	BeforeAll(func() {
		f, vpcFile = startFleet(ctx, release), filepath.Join(GinkgoT().TempDir(), "vpc")
		Eventually(f.box.Pods.ReadyProgram).WithArguments(sandbox.Manager).Should(Equal(release.path("bin", "manager")))

		By("letting the release store snapshots, inventories, a run at a gate, and OpenTofu state")
		f.hub.Create(ctx, f.hub.Template("vpc", fmt.Sprintf(vpc, vpcFile)), f.hub.Parent("demo", "demo"), f.hub.CAPTCluster("demo", "vpc"))
		Expect(f.box.Hub.Kubectl(ctx, hubObjects, "apply", "--namespace", f.hub.Name, "-f", "-")).Error().NotTo(HaveOccurred())
		rollOutSettings("settings-1")
		must(release, shop(1), "release", "shop", "-f", "-", "--strategy=gated", "--default-namespace=app", "--start")
		f.awaitGate("shop-1")
		must(release, "", "approve", "shop-1")
		f.awaitSuccess("shop-1")
		must(release, shop(2), "release", "shop", "-f", "-", "--start")
		f.awaitGate("shop-2")
		Eventually(liveCluster).Should(HaveCondition(infrav1.ReadyCondition, "True", infrav1.ReasonReady))
		releasedSeries = f.series(ctx)
	})

	JustAfterEach(func() {
		if f != nil && CurrentSpecReport().Failed() {
			GinkgoWriter.Println(f.hub.Kubectl(ctx, "get", "sluice,captclusters,wtapply,jobs", "-o=wide"))
			f.printLogs()
		}
	})

	It("of the manager alone writes nothing to a member", func() {
		before := f.memberWrites(ctx)
		f.upgrade(ctx, release)
		rollOutSettings("settings-2")
		Expect(f.memberWrites(ctx)).To(Equal(before))
	})

	It("leaves the old plugin and the old syncers working", func() {
		must(release, "{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}", "release", "extra", "-f", "-", "--default-namespace=app")
		diff, err := f.sluice(ctx, release, "", "diff", "extra-1")
		Expect(err).To(HaveField("ExitCode()", 1))
		Expect(diff).To(ContainSubstring("create ConfigMap app/extra"))
		must(release, "", "start", "extra-1")
		f.awaitSuccess("extra-1")
		Expect(f.prod.Exists(&corev1.ConfigMap{ObjectMeta: f.prod.Meta("extra")})()).To(BeTrue())
		Expect(must(release, "", "status", "shop-2")).To(ContainSubstring("needs approval"))
		Expect(must(release, "", "history", "shop")).To(And(ContainSubstring("shop-1"), ContainSubstring("shop-2")))
		Expect(must(release, "", "fleet")).To(And(ContainSubstring("member-1"), ContainSubstring("member-2")))
	})

	It("of the syncers writes nothing to a member", func() {
		before := f.memberWrites(ctx)
		versions := func() string {
			const path = "-o=jsonpath={.items[*].metadata.resourceVersion}"
			return f.canary.Kubectl(ctx, "get", "deployments,services", path) + " " + f.prod.Kubectl(ctx, "get", "deployments,services", path)
		}
		versionsBefore := versions()
		f.upgrade(ctx, checkout)
		rollOutSettings("settings-3")
		Expect(f.memberWrites(ctx)).To(Equal(before))

		By("having each syncer put back an object of shop, which shows that it has reconciled that too")
		for member, name := range map[Namespace]string{f.canary: "version-2", f.prod: "version-1"} {
			deleted := &corev1.ConfigMap{ObjectMeta: member.Meta(name)}
			member.Delete(ctx, deleted)
			Eventually(member.Exists(deleted)).Should(BeTrue())
		}
		Expect(versions()).To(Equal(versionsBefore))
	})

	It("corrects drift with the old snapshot's variables and overrides", func() {
		Expect(Get[corev1.ConfigMap](f.prod, "settings").Data).To(Equal(map[string]string{"cluster": "member-2", "size": "large"}))
		f.prod.Delete(ctx, &corev1.ConfigMap{ObjectMeta: f.prod.Meta("settings")})
		Eventually(Live[corev1.ConfigMap](f.prod, "settings")).Should(HaveField("Data", Equal(map[string]string{"cluster": "member-2", "size": "large"})))
	})

	It("finishes the run that waited at a gate, and prunes by the old inventory", func() {
		f.awaitGate("shop-2")
		upgradedSeries = f.series(ctx)
		must(release, "", "approve", "shop-2")
		f.awaitSuccess("shop-2")
		expectVersion(f.prod, 2)
	})

	It("rolls back to the old snapshot", func() {
		must(checkout, "", "rollback", "shop")
		f.awaitGate("shop-3")
		must(checkout, "", "approve", "shop-3")
		Expect(f.awaitSuccess("shop-3").Status.ResourceSnapshotIndexUsed).To(BeEquivalentTo(1))
		expectVersion(f.canary, 1)
		expectVersion(f.prod, 1)
	})

	It("runs no OpenTofu by itself, and destroys from the old state", func() {
		f.hub.PatchAndAwait(ctx, f.hub.Apply("demo-vpc", ""), `{"spec": {"approvedPlan": "none"}}`)
		Expect(f.hub.Record("demo-vpc")()).To(HaveField("Run", BeNil()))
		Expect(f.hub.Kubectl(ctx, "get", "jobs", "-o=jsonpath={.items[*].spec.template.spec.containers[0].image}")).To(Equal(release.image()))
		Expect(os.ReadFile(vpcFile)).To(BeEquivalentTo("created\n"))
		Expect(liveCluster()).To(HaveCondition(infrav1.ReadyCondition, "True", infrav1.ReasonReady))

		f.hub.Delete(ctx, f.hub.CAPTCluster("demo", ""))
		Eventually(f.hub.Exists(f.hub.CAPTCluster("demo", ""))).Should(BeFalse())
		Expect(vpcFile).NotTo(BeAnExistingFile())
		Expect(f.hub.Exists(f.hub.StateSecret("demo-vpc"))()).To(BeFalse())
	})

	It("has exported each of the release's metrics, with the same labels", func() {
		Expect(append(upgradedSeries, f.series(ctx)...)).To(ContainElements(releasedSeries))
	})
}
