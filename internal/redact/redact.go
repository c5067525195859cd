// Package redact keeps the values of Secrets out of logs and statuses.
package redact

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// minLength spares short values, such as "true" or "1", which would be redacted from ordinary text.
const minLength = 6

// Values came from Secrets.
type Values []string

// Add adds each line of each value, also as it looks between quotes.
func (v *Values) Add(values ...string) {
	for _, value := range values {
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= minLength {
				quoted := strconv.Quote(line)
				*v = append(*v, line, quoted[1:len(quoted)-1])
			}
		}
	}
	// The longest first, since one may contain another.
	slices.SortFunc(*v, func(a, b string) int { return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b)) })
	*v = slices.Compact(*v)
}

// AreIn reports whether text contains one of the values.
func (v *Values) AreIn(text string) bool {
	return slices.ContainsFunc(*v, func(value string) bool { return strings.Contains(text, value) })
}

// Redact returns text without the values.
func (v *Values) Redact(text string) string {
	for _, value := range *v {
		text = strings.ReplaceAll(text, value, "(secret)")
	}
	return text
}
