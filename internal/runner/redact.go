package runner

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// Shorter values, such as "true" or "1", would be redacted from ordinary text.
const minSecretLength = 6

// literal matches a quoted string, and the : or = that makes it a key.
var literal = regexp.MustCompile(`"((?:[^"\\\n]|\\.)*)"(\s*[:=])?`)

// secretValues came from Secrets, and must not reach a log or a status. OpenTofu hides only what
// a module marks as sensitive.
type secretValues []string

func (s *secretValues) add(value string) {
	for line := range strings.Lines(value) {
		if line = strings.TrimSpace(line); len(line) >= minSecretLength {
			*s = append(*s, line)
		}
	}
	// The longest first, since one may contain another.
	slices.SortFunc(*s, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

// addFile adds the strings of a file of variables, and its lines for the sake of heredocs. It
// does not parse the file, because a broken one is the likeliest to be quoted.
func (s *secretValues) addFile(content string) {
	values := []string{content}
	for _, match := range literal.FindAllStringSubmatch(content, -1) {
		if match[2] == "" {
			values = append(values, match[1], strings.NewReplacer(`\n`, "\n", `\"`, `"`, `\\`, `\`).Replace(match[1]))
		}
	}
	s.add(strings.Join(values, "\n"))
}

func (s *secretValues) redact(text string) string {
	for _, value := range *s {
		text = strings.ReplaceAll(text, value, "(secret)")
	}
	return text
}
