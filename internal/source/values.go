package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/utils/ptr"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
)

// maxReleaseName is Helm's limit, which charts count on when they build names.
const maxReleaseName = 53

func valuesFrom(source fleetv1.Source) []fleetv1.ValuesSource {
	return slices.Clip(ptr.Deref(source.Helm, fleetv1.HelmOptions{}).ValuesFrom)
}

// ValuesPaths returns the files of values that a source names within itself.
func ValuesPaths(source fleetv1.Source) (paths []string) {
	for _, from := range valuesFrom(source) {
		if from.Path != "" {
			paths = append(paths, from.Path)
		}
	}
	return paths
}

// withValues returns a copy of the content's chart, with its release name and values.
func (r Reader) withValues(ctx context.Context, index int, content Content, options fleetv1.HelmOptions) (*manifest.Chart, error) {
	chart := *content.Chart
	if chart.ReleaseName = cmp.Or(options.ReleaseName, r.Placement.Name); len(chart.ReleaseName) > maxReleaseName {
		return nil, conditions.Problemf(fleetv1.ReasonInvalidSource,
			"sources[%d]: the Placement's name is over Helm's %d characters for a release; set helm.releaseName", index, maxReleaseName)
	}
	files, err := r.valuesFiles(ctx, index, content, options)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		values, err := manifest.ReadValues(r.Limits, file)
		if chart.Values = append(chart.Values, values...); err == nil && chart.Size() > r.Limits.Bytes {
			err = fmt.Errorf("%s: %w: it takes the chart past the limit of %s", file.Origin, manifest.ErrTooLarge, conditions.Size(r.Limits.Bytes))
		}
		if errors.Is(err, manifest.ErrTooLarge) {
			return nil, err
		} else if err != nil {
			return nil, conditions.Problemf(fleetv1.ReasonInvalidValues, "%v", err)
		}
	}
	return &chart, nil
}

func (r Reader) valuesFiles(ctx context.Context, index int, content Content, options fleetv1.HelmOptions) (files []manifest.File, _ error) {
	for i, from := range options.ValuesFrom {
		switch {
		case from.Path != "":
			files = append(files, manifest.File{Origin: fmt.Sprintf("sources[%d], %s", index, from.Path), Data: content.ValuesFiles[from.Path]})
		case from.ConfigMapRef == nil && from.SecretRef == nil:
			return nil, conditions.Problemf(fleetv1.ReasonUnknownSourceKind,
				"sources[%d].helm.valuesFrom[%d] is of a kind that this manager does not know; upgrade Sluice", index, i)
		default:
			_, found, err := r.readObject(ctx, from.ConfigMapRef, from.SecretRef)
			if err != nil {
				return nil, err
			}
			files = append(files, found...)
		}
	}
	if options.Values != nil {
		files = append(files, manifest.File{Origin: fmt.Sprintf("sources[%d].helm.values", index), Data: options.Values.Raw})
	}
	return files, nil
}
