// Package docs_test fails when the manual lacks something that the code has.
package docs_test

import (
	"flag"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/sluice-fleet/sluice/internal/manager"
)

var root = os.DirFS("../..")

func TestEveryReasonIsInTroubleshooting(t *testing.T) {
	var reasons []string
	inspect(t, "api", func(node ast.Node) {
		if spec, ok := node.(*ast.ValueSpec); ok && strings.Contains(spec.Names[0].Name, "Reason") && len(spec.Values) > 0 {
			reasons = append(reasons, text(spec.Values[0]))
		}
	})
	expectListed(t, "docs/troubleshooting.md", reasons)
}

func TestEveryFlagIsListed(t *testing.T) {
	flags := flag.NewFlagSet("manager", flag.ContinueOnError)
	new(manager.Options).BindFlags(flags)
	var names []string
	flags.VisitAll(func(f *flag.Flag) { names = append(names, "--"+f.Name) })
	expectListed(t, "docs/manager.md", names)
}

func TestEveryMetricIsListedAndAlertsUseNoOther(t *testing.T) {
	metric := regexp.MustCompile(`sluice_[a-z_]+`)
	var names []string
	inspect(t, "internal", func(node ast.Node) {
		if name := text(node); name != "" && metric.FindString(name) == name {
			names = append(names, name)
		}
	})
	expectListed(t, "docs/manager.md", names)
	NewWithT(t).Expect(metric.FindAllString(read(t, "config/components/prometheus/alerts.yaml"), -1)).To(HaveEach(BeElementOf(names)))
}

// expectListed wants each name on the page, as code.
func expectListed(t *testing.T, page string, names []string) {
	t.Helper()
	g, content := NewWithT(t), read(t, page)
	g.Expect(names).NotTo(BeEmpty())
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.Contains(content, "`"+name+"`") })
	g.Expect(missing).To(BeEmpty(), "%s lacks these", page)
}

// inspect visits every node of the Go files in a folder, other than tests.
func inspect(t *testing.T, dir string, visit func(ast.Node)) {
	t.Helper()
	NewWithT(t).Expect(fs.WalkDir(root, dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, read(t, path), 0)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			visit(node)
		}
		return nil
	})).To(Succeed())
}

// text returns the value of a string literal, and "" for any other node.
func text(node ast.Node) string {
	if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
		value, _ := strconv.Unquote(literal.Value) // The parser has accepted it.
		return value
	}
	return ""
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := fs.ReadFile(root, path)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return string(content)
}
