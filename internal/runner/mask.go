package runner

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/sluice-fleet/sluice/internal/redact"
)

// addSecrets adds the values that are marked as sensitive, and those that a secret replaces. OpenTofu
// hides a marked value only in that place, and another attribute may repeat it.
func addSecrets(secrets *redact.Values, change *tfjson.Change) {
	before, after := leaves(change.Before), leaves(change.After)
	var found []string
	for _, marks := range []any{change.BeforeSensitive, change.AfterSensitive} {
		for path, isMarked := range leaves(marks) {
			if isMarked == true {
				found = slices.Concat(found, textsBelow(before, path), textsBelow(after, path))
			}
		}
	}
	for path, value := range after {
		if text, _ := value.(string); secrets.AreIn(text) {
			// In a text of several lines, such as a script, the lines that stay are no secret.
			old, _ := before[path].(string)
			found = append(found, slices.DeleteFunc(strings.Split(old, "\n"), func(line string) bool { return strings.Contains(text, line) })...)
		}
	}
	var all []string
	for _, value := range found {
		all = append(all, secretsIn(value)...)
	}
	secrets.Add(all...)
}

// leaves returns the scalars in a JSON value, by paths such as "/tags/Name/".
func leaves(value any) map[string]any {
	found := map[string]any{}
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, item := range value {
				walk(path+key+"/", item)
			}
		case []any:
			for i, item := range value {
				walk(fmt.Sprint(path, i, "/"), item)
			}
		default:
			found[path] = value
		}
	}
	walk("/", value)
	return found
}

func textsBelow(leaves map[string]any, prefix string) (texts []string) {
	for path, value := range leaves {
		if text, isText := value.(string); isText && strings.HasPrefix(path, prefix) {
			texts = append(texts, text)
		}
	}
	return texts
}

// assignment matches the start of a plan's line, up to its value.
var assignment = regexp.MustCompile(`^\s*([-+~/]+ )?(("[^"]*"|[^\s"]+)\s+= )?`)

// mask hides the whole value of a line that has a secret in it, since what that replaces was one too.
// So it does with the lines that a text of several lines loses just before.
func mask(text string, secrets *redact.Values) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	replaced := false
	for i, line := range slices.Backward(lines) {
		change := strings.TrimSpace(line)
		if isSecret := secrets.AreIn(line); isSecret || replaced && strings.HasPrefix(change, "- ") && !strings.HasSuffix(change, "{") {
			lines[i] = secrets.Redact(assignment.FindString(line)) + "(sensitive value)"
			replaced = !isSecret || strings.HasPrefix(change, "+ ")
		} else if !strings.HasPrefix(change, "+ ") {
			replaced = false
		}
	}
	return strings.Join(lines, "\n") + "\n"
}
