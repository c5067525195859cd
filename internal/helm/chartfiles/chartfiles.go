// Package chartfiles reads and packages charts with Helm's own loader. An archive may be a bomb, so the
// manager and the syncers call it only in a child process.
package chartfiles

import (
	"archive/tar"
	"bytes"
	"fmt"
	"maps"
	"slices"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chartv2 "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/gzipped"
	"github.com/sluice-fleet/sluice/internal/manifest"
)

// Helm has only this global for it.
func init() { archive.MaxDecompressedChartSize = manifest.MaxTextBytes }

// Files are a chart's, by their paths in it.
type Files = map[string][]byte

// Unpack returns the files of a packaged chart.
func Unpack(packaged []byte) (Files, error) {
	unpacked, err := archive.LoadArchiveFiles(bytes.NewReader(packaged))
	if err != nil {
		return nil, fmt.Errorf("unpacking the chart: %w", err)
	}
	files := make(Files, len(unpacked))
	for _, file := range unpacked {
		files[file.Name] = file.Data
	}
	return files, nil
}

// Pack is the inverse of Unpack. The same files give the same bytes.
func Pack(chart *manifest.Chart) ([]byte, error) {
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(chart.Files)) {
		if err := writer.WriteHeader(&tar.Header{Name: chart.Name + "/" + name, Size: int64(len(chart.Files[name])), Mode: 0o644}); err != nil {
			return nil, err
		}
		if _, err := writer.Write(chart.Files[name]); err != nil {
			return nil, err
		}
	}
	err := writer.Close()
	return gzipped.Compress(packed.Bytes()), err
}

// ReadLocal returns the files of a folder or a packaged chart on disk, without those that .helmignore names.
func ReadLocal(path string) (Files, error) {
	chart, err := loader.Load(path)
	if err != nil {
		return nil, err
	}
	files := Files{}
	for _, file := range chart.Raw {
		files[file.Name] = file.Data
	}
	return files, nil
}

// Load parses a chart's files.
func Load(files Files) (*chartv2.Chart, error) {
	var buffered []*archive.BufferedFile
	for _, name := range slices.Sorted(maps.Keys(files)) {
		buffered = append(buffered, &archive.BufferedFile{Name: name, Data: files[name]})
	}
	chart, err := loader.LoadFiles(buffered)
	if err != nil {
		return nil, fmt.Errorf("loading the chart: %w", err)
	}
	return chart, nil
}

// Describe returns the chart that files make up, if it can be installed.
func Describe(files Files) (*manifest.Chart, error) {
	chart, err := Load(files)
	if err != nil {
		return nil, err
	}
	if chart.Metadata.Type == "library" {
		return nil, fmt.Errorf("chart %s is a library, which cannot be installed", chart.Name())
	}
	var missing []string
	for _, wanted := range chart.Metadata.Dependencies {
		if !slices.ContainsFunc(chart.Dependencies(), func(has *chartv2.Chart) bool { return has.Name() == wanted.Name }) {
			missing = append(missing, wanted.Name)
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("chart %s needs %s, which is not in its charts folder; run `helm dependency build`, and keep the result", chart.Name(), conditions.Names(missing))
	}
	return &manifest.Chart{Name: chart.Name(), Version: chart.Metadata.Version, Files: files}, nil
}
