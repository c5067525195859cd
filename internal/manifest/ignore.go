package manifest

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	fleetv1 "github.com/sluice-fleet/sluice/api/fleet/v1alpha1"
)

// identifyingPaths contain what names an object.
var identifyingPaths = []fleetv1.FieldPath{
	"/*", "/apiVersion", "/kind", "/metadata", "/metadata/*", "/metadata/name", "/metadata/namespace",
}

func checkIgnoredPaths(paths []fleetv1.FieldPath) error {
	for _, path := range paths {
		if slices.Contains(identifyingPaths, path) {
			return fmt.Errorf("%s cannot be ignored, since it identifies the object", path)
		}
	}
	return nil
}

// ignoredPaths returns the paths of the IgnoreFields that select each object.
func (b Bundle) ignoredPaths() (map[*unstructured.Unstructured][]fleetv1.FieldPath, error) {
	ignored := map[*unstructured.Unstructured][]fleetv1.FieldPath{}
	for i, rule := range b.IgnoreFields {
		selects, err := b.selectTarget(rule.Target)
		if err != nil {
			return nil, fmt.Errorf("ignoreFields[%d]: %w", i, err)
		}
		for _, object := range b.Objects {
			if selects(object) {
				ignored[object] = append(ignored[object], rule.Paths...)
			}
		}
	}
	return ignored, nil
}
