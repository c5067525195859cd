package manifest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// Chart is a Helm chart and its values. Package helm renders it.
type Chart struct {
	// Name and Version are those of its Chart.yaml.
	Name, Version string
	ReleaseName   string
	// Files are by their paths in the chart.
	Files map[string][]byte
	// Values are merged in order.
	Values []Values
}

// Values is one document of a chart's values.
type Values struct {
	Fields   map[string]any `json:"fields"`
	IsSecret bool           `json:"secret,omitempty"`
}

// ReadValues parses a file of values, which may be empty.
func ReadValues(limits Limits, file File) (all []Values, _ error) {
	text, err := toText(file.Data, limits.Bytes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Origin, err)
	}
	spent := &budget{limits: limits}
	for doc := range documents(text) {
		values, err := doc.values(spent, nil)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Origin, err)
		}
		for _, v := range values {
			fields, isMap := v.content.(map[string]any)
			if !isMap && v.content != nil {
				return nil, fmt.Errorf("%s: line %d: values must be a map, such as `replicaCount: 2`", file.Origin, v.line)
			}
			if err := countVariables(fields, map[string]int{}); err != nil {
				return nil, fmt.Errorf("%s: %w", file.Origin, err)
			}
			all = append(all, Values{fields, file.IsConfidential})
		}
	}
	return all, nil
}

// Size returns the bytes of a chart's files and values.
func (c Chart) Size() (bytes int) {
	for name, data := range c.Files {
		bytes += len(name) + len(data)
	}
	for _, values := range c.Values {
		size := sizeOf(values.Fields)
		bytes += size.bytes + size.values
	}
	return bytes
}

// Secrets returns the secret ones among a chart's values.
func (c Chart) Secrets() (secrets []string) {
	for _, values := range c.Values {
		if values.IsSecret {
			secrets = slices.AppendSeq(secrets, leavesOf(values.Fields))
		}
	}
	return secrets
}

func (b Bundle) overrideValues(override int32) ([]Values, error) {
	if override < 0 || int(override) >= len(b.Overrides) {
		return nil, fmt.Errorf("there is no overrides[%d]", override)
	}
	raw, origin := b.Overrides[override].Values, fmt.Sprintf("overrides[%d].values", override)
	switch {
	case raw == nil:
		return nil, nil
	case len(b.Charts) == 0:
		return nil, fmt.Errorf("%s: no source is a chart; use patches", origin)
	}
	return ReadValues(MaxLimits, File{Origin: origin, Data: raw.Raw})
}

// ChartsFor returns the charts with the values that a cluster gets.
func (b Bundle) ChartsFor(content fleetv1.DeliveryContent) ([]Chart, error) {
	var overrides []Values
	for _, override := range content.Overrides {
		values, err := b.overrideValues(override)
		if err != nil {
			return nil, err
		}
		overrides = append(overrides, values...)
	}
	charts, replace := slices.Clone(b.Charts), replacer(content.Variables)
	for i := range charts {
		charts[i].Values = slices.Concat(charts[i].Values, overrides)
		for j := range charts[i].Values {
			values := &charts[i].Values[j]
			values.Fields = runtime.DeepCopyJSON(values.Fields)
			if err := rewriteVariables(values.Fields, replace); err != nil {
				return nil, fmt.Errorf("the values of chart %s: %w", charts[i].Name, err)
			}
		}
	}
	return charts, nil
}

// RenderWith is like Render, with the files that the charts have rendered for the cluster. secrets are
// those that went into them.
func (b Bundle) RenderWith(ctx context.Context, content fleetv1.DeliveryContent, rendered []File, secrets []string) (Bundle, error) {
	plain := len(b.Objects)
	r := newReader(b, MaxLimits)
	if err := r.addFiles(ctx, rendered); err != nil {
		return Bundle{}, err
	}
	b = r.bundle
	if b.Charts, b.ChartSecrets = nil, secrets; len(b.Objects) == 0 {
		return Bundle{}, errors.New("the chart renders no objects with these values")
	}
	markUsers(b.Objects[plain:], secrets)
	for _, override := range content.Overrides {
		if err := b.checkPatches(ctx, override, MaxLimits, map[string]int{}); err != nil {
			return Bundle{}, err
		}
	}
	// A chart may put a value that it has generated, or looked up, anywhere.
	return b.render(ctx, content, func(*unstructured.Unstructured) bool { return true })
}
