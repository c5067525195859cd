// Package source turns a Placement's sources into files and charts. It reads those on the hub itself,
// and gets the others from package fetch.
package source

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
)

// Content is what one source has: files, or a chart.
type Content struct {
	Files []manifest.File
	// Chart has no release name or values yet. ValuesFiles are those that were asked for, by path.
	Chart       *manifest.Chart
	ValuesFiles map[string][]byte
	Revision    fleetv1.SourceRevision
}

// Size returns the bytes in it.
func (c Content) Size() (bytes int) {
	for _, file := range c.Files {
		bytes += len(file.Origin) + len(file.Data)
	}
	for _, data := range c.ValuesFiles {
		bytes += len(data)
	}
	if c.Chart != nil {
		bytes += c.Chart.Size()
	}
	return bytes
}

// Builder supplies what takes a child process. The caller must not change the results.
type Builder interface {
	// Fetched returns what the remote source at an index was found to have.
	Fetched(index int) (Content, error)
	// Unpack reads a packaged chart.
	Unpack(ctx context.Context, packaged []byte, valuesPaths []string) (Content, error)
}

// All is what all of a Placement's sources have, in order.
type All struct {
	Files     []manifest.File
	Charts    []manifest.Chart
	Revisions []fleetv1.SourceRevision
}

// FetchOptions returns those of a remote source, and nil for any other.
func FetchOptions(source fleetv1.Source) *fleetv1.FetchOptions {
	switch {
	case source.Git != nil:
		return &source.Git.FetchOptions
	case source.OCI != nil:
		return &source.OCI.FetchOptions
	case source.Chart != nil:
		return &source.Chart.FetchOptions
	}
	return nil
}

// HasRemote reports whether one of the sources is on a server.
func HasRemote(sources []fleetv1.Source) bool {
	return slices.ContainsFunc(sources, func(source fleetv1.Source) bool { return FetchOptions(source) != nil })
}

// Reader reads one Placement's sources.
type Reader struct {
	Hub       client.Reader
	Builder   Builder
	Placement *fleetv1.Placement
	Limits    manifest.Limits
}

// Read returns a [conditions.Problem] for what a retry cannot cure. An error for content past the
// limits is [manifest.ErrTooLarge].
func (r Reader) Read(ctx context.Context) (all All, _ error) {
	size := 0
	for i, source := range r.Placement.Spec.Sources {
		content, err := r.content(ctx, i, source)
		if err != nil {
			return All{}, err
		}
		switch {
		case content.Chart != nil:
			if content.Chart, err = r.withValues(ctx, i, content, ptr.Deref(source.Helm, fleetv1.HelmOptions{})); err != nil {
				return All{}, err
			}
			all.Charts = append(all.Charts, *content.Chart)
		case source.Helm != nil:
			return All{}, conditions.Problemf(fleetv1.ReasonInvalidSource, "sources[%d] has helm options, and is no chart; check that its path has a Chart.yaml", i)
		}
		if size += content.Size(); size > r.Limits.Bytes {
			return All{}, fmt.Errorf("sources[%d]: %w: it takes the sources past the limit of %s", i, manifest.ErrTooLarge, conditions.Size(r.Limits.Bytes))
		}
		if all.Files = append(all.Files, content.Files...); content.Revision != (fleetv1.SourceRevision{}) {
			content.Revision.Index = int32(i)
			all.Revisions = append(all.Revisions, content.Revision)
		}
	}
	return all, nil
}

func (r Reader) content(ctx context.Context, index int, source fleetv1.Source) (Content, error) {
	switch {
	case source.Inline != "":
		return Content{Files: []manifest.File{{Origin: fmt.Sprintf("sources[%d] (inline)", index), Data: []byte(source.Inline)}}}, nil
	case FetchOptions(source) != nil:
		return r.Builder.Fetched(index)
	case source.ConfigMapRef == nil && source.SecretRef == nil:
		// A kind that a later release added decodes as no kind. To read it as empty would prune its objects.
		return Content{}, conditions.Problemf(fleetv1.ReasonUnknownSourceKind,
			"sources[%d] of Placement %s is of a kind that this manager does not know; upgrade Sluice, or use another kind", index, r.Placement.Name)
	}
	name, files, err := r.readObject(ctx, source.ConfigMapRef, source.SecretRef)
	switch isChart := func(file manifest.File) bool { return strings.HasSuffix(file.Origin, ".tgz") }; {
	case err != nil:
		return Content{}, err
	case len(files) == 0:
		return Content{}, conditions.Problemf(fleetv1.ReasonInvalidManifests,
			"Placement %s: %s is empty, which would prune its objects; check what was meant to fill it, or take it out of the sources", r.Placement.Name, name)
	case len(files) == 1 && isChart(files[0]):
		content, err := r.Builder.Unpack(ctx, files[0].Data, ValuesPaths(source))
		return content, conditions.Prefix(files[0].Origin, err)
	case slices.ContainsFunc(files, isChart):
		return Content{}, conditions.Problemf(fleetv1.ReasonInvalidSource, "%s has a packaged chart beside other keys; give the chart a source of its own", name)
	}
	return Content{Files: files}, nil
}
