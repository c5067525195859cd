package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
	"sigs.k8s.io/yaml"
)

// document is one YAML document of a file.
type document struct {
	text []byte
	// linesBefore lets errors count lines from the top of the file.
	linesBefore int
}

// YAML forbids these markers at the start of a line anywhere but between documents.
var documentMarker = regexp.MustCompile(`(?m)^(?:%YAML .*\n)?(?:---|\.\.\.)(?:[ \t]|$)`)

func splitDocuments(text []byte) []document {
	var documents []document
	start, lines := 0, 0
	for _, marker := range documentMarker.FindAllIndex(text, -1) {
		if marker[0] > 0 {
			documents = append(documents, document{text[start:marker[0]], lines})
		}
		lines += bytes.Count(text[start:marker[1]], []byte("\n"))
		start = marker[1]
	}
	return append(documents, document{text[start:], lines})
}

// values returns the document as JSON. There are several for JSON objects one after another.
func (d document) values() ([]json.RawMessage, error) {
	if values, ok := jsonStream(d.text); ok {
		return values, nil
	}
	value, err := yamlToJSON(d.text)
	if err != nil {
		_, err = yamlToJSON(slices.Concat(bytes.Repeat([]byte("\n"), d.linesBefore), d.text))
		return nil, withoutContent(err)
	}
	return []json.RawMessage{value}, nil
}

func jsonStream(text []byte) ([]json.RawMessage, bool) {
	var values []json.RawMessage
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return values, errors.Is(err, io.EOF)
		}
		values = append(values, value)
	}
}

// yamlToJSON refuses what would silently lose an object, and so prune it from every cluster.
func yamlToJSON(text []byte) ([]byte, error) {
	// The converter ignores whatever follows the first value, such as a less indented object.
	for decoder := yamlv2.NewDecoder(bytes.NewReader(text)); ; {
		if err := decoder.Decode(&discard{}); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
	}
	// Strict mode catches a forgotten `---`, but takes an override of a merged key for a repeat.
	if bytes.Contains(text, []byte("<<:")) && len(topLevelKind.FindAllIndex(text, 2)) < 2 {
		return yaml.YAMLToJSON(text)
	}
	return yaml.YAMLToJSONStrict(text)
}

var topLevelKind = regexp.MustCompile(`(?m)^kind:`)

type discard struct{}

func (*discard) UnmarshalYAML(func(any) error) error { return nil }

var quotedContent = regexp.MustCompile("(?s)'[^']{2,}'|`.*`|map\\[.*|\\[\\]interface.*|, key: .*")

// withoutContent drops the values that a parser's error quotes: the document may be a Secret.
func withoutContent(err error) error {
	message := quotedContent.ReplaceAllString(err.Error(), "(hidden)")
	return errors.New(strings.Join(strings.Fields(message), " "))
}
