package changes

import (
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	yaml "go.yaml.in/yaml/v2"
)

// contextLines stay on each side of a change within a long value, such as a file in a ConfigMap.
const contextLines = 3

// nothingElse stands for a map or list that narrowing has emptied, and is not printed. A `{}`
// there would read as a change of its own.
const nothingElse = "sluice-nothing-else"

type line struct {
	// mark is '+', '-' or ' '.
	mark byte
	text string
}

func lineDiff(old, next fields) (string, error) {
	a, err := linesOf(old)
	if err != nil {
		return "", err
	}
	b, err := linesOf(next)
	if err != nil {
		return "", err
	}
	var lines []line
	add := func(mark byte, texts []string) {
		for _, text := range texts {
			lines = append(lines, line{mark, text})
		}
	}
	for _, step := range difflib.NewMatcher(a, b).GetOpCodes() {
		if step.Tag == 'e' {
			add(' ', a[step.I1:step.I2])
		} else {
			add('-', a[step.I1:step.I2])
			add('+', b[step.J1:step.J2])
		}
	}

	var text strings.Builder
	shown := linesToShow(lines)
	for i, l := range lines {
		if shown[i] {
			text.WriteString(string(l.mark) + " " + l.text)
		} else if i == 0 || shown[i-1] {
			text.WriteString("  " + l.text[:indentOf(l.text)] + "...\n")
		}
	}
	return text.String(), nil
}

func linesOf(object fields) ([]string, error) {
	if len(object) == 0 {
		return nil, nil
	}
	text, err := yaml.Marshal(ordered(object, false))
	return slices.Collect(strings.Lines(strings.ReplaceAll(string(text), " "+nothingElse+"\n", "\n"))), err
}

// ordered puts a list item's name first, so that it heads the item's changes.
func ordered(value any, listItem bool) any {
	switch value := value.(type) {
	case fields:
		entries := yaml.MapSlice{}
		for _, key := range keysOf(value, nil) {
			entry := yaml.MapItem{Key: key, Value: ordered(value[key], false)}
			if key == "name" && listItem {
				entries = slices.Insert(entries, 0, entry)
			} else {
				entries = append(entries, entry)
			}
		}
		return entries
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = ordered(item, true)
		}
		return items
	}
	return value
}

// linesToShow picks the changed lines, those near them, and those that they are nested under.
func linesToShow(lines []line) []bool {
	shown, depth := make([]bool, len(lines)), 0
	for i, l := range slices.Backward(lines) {
		if l.mark != ' ' {
			for j := max(i-contextLines, 0); j <= min(i+contextLines, len(lines)-1); j++ {
				shown[j] = true
			}
			depth = max(depth, depthOf(l.text))
		} else if strings.TrimSpace(l.text) != "" && depthOf(l.text) < depth {
			shown[i], depth = true, depthOf(l.text)
		}
	}
	return shown
}

func indentOf(text string) int { return len(text) - len(strings.TrimLeft(text, " ")) }

// depthOf puts a list's items below its key, though YAML indents them the same.
func depthOf(text string) int {
	indent := indentOf(text)
	if strings.HasPrefix(text[indent:], "- ") {
		return indent + 1
	}
	return indent
}
