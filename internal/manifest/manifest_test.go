package manifest_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/types"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/snapshot"
)

const (
	first      = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  text: |\n    é ${HOME}\n    ---\n"
	second     = "apiVersion: v1\nkind: Service\nmetadata:\n  name: b\nspec:\n  ports: [{port: 80}]\n"
	both       = first + "---\n" + second
	firstJSON  = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"data":{"text":"é ${HOME}\n---\n"}}`
	secondJSON = `{"apiVersion":"v1","kind":"Service","metadata":{"name":"b"},"spec":{"ports":[{"port":80}]}}`
)

var ctx = context.Background()

func read(text string) (manifest.Bundle, error) {
	return manifest.Read(ctx, manifest.MaxLimits, []manifest.File{{Origin: "app.yaml", Data: []byte(text)}}, "default")
}

func pack(g Gomega, text string) fleetv1.ResourceSnapshotSpec {
	bundle, err := read(text)
	g.Expect(err).NotTo(HaveOccurred())
	packed, err := snapshot.Pack(ctx, manifest.MaxLimits, bundle)
	g.Expect(err).NotTo(HaveOccurred())
	return packed
}

func gzipped(g Gomega, text string) string {
	var buffer bytes.Buffer
	writer := gzip.NewWriter(&buffer)
	g.Expect(writer.Write([]byte(text))).Error().NotTo(HaveOccurred())
	g.Expect(writer.Close()).To(Succeed())
	return buffer.String()
}

func TestEveryWayOfSavingGivesTheSameSnapshot(t *testing.T) {
	g := NewWithT(t)
	saved := func(as encoding.Encoding) string {
		text, err := as.NewEncoder().String(both)
		g.Expect(err).NotTo(HaveOccurred())
		return text
	}
	hook := func(events string) string {
		return "---\n{apiVersion: v1, kind: Pod, metadata: {generateName: p, annotations: {helm.sh/hook: '" + events + "'}}}\n"
	}
	want := pack(g, both)
	g.Expect(want.ObjectCount).To(BeEquivalentTo(2))

	for name, text := range map[string]string{
		"CRLF":                    strings.ReplaceAll(both, "\n", "\r\n"),
		"CR":                      strings.ReplaceAll(both, "\n", "\r"),
		"byte order mark":         "\ufeff" + both,
		"UTF-16":                  saved(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)),
		"UTF-16 with no mark":     saved(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)),
		"UTF-32":                  saved(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM)),
		"joined files with marks": "\ufeff" + first + "\ufeff---\n" + second,
		"a margin":                "   " + strings.ReplaceAll(both, "\n", "\n   "),
		"wider indentation":       strings.ReplaceAll(both, "  ", "     "),
		"a JSON array":            "[" + firstJSON + "," + secondJSON + "]",
		"a harmless repeated key": first + "---\n" + strings.Replace(second, "name: b", "name: b\n  name: b", 1),
		"Helm's idle hooks":       both + hook("test") + hook("test-success"),
		"gzip":                    gzipped(g, both),
		"empty documents":         "# licence\n---\n---\n" + first + "--- # next\n# nothing\n---\n" + second + "---",
		"end markers":             "%YAML 1.1\n---\n" + first + "...\n" + second,
		"JSON, one after another": firstJSON + "\n\t" + secondJSON,
		"a List":                  `{"apiVersion":"v1","kind":"List","items":[` + firstJSON + "," + secondJSON + "]}",
		"an overridden merge":     first + "---\n" + strings.Replace(second, "name: b", "<<: {name: x}\n  name: b", 1),
		"server fields": first + "---\n" + strings.Replace(second, "name: b", "name: b\n  uid: x\n  resourceVersion: '1'", 1) +
			"status: {loadBalancer: {}}\n",
	} {
		t.Run(name, func(t *testing.T) { g := NewWithT(t); g.Expect(pack(g, text).Digest).To(Equal(want.Digest)) })
	}
}

func TestBadInputIsRefusedWithItsPlace(t *testing.T) {
	at := func(place string) types.GomegaMatcher { return MatchError(ContainSubstring(place)) }
	for name, c := range map[string]struct {
		text string
		want types.GomegaMatcher
	}{
		"broken YAML":           {first + "---\na: b\n c: d\n", And(at("app.yaml, document 2"), at("line 11"))},
		"a forgotten separator": {first + second, And(MatchError(manifest.ErrRepeatedKey), at("line 10"))},
		"a repeated JSON key":   {strings.Replace(firstJSON, `"name":"a"`, `"name":"a","name":"b"`, 1), MatchError(manifest.ErrRepeatedKey)},
		"tabs":                  {strings.Replace(second, "  name", "\tname", 1), And(at("line 4"), at("tabs"))},
		"a no-break space":      {strings.Replace(second, "kind: ", "kind:\u00a0", 1), at("no-break")},
		"a Markdown fence":      {"```yaml\n" + both + "```\n", at("fence")},
		"a bad item":            {"# one\n---\n" + first + "---\n\nkind: List\nitems: [" + secondJSON + ", 7]", at("document 2: line 13, item 2")},
		"a mistyped variable":   {strings.Replace(first, "HOME", "target.nmae", 1), And(MatchError(manifest.ErrBadVariable), at(".data.text"))},
		"a less indented tail":  {"  " + firstJSON + "\n" + second, at("document 1")},
		"Unicode line breaks":   {strings.ReplaceAll(both, "\n", "\u0085"), at("line break")},
		"truncated JSON":        {firstJSON + secondJSON[:30], at("document 1")},
		"plain text":            {"hello", MatchError(manifest.ErrNotAnObject)},
		"no name":               {"apiVersion: v1\nkind: ConfigMap\n", And(MatchError(manifest.ErrNotAnObject), at("metadata.name"))},
		"a numeric namespace":   {strings.Replace(first, "name: a", "name: a\n  namespace: 7", 1), at("metadata.namespace")},
		"a numeric label":       {strings.Replace(first, "name: a", "name: a\n  labels: {v: 1}", 1), at("metadata.labels")},
		"a repeat":              {both + "---\n" + strings.Replace(first, "name: a", "name: a\n  namespace: default", 1), MatchError(manifest.ErrRepeated)},
		"a mistyped apply mode": {strings.Replace(first, "name: a", "name: a\n  annotations: {fleet.sluice.dev/apply: createonly}", 1), at("create-only or merge")},
		"nothing":               {"# all gone\n", MatchError(manifest.ErrNoObjects)},
		"Latin-1":               {"a: b\nc: \xe9", And(MatchError(manifest.ErrNotText), at("line 2"))},
		"truncated gzip":        {gzipped(NewWithT(t), both)[:40], at("gzip")},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := read(c.text)
			NewWithT(t).Expect(err).To(c.want)
		})
	}
}

func TestWhatAFailedRenderLeavesIsRefusedBesideOtherFiles(t *testing.T) {
	g := NewWithT(t)
	readBeside := func(text string) error {
		_, err := manifest.Read(ctx, manifest.MaxLimits, []manifest.File{{Data: []byte(both)}, {Origin: "more.yaml", Data: []byte(text)}}, "default")
		return err
	}
	for _, text := range []string{"", "\ufeff\r\n", gzipped(g, ""), strings.Repeat(" \n", 1<<20)} {
		g.Expect(readBeside(text)).To(And(MatchError(manifest.ErrBlank), MatchError(HavePrefix("more.yaml"))))
	}
	g.Expect(readBeside("# none, on purpose")).To(Succeed())
}

func TestErrorsQuoteNoValue(t *testing.T) {
	for _, value := range []string{"*hunter2", "{{ hunter2 }}", "!!int hunter2", "{[hunter2]: x}", "{~: hunter2}"} {
		_, err := read("apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  password: " + value + "\n")
		NewWithT(t).Expect(err).To(MatchError(Not(ContainSubstring("hunter"))), value)
	}
}

func TestWhatAClusterAllocatedIsDroppedFromAnExport(t *testing.T) {
	for exported, written := range map[string]string{
		"v1, kind: Service, metadata: {name: x, uid: u}, spec: {clusterIP: 10.0.0.1, clusterIPs: [10.0.0.1]}": "v1, kind: Service, metadata: {name: x}, spec: {}",
		"v1, kind: Service, metadata: {name: x, uid: u}, spec: {clusterIP: None}":                             "v1, kind: Service, metadata: {name: x}, spec: {clusterIP: None}",
		"batch/v1, kind: Job, metadata: {name: x, uid: u, labels: {job-name: x}}, spec: {selector: {}, " +
			"template: {metadata: {labels: {a: b, controller-uid: u}}}}": "batch/v1, kind: Job, metadata: {name: x}, spec: {template: {metadata: {labels: {a: b}}}}",
		"v1, kind: PersistentVolumeClaim, metadata: {name: x, uid: u, annotations: {pv.kubernetes.io/bound-by-controller: 'yes'}}, " +
			"spec: {volumeName: v}": "v1, kind: PersistentVolumeClaim, metadata: {name: x}, spec: {}",
		"apps/v1, kind: Deployment, metadata: {name: x, labels: {fleet.sluice.dev/managed: 'true'}, " +
			"annotations: {deployment.kubernetes.io/revision: '3', fleet.sluice.dev/digest: d}}": "apps/v1, kind: Deployment, metadata: {name: x}",
	} {
		g := NewWithT(t)
		g.Expect(pack(g, "{apiVersion: "+exported+"}").Digest).To(Equal(pack(g, "{apiVersion: "+written+"}").Digest), exported)
	}
}

func TestWhatAnAuthorChoseIsKept(t *testing.T) {
	g := NewWithT(t)
	bundle, err := read("{apiVersion: v1, kind: Service, metadata: {name: dns}, spec: {clusterIP: 10.0.0.10}}")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(bundle.Objects[0].Object).To(HaveKeyWithValue("spec", HaveKeyWithValue("clusterIP", "10.0.0.10")))
}
