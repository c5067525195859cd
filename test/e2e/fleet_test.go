package e2e_test

import (
	"fmt"
	"net"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	. "github.com/sluice-fleet/sluice/test/harness"
)

// kubeconfig makes a token as docs/clusters.md says, for the address at which pods reach this cluster.
func kubeconfig(token string) string {
	GinkgoHelper()
	service := Get[corev1.Service](Namespace{Name: "default", Cluster: cluster}, "kubernetes")
	return run("", script("member-kubeconfig.sh"), *kubeContext, hub.Name+"-"+token, "https://"+net.JoinHostPort(service.Spec.ClusterIP, "443"))
}

// register returns once each of the SyncTargets is Ready.
func register(targets ...string) {
	GinkgoHelper()
	credentials := map[string]string{"value": kubeconfig("first")}
	for _, name := range targets {
		hub.Create(ctx, &corev1.Secret{ObjectMeta: hub.Meta(name + "-kubeconfig"), StringData: credentials}, &fleetv1.SyncTarget{ObjectMeta: hub.Meta(name)})
	}
	for _, name := range targets {
		await(hub.Name, "synctarget/"+name, "condition=Ready")
	}
}

// app is a Deployment of two pods that pass the restricted level.
type app struct {
	image, pullPolicy string
	// gated keeps the pods from starting, and so a cluster in flight, until openGate.
	gated           bool
	deadlineSeconds int
}

func (a app) manifest(version string) string {
	gates := "[]"
	if a.gated {
		gates = "[{name: example.com/gate}]"
	}
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  progressDeadlineSeconds: %d
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web, version: %s}}
    spec:
      schedulingGates: %s
      terminationGracePeriodSeconds: 1
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
      - name: web
        image: %s
        imagePullPolicy: %s
        securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}`, a.deadlineSeconds, version, gates, a.image, a.pullPolicy)
}

func healthy() app {
	return app{image: *workloadImage, pullPolicy: "IfNotPresent", deadlineSeconds: 600}
}

func gated() app {
	a := healthy()
	a.gated = true
	return a
}

// release rolls the app out to every SyncTarget, one at a time.
func release(name string, a app) {
	GinkgoHelper()
	releaseSource(name, fmt.Sprintf("inline: %q", a.manifest(name)))
}

func releaseSource(name, source string) {
	GinkgoHelper()
	releaseWith(name, "sources: [{"+source+"}]")
}

// releaseWith takes fields of the Placement's spec.
func releaseWith(name, fields string) {
	GinkgoHelper()
	apply(hub.Name, fmt.Sprintf(`
apiVersion: fleet.sluice.dev/v1alpha1
kind: Placement
metadata: {name: shop}
spec: {targetSelector: {}, defaultNamespace: %s, %s}
---
apiVersion: fleet.sluice.dev/v1alpha1
kind: UpdateRun
metadata: {name: %s}
spec: {placementName: shop, started: true}`, member.Name, fields, name))
}

func awaitPhase(name string, phase fleetv1.RunPhase) fleetv1.UpdateRunStatus {
	GinkgoHelper()
	await(hub.Name, "updaterun/"+name, "jsonpath={.status.phase}="+string(phase))
	return Get[fleetv1.UpdateRun](hub, name).Status
}

// pods returns a function for Eventually that lists the pods with a label, such as "app=web".
func pods(namespace, label string) func() ([]corev1.Pod, error) {
	key, value, _ := strings.Cut(label, "=")
	return func() ([]corev1.Pod, error) {
		list := &corev1.PodList{}
		err := cluster.Client.List(ctx, list, client.InNamespace(namespace), client.MatchingLabels{key: value})
		return list.Items, err
	}
}

func onlyPod(namespace, label string) *corev1.Pod {
	GinkgoHelper()
	found, err := pods(namespace, label)()
	Expect(found, err).To(HaveLen(1))
	return &found[0]
}

func syncerPod(target string) *corev1.Pod {
	GinkgoHelper()
	return onlyPod(hub.Name, fleetv1.TargetLabel+"="+target)
}

// awaitGate returns the app's pods once they wait at their gate.
func awaitGate() (waiting []corev1.Pod) {
	GinkgoHelper()
	Eventually(pods(member.Name, "app=web")).Should(And(HaveLen(2), ContainElement(HaveField("Spec.SchedulingGates", HaveLen(1)), &waiting)))
	return waiting
}

func openGate(waiting []corev1.Pod) {
	GinkgoHelper()
	for _, pod := range waiting {
		member.Patch(ctx, &pod, `{"spec":{"schedulingGates":null}}`)
	}
}

func expectRunning(version string) {
	GinkgoHelper()
	Expect(pods(member.Name, "version="+version)()).To(And(HaveLen(2), HaveEach(HaveField("Status.ContainerStatuses", ConsistOf(HaveField("Ready", true))))))
}

// deliveries lists each Delivery's target and generation, which counts how often a run wrote it.
func deliveries() []string {
	GinkgoHelper()
	return strings.Fields(kubectl("-n", hub.Name, "get", "deliveries", "--output=jsonpath={range .items[*]}{.spec.targetName}:{.metadata.generation} {end}"))
}
