package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/sluice-fleet/sluice/internal/manifest"
)

// input says where a release's manifests are. What a release leaves out is pruned from the
// clusters, so nothing here is passed over in silence.
type input struct {
	paths     []string
	kustomize string
	// recursive is nil when the user has not said.
	recursive *bool
	stdin     io.Reader
}

// read gives up on an interrupt, which would not end a read from a terminal or a pipe.
func (in input) read(ctx context.Context) ([]manifest.File, error) {
	var files []manifest.File
	done := make(chan error, 1)
	go func() {
		var err error
		files, err = in.readAll()
		done <- err
	}()
	select {
	case err := <-done:
		return files, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (in input) readAll() (files []manifest.File, err error) {
	for _, path := range in.paths {
		found, err := in.readPath(path)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("-f %s holds no manifests; check what was meant to write them", path)
		}
		files = append(files, found...)
	}
	if in.kustomize == "" {
		return files, nil
	}
	built, err := kustomize(in.kustomize)
	if err != nil {
		return nil, fmt.Errorf("-k %s: %w", in.kustomize, err)
	}
	if len(built) == 0 {
		return nil, fmt.Errorf("-k %s builds no manifests; check its resources", in.kustomize)
	}
	return append(files, manifest.File{Origin: "kustomize build " + in.kustomize, Data: built}), nil
}

func (in input) readPath(path string) ([]manifest.File, error) {
	if path == "-" {
		return readFile("stdin", in.stdin)
	}
	if strings.Contains(path, "://") {
		return nil, fmt.Errorf("-f %s: URLs are not read; download it, and pipe it to -f -", path)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil {
		return nil, err
	} else if info.IsDir() {
		return in.readFolder(path)
	}
	return readFile(path, file)
}

// readFile stops one byte past the limit, which manifest.Read then reports.
func readFile(origin string, reader io.Reader) ([]manifest.File, error) {
	data, err := io.ReadAll(io.LimitReader(reader, manifest.MaxTextBytes+1))
	return []manifest.File{{Origin: origin, Data: data}}, err
}

func (in input) readFolder(folder string) (files []manifest.File, err error) {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if slices.Contains(konfig.RecognizedKustomizationFileNames(), entry.Name()) {
			return nil, fmt.Errorf("%s holds a kustomization; pass it to -k", folder)
		}
		if entry.Name() == "Chart.yaml" {
			return nil, fmt.Errorf("%s holds a chart; pass it to --chart", folder)
		}
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		found, err := in.readEntry(filepath.Join(folder, entry.Name()))
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	return files, nil
}

func (in input) readEntry(path string) ([]manifest.File, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		if !manifest.IsFileName(path) {
			return nil, nil
		}
		return in.readPath(path)
	}
	if in.recursive != nil && !*in.recursive {
		return nil, nil
	}
	files, err := in.readFolder(path)
	if in.recursive == nil && len(files) > 0 {
		return nil, errors.New(path + " holds manifests too; pass -R to release them, or --recursive=false to leave them out")
	}
	return files, err
}

// kustomize builds as `kubectl apply -k` does.
func kustomize(folder string) ([]byte, error) {
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy
	resources, err := krusty.MakeKustomizer(options).Run(filesys.MakeFsOnDisk(), folder)
	if err != nil {
		return nil, err
	}
	return resources.AsYaml()
}
