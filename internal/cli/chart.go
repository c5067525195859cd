package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/sluice-fleet/sluice/internal/helm/chartfiles"
	"github.com/sluice-fleet/sluice/internal/manifest"
)

// chartInput says where a release's chart and its values are.
type chartInput struct {
	path        string
	valuesFiles []string
	set         []string
}

// read returns the chart, with its values merged into one document as Helm merges them.
func (in chartInput) read(ctx context.Context, stdin io.Reader) (*manifest.Chart, error) {
	if strings.Contains(in.path, "://") {
		return nil, fmt.Errorf("--chart %s: URLs are not read; give the Placement a chart source, or download it with `helm pull`", in.path)
	}
	files, err := chartfiles.ReadLocal(in.path)
	if err != nil {
		return nil, fmt.Errorf("--chart %s: %w", in.path, err)
	}
	chart, err := chartfiles.Describe(files)
	if err != nil {
		return nil, err
	}
	merged := map[string]any{}
	for _, path := range in.valuesFiles {
		documents, err := readValues(ctx, path, stdin)
		if err != nil {
			return nil, err
		}
		for _, document := range documents {
			merged = loader.MergeMaps(merged, document.Fields)
		}
	}
	for _, assignments := range in.set {
		if err := strvals.ParseInto(assignments, merged); err != nil {
			return nil, fmt.Errorf("--set: %w", err)
		}
	}
	if len(merged) > 0 {
		chart.Values = []manifest.Values{{Fields: merged}}
	}
	return chart, nil
}

func readValues(ctx context.Context, path string, stdin io.Reader) ([]manifest.Values, error) {
	if info, err := os.Stat(path); err == nil && info.IsDir() || strings.Contains(path, "://") {
		return nil, fmt.Errorf("--values %s is not a file", path)
	}
	files, err := input{paths: []string{path}, stdin: stdin}.read(ctx)
	if err != nil {
		return nil, err
	}
	return manifest.ReadValues(manifest.MaxLimits, files[0])
}
