package manifest_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/snapshot"
)

// Whatever is accepted gives the same snapshot when it is written out as JSON, and read again.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		both, app, firstJSON + secondJSON, gzipped(NewWithT(f), both), "\xff\xfea\x00:\x00", "  a: b\n  ---\n\t", "%YAML 1.1\n--- |\n...\n",
		"kind: List\nitems: [" + firstJSON + ", [], ~]", second + "x: &x {<<: {a: 1e3}, 2: .5}\ny: [*x, !!binary aGk=, 2001-01-01]", "a: &a [*a]",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		g := NewWithT(t)
		bundle, err := read(text)
		if err != nil {
			g.Expect(errors.Is(err, manifest.ErrNoObjects) || strings.HasPrefix(err.Error(), "app.yaml")).To(BeTrue(), "%v names no file", err)
			return
		}
		packed, err := snapshot.Pack(ctx, manifest.MaxLimits, bundle)
		g.Expect(err).NotTo(HaveOccurred())
		bundle, err = snapshot.Unpack(packed)
		g.Expect(err).NotTo(HaveOccurred())
		var again []byte
		for _, object := range bundle.Objects {
			encoded, err := object.MarshalJSON()
			g.Expect(err).NotTo(HaveOccurred())
			again = append(again, encoded...)
		}
		g.Expect(pack(g, string(again)).Digest).To(Equal(packed.Digest))
	})
}

// Any text can be shipped as it is by escaping it, and unescaped text fails only for its variables.
func FuzzSubstitution(f *testing.F) {
	for _, seed := range []string{"", "${HOME}", "${target.name}", "$${target.name}", "$$${target.", "${target.vars.tricky}$", "${target.${target.name}}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			t.Skip("JSON cannot hold it")
		}
		g := NewWithT(t)
		content, objects, err := ship(containing(strings.ReplaceAll(text, "${target.", "$${target.")), "")
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(content.Variables).To(BeEmpty())
		g.Expect(objects).To(MatchJSON("[" + containing(text) + "]"))

		if _, _, err := ship(containing(text), ""); err != nil {
			g.Expect(err).To(Or(MatchError(manifest.ErrBadVariable), MatchError(ContainSubstring("SyncTarget edge has no"))))
		}
	})
}

// Values that are accepted are the same when they are written out as JSON, and read again.
func FuzzValues(f *testing.F) {
	for _, seed := range []string{"", "# none", "a: {b: [1, 2.5, ~]}\n---\nc: yes", "\ufeffa: ${target.vars.n:int}\r\n", "[a]", "a: &a {b: 1}\nc: {<<: *a}"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		g := NewWithT(t)
		all, err := manifest.ReadValues(manifest.MaxLimits, manifest.File{Origin: "values.yaml", Data: text})
		g.Expect(err).To(Or(Succeed(), MatchError(HavePrefix("values.yaml: "))))
		for _, values := range all {
			encoded, err := json.Marshal(values.Fields)
			g.Expect(err).NotTo(HaveOccurred())
			again, err := manifest.ReadValues(manifest.MaxLimits, manifest.File{Data: encoded})
			g.Expect(err).NotTo(HaveOccurred())
			if len(values.Fields) > 0 {
				g.Expect(json.Marshal(again[0].Fields)).To(MatchJSON(encoded))
			}
		}
	})
}

// Case and spaces in the annotations make no difference, and only a named event is one.
func FuzzHooks(f *testing.F) {
	f.Add("pre-install,post-delete", "PreSync", "hook-succeeded")
	f.Add("", "PostSync,Skip", "BeforeHookCreation")
	f.Add("test", "", ",")
	f.Fuzz(func(t *testing.T, helm, argo, policy string) {
		g := NewWithT(t)
		hookOf := func(edit func(string) string) manifest.Hook {
			object := &unstructured.Unstructured{}
			object.SetAnnotations(map[string]string{"helm.sh/hook": edit(helm), "argocd.argoproj.io/hook": edit(argo), "helm.sh/hook-delete-policy": edit(policy)})
			hook, _ := manifest.HookOf(object)
			hook.Unstructured = nil
			return hook
		}
		hook := hookOf(strings.ToLower)
		g.Expect(hookOf(strings.NewReplacer(",", " ,\n").Replace)).To(Equal(hook))
		for _, event := range hook.Events {
			g.Expect(strings.Contains(strings.ToLower(helm), event.String()) || strings.Contains(strings.ToLower(argo), string(event.Phase))).To(BeTrue())
		}
	})
}
