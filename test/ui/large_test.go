//go:build ui

package ui_test

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chromedp/chromedp"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	controlplanev1 "github.com/sluice-fleet/sluice/api/controlplane/v1beta1"
	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/names"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var clusterCount = flag.Int("clusters", 60, "How many clusters the large fleet has. It must be a multiple of 20.")

var (
	apps = strings.Fields("api-gateway auth backup billing cart catalog cert-manager checkout coredns dashboards external-dns fluent-bit ingress " +
		"inventory kyverno mailer metrics-server node-exporter orders payments prometheus redis search shop storage-driver")
	regions = strings.Fields("ap-east ap-south ca-central eu-central eu-north eu-west me-south sa-east us-east us-west")
)

func shopName(i int) string { return fmt.Sprintf("store-%04d", i) }

// store creates an object with its status, as its controller would have left it. This hub has no manager.
func store(object client.Object, setStatus func(now time.Time)) error {
	if err := hub.Cluster.Client.Create(ctx, object); err != nil {
		return err
	}
	setStatus(time.Now())
	return hub.Cluster.Client.Status().Update(ctx, object)
}

func digestOf(index int) string { return fmt.Sprintf("sha256:%064d", index) }

func isLost(i int) bool { return i%250 == 37 }

// storeCluster makes a few of each hundred lost, drifted or failed, and gives a third the shop's second release.
func storeCluster(i int) error {
	target := &fleetv1.SyncTarget{ObjectMeta: hub.Meta(shopName(i))}
	target.Labels = map[string]string{"region": regions[i%len(regions)], "env": map[bool]string{true: "canary", false: "prod"}[i < *clusterCount/20]}
	ready := conditions.True(fleetv1.ReasonReady, "the syncer runs and reaches the cluster")
	if isLost(i) {
		ready = conditions.False(fleetv1.ReasonHeartbeatLost, "no heartbeat for 1m30s")
	}
	err := store(target, func(now time.Time) {
		conditions.For(&target.Status.Conditions, 1, now).Set(fleetv1.SyncTargetConditionReady, ready)
	})
	for column, app := range apps {
		delivery := &fleetv1.Delivery{ObjectMeta: hub.Meta(names.Delivery(app, target.Name)), Spec: fleetv1.DeliverySpec{PlacementName: app, TargetName: target.Name, RunName: app + "-1"}}
		delivery.Labels = map[string]string{fleetv1.PlacementLabel: app, fleetv1.TargetLabel: target.Name}
		index, report := 1, conditions.True(fleetv1.ReasonReady, "12 objects healthy")
		if app == "shop" && i < *clusterCount/3 {
			index, delivery.Spec.RunName = 2, "shop-2"
		}
		if (i*7+column)%2500 == 40 {
			report = conditions.False(fleetv1.ReasonObjectFailed, "Deployment %s/%[1]s has exceeded its progress deadline; pod %[1]s-7d9c: ImagePullBackOff", app)
		}
		delivery.Spec.ResourceSnapshotIndex, delivery.Spec.ResourceSnapshotDigest = int32(index), digestOf(index)
		err = errors.Join(err, store(delivery, func(now time.Time) {
			w := conditions.For(&delivery.Status.Conditions, 1, now)
			w.Set(fleetv1.DeliveryConditionApplied, conditions.True(fleetv1.ReasonApplied, "snapshot %d is applied", index))
			w.Set(fleetv1.DeliveryConditionHealthy, report)
			if w.Set(fleetv1.DeliveryConditionReady, report); report.IsFalse() {
				w.Set(fleetv1.DeliveryConditionStalled, conditions.True(report.Reason, "%s", report.Message))
			} else if app == "coredns" && i%40 == 12 {
				w.Set(fleetv1.DeliveryConditionDrifted, conditions.True("Drifted", "ConfigMap kube-system/coredns differs in .data.Corefile"))
			}
		}))
	}
	return err
}

func storePlacements() {
	GinkgoHelper()
	for column, app := range apps {
		placement := &fleetv1.Placement{ObjectMeta: hub.Meta(app), Spec: fleetv1.PlacementSpec{Sources: []fleetv1.Source{
			{Chart: &fleetv1.ChartSource{Repository: "https://charts.example.com", Name: app, Version: "*"}},
		}}}
		Expect(store(placement, func(now time.Time) {
			placement.Status.LastRelease = &fleetv1.Release{
				RunName: app + "-1", InitializedTime: metav1.NowMicro(), ResourceSnapshotIndex: 1, ResourceSnapshotDigest: digestOf(1), Version: fmt.Sprintf("%d.%d.%d", 1+column%4, column%13, column%3),
			}
			conditions.For(&placement.Status.Conditions, 1, now).Set(fleetv1.PlacementConditionUpToDate, conditions.True(fleetv1.ReasonUpToDate, "every cluster has the last release"))
		})).To(Succeed())
	}
}

// storeRun makes one that is a third of the way through.
func storeRun() {
	GinkgoHelper()
	n, run := *clusterCount, &fleetv1.UpdateRun{ObjectMeta: hub.Meta("shop-2"), Spec: fleetv1.UpdateRunSpec{PlacementName: "shop", Started: new(true)}}
	Expect(store(run, func(now time.Time) {
		run.Status = fleetv1.UpdateRunStatus{
			Phase: fleetv1.RunRunning, Message: "stage half: updating", Progress: fmt.Sprintf("%d/%d", n/4, n), InitializedTime: new(metav1.NowMicro()),
			ResourceSnapshotIndexUsed: 2, ResourceSnapshotDigestUsed: digestOf(2), VersionUsed: "4.11.0", StrategyUsed: &fleetv1.UpdateStrategySpec{},
		}
		conditions.For(&run.Status.Conditions, 1, now).Set(fleetv1.StagedUpdateRunConditionInitialized, conditions.True("Initialized", ""))
		bounds := []int{0, n / 20, n / 2, n}
		for s, name := range []string{"canary", "half", "rest"} {
			stage := fleetv1.StageStatus{StageName: name}
			for i := bounds[s]; i < bounds[s+1]; i++ {
				cluster := fleetv1.ClusterStatus{ClusterName: shopName(i), Phase: fleetv1.ClusterPending}
				switch stage.Counts.Total++; {
				case i < n/4:
					cluster.Phase, stage.StartTime = fleetv1.ClusterSucceeded, new(metav1.Now())
					stage.Counts.Succeeded++
				case i < n/3:
					cluster.Phase, cluster.StartTime = fleetv1.ClusterUpdating, new(metav1.NowMicro())
					stage.Counts.Updating++
				default:
					stage.Counts.Pending++
				}
				stage.Clusters = append(stage.Clusters, cluster)
			}
			run.Status.StagesStatus = append(run.Status.StagesStatus, stage)
			run.Status.StrategyUsed.Stages = append(run.Status.StrategyUsed.Stages, fleetv1.Stage{Name: name})
		}
	})).To(Succeed())
}

// storeInfrastructure makes it look as if Sluice had built the first cluster, and held a plan for its VPC.
func storeInfrastructure() {
	GinkgoHelper()
	vpc, plane, held := hub.CAPTCluster("network", "vpc"), hub.ControlPlane("eks", "eks", &clusterv1.Cluster{ObjectMeta: hub.Meta(shopName(0))}), hub.Apply("network-vpc", "vpc")
	vpc.OwnerReferences = []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: "Cluster", Name: shopName(0), UID: "parent"}}
	plane.OwnerReferences, held.Labels = vpc.OwnerReferences, map[string]string{infrav1.CAPTClusterLabel: vpc.Name}
	Expect(errors.Join(store(vpc, func(now time.Time) {
		vpc.Status.VPCID = "vpc-0a1b2c3d"
		conditions.For(&vpc.Status.Conditions, 1, now).Set(infrav1.ReadyCondition, conditions.True("Ready", "the VPC exists"))
	}), store(plane, func(now time.Time) {
		plane.Status.Version = "v1.34.0"
		conditions.For(&plane.Status.Conditions, 1, now).Set(controlplanev1.AvailableCondition, conditions.True("Available", "the control plane exists"))
	}), store(held, func(time.Time) {
		held.Status.PendingPlan = &infrav1.Plan{
			ID: "p0123456789abcdef", Summary: "1 to replace", Changes: []infrav1.PlannedChange{{Address: "aws_vpc.this", Action: infrav1.ChangeReplace, Attributes: []string{"cidr_block"}}},
			Text: "  # aws_vpc.this must be replaced\n-/+ resource \"aws_vpc\" \"this\" {\n      ~ cidr_block = \"10.0.0.0/16\" -> \"10.1.0.0/16\"\n    }\n",
		}
	}))).To(Succeed())
}

var _ = Describe("A large fleet", func() {
	It("is grouped, filtered and paged, and shows held plans", func() {
		hub = NewNamespace(ctx, StartHub(ctx))
		storePlacements()
		storeRun()
		storeInfrastructure()
		lost := 0 // They are all in one region.
		var group errgroup.Group
		group.SetLimit(16)
		for i := range *clusterCount {
			if isLost(i) {
				lost++
			}
			group.Go(func() error { return storeCluster(i) })
		}
		Expect(group.Wait()).To(Succeed())
		rows := func(t tab) func() (int, error) {
			return func() (int, error) { return evaluate[int](t, `document.querySelectorAll(".matrix tbody tr").length`) }
		}

		began := time.Now()
		t := open(serve(hub.Cluster.KubeconfigPath()))
		Eventually(rows(t), 3*time.Minute).Should(Equal(len(regions)))
		AddReportEntry("from the launch, and the browser's, to the first view", time.Since(began).String())
		t.shows("main", "Plan network-vpc", "NotReady store-0037", "Drifted coredns on store-0012", fmt.Sprintf("⊘ %d not ready", lost))
		t.look("large-fleet")
		measure(t, "grouped", "")
		measure(t, "not grouped", "?group=-")

		t.press("#table", "Next →")
		t.shows("#table", "← Previous")
		t.look("large-fleet-ungrouped")
		t.visit("")
		t.press("#table", "eu-west")
		t.shows("#table", fmt.Sprintf("%d of %d clusters", *clusterCount/len(regions), *clusterCount))
		t.visit("")
		t.shows("#table", "eu-west")
		// Unlike a keyboard, chromedp types the slash too, though the page has taken it as a shortcut.
		t.do(chromedp.KeyEvent("/\bshop store-0005"))
		t.shows(".matrix", "Cluster shop store-0005 ✓ Healthy4.11.0")
		t.do(chromedp.Reload())
		Eventually(rows(t)).Should(Equal(1))
		t.do(chromedp.KeyEvent("/\b a=b=c "))
		t.shows("#table", "is not a label selector")

		t.visit("/runs/shop-2")
		t.shows("#trouble", "Updating")
		t.look("large-run")
		t.visit("/placements/coredns")
		t.shows("main", "Drifted", "https://charts.example.com coredns")
		t.look("large-placement")
		t.visit("/clusters/" + shopName(0))
		t.shows("#infrastructure", "vpc-0a1b2c3d", "v1.34.0", "10.1.0.0/16")
		t.look("large-cluster")
		t.visit("/plans/network-vpc")
		t.act("Approve plan", "1 to replace")
		Expect(Get[infrav1.WorkspaceTemplateApply](hub, "network-vpc").Spec.ApprovedPlan).To(Equal("p0123456789abcdef"))
	})
})

// measure reports how soon the fleet's page is painted, and how soon a change is. It fails only on the page's size.
func measure(t tab, name, query string) {
	GinkgoHelper()
	const repeats = 10
	painted := func(condition string) {
		must(evaluate[bool](t, `new Promise((resolve) => { const poll = () => requestAnimationFrame(() => (%s) ? requestAnimationFrame(() => resolve(true)) : poll()); poll(); })`, condition))
	}
	var views, changes []time.Duration
	for i := range repeats {
		began := time.Now()
		t.visit(query)
		painted(`document.querySelector(".matrix")`)
		views, began = append(views, time.Since(began)), time.Now()
		hub.Patch(ctx, &fleetv1.SyncTarget{ObjectMeta: hub.Meta(shopName(1))}, fmt.Sprintf(`{"spec":{"suspend":%t}}`, i%2 == 0))
		painted(fmt.Sprintf(`document.getElementById("attention").textContent.includes("is suspended") === %t`, i%2 == 0))
		changes = append(changes, time.Since(began))
	}
	size := must(evaluate[int](t, `(async () => {
		const response = await fetch("/api" + location.pathname + location.search, {headers: {Authorization: "Bearer " + localStorage.token}});
		const reader = response.body.getReader();
		let size = 0;
		for (let last = 0; last !== 10; ) { const {value} = await reader.read(); size += value.length; last = value.at(-1); }
		await reader.cancel();
		return performance.getEntries().filter((entry) => !entry.name.includes("/api/")).reduce((sum, entry) => sum + (entry.transferSize ?? 0), size);
	})()`))
	slices.Sort(views)
	slices.Sort(changes)
	AddReportEntry(name, fmt.Sprintf("first view: %v, at most %v, %d KB; a change: %v, at most %v", views[repeats/2], views[repeats-1], size/1000, changes[repeats/2], changes[repeats-1]))
	Expect(size).To(BeNumerically("<", 300_000))
}
