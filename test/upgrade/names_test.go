//go:build upgrade

package upgrade_test

import (
	"context"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// breakingChanges lists what a program written against release would miss in later.
func breakingChanges(ctx context.Context, release, later build) []string {
	GinkgoHelper()
	gone := sets.List(publicNames(ctx, release).Difference(publicNames(ctx, later)))
	return slices.Concat(gone, newlyRequired(release, later), goAPIChanges(ctx, release, later))
}

// publicNames has a line for each public name that is not a Go identifier.
func publicNames(ctx context.Context, b build) sets.Set[string] {
	GinkgoHelper()
	return sets.New(slices.Concat(crdNames(b), literals(b), managerFlags(ctx, b), pluginCommands(ctx, b), makeTargets(b))...)
}

func readCRDs(b build) []*apiextensionsv1.CustomResourceDefinition {
	GinkgoHelper()
	options := envtest.CRDInstallOptions{Paths: []string{b.path("config", "crd", "bases")}, ErrorIfPathMissing: true}
	Expect(envtest.ReadCRDFiles(&options)).To(Succeed())
	return options.CRDs
}

// fields returns the schema of every field of every served version, by a path such as Placement/v1alpha1.spec.
func fields(b build) map[string]apiextensionsv1.JSONSchemaProps {
	GinkgoHelper()
	found := map[string]apiextensionsv1.JSONSchemaProps{}
	var add func(string, apiextensionsv1.JSONSchemaProps)
	add = func(path string, schema apiextensionsv1.JSONSchemaProps) {
		found[path] = schema
		for name, property := range schema.Properties {
			add(path+"."+name, property)
		}
		if schema.Items != nil {
			add(path+"[]", *schema.Items.Schema)
		}
		if schema.AdditionalProperties != nil && schema.AdditionalProperties.Schema != nil {
			add(path+".*", *schema.AdditionalProperties.Schema)
		}
	}
	for _, crd := range readCRDs(b) {
		for _, version := range crd.Spec.Versions {
			if version.Served {
				add(crd.Spec.Names.Kind+"/"+version.Name, *version.Schema.OpenAPIV3Schema)
			}
		}
	}
	return found
}

func crdNames(b build) (names []string) {
	GinkgoHelper()
	for _, crd := range readCRDs(b) {
		for _, alias := range slices.Concat(crd.Spec.Names.ShortNames, crd.Spec.Names.Categories) {
			names = append(names, fmt.Sprintf("alias %s of %s", alias, crd.Name))
		}
		for _, version := range crd.Spec.Versions {
			for _, field := range version.SelectableFields {
				names = append(names, fmt.Sprintf("field selector %s of %s/%s", field.JSONPath, crd.Name, version.Name))
			}
		}
	}
	for path, schema := range fields(b) {
		names = append(names, fmt.Sprintf("field %s (%s)", path, schema.Type))
		if schema.Default != nil {
			names = append(names, fmt.Sprintf("default %s of %s", schema.Default.Raw, path))
		}
		for _, value := range schema.Enum {
			names = append(names, fmt.Sprintf("value %s of %s", value.Raw, path))
		}
	}
	return names
}

// newlyRequired lists the fields that an object written for release may lack, and that later requires.
func newlyRequired(release, later build) (changes []string) {
	GinkgoHelper()
	laterFields := fields(later)
	for path, released := range fields(release) {
		for name := range sets.New(laterFields[path].Required...).Delete(released.Required...) {
			changes = append(changes, "newly required "+path+"."+name)
		}
	}
	return changes
}

var (
	metricName  = regexp.MustCompile(`^sluice_[a-z_]+$`)
	metadataKey = regexp.MustCompile(`^[a-z.]+\.sluice\.dev/[a-z-]+$`)
	eventReason = regexp.MustCompile(`^[Ee]vent[A-Z]`)
)

// literals finds the public names that a string defines. One may move into api/.
func literals(b build) (names []string) {
	GinkgoHelper()
	visit := func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			switch spec, isSpec := node.(*ast.ValueSpec); {
			case isSpec && len(spec.Values) > 0 && eventReason.MatchString(spec.Names[0].Name):
				names = append(names, "Event reason "+stringValue(spec.Values[0]))
			case metricName.MatchString(stringValue(node)):
				names = append(names, "metric "+stringValue(node))
			case metadataKey.MatchString(stringValue(node)):
				names = append(names, "label or annotation "+stringValue(node))
			}
		}
		return nil
	}
	Expect(filepath.WalkDir(b.path("internal"), visit)).To(Succeed())
	Expect(filepath.WalkDir(b.path("api"), visit)).To(Succeed())
	return names
}

func stringValue(node ast.Node) string {
	if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
		value, _ := strconv.Unquote(literal.Value) // The parser has accepted it.
		return value
	}
	return ""
}

func managerFlags(ctx context.Context, b build) (names []string) {
	GinkgoHelper()
	for _, command := range []string{"manager", "manager syncer", "manager runner"} {
		for _, flag := range matches(`(?m)^  -(\S+)`, output(ctx, b, command+" -h")) {
			names = append(names, "flag "+command+" --"+flag)
		}
	}
	return names
}

// pluginCommands asks the plugin as a shell's completion does.
func pluginCommands(ctx context.Context, b build) (names []string) {
	GinkgoHelper()
	for _, command := range matches(`(?m)^(\S+)\t`, output(ctx, b, "kubectl-sluice __complete ")) {
		for _, flag := range matches(`(?m)^(-\S+)\t`, output(ctx, b, "kubectl-sluice __complete "+command+" -")) {
			names = append(names, "flag kubectl sluice "+command+" "+flag)
		}
	}
	return names
}

func makeTargets(b build) (names []string) {
	GinkgoHelper()
	files, err := filepath.Glob(b.path("hack", "make", "*.mk"))
	Expect(err).NotTo(HaveOccurred())
	for _, file := range append(files, b.path("Makefile")) {
		text, err := os.ReadFile(file)
		Expect(err).NotTo(HaveOccurred())
		for _, target := range matches(`(?m)^([a-z0-9-]+):.*## `, string(text)) {
			names = append(names, "make "+target)
		}
	}
	return names
}

// output runs one of a build's programs. A space at the end of command stands for an empty argument.
func output(ctx context.Context, b build, command string) string {
	GinkgoHelper()
	words := strings.Split(command, " ")
	cmd := exec.CommandContext(ctx, b.path("bin", words[0]), words[1:]...)
	cmd.Env = []string{"KUBECONFIG=" + os.DevNull}
	text, err := cmd.CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s: %s", cmd, text)
	return string(text)
}

// matches returns the first group of each match, and expects one: a changed format must not read as no names.
func matches(pattern, text string) (groups []string) {
	GinkgoHelper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	Expect(groups).NotTo(BeEmpty(), "nothing matches %s in:\n%s", pattern, text)
	return groups
}

// goAPIChanges also covers the values of constants, and so condition types, reasons, labels and annotations.
func goAPIChanges(ctx context.Context, release, later build) (changes []string) {
	GinkgoHelper()
	for _, change := range apidiff.ModuleChanges(goAPI(ctx, release), goAPI(ctx, later)).Changes {
		if !change.Compatible {
			changes = append(changes, "Go "+change.Message)
		}
	}
	return changes
}

func goAPI(ctx context.Context, b build) *apidiff.Module {
	GinkgoHelper()
	loaded, err := packages.Load(&packages.Config{Context: ctx, Dir: string(b), Mode: packages.NeedName | packages.NeedTypes}, "./api/...")
	Expect(loaded, err).To(HaveEach(HaveField("Errors", BeEmpty())))
	var all []*types.Package
	for _, p := range loaded {
		all = append(all, p.Types)
	}
	return &apidiff.Module{Path: "github.com/sluice-fleet/sluice", Packages: all}
}
