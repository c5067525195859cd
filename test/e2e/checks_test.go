package e2e_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// prometheus scrapes itself.
const prometheus = `
apiVersion: v1
kind: ConfigMap
metadata: {name: prometheus}
data:
  prometheus.yml: "scrape_configs: [{job_name: self, scrape_interval: 1s, static_configs: [{targets: ['127.0.0.1:9090']}]}]"
---
apiVersion: v1
kind: Service
metadata: {name: prometheus}
spec: {selector: {app: prometheus}, ports: [{port: 9090}]}
---
apiVersion: v1
kind: Pod
metadata: {name: prometheus, labels: {app: prometheus}}
spec:
  securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
  volumes: [{name: config, configMap: {name: prometheus}}, {name: data, emptyDir: {}}]
  containers:
  - name: prometheus
    image: %s
    imagePullPolicy: IfNotPresent
    args: [--config.file=/config/prometheus.yml, --storage.tsdb.path=/data]
    volumeMounts: [{name: config, mountPath: /config}, {name: data, mountPath: /data}]
    securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}`

const checkedStrategy = `
apiVersion: fleet.sluice.dev/v1alpha1
kind: UpdateStrategy
metadata: {name: checked}
spec:
  onFailure: Rollback
  stages:
  - name: all
    labelSelector: {}
    afterStageTasks:
    - type: Metric
      metric: {service: {namespace: %[1]s, name: prometheus}, interval: 1s, queries: [{name: up, query: up, min: "1"}]}
    - type: Job
      job:
        namespace: %[1]s
        template:
          template:
            metadata: {labels: {app: smoke}}
            spec:
              securityContext: {runAsNonRoot: true, runAsUser: 65532, seccompProfile: {type: RuntimeDefault}}
              containers:
              - name: smoke
                image: %[2]s
                imagePullPolicy: IfNotPresent
                command: [/bin/busybox, sh, -c, %[3]q]
                envFrom: [{secretRef: {name: database}}]
                securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}`

func releaseChecked(name, script string) {
	GinkgoHelper()
	apply(hub.Name, fmt.Sprintf(checkedStrategy, member.Name, *shellImage, script))
	releaseWith(name, fmt.Sprintf("strategyName: checked, sources: [{inline: %q}]", healthy().manifest(name)))
}

var _ = Describe("Checks", func() {
	It("ask the member's Prometheus through its API server, and run a Job whose log they show", func() {
		apply(member.Name, fmt.Sprintf(prometheus, *prometheusImage))
		member.Create(ctx, &corev1.Secret{ObjectMeta: member.Meta("database"), StringData: map[string]string{"PASSWORD": "correct-horse-battery"}})
		register("a")
		releaseChecked("one", "echo ${target.name} serves")
		awaitPhase("one", fleetv1.RunSucceeded)
		Expect(kubectl("-n", hub.Name, "get", "checks")).To(And(ContainSubstring("up is 1 (min 1)"), ContainSubstring("its log ends: a serves")))

		releaseChecked("two", "echo cannot log in with $PASSWORD; exit 1")
		Expect(awaitPhase("two", fleetv1.RunFailed).Message).To(And(ContainSubstring("rolled back"), ContainSubstring("cannot log in with")))
		Expect(kubectl("-n", hub.Name, "get", "sluice,events", "--output=yaml")).NotTo(ContainSubstring("correct-horse"))
		expectRunning("one")
		Eventually(pods(member.Name, "app=smoke")).Should(BeEmpty())
	})
})
