package syncer_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/syncer/member"
	"github.com/sluice-fleet/sluice/internal/syncer/merge"
	. "github.com/sluice-fleet/sluice/test/harness"
)

// In a template, <a|b|> stands for a, for b or for nothing.
var choice = regexp.MustCompile(`<([^<>]*)>`)

const podTemplate = `{metadata: {labels: {app: a, <tier: one,|tier: two,|>}, <annotations: {p: one},|annotations: {p: two, q: two},|annotations: null,|annotations: {},|>},
  spec: {<nodeSelector: {disk: ssd},|nodeSelector: {zone: a, disk: hdd},|nodeSelector: {},|nodeSelector: null,|>
    <tolerations: [{key: a, operator: Exists}],|tolerations: [{key: b, value: c}, {key: a, operator: Exists}],|tolerations: [],|>
    <securityContext: {runAsUser: 1},|securityContext: {fsGroup: 2, seccompProfile: {type: RuntimeDefault}},|securityContext: {},|>
    <dnsPolicy: Default,|dnsPolicy: null,|> <terminationGracePeriodSeconds: 5,|>
    volumes: [{name: v, <emptyDir: {}|configMap: {name: c}|secret: {secretName: s}|>}, <{name: w, hostPath: {path: /w}},|>],
    containers: [<{name: side, image: side},|> {name: main, image: '<main:1|main:2|main>', <args: [a, b],|args: [c],|args: [],|args: null,|>
      <env: [{name: A, value: a}, {name: B, value: b}],|env: [{name: B, valueFrom: {secretKeyRef: {name: s, key: k}}}],|env: [{name: B}, {name: A, value: null}],|env: [],|env: null,|>
      <ports: [{name: http, containerPort: 80}],|ports: [{name: http, containerPort: 81}, {containerPort: 53, protocol: UDP}],|>
      <resources: {limits: {cpu: 1}},|resources: {requests: {cpu: 500m, memory: 1Gi}},|resources: {limits: null},|resources: {},|>
      <livenessProbe: {httpGet: {port: 80}},|livenessProbe: {tcpSocket: {port: 80}, periodSeconds: 3},|livenessProbe: {exec: {command: [ok]}},|>
      <volumeMounts: [{name: v, mountPath: /a}],|volumeMounts: [{name: v, mountPath: /b, readOnly: true}],|>}]RESTART}}`

const gadgetDefinition = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            x-kubernetes-validations: [{rule: "!(has(self.file) && has(self.url))"}]
            properties:
              file: {type: string}
              url: {type: string}
              mode: {type: string, default: deny}
              limits: {type: object, properties: {cpu: {type: string}, memory: {type: string}}}
              tags: {type: array, items: {type: string}}
              free: {type: object, x-kubernetes-preserve-unknown-fields: true}
              parts:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
                items: {type: object, required: [name], properties: {name: {type: string}, size: {type: integer, default: 1}}}`

// kindTemplate has the variants of one kind's objects, and merge patches that a person might make.
type kindTemplate struct {
	kind, body string
	edits      []string
}

func workloadOf(strategy string) string {
	return "spec: {selector: {matchLabels: {app: a}}, <minReadySeconds: 3,|> " + strategy + " template: " + strings.Replace(podTemplate, "RESTART", "", 1) + "}"
}

var kindTemplates = []kindTemplate{
	{"apps/v1, kind: Deployment", workloadOf("<replicas: 2,|replicas: 3,|replicas: null,|> " +
		"<strategy: {type: Recreate},|strategy: {rollingUpdate: {maxSurge: 2}},|strategy: {type: RollingUpdate, rollingUpdate: null},|strategy: {},|>"),
		[]string{`{"spec":{"minReadySeconds":9}}`, `{"spec":{"replicas":7}}`, `{"spec":{"template":{"metadata":{"labels":{"tier":"hand"}}}}}`}},
	{"apps/v1, kind: DaemonSet", workloadOf("<updateStrategy: {type: OnDelete},|updateStrategy: {rollingUpdate: {maxUnavailable: 2}},|>"),
		[]string{`{"spec":{"minReadySeconds":3}}`}},
	{"apps/v1, kind: StatefulSet", workloadOf("<replicas: 2,|> <updateStrategy: {rollingUpdate: {partition: 1}},|updateStrategy: {type: RollingUpdate},|>"),
		[]string{`{"spec":{"template":{"spec":{"terminationGracePeriodSeconds":77}}}}`}},
	{"batch/v1, kind: CronJob", "spec: {schedule: '<@daily|@hourly>', <suspend: true,|> jobTemplate: {spec: {template: " +
		strings.Replace(podTemplate, "RESTART", ", restartPolicy: Never", 1) + "}}}", []string{`{"spec":{"suspend":true}}`}},
	{"v1, kind: Service", "spec: {<selector: {app: a},|selector: {app: b, tier: c},|> <type: NodePort,|type: ClusterIP,|type: LoadBalancer,|> " +
		"<sessionAffinity: ClientIP,|sessionAffinity: None,|> ports: [{name: web, port: <80|8080>, <targetPort: http,|targetPort: 90,|nodePort: null,|>}, " +
		"<{name: dns, port: 53, protocol: UDP},|>]}", []string{`{"spec":{"publishNotReadyAddresses":true}}`}},
	{"v1, kind: ConfigMap", "data: {kept: x, <a: one,|a: two,|a: null,|> <b: one,|b: '',|>}, <binaryData: {c: eA==},|binaryData: {},|binaryData: null,|>",
		[]string{`{"data":{"a":"hand"}}`, `{"data":{"b":"one","theirs":"x"}}`}},
	{"v1, kind: Secret", "data: {kept: eA==, <a: eA==,|a: eQ==,|>}", []string{`{"data":{"a":"eg=="}}`}},
	{"v1, kind: ServiceAccount", "<automountServiceAccountToken: false,|automountServiceAccountToken: null,|> <imagePullSecrets: [{name: a}],|imagePullSecrets: [],|> " +
		"<secrets: [{name: a}, {name: b}],|secrets: [{name: b}],|>", []string{`{"automountServiceAccountToken":true}`}},
	{"rbac.authorization.k8s.io/v1, kind: Role", "<rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]|rules: []|rules: null|>", nil},
	{"networking.k8s.io/v1, kind: Ingress", "spec: {<ingressClassName: a,|> <tls: [{hosts: [a.test]}],|tls: [],|> " +
		"defaultBackend: {<service: {name: a, port: {number: 80}}|service: {name: a, port: {name: http}}|resource: {kind: A, name: a}>}}", nil},
	{"policy/v1, kind: PodDisruptionBudget", "spec: {<minAvailable: 1,|maxUnavailable: 10%,|minAvailable: null, maxUnavailable: 1,> " +
		"<selector: {matchLabels: {app: a}},|selector: {matchExpressions: [{key: a, operator: Exists}]},|selector: {},>}", nil},
	{"autoscaling/v2, kind: HorizontalPodAutoscaler", "spec: {scaleTargetRef: {kind: Deployment, name: none, apiVersion: apps/v1}, maxReplicas: 9, <minReplicas: 2,|> " +
		"<metrics: [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}],|> " +
		"<behavior: {scaleDown: {stabilizationWindowSeconds: 9}},|>}", []string{`{"spec":{"minReplicas":3}}`}},
	{"example.com/v1, kind: Gadget", "spec: {<file: a,|url: b,|url: b, file: null,|> <mode: allow,|mode: null,|> " +
		"<limits: {cpu: one},|limits: {cpu: null, memory: two},|limits: {cpu: null},|limits: {},|limits: null,|> <tags: [a, b],|tags: [],|tags: null,|> " +
		"<free: {a: {b: 1, c: [1]}},|free: {a: {c: null}, d: x},|free: {a: text},|free: {},|> <parts: [{name: a}, {name: b, size: 2}],|parts: [{name: b}],|parts: [],|>}",
		[]string{`{"spec":{"mode":"hand"}}`, `{"spec":{"tags":["hand"]}}`}},
}

// earlierOwners are the kubectl arguments that make an object as another tool does.
var earlierOwners = [][]string{
	nil, nil, {"apply"}, {"create", "--field-manager=helm"}, {"apply", "--server-side", "--field-manager=argocd-controller"},
}

// trial is one object, which kubectl and Sluice each take through the same manifests.
type trial struct {
	name string
	// earlier is what the earlier owner made the object from.
	earlier, a, b string
	owner         int
	// edit comes between a and b, if it is set.
	edit string
}

var editedField = regexp.MustCompile(`"(\w+)":`)

func newTrial(random *rand.Rand, name string, from kindTemplate) trial {
	text := "{apiVersion: " + from.kind + ", metadata: {name: " + name + ", labels: {kept: x, <l: one,|l: two,|>}, <annotations: {a: one},|annotations: null,|>}, " + from.body + "}"
	base := make([]int, len(choice.FindAllString(text, -1)))
	for i := range base {
		base[i] = random.IntN(60)
	}
	variant := func(changes float64) string {
		i := -1
		return choice.ReplaceAllStringFunc(text, func(options string) string {
			i++
			alternatives, picked := strings.Split(options[1:len(options)-1], "|"), base[i]
			if random.Float64() < changes {
				picked = random.IntN(60)
			}
			return alternatives[picked%len(alternatives)]
		})
	}
	t := trial{name: name, a: variant(0), b: variant(0.5), owner: random.IntN(len(earlierOwners))}
	// kubectl needs its annotation to remove what an earlier manifest had.
	if t.earlier = t.a; slices.Equal(earlierOwners[t.owner], []string{"apply"}) {
		t.earlier = variant(0.5)
	}
	if len(from.edits) > 0 && random.IntN(3) == 0 {
		t.edit = from.edits[random.IntN(len(from.edits))]
	}
	// Whether kubectl undoes the edit of a field that was null already depends on the kind.
	for _, field := range editedField.FindAllStringSubmatch(t.edit, -1) {
		if strings.Contains(t.a, field[1]+": null") {
			t.edit = ""
		}
	}
	return t
}

func parse(text string) *unstructured.Unstructured {
	GinkgoHelper()
	object := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal([]byte(text), object)).To(Succeed(), text)
	return object
}

var uneventful = regexp.MustCompile(`(?m)^(Warning: .*|\S+ (created|configured|unchanged|serverside-applied))\n`)

// allocated are the fields that differ between two objects that were made alike.
var allocated = regexp.MustCompile(`^(status|uid|namespace|resourceVersion|generation|creationTimestamp|managedFields|clusterIPs?|nodePort|` +
	`fleet.sluice.dev/.*|kubectl.kubernetes.io/.*|deprecated.daemonset.template.generation)$`)

func withoutAllocated(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			withoutAllocated(inner)
			if fields, _ := inner.(map[string]any); allocated.MatchString(key) || key == "annotations" && len(fields) == 0 {
				delete(value, key)
			}
		}
	case []any:
		for _, item := range value {
			withoutAllocated(item)
		}
	}
	return value
}

var _ = Describe("Beside client-side kubectl apply", func() {
	seeds := []uint64{1}
	// SEEDS=n tries that many.
	if count, err := strconv.Atoi(os.Getenv("SEEDS")); err == nil {
		for seed := 2; seed <= count; seed++ {
			seeds = append(seeds, uint64(seed))
		}
	}
	for _, seed := range seeds {
		It(fmt.Sprint("gives the same objects, from A to B and back, with seed ", seed), func() { compareWithKubectl(seed) })
	}
})

func compareWithKubectl(seed uint64) {
	const trialsPerKind = 10
	kubectlApply(gadgetDefinition)
	ns.Kubectl(ctx, "wait", "--for=condition=Established", "crd/gadgets.example.com")
	theirs, random := NewNamespace(ctx, server), rand.New(rand.NewPCG(seed, 0))
	var trials []trial
	for i := range trialsPerKind * len(kindTemplates) {
		trials = append(trials, newTrial(random, fmt.Sprint("o", i), kindTemplates[i%len(kindTemplates)]))
	}
	// As JSON, so that no parser has a say.
	kubectl := func(in Namespace, pick func(trial) string, args ...string) {
		var manifests []byte
		for _, t := range trials {
			if text := pick(t); text != "" {
				fields := parse(text).Object
				if slices.Contains(args, "--server-side") {
					fields = merge.WithoutNulls(fields) // It refuses some.
				}
				encoded, err := json.Marshal(fields)
				Expect(err).NotTo(HaveOccurred())
				manifests = append(manifests, encoded...)
			}
		}
		output, err := server.Kubectl(ctx, string(manifests), append(args, "--namespace", in.Name, "-f", "-")...)
		if err != nil {
			Fail(uneventful.ReplaceAllString(output, ""))
		}
	}
	objectIn := func(in Namespace, t trial) *unstructured.Unstructured {
		object := parse(t.a)
		object.SetNamespace(in.Name)
		Expect(server.Client.Get(ctx, client.ObjectKeyFromObject(object), object)).To(Succeed())
		return object
	}
	step := func(name string, pick func(trial) string) {
		kubectl(theirs, pick, "apply")
		var differences []string
		for _, t := range trials {
			story := fmt.Sprintf("%s, going to %s, made by %v, edited by %s\nearlier: %s\nA: %s\nB: %s", t.name, name, earlierOwners[t.owner], t.edit, t.earlier, t.a, t.b)
			Expect(applyAs(member.Owner{Namespace: ns.Name, Name: t.name}, fleetv1.AdoptionPolicyAlways, pick(t))).To(Succeed(), story)
			if diff := cmp.Diff(withoutAllocated(objectIn(theirs, t).Object), withoutAllocated(objectIn(ns, t).Object)); diff != "" {
				differences = append(differences, story+"\n-kubectl +Sluice\n"+diff)
			}
		}
		if len(differences) > 0 {
			Fail(strings.Join(differences, "\n"))
		}
	}

	for _, in := range []Namespace{ns, theirs} {
		for owner, args := range earlierOwners {
			if args != nil {
				kubectl(in, func(t trial) string { return map[int]string{t.owner: t.earlier}[owner] }, args...)
			}
		}
	}
	step("A", func(t trial) string { return t.a })
	for _, t := range slices.DeleteFunc(slices.Clone(trials), func(t trial) bool { return t.edit == "" }) {
		for _, in := range []Namespace{ns, theirs} {
			Expect(server.Client.Patch(ctx, objectIn(in, t), client.RawPatch(types.MergePatchType, []byte(t.edit)), client.FieldOwner("kubectl-edit"))).To(Succeed())
		}
	}
	step("B", func(t trial) string { return t.b })
	step("A again", func(t trial) string { return t.a })

	By("writing nothing the second time")
	connect()
	step("A once more", func(t trial) string { return t.a })
	Expect(spy.writes.Load()).To(BeZero())
}
