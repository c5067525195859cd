package plugin_test

import (
	"encoding/base64"
	"strings"
	"syscall"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gexec"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/test/controlplane"
	. "github.com/sluice-fleet/sluice/test/harness"
)

const service = `---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{name: http, port: PORT}]}}
`

// widgets is a CustomResourceDefinition in the spec's own group, and one of its objects.
func widgets(properties, spec string) string {
	return strings.NewReplacer("GROUP", app+".example.com", "PROPERTIES", properties, "SPEC", spec).Replace(`---
{apiVersion: GROUP/v1, kind: Widget, metadata: {name: one}, spec: {SPEC}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.GROUP}
spec:
  group: GROUP
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {PROPERTIES}}}}}}
`)
}

func secret(name, body string) string {
	return "---\n{apiVersion: v1, kind: Secret, metadata: {name: " + name + "}, " + body + "}\n"
}

// versions changes with any write to the spec's objects on a member, or to an inventory.
func versions(member Namespace) string {
	const each = "-o=jsonpath={.items[*].metadata.resourceVersion}"
	return member.Kubectl(ctx, "get", "configmaps,secrets,services", each) + member.Kubectl(ctx, "get", "configmaps", "-n", "sluice-inventory", each)
}

var _ = Describe("diff", Label("pull"), func() {
	It("shows what clusters share once and what differs apart, masks Secrets, and leaves no trace", func() {
		kept := "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: kept, annotations: {fleet.sluice.dev/prune: disabled}}}\n"
		ship(1, strings.Replace(service, "PORT", "80", 1)+configMap("same", "a: b")+configMap("old", "")+kept+secret("db", "stringData: {password: hunter1, user: root}"))
		before := versions(canary)

		Expect(release(strings.Replace(service, "PORT", "81", 1) + configMap("same", "a: b") + configMap("who", "name: '${target.name}'") +
			secret("db", "stringData: {password: hunter2, user: root}"))).To(And(exit(0), HaveField("Err", ContainSubstring("can read the values of Secret db"))))
		Expect(sluice("diff", run(2))).To(Equal(outcome{Code: 1, Out: strings.ReplaceAll(`== On 2 clusters: member-1, member-2

prune ConfigMap APP/old

update Secret APP/db
  data:
-   password: (masked, before)
+   password: (masked, after)

update Service APP/web
  spec:
    ports:
    - name: http
-     port: 80
-     targetPort: 80
+     port: 81
+     targetPort: 81

== On 1 cluster: member-1

create ConfigMap APP/who
+ apiVersion: v1
+ data:
+   name: member-1
+ kind: ConfigMap
+ metadata:
+   name: who
+   namespace: APP

== On 1 cluster: member-2

create ConfigMap APP/who
+ apiVersion: v1
+ data:
+   name: member-2
+ kind: ConfigMap
+ metadata:
+   name: who
+   namespace: APP

2 of 2 clusters would change: 1 to create, 2 to update, 1 to prune.
`, "APP", app)}))
		Expect(sluice("diff", run(2), "member-2", "--brief").Out).To(And(ContainSubstring("1 of 1 cluster"), Not(ContainSubstring("port"))))
		Expect(versions(canary)).To(Equal(before))
		Expect(made("dryruns")).To(BeEmpty())

		By("looking at all that the syncer sends to the hub, with a Secret that the cluster refuses too")
		Expect(release(secret("db", "stringData: {password: hunter2}") + secret("typo", "data: {password: 'hunter3!'}"))).To(exit(0))
		answers := sluice("diff", run(3), "-o", "json")
		Expect(answers).To(exit(2, "(masked, after)", `"error": "Secret `+app+"/typo"))
		Expect(answers.Out).NotTo(Or(ContainSubstring("hunter"), ContainSubstring(base64.StdEncoding.EncodeToString([]byte("hunter")))))
	})

	It("copes with a Namespace, a definition and a class that the run itself makes, and still finds what is invalid", func() {
		account := "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: job}}\n"
		Expect(release(web("web:1") + "  replicas: -1\n")).To(exit(0))
		Expect(sluice("diff", run(1))).To(exit(2, "would fail", "spec.replicas"))

		Expect(release(account + widgets("size: {type: integer}", "size: 1"))).To(exit(0))
		Expect(sluice("diff", run(2))).To(exit(1, "create Namespace "+app, "create CustomResourceDefinition",
			"create Widget "+app+"/one\n? not fully checked: the run creates its CustomResourceDefinition",
			"create ServiceAccount "+app+"/job\n? not fully checked: the run creates its Namespace"))
		Expect(canary.Exists(&corev1.Namespace{ObjectMeta: Namespace{}.Meta(app)})()).To(BeFalse())
		Expect(sluice("start", run(2))).To(exit(0))
		awaitSuccess(2)

		Expect(release(account + widgets("size: {type: integer}, colour: {type: string}", "size: 1, colour: red"))).To(exit(0))
		Expect(sluice("diff", run(3))).To(exit(1, "the run changes its CustomResourceDefinition", "  spec:\n+   colour: red\n"))
		Expect(release(account + widgets("size: {type: integer}", "size: big") + "---\n{apiVersion: nope.example.com/v1, kind: Gadget, metadata: {name: a}}")).To(exit(0))
		Expect(sluice("diff", run(4))).To(exit(2, "! would fail: Widget "+app+"/one", "! would fail: Gadget a"))

		Expect(release(strings.ReplaceAll(`
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: APP}, value: 1}
---
{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {priorityClassName: APP, containers: [{name: a, image: a}]}}`, "APP", app))).To(exit(0))
		Expect(sluice("diff", run(5))).To(exit(1, "? not fully checked: the run creates PriorityClass "+app))
	})

	It("foretells an admission policy, an immutable field, a re-creation and a removal", func() {
		frozen := func(name, annotations, value string) string {
			return "---\n{apiVersion: v1, kind: ConfigMap, immutable: true, metadata: {name: " + name + ", annotations: {" + annotations + "}}, data: {a: " + value + "}}\n"
		}
		ship(1, frozen("stuck", "", "x")+frozen("free", "", "x")+configMap("old", ""))
		allow := canary.DenyDeletes(ctx, "configmaps", &corev1.ConfigMap{ObjectMeta: canary.Meta("old")})
		Expect(release(frozen("stuck", "", "z") + frozen("free", "fleet.sluice.dev/recreate: enabled", "z"))).To(exit(0))
		Expect(sluice("diff", run(2), "member-1", "--brief").Out).To(MatchRegexp(`prune ConfigMap \S+/old\n! would fail: .*deletes are frozen`))
		Expect(sluice("diff", run(2), "member-2")).To(exit(2, "recreate ConfigMap "+app+"/free\n  data:\n-   a: x\n+   a: z\n", "immutable field"))
		allow()

		Expect(release(frozen("stuck", "", "x")+frozen("free", "", "x")+configMap("old", ""), "-l", "env=canary")).To(exit(0, "removes "+app+" from member-2"))
		Expect(sluice("diff", run(3), "--brief")).To(exit(1, "No change on 1 cluster: member-1", "On 1 cluster: member-2\nprune ConfigMap", "3 to prune"))
	})

	It("names the clusters that do not answer, and leaves nothing on the hub when it is interrupted or killed", func() {
		Expect(release(web("web:1"))).To(exit(0))
		syncer := box.Syncer(hub.Key("member-2"))
		Expect(syncer.Signal(syscall.SIGSTOP)).To(Succeed())
		DeferCleanup(syncer.Signal, syscall.SIGCONT)
		ask := func(timeout string) *gexec.Session {
			session, err := gexec.Start(command("diff", run(1), "member-2", "--timeout", timeout), GinkgoWriter, GinkgoWriter)
			Expect(err).NotTo(HaveOccurred())
			Eventually(func() []string { return made("dryruns") }).Should(HaveLen(1))
			return session
		}

		Eventually(ask("30m").Interrupt()).Should(gexec.Exit(130))
		Expect(made("dryruns")).To(BeEmpty())

		Eventually(ask("3s").Kill()).Should(gexec.Exit())
		Expect(made("dryruns")).To(HaveLen(1))
		Expect(sluice("diff", run(1), "--timeout=5s")).To(And(
			exit(2, "On 1 cluster: member-1", "No diff from 1 cluster: member-2", "no answer in time"), refuse(2, "1 cluster gave no diff")))
		Eventually(func() []string { return made("dryruns") }).Should(BeEmpty())
	})

	It("can be asked with kubectl, and answered by no other cluster's syncer", func() {
		Expect(release(web("web:1"), "-l", "env=canary")).To(exit(0))
		ask := func(name, run, target string) func() (*fleetv1.DryRun, error) {
			hub.Create(ctx, &fleetv1.DryRun{ObjectMeta: hub.Meta(app + name), Spec: fleetv1.DryRunSpec{RunName: run, TargetName: target}})
			return Live[fleetv1.DryRun](hub, app+name)
		}
		const succeeded = fleetv1.DryRunConditionSucceeded
		Eventually(ask("a", run(1), "member-1")).Should(HaveCondition(succeeded, "True", fleetv1.ReasonSucceeded))
		Eventually(ask("b", run(1), "member-2")).Should(HaveCondition(succeeded, "False", fleetv1.ReasonTargetNotInRun))
		Eventually(ask("c", run(9), "member-1")).Should(HaveCondition(succeeded, "False", fleetv1.ReasonRunNotFound))

		config, err := box.Hub.As(ctx, hub.Name, "synctarget-member-2")
		Expect(err).NotTo(HaveOccurred())
		other, err := client.New(config, client.Options{Scheme: controlplane.Scheme()})
		Expect(err).NotTo(HaveOccurred())
		answer := Get[fleetv1.DryRun](hub, app+"a")
		answer.Status.Changes = nil
		Expect(other.Status().Update(ctx, answer)).To(MatchError(apierrors.IsForbidden, "IsForbidden"))
	})
})
