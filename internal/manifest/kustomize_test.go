package manifest_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// In these templates, <a|b|> stands for a, for b or for nothing.
const resourcesTemplate = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, <labels: {tier: front},|> <annotations: {a: one},|> <finalizers: [a.test/a],|>}
spec: {<replicas: 1,|> <strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%}},|> template: {spec: {
  <volumes: [{name: v, emptyDir: {}}],|> <tolerations: [{key: a}],|>
  containers: [{name: web, image: web, <args: [a, b],|> <env: [{name: A, value: "1"}, {name: B, value: b}],|> <resources: null,|>
    <ports: [{containerPort: 53, protocol: TCP}, {containerPort: 53, protocol: UDP}],|ports: [{containerPort: 80}],|>}, <{name: log, image: log},|>]}}}
---
apiVersion: v1
kind: Service
metadata: {name: web, labels: {tier: back}}
spec: {ports: [<{name: tcp, port: 53, protocol: TCP}, {name: udp, port: 53, protocol: UDP}|{port: 80, targetPort: http}>]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {a: "true", b: "two\n lines\n", <c: "",|> "1": x}
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: w}
spec: {<size: 1,|size: 1.5,|> parts: [{name: a, size: 1}], free: {gone: {z: 1}, kept: {y: 1, <x: null,|>}}}
`

// With a target, kustomize sets a label or annotation that is null to the text "null". Sluice removes it, as
// kustomize does without a target, so no template has that.
var patchTemplates = []string{
	`{target: {kind: Deployment}, patch: '{kind: Deployment, metadata: {name: any, <labels: {new: x},|> <finalizers: [b.test/b],|>},
	  spec: {<replicas: 3,|replicas: null,|> <strategy: {type: Recreate, $patch: replace},|strategy: {rollingUpdate: {maxSurge: 1}},|strategy: {$patch: delete},|>}}'}`,
	`{patch: '{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, <labels: {tier: null, b: c},|> <annotations: {a: null},|>}, spec: {template: {spec: {
	  <volumes: [{name: v, emptyDir: null, secret: {secretName: s}}],|volumes: [{name: w, emptyDir: {}}],|> <tolerations: [{key: b}],|>
	  containers: [<{name: log, $patch: delete},|{name: new, image: new},|{$patch: replace},|> {name: web, <image: "web:2",|> <args: [c],|args: null,|>
	    <env: [{name: A, value: 2}],|env: [{name: C, value: c}, {name: A, $patch: delete}],|env: [{name: B, value: "3"}],|> <resources: {limits: {cpu: 1}},|>
	    <ports: [{containerPort: 53, protocol: UDP, name: dns}],|ports: [{containerPort: 80, name: http}],|>}]}}}}'}`,
	`{target: {labelSelector: tier=back}, patch: '{kind: Service, metadata: {name: any}, spec: {ports: [
	  <{port: 53, protocol: UDP, targetPort: 5353}|{port: 53, protocol: TCP, $patch: delete}|{port: 80, targetPort: 8080}|{port: 443, protocol: TCP}>]}}'}`,
	`{target: {kind: Widget}, patch: '{kind: Widget, metadata: {name: any}, spec: {<size: 2,|size: null,|> <parts: [{name: b}],|parts: [],|>
	  free: {<gone: {$patch: delete},|gone: null,|absent: {$patch: delete},|> <kept: {$patch: replace, w: 2},|kept: {w: 2},|new: {a: null, b: {}},|>}}}'}`,
	`{target: {name: "set.*"}, patch: '{kind: ConfigMap, metadata: {name: any}, data: {<a: false,|a: null,|> <b: "x: y",|> <c: text,|d: "007",|> <$patch: replace,|>}}'}`,
	`{target: {kind: <Widget|Service>}, patch: '{kind: Any, metadata: {name: any}, $patch: delete}'}`,
	`{target: {name: <web|w|settings>}, patch: '{kind: Any, metadata: {name: any, annotations: {<a: two|b: "2">}}}'}`,
	`{target: {group: apps}, patch: '[{"op": "<replace|add|remove>", "path": "</spec/replicas|/spec/paused|/spec/absent/field|/metadata/annotations/a.test~1b>", "value": "x"}]'}`,
	`{target: {kind: Deployment}, patch: '[{"op": "<add|replace|remove>", "path": "/spec/template/spec/containers/0/args/<-|0|-1|5>", "value": "z"}]'}`,
	`{target: {kind: Widget}, patch: '[{"op": "<copy|move>", "from": "/spec/<parts|size|free/kept>", "path": "/spec/other"}<, {"op": "test", "path": "/spec/size", "value": 1}|>]'}`,
}

var choice = regexp.MustCompile(`<([^<>]*)>`)

func pick(random *rand.Rand, template string) string {
	return choice.ReplaceAllStringFunc(strings.ReplaceAll(template, "\t", ""), func(options string) string {
		alternatives := strings.Split(options[1:len(options)-1], "|")
		return alternatives[random.IntN(len(alternatives))]
	})
}

// inBlockStyle returns YAML as most people write it, with quotes only where they are needed.
func inBlockStyle(g Gomega, text string) string {
	var documents []string
	for document := range strings.SplitSeq(text, "---\n") {
		encoded, err := yaml.YAMLToJSON([]byte(document))
		g.Expect(err).NotTo(HaveOccurred(), document)
		encoded, err = yaml.JSONToYAML(encoded)
		g.Expect(err).NotTo(HaveOccurred())
		documents = append(documents, string(encoded))
	}
	return strings.Join(documents, "---\n")
}

func kustomize(g Gomega, resources, patches string) (objects string, _ error) {
	files := filesys.MakeFsInMemory()
	g.Expect(files.WriteFile("resources.yaml", []byte(resources))).To(Succeed())
	g.Expect(files.WriteFile("kustomization.yaml", []byte(`{"resources": ["resources.yaml"], "patches": `+patches+"}"))).To(Succeed())
	built, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(files, ".")
	if err != nil {
		return "", err
	}
	encoded, err := json.Marshal(built.Resources())
	return string(encoded), err
}

func decode(g Gomega, text string) (objects []map[string]any) {
	g.Expect(json.Unmarshal([]byte(text), &objects)).To(Succeed())
	return objects
}

func TestOverridesGiveWhatKustomizeGives(t *testing.T) {
	const seeds = 500
	compared := 0
	for seed := range uint64(seeds) {
		g, random := NewWithT(t), rand.New(rand.NewPCG(seed, 0))
		resources, list := inBlockStyle(g, pick(random, resourcesTemplate)), make([]fleetv1.Patch, 1+random.IntN(3))
		for i := range list {
			text := pick(random, patchTemplates[random.IntN(len(patchTemplates))])
			g.Expect(yaml.UnmarshalStrict([]byte(text), &list[i])).To(Succeed(), text)
			list[i].Patch = inBlockStyle(g, list[i].Patch)
		}
		encoded, err := json.Marshal(list)
		g.Expect(err).NotTo(HaveOccurred())
		story := fmt.Sprintf("seed %d: %s\n%s", seed, encoded, resources)

		want, refused := kustomize(g, resources, string(encoded))
		_, got, err := ship(resources, "overrides: [{targetSelector: {}, patches: "+string(encoded)+"}]")
		switch {
		case (refused == nil) != (err == nil):
			t.Errorf("kustomize says %v, and Sluice %v\n%s", refused, err, story)
		case err == nil:
			compared++
			if diff := cmp.Diff(decode(g, want), decode(g, got)); diff != "" {
				t.Errorf("-kustomize +Sluice\n%s\n%s", diff, story)
			}
		}
	}
	NewWithT(t).Expect(compared).To(BeNumerically(">", seeds/2))
}
