// Package helm checks values and renders charts, with Helm's own engine. A chart is a
// program, so the manager and the syncers do both in a child process.
package helm

import (
	"encoding/json"

	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/sluice-fleet/sluice/internal/helm/chartfiles"
	"github.com/sluice-fleet/sluice/internal/manifest"
)

// encodedValues are the documents of a chart's values as JSON, since gob cannot send them as they are.
type encodedValues []byte

func encodeValues(all []manifest.Values) encodedValues {
	encoded, _ := json.Marshal(all) // They came from JSON.
	return encoded
}

// loadWith returns a chart without the subcharts that the values switch off, and the merged values.
func loadWith(files map[string][]byte, encoded encodedValues) (*chartv2.Chart, map[string]any, error) {
	var documents []manifest.Values
	if err := utiljson.Unmarshal(encoded, &documents); err != nil {
		return nil, nil, err
	}
	values := map[string]any{}
	for _, document := range documents {
		withHelmNumbers(document.Fields)
		values = loader.MergeMaps(values, document.Fields)
	}
	chart, err := chartfiles.Load(files)
	if err != nil {
		return nil, nil, err
	}
	return chart, values, chartutil.ProcessDependencies(chart, values)
}

// withHelmNumbers makes integers floats, as they are when Helm reads a file of values. A large one stays,
// as it does with --set, since a template would print the float as 1e+06.
func withHelmNumbers(node any) any {
	switch node := node.(type) {
	case int64:
		if -1e6 < node && node < 1e6 {
			return float64(node)
		}
	case []any:
		for i := range node {
			node[i] = withHelmNumbers(node[i])
		}
	case map[string]any:
		for key := range node {
			node[key] = withHelmNumbers(node[key])
		}
	}
	return node
}
