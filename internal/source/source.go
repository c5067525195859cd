// Package source turns a Placement's sources into files.
package source

import (
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
	"github.com/sluice-fleet/sluice/internal/conditions"
	"github.com/sluice-fleet/sluice/internal/manifest"
)

// Read returns the files of all of a Placement's sources, in order. An error that a retry cannot
// cure is a [conditions.Problem]. Files of more than maxBytes in all are [manifest.ErrTooLarge].
func Read(ctx context.Context, hub client.Reader, placement *fleetv1.Placement, maxBytes int) (files []manifest.File, err error) {
	size := 0
	for i, source := range placement.Spec.Sources {
		var found []manifest.File
		switch {
		case source.ConfigMapRef != nil:
			found, err = readConfigMap(ctx, hub, placement, source.ConfigMapRef.Name)
		case source.Inline != "":
			found = []manifest.File{{Origin: fmt.Sprintf("sources[%d] (inline)", i), Data: []byte(source.Inline)}}
		default:
			// A kind that a later release added decodes as no kind. To read it as empty would prune its objects.
			err = conditions.Problemf(fleetv1.ReasonUnknownSourceKind,
				"sources[%d] of Placement %s is of a kind that this manager does not know; upgrade Sluice, or use configMapRef or inline", i, placement.Name)
		}
		if err != nil {
			return nil, err
		}
		for _, file := range found {
			if size += len(file.Data); size > maxBytes {
				return nil, fmt.Errorf("%s: %w: it takes the sources past the limit of %s", file.Origin, manifest.ErrTooLarge, conditions.Size(maxBytes))
			}
		}
		files = append(files, found...)
	}
	return files, nil
}
