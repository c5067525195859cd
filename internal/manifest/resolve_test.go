package manifest_test

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/snapshot"
)

const app = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {tier: front}}
spec: {replicas: 1, template: {spec: {containers: [{name: web, image: web}, {name: log, image: log}]}}}
---
{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}, spec: {parts: [{name: a}], size: 1}}
`

var edge = &fleetv1.SyncTarget{
	ObjectMeta: metav1.ObjectMeta{Name: "edge", Labels: map[string]string{"env": "prod", "example.com/zone": "b"}},
	Spec:       fleetv1.SyncTargetSpec{Location: "north", Vars: map[string]fleetv1.VariableValue{"n": "7", "tricky": "a: ${target.name}\n", "empty": "", "long": fleetv1.VariableValue(strings.Repeat("x", 1000))}},
}

// ship takes manifests all the way to edge's objects, as JSON. spec is a Placement's, in YAML.
func ship(manifests, spec string) (content fleetv1.DeliveryContent, objects string, err error) {
	var placement fleetv1.PlacementSpec
	if err := yaml.UnmarshalStrict([]byte(spec), &placement); err != nil {
		panic(err)
	}
	bundle, err := read(manifests)
	if err != nil {
		return content, "", err
	}
	bundle.Overrides, bundle.HealthRules, bundle.IgnoreFields = placement.Overrides, placement.HealthRules, placement.IgnoreFields
	packed, err := snapshot.Pack(ctx, manifest.MaxLimits, bundle)
	if err != nil {
		return content, "", err
	}
	if err := bundle.CheckTargets(ctx, manifest.MaxLimits, packed.Overrides, []*fleetv1.SyncTarget{edge}); err != nil {
		return content, "", err
	}
	withoutContent := packed
	withoutContent.Content = nil
	if content, err = manifest.Resolve(&withoutContent, edge); err != nil {
		return content, "", err
	}
	if bundle, err = snapshot.Render(ctx, packed, content); err != nil {
		return content, "", err
	}
	encoded, err := json.Marshal(bundle.Objects)
	return content, string(encoded), err
}

func containing(text string) string {
	return `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"data":{"${target.name}":` + quote(text) + `}}`
}

func quote(text string) string {
	encoded, _ := json.Marshal(text)
	return string(encoded)
}

func patches(list string) string { return "overrides: [{targetSelector: {}, patches: [" + list + "]}]" }

func TestVariablesAreReplacedInsideStrings(t *testing.T) {
	for text, want := range map[string]string{
		"${target.name}.${target.location}":       "edge.north",
		"${target.labels.example.com/zone}":       "b",
		"${target.vars.n}":                        "7",
		"${target.vars.tricky}":                   "a: ${target.name}\n",
		"<${target.vars.empty}>":                  "<>",
		"$${target.name} $${target.anything":      "${target.name} ${target.anything",
		"${HOME} $${HOME} ${target} $target.name": "${HOME} $${HOME} ${target} $target.name",
	} {
		g := NewWithT(t)
		_, objects, err := ship(containing(text), "")
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(objects).To(MatchJSON("[" + containing(want) + "]"))
	}
}

func TestADeliveryHoldsOnlyWhatItsClusterUses(t *testing.T) {
	g := NewWithT(t)
	content, _, err := ship(containing("${target.name}"), `
overrides:
- {targetSelector: {matchLabels: {env: canary}}, patches: [{target: {}, patch: 'data: {a: "${target.vars.absent}"}'}]}
- {targetSelector: {matchExpressions: [{key: env, operator: Exists}]}, patches: [{target: {}, patch: 'data: {a: "${target.vars.n}"}'}]}
- {targetSelector: {matchExpressions: [{key: env, operator: DoesNotExist}]}, patches: [{target: {}, patch: 'data: {}'}]}`)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(content.Overrides).To(Equal([]int32{1}))
	g.Expect(content.Variables).To(Equal(map[string]fleetv1.VariableValue{"name": "edge", "vars.n": "7"}))
}

func TestPatches(t *testing.T) {
	has := func(part string) types.GomegaMatcher { return ContainSubstring(part) }
	for name, c := range map[string]struct {
		list string
		want types.GomegaMatcher
	}{
		"merge a built-in kind's lists by key": {
			`{patch: '{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {template: {spec: {containers: [{name: log, image: "log:${target.vars.n}"}]}}}}'}`,
			has(`[{"image":"log:7","name":"log"},{"image":"web","name":"web"}]`)},
		"replace another kind's lists": {`{target: {kind: Widget}, patch: 'spec: {parts: [{name: b}], size: null}'}`, has(`"spec":{"parts":[{"name":"b"}]}`)},
		"keep the name of what they match": {`{target: {name: "w.+", labelSelector: tier=front}, patch: '{kind: Any, metadata: {name: any}, spec: {replicas: 3}}'}`,
			And(has(`"replicas":3`), Not(has("ny")), has(`"spec":{"parts":[{"name":"a"}],"size":1}`))},
		"run operations in order": {`{target: {group: apps}, patch: '[{op: add, path: /spec/paused, value: false}]'}, ` +
			`{target: {group: apps}, patch: "- {op: replace, path: /spec/paused, value: true}"}`, has(`"paused":true`)},
		"delete an object": {`{target: {kind: Widget, namespace: default}, patch: '$patch: delete'}`, And(has("web"), Not(has("Widget")))},
		"delete a list item": {`{target: {kind: Deployment}, patch: 'spec: {template: {spec: {containers: [{name: log, $patch: delete}]}}}'}`,
			has(`[{"image":"web","name":"web"}]`)},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			_, objects, err := ship(app, patches(c.list))
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(objects).To(c.want)
		})
	}
}

func TestMistakesAreNamedBeforeAnythingShips(t *testing.T) {
	for spec, want := range map[string]string{
		patches(`{target: {}, patch: 'a: "${target.vars.absent}"'}`):                                 "SyncTarget edge has no spec.vars.absent",
		patches(`{target: {}, patch: 'a: "${target.labels.absent}"'}`):                               "SyncTarget edge has no label absent",
		patches(`{target: {}, patch: 'a: "${target.name"'}`):                                         "overrides[0].patches[0]: .a: unknown variable",
		patches(`{target: {name: we}, patch: 'a: b'}`):                                               "overrides[0].patches[0]: it matches no object",
		patches(`{target: {name: "("}, patch: 'a: b'}`):                                              "target: error parsing regexp",
		patches(`{patch: '[{op: remove, path: /spec}]'}`):                                            "give it a target",
		patches(`{target: {}, patch: '[{op: remove, path: /spec/replicas}]'}`):                       "for SyncTarget edge: overrides[0].patches[0]: Widget w",
		patches(`{target: {}, patch: '[{op: remove, path: /metadata}]'}`):                            "metadata.name must be set",
		patches(`{target: {}, patch: 'spec: {template: {spec: {containers: {name: web}}}}'}`):        "Deployment web",
		patches(`{target: {}, patch: '$patch: delete'}`):                                             "no objects",
		patches(`{target: {}, patch: '# nothing'}`):                                                  "empty",
		"ignoreFields: [{target: {kind: Gadget}, paths: [/spec]}]":                                   "ignoreFields[0]: it matches no object",
		"ignoreFields: [{target: {}, paths: [/spec, /metadata]}]":                                    "ignoreFields[0]: /metadata cannot be ignored",
		"healthRules: [{kind: Widget, healthy: 'true'}]":                                             "healthRules[0]: it matches no object",
		"healthRules: [{group: example.com, kind: Widget, healthy: 'status.ready'}]":                 "healthRules[0].healthy: line 1, column 1",
		"healthRules: [{group: example.com, kind: Widget, healthy: 'true', failed: 'size(self.a)'}]": "healthRules[0].failed: it gives int",
	} {
		_, _, err := ship(app, spec)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)), spec)
	}
}

func TestTypedVariables(t *testing.T) {
	g := NewWithT(t)
	_, objects, err := ship(containing("${target.vars.n:int}"), "")
	g.Expect(objects, err).To(ContainSubstring(`"${target.name}":7}`))
	for text, want := range map[string]string{
		"${target.vars.n:bool}": `"7" is not true or false`, "${target.name:int}": `"edge" is not an integer`, "x${target.vars.n:int}": "must be the whole value",
	} {
		_, _, err := ship(containing(text), "")
		g.Expect(err).To(MatchError(ContainSubstring(want)))
	}
}
