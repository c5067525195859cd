//go:build tofu

package tofu_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	infrav1 "github.com/sluice-fleet/sluice/api/infrastructure/v1beta1"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/sandbox"
)

const addOn = `
apiVersion: v1
kind: ConfigMap
metadata: {name: add-on}
data:
  add-on.yaml: '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "add-on", "namespace": "default"}}'
---
apiVersion: fleet.sluice.dev/v1alpha1
kind: Placement
metadata: {name: add-on}
spec:
  runPolicy: Automatic
  targetSelector: {matchLabels: {env: prod}}
  sources: [{configMapRef: {name: add-on}}]
`

const clusterClass = `
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: CAPTClusterTemplate
metadata: {name: class}
spec: {template: {spec: {region: us-west-2, vpcTemplateRef: {name: vpc}}}}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta1
kind: CAPTControlPlaneTemplate
metadata: {name: class}
spec: {template: {spec: {workspaceTemplateRef: {name: eks}, applyPolicy: Automatic}}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata: {name: class}
spec:
  infrastructure: {templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta1, kind: CAPTClusterTemplate, name: class}}
  controlPlane: {templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta1, kind: CAPTControlPlaneTemplate, name: class}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: demo}
spec: {topology: {classRef: {name: class}, version: v1.33.0}}
`

func startWithClusterAPI(members int) *sandbox.Sandbox {
	GinkgoHelper()
	started, err := sandbox.Start(ctx, sandbox.Options{Dir: GinkgoT().TempDir(), Members: members, ClusterAPI: true, ControllerManager: true})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(started.Stop)
	return started
}

func applyText(n Namespace, text string) {
	GinkgoHelper()
	Expect(n.Cluster.Kubectl(ctx, text, "apply", "--namespace", n.Name, "--filename=-")).Error().NotTo(HaveOccurred())
}

// watchRevisions notes etcd's revision for when each target and apply was first seen "deleting" and "gone".
func watchRevisions(n Namespace) (revisionOf func(event string) int) {
	var revisions sync.Map
	for _, list := range []client.ObjectList{&fleetv1.SyncTargetList{}, &infrav1.WorkspaceTemplateApplyList{}} {
		watcher, err := n.Cluster.Client.Watch(ctx, list, client.InNamespace(n.Name))
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(watcher.Stop)
		go func() {
			for event := range watcher.ResultChan() {
				if object, isObject := event.Object.(client.Object); isObject && !object.GetDeletionTimestamp().IsZero() {
					revision, _ := strconv.Atoi(object.GetResourceVersion())
					revisions.LoadOrStore(object.GetName()+map[bool]string{false: " deleting", true: " gone"}[event.Type == watch.Deleted], revision)
				}
			}
		}()
	}
	return func(event string) int {
		GinkgoHelper()
		revision, seen := revisions.Load(event)
		Expect(seen).To(BeTrue(), event)
		return revision.(int)
	}
}

var _ = Describe("With Cluster API's manager", Ordered, ContinueOnFailure, func() {
	var first *sandbox.Sandbox
	var hub Namespace
	beAvailable := HaveField("Status.Conditions", ContainElement(And(HaveField("Type", clusterv1.AvailableCondition), HaveField("Status", BeEquivalentTo("True")))))
	everything := func(n Namespace) func() string {
		return func() string {
			return n.Kubectl(ctx, "get", "clusters,captclusters,captcontrolplanes,wtapply,synctargets,deliveries,deployments,jobs,roles,leases,secrets", "-o=name")
		}
	}

	BeforeAll(func() { first = startWithClusterAPI(1) })

	BeforeEach(func() {
		hub = NewNamespace(ctx, first.Hub)
		kubeconfig, err := os.ReadFile(first.Members[0].KubeconfigPath())
		Expect(err).NotTo(HaveOccurred())
		credentials := &corev1.Secret{ObjectMeta: hub.Meta("member"), Data: map[string][]byte{"kubeconfig": kubeconfig}}
		credentials.Labels = map[string]string{"clusterctl.cluster.x-k8s.io/move": ""}
		hub.Create(ctx, credentials, hub.Template("vpc", file("vpc", "1")+`
			output "vpc_id" { value = terraform_data.vpc.id }
			output "failure_domains" { value = ["b", "a"] }`))
		hub.Kubectl(ctx, "apply", "-f", filepath.Join(controlplane.Root(), "hack", "sandbox-control-plane.yaml"))
		DeferCleanup(func() {
			if CurrentSpecReport().Failed() {
				GinkgoWriter.Println(hub.Kubectl(ctx, "get", "clusters,captclusters,captcontrolplanes,wtapply", "-o=yaml"))
			}
		})
	})

	It("one apply gives a cluster with its add-on, clusterctl moves it, and one delete takes it down in order", func() {
		sample := filepath.Join(controlplane.Root(), "config", "samples", "eks", "cluster.yaml")
		applyText(hub, addOn)
		hub.Kubectl(ctx, "apply", "-f", sample)
		Eventually(Live[clusterv1.Cluster](hub, "demo")).Should(beAvailable)
		cluster := Get[clusterv1.Cluster](hub, "demo")
		Expect("https://" + cluster.Spec.ControlPlaneEndpoint.String()).To(Equal(strings.TrimSuffix(first.Members[0].Config.Host, "/")))
		Expect(cluster.Status.FailureDomains).To(HaveExactElements(HaveField("Name", "a"), HaveField("Name", "b")))
		liveAddOn := Live[corev1.ConfigMap](Namespace{Cluster: first.Members[0], Name: "default"}, "add-on")
		Eventually(liveAddOn).ShouldNot(BeNil())
		installed, _ := liveAddOn()
		outputs := func(n Namespace) func() string {
			return func() string { return n.Kubectl(ctx, "get", "wtapply", "-o=jsonpath={..outputs}") }
		}
		built := outputs(hub)()

		By("moving it to a second hub")
		hub.Kubectl(ctx, "patch", "synctarget/demo", "--type=merge", `--patch={"spec": {"deletionPolicy": "Delete"}}`)
		second := Namespace{Cluster: startWithClusterAPI(0).Hub, Name: hub.Name}
		clusterctl, err := controlplane.ClusterAPIProgram("clusterctl")
		Expect(err).NotTo(HaveOccurred())
		move := exec.CommandContext(ctx, clusterctl, "move", "--namespace", hub.Name, "--kubeconfig", first.Hub.KubeconfigPath(), "--to-kubeconfig", second.Cluster.KubeconfigPath())
		move.Env = []string{"CLUSTERCTL_DISABLE_VERSIONCHECK=true", "HOME=" + GinkgoT().TempDir()}
		output, err := move.CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s", output)
		Eventually(everything(hub)).Should(BeEmpty())
		hub = second
		Eventually(Live[clusterv1.Cluster](hub, "demo")).Should(beAvailable)
		hub.Kubectl(ctx, "wait", "--for=condition=Synced", "--timeout=2m", "wtapply", "--all")
		Expect(outputs(hub)()).To(Equal(built))
		Expect(files()).To(Equal(map[string]string{"vpc": "1"}))
		applyText(hub, addOn)
		Eventually(func() string {
			return hub.Kubectl(ctx, "get", "deliveries", `-o=jsonpath={..conditions[?(@.type=="Ready")].status}`)
		}).Should(Equal("True"))
		Expect(liveAddOn()).To(HaveField("UID", installed.UID))

		By("deleting it")
		revisionOf := watchRevisions(hub)
		hub.Kubectl(ctx, "delete", "--timeout=3m", "-f", sample)
		Eventually(everything(hub)).Should(Equal("secret/member\n"))
		Expect(files()).To(BeEmpty())
		Expect(revisionOf("demo gone")).To(BeNumerically("<", revisionOf("demo-control-plane deleting")))
		Expect(revisionOf("demo-control-plane gone")).To(BeNumerically("<", revisionOf("demo-vpc deleting")))
	})

	It("a ClusterClass builds both, and a new version reaches the control plane", func() {
		applyText(hub, clusterClass)
		Eventually(Live[clusterv1.Cluster](hub, "demo")).Should(beAvailable)
		version := func() string { return hub.Kubectl(ctx, "get", "captcontrolplanes", "-o=jsonpath={..status.version}") }
		Eventually(version).Should(Equal("v1.33.0"))
		hub.Kubectl(ctx, "patch", "cluster/demo", "--type=merge", `--patch={"spec": {"topology": {"version": "v1.34.1"}}}`)
		Eventually(version).Should(Equal("v1.34.1"))

		hub.Kubectl(ctx, "delete", "--timeout=3m", "cluster/demo")
		Eventually(everything(hub)).Should(Equal("secret/member\n"))
		Expect(files()).To(BeEmpty())
	})
})
