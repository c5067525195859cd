//go:build pull

package pull_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/sandbox"
)

func printManifest(args ...string) string {
	GinkgoHelper()
	return must(tryRegister(append([]string{"--pull", "--print"}, args...)...))
}

func install(member *controlplane.Cluster, manifest string) {
	GinkgoHelper()
	must(member.Kubectl(ctx, manifest, "apply", "-f", "-"))
}

var _ = Describe("Registering", Label("pull"), func() {
	It("prints a manifest that joins one cluster, for which the hub has no pod and no credential", func() {
		manifest := printManifest()
		Eventually(liveTarget).Should(HaveCondition(ready, "False", fleetv1.ReasonWaitingForSyncer))
		install(edge.Cluster, manifest)
		Eventually(liveTarget).Should(And(HaveCondition(ready, "True", fleetv1.ReasonReady), HaveField("Annotations", HaveKey(fleetv1.ClusterUIDAnnotation))))
		status := must(liveTarget()).Status
		Expect(status.Conditions).NotTo(ContainElement(HaveField("Type", fleetv1.SyncTargetConditionDeploymentReady)))
		Expect(status.SyncerVersion).NotTo(BeEmpty())
		Expect(status.TokenExpirationTime.Time).To(BeTemporally("~", time.Now().Add(month), time.Hour))
		Expect(strings.Fields(hub.Kubectl(ctx, "get", "deployments,secrets", "-o=name"))).To(ConsistOf("secret/" + names.TargetKey(target)))
		ship(app("one"))

		By("applying it to a second cluster")
		second := box.PullSyncer("member-2", hub.Key(target))
		install(box.Members[1], manifest)
		Eventually(second.Log).Should(ContainSubstring("but the SyncTarget is cluster"))
		Eventually(liveTarget).Should(HaveCondition(fleetv1.SyncTargetConditionSyncerRefused, "True", fleetv1.ReasonWrongCluster))
		Expect(second.IsReady()).To(BeFalse())
		ship(app("two"))
		Expect(Namespace{Name: hub.Name, Cluster: box.Members[1]}.Exists(&corev1.ConfigMap{ObjectMeta: edge.Meta("app")})()).To(BeFalse())
		Expect(tryRegister("--from-context", "member-2")).Error().To(MatchError(ContainSubstring("registered from another cluster")))
		Expect(tryRegister("--from-context", "member-2", "--pull=false")).Error().To(MatchError(ContainSubstring("registered from another cluster")))
	})

	It("names a wrong address or CA in the log, and is mended by registering again", func() {
		register()
		ship(app("one"))
		versions := appVersions()
		for address, cause := range map[string]string{"https://127.0.0.1:1": "does not answer", box.Members[1].Config.Host: "does not have the hub's certificate"} {
			log := logFromNow()
			install(edge.Cluster, printManifest("--hub-address", address))
			Eventually(log).Should(ContainSubstring(address + " " + cause))
		}
		register()
		Expect(appVersions()).To(Equal(versions))
		ship(app("two"))
	})

	It("says where to look when the syncer does not come up", func() {
		Expect(tryRegister("--pull", "--from-context", "member-1", "--hub-address", "https://127.0.0.1:1", "--timeout=4s")).Error().To(
			MatchError(ContainSubstring("logs --namespace sluice-inventory deployment/" + syncer.Deployment.Name)))
	})

	It("grants no more than --cluster-role, and does not widen that when it is repeated", func() {
		must(edge.Cluster.Kubectl(ctx, "", "create", "clusterrole", hub.Name, "--verb=*", "--resource=configmaps"))
		must(edge.Cluster.Kubectl(ctx, "", "create", "namespace", hub.Name))
		must(tryRegister("--pull", "--from-context", "member-1", "--cluster-role", hub.Name))
		ship("{apiVersion: v1, kind: ConfigMap, metadata: {name: app}}")
		Expect(copies()).To(HaveLen(2))
		release(app("one"), "")
		Eventually(liveDelivery).Should(HaveCondition(fleetv1.DeliveryConditionApplied, "False", fleetv1.ReasonApplyFailed, "forbidden"))
		Expect(tryRegister("--from-context", "member-1")).Error().To(MatchError(ContainSubstring("grants " + hub.Name)))
	})

	It("takes the longest names", func() {
		name := strings.Repeat("n", validation.DNS1123LabelMaxLength-len(names.Syncer("")))
		must(box.Plugin(ctx, "register", name, "--namespace", hub.Name, "--pull", "--from-context", "member-1"))
		ship(app("one"))
		own.Kubectl(ctx, "delete", "deployment", names.PullSyncer(hub.Name, name))
	})

	DescribeTable("refuses, and stores nothing", func(message string, args ...string) {
		Expect(tryRegister(args...)).Error().To(MatchError(ContainSubstring(message)))
		Expect(hub.Kubectl(ctx, "get", "synctargets,secrets", "-o=name")).To(BeEmpty())
	},
		Entry(nil, "need --pull", "--print"),
		Entry(nil, "need --pull", "--from-context=member-1", "--hub-address=https://127.0.0.1:1"),
		Entry(nil, "leave out it or --from-context", "--pull", "--print", "--from-context=member-1"),
		Entry(nil, "use --hub-address", "--pull", "--print", "--address=https://127.0.0.1:1"),
		Entry(nil, "--hub-address must be a URL", "--pull", "--print", "--hub-address=http://127.0.0.1:1"),
		Entry(nil, "must verify the hub with TLS", "--pull", "--print", "--insecure-skip-tls-verify"),
		Entry(nil, "no-such-role", "--pull", "--from-context=member-1", "--cluster-role=no-such-role"),
	)
})

var _ = Describe("A target", Label("pull"), func() {
	It("goes from Push to Pull and back with no write to its objects, though the syncer on it has lost the hub", func() {
		must(tryRegister("--from-context", "member-1"))
		ship(app("one"))
		versions := appVersions()
		isWatched := func() {
			GinkgoHelper()
			Expect(appVersions()).To(Equal(versions))
			deleteApp()
			Eventually(Live[corev1.Secret](edge, "app")).ShouldNot(BeNil())
			Eventually(appValue).Should(Equal("one"))
			versions = appVersions()
		}

		register()
		Expect(hub.Kubectl(ctx, "get", "deployments", "-o=name")).To(BeEmpty())
		Eventually(copies).Should(HaveLen(2))
		isWatched()

		token := string(credentials().Data["token"])
		cutLink()
		must(tryRegister("--from-context", "member-1", "--pull=false"))
		Expect(syncer.Log()).To(ContainSubstring("Stopped all work"), "it stops before the other begins")
		Expect(copies()).To(BeEmpty())
		log := logFromNow()
		isWatched()
		Expect(log()).NotTo(ContainSubstring("Put back"))
		Eventually(readLeaseWith).WithArguments(token).ShouldNot(Succeed())
		Expect(must(liveTarget()).Status).To(And(HaveField("TokenExpirationTime", BeNil()), HaveField("SyncerImage", BeEmpty())))
	})
})

var _ = Describe("Upgrades", Label("pull"), func() {
	BeforeEach(func() {
		register()
		ship(app("one"))
	})

	It("roll the syncers with the sample Placement", func() {
		sample := must(os.ReadFile(filepath.Join(controlplane.Root(), "config", "samples", "pull", "syncers.yaml")))
		old := syncer.PID()
		must(box.Hub.Kubectl(ctx, strings.ReplaceAll(string(sample), "syncer-default-", "syncer-"+hub.Name+"-"), "apply", "--namespace", hub.Name, "-f", "-"))
		hub.Patch(ctx, must(liveTarget()), `{"metadata":{"labels":{"mode":"pull"}}}`)
		hub.Create(ctx, &fleetv1.UpdateRun{ObjectMeta: hub.Meta("syncers"), Spec: fleetv1.UpdateRunSpec{PlacementName: "syncers", Started: new(true)}})
		awaitPhase("syncers", fleetv1.RunSucceeded)
		Expect(syncer.PID()).NotTo(BeElementOf(0, old))
		Expect(Get[appsv1.Deployment](own, syncer.Deployment.Name).Spec.Template.Spec.Containers).To(
			HaveExactElements(And(HaveField("Image", HaveSuffix(":v1.2.3")), HaveField("Args", ContainElement("--pull")))))
		ship(app("two"))

		By("deleting the Placement")
		hub.Patch(ctx, &fleetv1.Placement{ObjectMeta: hub.Meta("syncers")}, `{"spec":{"deletionPolicy":"Delete"}}`)
		hub.Kubectl(ctx, "delete", "placement", "syncers", "--timeout=1m")
		ship(app("three"))
	})

	It("have a syncer name what it is too old for", func() {
		hub.Patch(ctx, must(liveDelivery()), `{"spec":{"state":"Absent","requiredFeatures":["SomethingNew"]}}`)
		Eventually(liveDelivery).Should(HaveCondition(fleetv1.DeliveryConditionStalled, "True", fleetv1.ReasonSyncerTooOld,
			fmt.Sprintf("syncer %s is too old for SomethingNew", must(liveTarget()).Status.SyncerVersion)))
		Expect(appValue()).To(Equal("one"))
	})

	It("have a syncer wait for a hub that is older", func() {
		Expect(box.Pods.Signal(sandbox.Manager, syscall.SIGSTOP)).To(Succeed())
		resume := sync.OnceFunc(func() { Expect(box.Pods.Signal(sandbox.Manager, syscall.SIGCONT)).To(Succeed()) })
		DeferCleanup(resume)
		versions := appVersions()
		hub.Kubectl(ctx, "annotate", "--overwrite", "lease", names.Syncer(target), "fleet.sluice.dev/pull-protocol=0")
		Eventually(syncer.Log).Should(ContainSubstring("upgrade the hub before its syncers"))
		Eventually(Live[coordinationv1.Lease](hub, names.Syncer(target))).Should(HaveField("Annotations", ContainElement(fleetv1.ReasonHubTooOld)))
		Expect(appVersions()).To(Equal(versions))

		resume()
		ship(app("two"))
	})
})
