//go:build sources

package sources_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/names"
	. "github.com/sluice-fleet/sluice/test/harness"
	"github.com/sluice-fleet/sluice/test/servers"
)

// versionsOn returns the resourceVersion of all that Sluice writes for the spec on a member.
func versionsOn(member Namespace) string {
	GinkgoHelper()
	const columns = "-o=custom-columns=NAME:.metadata.name,VERSION:.metadata.resourceVersion"
	var own []string
	for line := range strings.Lines(must(member.Cluster.Kubectl(ctx, "", "-n", "sluice-inventory", "get", "configmaps,secrets", columns))) {
		// In Pull mode, the copy of a Delivery follows each run.
		if strings.Contains(line, app) && !strings.HasPrefix(line, "copy-") {
			own = append(own, strings.Join(strings.Fields(line), " "))
		}
	}
	return member.Kubectl(ctx, "get", "configmaps,secrets,deployments,jobs", columns) + strings.Join(own, "\n")
}

func renderedOn(member Namespace) []string {
	GinkgoHelper()
	return strings.Fields(must(member.Cluster.Kubectl(ctx, "", "-n", "sluice-inventory", "get", "secrets", "-o=name", "-l", "fleet.sluice.dev/inventory="+names.Inventory(hub.Name, app))))
}

func passwordOn(member Namespace) string {
	GinkgoHelper()
	return string(Get[corev1.Secret](member, "db").Data["password"])
}

func restartSyncer(target string) {
	GinkgoHelper()
	syncer := box.Syncer(hub.Key(target))
	old := syncer.PID()
	Expect(syncer.Signal(syscall.SIGTERM)).To(Succeed())
	Eventually(syncer.PID).ShouldNot(BeElementOf(0, old))
	Eventually(syncer.IsReady).Should(BeTrue())
	Eventually(Live[fleetv1.SyncTarget](hub, target)).Should(HaveCondition(fleetv1.SyncTargetConditionReady, "True", fleetv1.ReasonReady))
}

// objectsOn returns the spec's objects, without what the API server and each tool add.
func objectsOn(member Namespace) map[string]map[string]any {
	GinkgoHelper()
	list, objects := &unstructured.UnstructuredList{}, map[string]map[string]any{}
	Expect(list.UnmarshalJSON([]byte(member.Kubectl(ctx, "get", "configmaps,secrets,deployments,jobs,baskets."+app+".example.com", "-o=json")))).To(Succeed())
	crd := &unstructured.Unstructured{}
	Expect(crd.UnmarshalJSON([]byte(member.Kubectl(ctx, "get", "crd", "baskets."+app+".example.com", "-o=json")))).To(Succeed())
	ofTool := func(key, _ string) bool {
		return regexp.MustCompile(`^(fleet\.sluice\.dev/|meta\.helm\.sh/|app\.kubernetes\.io/managed-by$)|controller-uid$`).MatchString(key)
	}
	for _, object := range append(list.Items, *crd) {
		labels, annotations := object.GetLabels(), object.GetAnnotations()
		maps.DeleteFunc(labels, ofTool)
		maps.DeleteFunc(annotations, ofTool)
		if object.GetKind() == "Job" {
			unstructured.RemoveNestedField(object.Object, "spec", "selector")
			unstructured.RemoveNestedField(object.Object, "spec", "template", "metadata")
		}
		if name := object.GetKind() + " " + object.GetName(); labels["owner"] != "helm" {
			object.Object["metadata"], object.Object["status"], objects[name] = fmt.Sprint(labels, annotations), nil, object.Object
		}
	}
	return objects
}

var _ = Describe("A chart", Label("pull"), func() {
	It("gets each cluster's values, capabilities and patches", func() {
		monitors := strings.NewReplacer(app+".example", "monitoring."+app+".example", "baskets", "monitors", "Basket", "Monitor").Replace(shop("")["crds/baskets.yaml"])
		must(prod.Cluster.Kubectl(ctx, monitors, "apply", "-f", "-"))
		prod.Kubectl(ctx, "wait", "--for=condition=Established", "crd/monitors.monitoring."+app+".example.com")
		hub.Kubectl(ctx, "patch", "synctarget", "member-1", "--type=merge", "-p", `{"spec":{"vars":{"replicas":"3"}}}`)
		hub.Create(ctx, &corev1.ConfigMap{ObjectMeta: hub.Meta(app), Data: map[string]string{"values.yaml": "\ufeffregion: base\r\nimage: web:7\r\n"}})
		place(`
sources:
- git: {url: %q}
  helm: {valuesFrom: [{configMapRef: {name: %s}}], values: {region: "${target.name}"}}
overrides:
- targetSelector: {matchLabels: {env: canary}}
  values: {replicas: "${target.vars.replicas:int}", cache: {enabled: false}, limits: {cpu: null}}
- targetSelector: {matchLabels: {env: prod}}
  patches: [{target: {name: cache}, patch: "data: {size: large}"}]`, serve(newGit(shop("web:1")), false).URL, app)
		ship()

		Expect(dataOn(canary, "settings")).To(And(HaveKeyWithValue("region", "member-1"), HaveKeyWithValue("hasMonitors", "false")))
		Expect(dataOn(prod, "settings")).To(And(HaveKeyWithValue("region", "member-2"), HaveKeyWithValue("hasMonitors", "true"),
			HaveKeyWithValue("motd", ContainSubstring("has ${target.name} in it"))))
		Expect(imageOn(prod)).To(Equal("web:7"))
		spec := Get[appsv1.Deployment](canary, "web").Spec
		Expect(*spec.Replicas).To(BeEquivalentTo(3))
		Expect(spec.Template.Spec.Containers[0].Resources.Limits).To(And(HaveKey(corev1.ResourceMemory), HaveLen(1)))
		Expect(canary.Exists(&corev1.ConfigMap{ObjectMeta: canary.Meta("cache")})()).To(BeFalse())
		Expect(dataOn(prod, "cache")).To(Equal(map[string]string{"size": "large", "team": "retail"}))
	})

	It("is rendered once for each content, and keeps what it has drawn", func() {
		Expect(releaseChart(shop("web:1"))).To(succeed())
		password, installed, before := passwordOn(canary), dataOn(canary, "release"), versionsOn(canary)
		Expect(password).To(And(HaveLen(24), Not(Equal(passwordOn(prod)))))
		Expect(installed).To(And(HaveKeyWithValue("install", "true"), HaveKeyWithValue("revision", "1")))
		Expect(jobsOn(canary)).To(ConsistOf("migrate", "seed"))

		By("writing nothing after a restart, or in a second run")
		restartSyncer("member-1")
		Expect(diff()).To(ContainSubstring("0 of 2 clusters would change"))
		Expect(releaseChart(shop("web:1"))).To(And(succeed(), HaveField("ResourceSnapshotIndexUsed", int32(1))))
		Expect(versionsOn(canary)).To(Equal(before))

		By("putting back what was drawn")
		canary.Kubectl(ctx, "delete", "secret/db", "configmap/release", "job/migrate", "--wait=false")
		Eventually(Live[corev1.Secret](canary, "db")).Should(HaveField("Data", HaveKeyWithValue("password", []byte(password))))
		Eventually(Live[corev1.ConfigMap](canary, "release")).Should(HaveField("Data", installed))
		Expect(jobsOn(canary)).To(ConsistOf("seed"))

		By("keeping the password through an upgrade")
		seed := Get[batchv1.Job](canary, "seed").UID
		Expect(releaseChart(shop("web:2"))).To(succeed())
		Expect(passwordOn(canary)).To(Equal(password))
		Expect(dataOn(canary, "release")).To(And(HaveKeyWithValue("install", "false"), HaveKeyWithValue("revision", "2")))
		Expect(jobsOn(canary)).To(ConsistOf("migrate", "seed"))
		Expect(Get[batchv1.Job](canary, "seed").UID).To(Equal(seed))

		By("going back to the very same objects")
		runs++
		sluice("rollback", app)
		expectSuccess()
		Expect(dataOn(canary, "release")).To(Equal(installed))
		Expect(jobsOn(canary)).To(ContainElement("undo"))

		By("keeping only the current and the last healthy rendering, and none after a removal")
		Expect(releaseChart(shop("web:3"))).To(succeed())
		Expect(renderedOn(canary)).To(HaveLen(2))
		hub.Kubectl(ctx, "patch", "placement", app, "--type=merge", "-p", `{"spec":{"deletionPolicy":"Delete"}}`)
		hub.Kubectl(ctx, "delete", "placement", app)
		Expect(slices.Concat(renderedOn(canary), jobsOn(canary))).To(BeEmpty())
		Expect(hub.Exists(&corev1.Secret{ObjectMeta: hub.Meta(names.PlacementKey(app))})()).To(BeFalse())
	})

	Context("beside Helm", func() {
		const values = "password: chosen-by-hand\nreplicas: 2\nlimits: {cpu: null}\nsessions: {enabled: true, size: large}\nglobal: {team: search}"
		var valuesFile string
		BeforeEach(func() {
			// Helm renders before discovery is sure to list a definition that it has just created.
			must(prod.Cluster.Kubectl(ctx, shop("")["crds/baskets.yaml"], "create", "-f", "-"))
			Eventually(prod.Cluster.Kubectl).WithArguments(ctx, "", "api-resources", "--api-group", app+".example.com").Should(ContainSubstring("Basket"))
			valuesFile = filepath.Join(folderOf(servers.Files{"values.yaml": values}), "values.yaml")
			must(newHelm().Run(ctx, "install", app, folderOf(shop("web:1")), "--kubeconfig", prod.Cluster.KubeconfigPath(),
				"--namespace", app, "--create-namespace", "--values", valuesFile, "--set", "region=north"))
		})

		It("gives the objects that helm install gives", func() {
			Expect(releaseChart(shop("web:1"), "--values", valuesFile, "--set", "region=north", "-l", "env=canary")).To(succeed())
			byHelm := objectsOn(prod)
			Expect(slices.Collect(maps.Keys(byHelm))).To(And(HaveLen(11), ContainElements("Basket first", "ConfigMap sessions")))
			Expect(objectsOn(canary)).To(BeComparableTo(byHelm))
		})

		It("takes a release over without a change to its pods, and runs no install hook", func() {
			before, seed := Get[appsv1.Deployment](prod, "web"), Get[batchv1.Job](prod, "seed").UID
			place("adoptionPolicy: Always\nsources: [{inline: x}]")
			Expect(releaseChart(shop("web:1"), "--values", valuesFile, "--set", "region=north,password=", "-l", "env=prod")).To(succeed())
			after := Get[appsv1.Deployment](prod, "web")
			Expect(after.Annotations).To(HaveKey(fleetv1.OwnerAnnotation))
			Expect(after.UID).To(Equal(before.UID))
			Expect(after.Spec).To(Equal(before.Spec))
			Expect(passwordOn(prod)).To(Equal("chosen-by-hand"))
			Expect(dataOn(prod, "release")).To(And(HaveKeyWithValue("install", "false"), HaveKeyWithValue("revision", "1")))
			Expect(Get[batchv1.Job](prod, "seed").UID).To(Equal(seed))

			By("leaving Helm nothing to uninstall")
			prod.Kubectl(ctx, "delete", "secrets", "-l", "owner=helm,name="+app)
			Expect(newHelm().Run(ctx, "uninstall", app, "--kubeconfig", prod.Cluster.KubeconfigPath(), "--namespace", app)).Error().To(MatchError(ContainSubstring("not found")))
		})
	})

	DescribeTable("fails the first cluster untouched, and the syncer lives on",
		func(files servers.Files, parts ...string) {
			syncer := box.Syncer(hub.Key("member-1")).PID()
			status := releaseChart(shop("web:1").With(files))
			Expect(status).To(And(HaveField("Phase", fleetv1.RunFailed), HaveField("Message", contain(parts...))))
			Expect(canary.Exists(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: app}})()).To(BeFalse())
			Expect(renderedOn(canary)).To(BeEmpty())
			Expect(box.Syncer(hub.Key("member-1")).PID()).To(Equal(syncer))
		},
		Entry("a template that fails", servers.Files{"templates/bad.yaml": "\n\n{{ required \"set a name\" .Values.name }}"}, "shop/templates/bad.yaml:3", "set a name"),
		Entry("one that does not parse", servers.Files{"templates/bad.yaml": "\n{{ nothing }}"}, "shop/templates/bad.yaml:2", `"nothing" not defined`),
		Entry("output that is no YAML", servers.Files{"templates/bad.yaml": "a: b\n c: d"}, "shop/templates/bad.yaml", "not valid YAML", "line 2"),
		Entry("output that is no object", servers.Files{"templates/bad.yaml": "a: b"}, "shop/templates/bad.yaml", "apiVersion must be set"),
		Entry("one that takes all memory", servers.Files{"templates/bad.yaml": `{{ repeat 4000000000 "x" }}`}, "needs too much memory", "512 MiB"),
		Entry("another version of Kubernetes", servers.Files{"Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0, kubeVersion: <1.20.0}"}, "needs Kubernetes <1.20.0"),
	)

	It("keeps a run Pending while its values do not fit the schema", func() {
		url := serve(newGit(shop("web:1")), false).URL
		const spec = "sources: [{git: {url: %q}}]\noverrides: [{targetSelector: {matchLabels: {env: prod}}, values: {replicas: %s}}]"
		place(spec, url, "many")
		Eventually(newRun(true)).Should(HaveCondition(fleetv1.StagedUpdateRunConditionInitialized, "False", fleetv1.ReasonInvalidValues, "member-2", "replicas: got string, want integer"))
		place(spec, url, `"${target.name:int}"`)
		Eventually(Live[fleetv1.UpdateRun](hub, lastRun())).Should(
			HaveCondition(fleetv1.StagedUpdateRunConditionInitialized, "False", fleetv1.ReasonInvalidVariable, `"member-2" is not an integer`))
		place(spec, url, "2")
		expectSuccess()
	})
})
