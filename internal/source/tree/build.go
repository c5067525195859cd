package tree

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/ignore"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/sluice-fleet/sluice/internal/child"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/helm/chartfiles"
	"github.com/sluice-fleet/sluice/internal/manifest"
	"github.com/sluice-fleet/sluice/internal/source"
)

const chartFile = "Chart.yaml"

// Request says what to build.
type Request struct {
	Archives []Archive
	Path     string
	// ValuesPaths are relative to the chart's folder.
	ValuesPaths []string
}

// BuildTask is Build in a child process.
var BuildTask = child.Task[Request, source.Content]{Name: "building the source", Timeout: time.Minute,
	Run: func(_ context.Context, request Request, _ child.Ask) (source.Content, error) {
		http.DefaultTransport = noNetwork{} // Kustomize has no option for it.
		return Build(request)
	},
}

// Build returns the chart or the manifests at a path. Every error is a [conditions.Problem].
func Build(request Request) (content source.Content, err error) {
	t := &tree{root: newFolder()}
	for _, archive := range request.Archives {
		err = cmp.Or(err, t.unpack(archive))
	}
	if err == nil {
		content, err = t.build(request)
	}
	switch {
	case err == nil && content.Size() > manifest.MaxTextBytes:
		err = invalid("it has %s, where the limit is %s", conditions.Size(content.Size()), conditions.Size(manifest.MaxTextBytes))
	case err != nil && !conditions.IsProblem(err):
		err = invalid("%v", err)
	}
	return content, err
}

func (t *tree) build(request Request) (content source.Content, _ error) {
	found, at, err := t.find(cmp.Or(request.Path, "."))
	if err != nil {
		return content, err
	}
	var chart map[string][]byte
	switch {
	case path.Ext(at) == ".tgz" && !found.isFolder():
		var packaged []byte
		if packaged, err = t.readFile(at); err == nil {
			chart, err = chartfiles.Unpack(packaged)
		}
		at = path.Dir(at)
	case !found.isFolder():
		data, err := t.readFile(at)
		return source.Content{Files: []manifest.File{{Origin: at, Data: data}}}, err
	case found.children[chartFile] != nil:
		// What was packaged has had its .helmignore applied, and now has the subcharts that it may name.
		chart, err = t.chartFiles(at, request.Archives[0].Format != Chart)
	case slices.ContainsFunc(slices.Collect(maps.Keys(found.children)), isKustomization):
		built, err := t.kustomize(at)
		return source.Content{Files: []manifest.File{{Origin: "kustomize build " + at, Data: built}}}, err
	default:
		content.Files, err = t.manifests(at)
		return content, err
	}
	if err != nil {
		return content, err
	}
	content.ValuesFiles = map[string][]byte{}
	for _, name := range request.ValuesPaths {
		if content.ValuesFiles[name], err = t.readFile(at + "/" + name); err != nil {
			return content, conditions.Prefix("valuesFrom", err)
		}
	}
	content.Chart, err = chartfiles.Describe(chart)
	return content, err
}

func isKustomization(name string) bool {
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(name))
}

// manifests reads every file of manifests below a folder, but for hidden ones.
func (t *tree) manifests(folder string) (files []manifest.File, err error) {
	skip := func(name string, isFolder bool) bool {
		// What cannot be followed may be a folder of manifests, unless its name says otherwise.
		return strings.HasPrefix(path.Base(name), ".") || !isFolder && path.Ext(name) != "" && !manifest.IsFileName(name)
	}
	err = t.walk(folder, skip, func(name string) error {
		name = path.Join(folder, name)
		if isKustomization(name) || path.Base(name) == chartFile {
			return invalid("%q is below the path, and its files are no plain manifests; give %q a source of its own", name, path.Dir(name))
		}
		if !manifest.IsFileName(name) {
			return nil
		}
		data, err := t.readFile(name)
		files = append(files, manifest.File{Origin: name, Data: data})
		return err
	})
	if err == nil && len(files) == 0 {
		err = invalid("%q has no manifests, which would prune its objects; check the path", folder)
	}
	return files, err
}

// chartFiles reads a folder as Helm does.
func (t *tree) chartFiles(folder string, useIgnoreRules bool) (map[string][]byte, error) {
	rules := ignore.Empty()
	if useIgnoreRules {
		if text, err := t.readFile(folder + "/" + ignore.HelmIgnore); err == nil {
			if rules, err = ignore.Parse(bytes.NewReader(text)); err != nil {
				return nil, fmt.Errorf("%s: %w", ignore.HelmIgnore, err)
			}
		}
		rules.AddDefaults()
	}
	files := map[string][]byte{}
	skip := func(name string, isFolder bool) bool { return rules.Ignore(name, fileInfo{isFolder: isFolder}) }
	return files, t.walk(folder, skip, func(name string) error {
		data, err := t.readFile(folder + "/" + name)
		files[name] = bytes.TrimPrefix(data, []byte("\ufeff"))
		return err
	})
}

// fileInfo has all that Helm's ignore rules ask for.
type fileInfo struct {
	fs.FileInfo
	isFolder bool
}

func (f fileInfo) IsDir() bool { return f.isFolder }
