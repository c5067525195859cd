package e2e_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/runner/state"
	. "github.com/sluice-fleet/sluice/test/harness"
)

var (
	clusterAPIManager = flag.String("cluster-api-manager", "", "Cluster API's manager, built for this machine.")
	clusterAPICRDs    = flag.String("cluster-api-crds", "", "The folder of its CRDs.")
)

// The module needs no provider, and so no cloud.
const network = `
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: WorkspaceTemplate
metadata: {name: vpc}
spec:
  template:
    spec:
      runner: {memory: 256Mi}
      forProvider:
        module: |
          resource "terraform_data" "vpc" {}
          output "vpc_id" { value = "vpc-${terraform_data.vpc.id}" }
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: CAPTCluster
metadata: {name: demo}
spec: {region: us-west-2, vpcTemplateRef: {name: vpc}}`

const parent = `
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: demo}
spec:
  infrastructureRef: {apiGroup: infrastructure.cluster.x-k8s.io, kind: CAPTCluster, name: demo}`

var _ = It("provisions for a Cluster, takes it into the fleet, and destroys when it goes", func() {
	field := func(object, path string) string {
		return kubectl("-n", hub.Name, "get", object, "--output=jsonpath={"+path+"}")
	}
	apply(hub.Name, network)
	await(hub.Name, "captcluster/demo", "condition=WaitingForCluster")

	By("starting Cluster API after Sluice")
	startClusterAPI()
	apply(hub.Name, parent)
	await(hub.Name, "cluster/demo", "jsonpath={.status.initialization.infrastructureProvisioned}=true")
	Expect(field("captcluster/demo", ".metadata.ownerReferences[0].uid")).To(Equal(field("cluster/demo", ".metadata.uid")))
	Expect(field("captcluster/demo", ".status.vpcId")).To(MatchRegexp(`^vpc-[-0-9a-f]{36}$`))
	stateSecret := Get[corev1.Secret](hub, field("workspacetemplateapply/demo-vpc", ".status.stateSecretName"))
	Expect(state.ReadTofu(stateSecret)).To(HaveField("IDs", HaveKey("terraform_data.vpc")))

	By("joining through the Secret that a control plane provider would write")
	apply(hub.Name, fmt.Sprintf(`
apiVersion: v1
kind: Secret
metadata: {name: demo-kubeconfig, labels: {cluster.x-k8s.io/cluster-name: demo}}
type: cluster.x-k8s.io/secret
stringData: {value: %q}
---
apiVersion: fleet.sluice.dev/v1alpha1
kind: SyncTarget
metadata: {name: demo}`, kubeconfig("first")))
	await(hub.Name, "synctarget/demo", "condition=Ready")
	Expect(Get[fleetv1.SyncTarget](hub, "demo").Status.KubernetesVersion).To(HavePrefix("v1."))

	By("deleting the Cluster")
	changes, err := cluster.Client.Watch(ctx, &corev1.SecretList{}, client.InNamespace(hub.Name), client.MatchingFields{"metadata.name": stateSecret.Name})
	Expect(err).NotTo(HaveOccurred())
	defer changes.Stop()
	kubectl("-n", hub.Name, "delete", "cluster/demo", "--timeout", timeout.String())
	Expect(kubectl("-n", hub.Name, "get", "captclusters,workspacetemplateapplies", "--output=name")).To(BeEmpty())
	var last watch.Event
	Eventually(changes.ResultChan()).Should(Receive(&last, HaveField("Type", watch.Deleted)))
	Expect(state.ReadTofu(last.Object.(*corev1.Secret))).To(And(HaveField("Exists", true), HaveField("Empty", true)))
})

// startClusterAPI runs Cluster API's own manager beside the suite, so that it needs no image. It
// listens on no port, and so has no webhooks.
func startClusterAPI() {
	GinkgoHelper()
	kubectl("apply", "--server-side", "--filename", *clusterAPICRDs)
	DeferCleanup(func() { kubectl("delete", "--filename", *clusterAPICRDs, "--timeout", timeout.String()) })
	kubectl("wait", "--filename", *clusterAPICRDs, "--for=condition=Established", "--timeout", timeout.String())

	path := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	Expect(os.WriteFile(path, []byte(kubectl("config", "view", "--minify", "--flatten")), 0o600)).To(Succeed())
	cmd := command(*clusterAPIManager, "--namespace", hub.Name, "--webhook-port=-1", "--health-addr=0", "--diagnostics-address=0")
	cmd.Env, cmd.Stderr = append(os.Environ(), "KUBECONFIG="+path), GinkgoWriter
	start(cmd)
	// Only its manager can remove a Cluster's finalizer.
	DeferCleanup(func() { kubectl("-n", hub.Name, "delete", "clusters", "--all", "--timeout", timeout.String()) })
}
