package e2e_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/servers"
)

// migration waits at a gate, so that a spec decides when it runs.
const migration = `
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {helm.sh/hook: pre-upgrade}}
spec:
  backoffLimit: 0
  template:
    metadata: {labels: {migration: {{ .Values.version }}}}
    spec:
      restartPolicy: Never
      schedulingGates: [{name: example.com/gate}]
      securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
      containers:
      - name: migrate
        image: {{ .Values.image }}
        imagePullPolicy: IfNotPresent
        command: [/bin/busybox, sh, -c, {{ quote .Values.script }}]
        securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}`

// releaseChart ships the app as a chart, with a migration that runs script.
func releaseChart(name, script string) {
	GinkgoHelper()
	chart := servers.Files{
		"Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}", "templates/migrate.yaml": migration, "templates/web.yaml": healthy().manifest("{{ .Values.version }}"),
	}
	hub.Create(ctx, &corev1.ConfigMap{ObjectMeta: hub.Meta(name), BinaryData: map[string][]byte{"shop.tgz": chart.Under("shop").Archive()}})
	releaseSource(name, fmt.Sprintf("configMapRef: {name: %s}, helm: {values: {version: %[1]s, image: %q, script: %q}}", name, *shellImage, script))
}

func awaitMigration(version string) []corev1.Pod {
	GinkgoHelper()
	Eventually(pods(member.Name, "migration="+version)).Should(HaveLen(1))
	Eventually(Live[fleetv1.Delivery](hub, names.Delivery("shop", "a"))).Should(
		HaveCondition(fleetv1.DeliveryConditionApplied, "False", fleetv1.ReasonWaitingForHook, "migrate"))
	return []corev1.Pod{*onlyPod(member.Name, "migration="+version)}
}

var _ = Describe("A chart's migration", func() {
	It("runs once and before the new code, also across a killed syncer, and keeps that code off if it fails", func() {
		register("a")
		releaseChart("one", "exit 1")
		awaitPhase("one", fleetv1.RunSucceeded)
		expectOldCode := func(version string) {
			GinkgoHelper()
			Expect(Get[appsv1.Deployment](member, "web").Spec.Template.Labels).To(HaveKeyWithValue("version", version))
			expectRunning(version)
		}

		releaseChart("two", "echo migrated")
		waiting := awaitMigration("two")
		job := Get[batchv1.Job](member, "migrate").UID
		expectOldCode("one")
		hub.Delete(ctx, syncerPod("a"), client.GracePeriodSeconds(0))
		openGate(waiting)
		awaitPhase("two", fleetv1.RunSucceeded)
		expectRunning("two")
		finished := Get[batchv1.Job](member, "migrate")
		Expect(finished.UID).To(Equal(job))
		Expect(onlyPod(member.Name, "migration=two").UID).To(Equal(waiting[0].UID))
		Expect(pods(member.Name, "version=two")()).To(HaveEach(HaveField("CreationTimestamp.Time", BeTemporally(">=", finished.Status.CompletionTime.Time))))

		releaseChart("three", "echo adding a column; echo the table orders is locked; exit 1")
		openGate(awaitMigration("three"))
		Expect(awaitPhase("three", fleetv1.RunFailed).Message).To(And(ContainSubstring("pre-upgrade hook"), ContainSubstring("the table orders is locked")))
		expectOldCode("two")
	})
})
