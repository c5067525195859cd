package remote

import (
	"net/url"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/sluice-fleet/sluice/internal/conditions"
)

var indexURL = &url.URL{Scheme: "https", Host: "charts.example.com", Path: "/stable/index.yaml"}

var index = `entries:
  shop:
  - {version: 1.10, urls: [shop-1.10.tgz], digest: ` + strings.Repeat("Ab", 32) + `}
  - {version: 2.0.0, urls: ["https://files.example.com/shop.tgz"], digest: none}
  - {version: 3.0.0}
  - {version: [4], urls: 4}`

func TestAnIndexKeepsItsGoodEntries(t *testing.T) {
	NewWithT(t).Expect(parseIndex(indexURL, []byte(index))).To(Equal(map[string]Entry{
		"shop/1.10":  {URL: "https://charts.example.com/stable/shop-1.10.tgz", Revision: "sha256:" + strings.Repeat("ab", 32)},
		"shop/2.0.0": {URL: "https://files.example.com/shop.tgz"},
	}))
}

func FuzzIndex(f *testing.F) {
	for _, seed := range []string{index, "", "<html>", "entries: {}", `{"entries": {"a": [{"urls": ["%"]}]}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		g := NewWithT(t)
		entries, err := parseIndex(indexURL, text)
		g.Expect(err).To(Or(Succeed(), Satisfy(conditions.IsProblem)))
		for _, entry := range entries {
			g.Expect(entry.Revision).To(MatchRegexp(`^(sha256:[0-9a-f]{64})?$`))
		}
	})
}
