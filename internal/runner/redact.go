package runner

import (
	"regexp"
	"strings"
)

// literal matches a quoted string, and the : or = that makes it a key.
var literal = regexp.MustCompile(`"((?:[^"\\\n]|\\.)*)"(\s*[:=])?`)

// secretsIn returns the strings of a file of variables or of JSON, which a plan lays out anew, and its
// lines for the sake of heredocs. It does not parse the file, because a broken one is the likeliest to be quoted.
func secretsIn(content string) []string {
	values := []string{content}
	for _, match := range literal.FindAllStringSubmatch(content, -1) {
		if match[2] == "" {
			values = append(values, match[1], strings.NewReplacer(`\n`, "\n", `\"`, `"`, `\\`, `\`).Replace(match[1]))
		}
	}
	return values
}
