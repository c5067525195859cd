package tree_test

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/source"
	"github.com/sluice-fleet/sluice/internal/source/tree"
	"github.com/sluice-fleet/sluice/test/servers"
)

const (
	settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}"
	chart    = "{apiVersion: v2, name: shop, version: 1.0.0}"
)

func build(files servers.Files, path string, valuesPaths ...string) (source.Content, error) {
	return tree.Build(tree.Request{Archives: []tree.Archive{{Format: tree.Tar, Data: files.Archive()}}, Path: path, ValuesPaths: valuesPaths})
}

func TestAFolderGivesItsManifests(t *testing.T) {
	g := NewWithT(t)
	content, err := build(servers.Files{
		"app/b.yaml": settings, "app/a/c.json": "{}", "app/README.md": "", "app/.github/ci.yaml": "", "app/shared": "-> ../common", "common/d.yml": settings, "app/notes.md": "-> /nowhere",
	}, "./app/")
	g.Expect(content.Files, err).To(HaveExactElements(HaveField("Origin", "app/a/c.json"), HaveField("Origin", "app/b.yaml"), HaveField("Origin", "app/shared/d.yml")))
}

func TestAKustomizationReadsAllOfItsSource(t *testing.T) {
	g := NewWithT(t)
	content, err := build(servers.Files{"app/kustomization.yaml": "\ufeffnamePrefix: prod-\r\nresources: [../settings.yaml]\r\n", "settings.yaml": settings}, "app")
	g.Expect(content.Files, err).To(ConsistOf(HaveField("Data", ContainSubstring("name: prod-settings"))))
}

func TestAChartLeavesOutWhatItIgnores(t *testing.T) {
	g := NewWithT(t)
	content, err := build(servers.Files{"c/Chart.yaml": chart, "c/.helmignore": "*.bak\r\nci/\r\n", "c/a.bak": "", "c/ci/b.yaml": "", "prod.yaml": "a: b"}, "c", "../prod.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(content.Chart.Files).To(And(HaveLen(2), HaveKey("Chart.yaml")))
	g.Expect(content.ValuesFiles).To(HaveKeyWithValue("../prod.yaml", []byte("a: b")))
}

func TestRefusals(t *testing.T) {
	kustomization := func(text string) servers.Files {
		return servers.Files{"app/kustomization.yaml": text, "app/settings.yaml": settings}
	}
	const plugin = "{apiVersion: example.com/v1, kind: Script, metadata: {name: s, annotations: {config.kubernetes.io/function: 'exec: {path: /bin/true}'}}}"
	for name, c := range map[string]struct {
		files            servers.Files
		path, valuesPath string
		want             string
	}{
		"a path above the root":     {servers.Files{"a.yaml": settings}, "../x", "", "leaves the source"},
		"an entry above the root":   {servers.Files{"../a.yaml": settings}, "", "", "leaves the source"},
		"an absolute entry":         {servers.Files{"/a.yaml": settings}, "", "", "leaves the source"},
		"an absolute link":          {servers.Files{"a.yaml": "-> /etc/hostname"}, "", "", "leaves the source"},
		"a link through a link":     {servers.Files{"app/up": "-> ..", "app/a.yaml": "-> up/../a.yaml"}, "app/a.yaml", "", "leaves the source"},
		"a loop of links":           {servers.Files{"a.yaml": "-> b.yaml", "b.yaml": "-> a.yaml"}, "", "", "over 40 symbolic links"},
		"a chart's link":            {servers.Files{"Chart.yaml": chart, "files/key": "-> ../../key"}, "", "", "leaves the source"},
		"values outside":            {servers.Files{"Chart.yaml": chart}, "", "../values.yaml", "leaves the source"},
		"missing values":            {servers.Files{"Chart.yaml": chart}, "", "prod.yaml", "valuesFrom"},
		"a library":                 {servers.Files{"Chart.yaml": strings.Replace(chart, "}", ", type: library}", 1)}, "", "", "is a library"},
		"a chart below the path":    {servers.Files{"c/Chart.yaml": chart}, "", "", "a source of its own"},
		"a resource outside":        {kustomization("resources: [../../a.yaml]"), "app", "", "leaves the source"},
		"a generator's file":        {kustomization("configMapGenerator: [{name: a, files: [/etc/hostname]}]"), "app", "", "leaves the source"},
		"a remote base":             {kustomization("resources: ['https://user:hunter2@git.example.com/a?ref=v1']"), "app", "", "remote base https://git.example.com/a"},
		"a remote base over SSH":    {kustomization("bases: ['git@git.example.com:a/b']"), "app", "", "remote base"},
		"helmCharts":                {kustomization("helmCharts: [{name: a}]"), "app", "", "has helmCharts"},
		"a plugin":                  {kustomization("resources: [settings.yaml]\ntransformers: [plugin.yaml]").With(servers.Files{"app/plugin.yaml": plugin}), "app", "", "plugins disabled"},
		"a kustomization of none":   {kustomization("namePrefix: a"), "app", "", "gives no manifests"},
		"a malformed secret's line": {kustomization("secretGenerator: [{name: a, literals: [hunter2]}]"), "app", "", "kustomize build app"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := build(c.files, c.path, strings.Fields(c.valuesPath)...)
			NewWithT(t).Expect(err).To(And(Satisfy(conditions.IsProblem), MatchError(ContainSubstring(c.want)), Not(MatchError(ContainSubstring("hunter2")))))
		})
	}
}

// Whatever the names and the links are, a build gives only files of the archive, or says why not.
func FuzzBuild(f *testing.F) {
	f.Add("app/a.yaml", "app/b.yaml", "a.yaml", "app")
	f.Add("a.yaml", "app", ".", "app/app")
	f.Add("./x/../a.yaml", "b", "../..", "b/..")
	f.Fuzz(func(t *testing.T, file, link, target, path string) {
		g := NewWithT(t)
		content, err := build(servers.Files{file: settings}.With(servers.Files{link: "-> " + target}), path)
		if err != nil {
			g.Expect(err).To(Satisfy(conditions.IsProblem))
			return
		}
		g.Expect(content.Files).To(HaveEach(HaveField("Data", []byte(settings))))
	})
}
