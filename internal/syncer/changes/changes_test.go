package changes_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/syncer/changes"
)

func object(t *testing.T, kind, body string) *unstructured.Unstructured {
	t.Helper()
	if body == "" {
		return nil
	}
	u := &unstructured.Unstructured{}
	NewWithT(t).Expect(yaml.Unmarshal([]byte("{apiVersion: v1, kind: "+kind+", "+body+"}"), u)).To(Succeed())
	return u
}

func TestDiff(t *testing.T) {
	file := func(middle string) string {
		return `data: {conf: "1\n2\n3\n4\n5\n6\n` + middle + `\n8\n9\n10\n11\n12\n"}`
	}
	for name, c := range map[string]struct{ kind, before, after, want string }{
		"only what the server writes differs": {
			"Pod", `metadata: {resourceVersion: "1", annotations: {fleet.sluice.dev/digest: a}}, status: {phase: Running}`,
			`metadata: {resourceVersion: "2", annotations: {fleet.sluice.dev/digest: b}}`, "",
		},
		"a Secret whose values are indented into its metadata": {
			"Secret", "", `metadata: {name: a, password: hunter2, stringData: {password: hunter2}}`, `
+ apiVersion: v1
+ kind: Secret
+ metadata:
+   name: a
+   password: (masked)
+   stringData:
+     password: (masked)
`,
		},
		"a new object, without Sluice's marks": {
			"ConfigMap", "", `metadata: {name: a, labels: {fleet.sluice.dev/managed: "true"}, annotations: {fleet.sluice.dev/owner: a/b}}`, `
+ apiVersion: v1
+ kind: ConfigMap
+ metadata:
+   name: a
`},
		"one container of two, by its name": {
			"Pod", `spec: {nodeName: a, containers: [{name: side, image: s}, {name: web, image: "w:1", args: [x]}]}`,
			`spec: {nodeName: a, containers: [{name: side, image: s}, {name: web, image: "w:2", args: [x]}]}`, `
  spec:
    containers:
    - name: web
-     image: w:1
+     image: w:2
`},
		"an added key and an added item": {
			"Pod", `metadata: {labels: {a: b}}, spec: {volumes: [{name: a}]}`, `metadata: {labels: {a: b, c: d}}, spec: {volumes: [{name: a}, {name: b}]}`, `
  metadata:
    labels:
+     c: d
  spec:
    volumes:
+   - name: b
`},
		"a change of order": {
			"Pod", `spec: {initContainers: [{name: a}, {name: b}]}`, `spec: {initContainers: [{name: b}, {name: a}]}`, `
  spec:
    initContainers:
+   - name: b
    - name: a
-   - name: b
`},
		"one line of a file": {
			"ConfigMap", file("old"), file("new"), `
  data:
    conf: |
      ...
      4
      5
      6
-     old
+     new
      8
      9
      10
      ...
`},
		"a Secret's keys, and no value": {
			"Secret", `metadata: {annotations: {copy: hunter1}}, data: {same: hunter0, gone: hunter3, changed: hunter1}`,
			`metadata: {annotations: {copy: hunter2}}, data: {same: hunter0, added: hunter4, changed: hunter2}`, `
  data:
-   changed: (masked, before)
-   gone: (masked)
+   added: (masked)
+   changed: (masked, after)
  metadata:
    annotations:
-     copy: (masked, before)
+     copy: (masked, after)
`},
		"a malformed Secret": {
			"Secret", "", `data: hunter1, stringdata: {a: hunter2}, stringData: {b: [hunter3]}, type: Opaque`, `
+ apiVersion: v1
+ data: (masked)
+ kind: Secret
+ stringData:
+   b: (masked)
+ stringdata:
+   a: (masked)
+ type: Opaque
`},
	} {
		t.Run(name, func(t *testing.T) {
			NewWithT(t).Expect(changes.Diff(object(t, c.kind, c.before), object(t, c.kind, c.after))).To(Equal(strings.TrimPrefix(c.want, "\n")))
		})
	}
}

func TestAsAppliedHidesDefaultsAndShowsRemovals(t *testing.T) {
	live := object(t, "Pod", `metadata: {managedFields: [{manager: sluice, fieldsV1: {"f:spec": {"f:hostname": {}}}}]},
		spec: {hostname: old, dnsPolicy: ClusterFirst, containers: [{name: web, image: "w:1", imagePullPolicy: Always}]}`)
	desired := object(t, "Pod", `metadata: {}, spec: {containers: [{name: web, image: "w:2"}]}`)
	NewWithT(t).Expect(changes.Diff(changes.AsApplied(live, desired, "sluice"), desired)).To(Equal(`  spec:
    containers:
    - name: web
-     image: w:1
-   hostname: old
+     image: w:2
`))
}

func TestFitKeepsWhatMatters(t *testing.T) {
	g := NewWithT(t)
	var all []fleetv1.ObjectChange
	for i := range 1200 {
		all = append(all, fleetv1.ObjectChange{Action: fleetv1.ChangeCreate, Name: fmt.Sprint(i), Diff: strings.Repeat("+ a: <b>\n", 300)})
	}
	refused := fleetv1.ObjectChange{Action: fleetv1.ChangeUpdate, Name: "refused", Error: "no", Diff: "+ short\n"}
	pruned := fleetv1.ObjectChange{Action: fleetv1.ChangePrune, Name: "pruned"}

	kept, omitted := changes.Fit(append(all, pruned, refused))
	g.Expect(kept[:2]).To(HaveExactElements(refused, pruned))
	g.Expect(omitted).To(BeEquivalentTo(202))
	g.Expect(kept[2].Diff).NotTo(BeEmpty())
	g.Expect(strings.Count(kept[2].Diff, "\n") + int(kept[2].OmittedLines)).To(Equal(300))
	encoded, err := json.Marshal(kept)
	g.Expect(len(encoded), err).To(BeNumerically("<", 1<<20))

	kept, omitted = changes.Fit(all[:10])
	g.Expect(kept).To(Equal(all[:10]))
	g.Expect(omitted).To(BeZero())
}
