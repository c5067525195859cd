package escape_test

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"github.com/sluice-fleet/sluice/internal/escape"
)

func TestEscapedJSONIsTheSameValueAsYAML(t *testing.T) {
	const text = "a\x1b\n\u007f\u0085\u009b\u2028\ufffe\uffff\\é\U0001F600"
	g := NewWithT(t)
	encoded, err := json.Marshal(text)
	g.Expect(err).NotTo(HaveOccurred())
	var decoded string
	g.Expect(yaml.Unmarshal(escape.JSON(encoded), &decoded)).To(Succeed())
	g.Expect(decoded).To(Equal(text))
}

func TestLine(t *testing.T) {
	for text, want := range map[string]string{
		"plain é 日本":       "plain é 日本",
		"a\nb\tc":          "a b c",
		"\x1b[2J\r\a":      `\x1b[2J\r\a`,
		"\u009b\u202e":     `\u009b\u202e`,
		"not UTF-8: \x9b.": "not UTF-8: \ufffd.",
	} {
		NewWithT(t).Expect(escape.Line(text)).To(Equal(want))
	}
}
