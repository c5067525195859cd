package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"strconv"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"
)

// document is one YAML document of a file.
type document struct {
	text []byte
	// number counts from 1. linesBefore lets errors count lines from the top of the file.
	number, linesBefore int
}

// YAML forbids these markers at the start of a line anywhere but between documents.
var documentMarker = regexp.MustCompile(`^(?:%YAML .*|(?:---|\.\.\.)(?:[ \t]|(?m:$)))`)

// documents yields those that contain more than comments.
func documents(text []byte) iter.Seq[document] {
	return func(yield func(document) bool) {
		next := document{number: 1}
		start, offset, lines := -1, 0, 0
		for line := range bytes.Lines(text) {
			var marker []byte
			if strings.IndexByte("-.%", line[0]) >= 0 {
				marker = documentMarker.Find(line)
			}
			if marker != nil && start >= 0 {
				if next.text = text[start:offset]; !yield(next) {
					return
				}
				next, start = document{number: next.number + 1}, -1
			}
			if content := bytes.TrimSpace(line[len(marker):]); start < 0 && len(content) > 0 && content[0] != '#' {
				start, next.linesBefore = offset+len(marker), lines
			}
			offset, lines = offset+len(line), lines+1
		}
		if start >= 0 {
			next.text = text[start:]
			yield(next)
		}
	}
}

// value is a decoded piece of JSON, and the line of the file where it starts.
type value struct {
	content any
	line    int
}

// values decodes the document. There are several for JSON objects one after another.
func (d document) values(b *budget, cache *Cache) ([]value, error) {
	size, err := b.estimate(d.text)
	if err != nil {
		return nil, err
	}
	if jsonValues, isJSON := jsonStream(d.text); isJSON {
		if err := b.spend(size); err != nil {
			return nil, err
		}
		values, err := d.decode(jsonValues)
		// The estimate misses the keys of JSON that has no spaces.
		for _, v := range values {
			size = size.minus(sizeOf(v.content))
		}
		return values, cmp.Or(err, b.spend(parsedSize{values: max(0, -size.values)}))
	}
	converted, err := cache.convert(d, b)
	if err != nil {
		return nil, d.explain(err)
	}
	return d.decode([]jsonValue{{json: converted.json}})
}

func (d document) convert(b *budget) (result converted, err error) {
	before := b.spent
	if err := d.checkYAML(b); err != nil {
		return result, err
	}
	result.size = b.spent.minus(before)
	// kubectl's converter, so that `yes` and `0644` mean what they mean there.
	result.json, err = yaml.YAMLToJSON(d.text)
	return result, err
}

// jsonValue is one JSON value of a document, after some lines of it.
type jsonValue struct {
	json        json.RawMessage
	linesBefore int
}

func jsonStream(text []byte) (jsonValues []jsonValue, isJSON bool) {
	lines, offset := 0, 0
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var raw json.RawMessage
		if err := decoder.Decode(&raw); err != nil || raw[0] != '{' && raw[0] != '[' {
			return jsonValues, errors.Is(err, io.EOF)
		}
		start := int(decoder.InputOffset()) - len(raw)
		lines, offset = lines+bytes.Count(text[offset:start], newline), start
		jsonValues = append(jsonValues, jsonValue{raw, lines})
	}
}

func (d document) decode(jsonValues []jsonValue) ([]value, error) {
	values := make([]value, len(jsonValues))
	for i, p := range jsonValues {
		values[i].line = d.linesBefore + p.linesBefore + 1
		repeats, err := kjson.UnmarshalStrict(p.json, &values[i].content, kjson.DisallowDuplicateFields)
		if err != nil {
			return nil, fmt.Errorf("line %d: a number is out of range, or values are nested too deeply", values[i].line)
		}
		if len(repeats) > 0 {
			return nil, fmt.Errorf("line %d: %w: %w", values[i].line, ErrRepeatedKey, repeats[0])
		}
	}
	return values, nil
}

// checkYAML refuses what the converter would silently lose, and so prune from every cluster, and
// what it would expand beyond the limits.
func (d document) checkYAML(b *budget) error {
	// The converter ignores whatever follows the first value, such as a less indented object.
	for decoder, first := yamlv3.NewDecoder(bytes.NewReader(d.text)), true; ; first = false {
		var root yamlv3.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if !first {
			return errors.New("a `---` follows a Unicode line break; end lines with LF or CRLF")
		}
		size, err := d.measure(&root, map[*yamlv3.Node]parsedSize{})
		if err != nil {
			return err
		}
		if err := b.spend(size); err != nil {
			return err
		}
	}
}

// measure follows no alias: an anchor comes before its aliases, so its size is known by then.
func (d document) measure(node *yamlv3.Node, anchors map[*yamlv3.Node]parsedSize) (parsedSize, error) {
	size := parsedSize{1, len(node.Value)}
	if node.Kind == yamlv3.AliasNode {
		return size.plus(anchors[node.Alias]), nil
	}
	if node.Kind == yamlv3.MappingNode {
		if err := d.checkKeys(node); err != nil {
			return size, err
		}
	}
	for _, child := range node.Content {
		inner, err := d.measure(child, anchors)
		if err != nil {
			return size, err
		}
		size = size.plus(inner)
	}
	if node.Anchor != "" {
		anchors[node] = size
	}
	return size, nil
}

// checkKeys lets a key be repeated with the same plain value, as Helm charts do with labels.
func (d document) checkKeys(mapping *yamlv3.Node) error {
	seen := make(map[string]*yamlv3.Node, len(mapping.Content)/2)
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key, second := mapping.Content[i], mapping.Content[i+1]
		if key.Kind != yamlv3.ScalarNode || key.Tag == "!!merge" {
			continue
		}
		first := seen[key.Value]
		if first != nil && (first.Kind != yamlv3.ScalarNode || second.Kind != yamlv3.ScalarNode || first.Value != second.Value) {
			return fmt.Errorf("line %d: %w %q; remove one, or put `---` between two objects", d.linesBefore+key.Line, ErrRepeatedKey, key.Value)
		}
		seen[key.Value] = second
	}
	return nil
}

var (
	lineNumber    = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)
	quotedContent = regexp.MustCompile("(?s)'[^']{2,}'|`.*`|map\\[.*|\\[\\]interface.*|, key: .*")
)

// pasteMistakes are common causes of parse errors that the parser's message does not name.
var pasteMistakes = []struct {
	pattern *regexp.Regexp
	hint    string
}{
	{regexp.MustCompile(`\n\t`), "YAML cannot be indented with tabs"},
	{regexp.MustCompile(`(?m)(^ *|:)\x{a0}`), "the document has no-break spaces where YAML needs plain ones"},
	{regexp.MustCompile("(?m)^```"), "remove the Markdown fence"},
}

// explain gives a parser's error its line in the file, and drops the values that it quotes: the
// document may be a Secret.
func (d document) explain(err error) error {
	if errors.Is(err, ErrTooLarge) || errors.Is(err, ErrRepeatedKey) {
		return err
	}
	message, line := err.Error(), 1
	if match := lineNumber.FindStringSubmatch(message); match != nil {
		line, _ = strconv.Atoi(match[1])
		message = message[len(match[0]):]
	}
	message = strings.Join(strings.Fields(quotedContent.ReplaceAllString(message, "(hidden)")), " ")
	for _, mistake := range pasteMistakes {
		if mistake.pattern.Match(d.text) {
			message += "; " + mistake.hint
		}
	}
	return fmt.Errorf("line %d: %s", d.linesBefore+max(line, 1), message)
}
