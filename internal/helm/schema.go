package helm

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
)

const schemaFile = "values.schema.json"

// checkSchemas does what Helm does, but that would follow a $ref to any file or server, and quote the values.
func checkSchemas(chart *chartv2.Chart, values map[string]any, at []string) error {
	if len(chart.Schema) > 0 {
		schema, err := compile(chart.Schema)
		if err != nil {
			return conditions.Problemf(fleetv1.ReasonInvalidSource, "the %s of chart %s: %v", schemaFile, chart.Name(), err)
		}
		if invalid, is := errors.AsType[*jsonschema.ValidationError](schema.Validate(values)); is {
			return conditions.Problemf(fleetv1.ReasonInvalidValues, "the values do not fit the schema of chart %s: %s", chart.Name(), summarize(invalid, at))
		}
	}
	for _, subchart := range chart.Dependencies() {
		if inner, isMap := values[subchart.Name()].(map[string]any); isMap {
			if err := checkSchemas(subchart, inner, append(slices.Clip(at), subchart.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

func compile(text []byte) (*jsonschema.Schema, error) {
	const location = "file:///" + schemaFile
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(noReferences{})
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	return compiler.Compile(location)
}

type noReferences struct{}

// Load accepts anything for a URN, as Helm does.
func (noReferences) Load(reference string) (any, error) {
	if strings.HasPrefix(reference, "urn:") {
		return true, nil
	}
	return nil, errors.New("a $ref outside the schema is not followed; copy it in")
}

func summarize(invalid *jsonschema.ValidationError, at []string) string {
	const most = 5
	lines := slices.Compact(slices.Sorted(slices.Values(violations(invalid, at))))
	if len(lines) > most {
		lines = append(lines[:most], fmt.Sprintf("and %d more", len(lines)-most))
	}
	return strings.Join(lines, "; ")
}

// violations names each field and what it breaks, and no value.
func violations(invalid *jsonschema.ValidationError, at []string) (lines []string) {
	for _, cause := range invalid.Causes {
		lines = append(lines, violations(cause, at)...)
	}
	if len(lines) > 0 {
		return lines
	}
	what := "it breaks the schema's " + cmp.Or(strings.Join(invalid.ErrorKind.KeywordPath(), "."), "rules")
	switch broken := invalid.ErrorKind.(type) {
	case *kind.AdditionalProperties:
		what = "the chart has no " + conditions.Names(broken.Properties)
	case *kind.Type, *kind.Required, *kind.Enum, *kind.Const:
		what = broken.LocalizedString(message.NewPrinter(language.English))
	case *kind.Minimum:
		what = "it must be at least " + broken.Want.RatString()
	case *kind.Maximum:
		what = "it must be at most " + broken.Want.RatString()
	case *kind.Pattern:
		what = "it must match " + broken.Want
	}
	return []string{cmp.Or(strings.Join(slices.Concat(at, invalid.InstanceLocation), "."), "at the top") + ": " + what}
}
