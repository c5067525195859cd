package manifest_test

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"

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
